"""The file formats, and the choice between them.

Each format's `read_parts` takes `wanted`. When it is None, the whole file is one part, as a search
needs it. Otherwise it names the columns that a saved subset needs of a new file, which then comes
in parts of a few megabytes, however large it is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from evosel.files.formats import arff, dialect, excel, libsvm, parquet
from evosel.files.options import ReadOptions
from evosel.files.source import Source, extension_of
from evosel.files.text import check_text_fits, text_blocks

UNSUPPORTED = ("xls", "xlsb", "ods", "json", "jsonl", "zip", "bz2", "xz", "feather", "npy")


def read_parts(
    path: Path, options: ReadOptions, wanted: Sequence[str] | None = None
) -> Iterator[Source]:
    """Open a file. The extension tells the binary formats, and the first lines tell the others."""
    extension = extension_of(path)
    if extension in UNSUPPORTED:
        raise ValueError(f".{extension} files are not read; save the table as CSV or .xlsx")
    if extension in excel.EXTENSIONS:
        return excel.read_parts(path, options, wanted)
    if options.sheet is not None:
        raise ValueError("--sheet is for Excel workbooks")
    if extension in parquet.EXTENSIONS:
        return parquet.read_parts(path, wanted)
    if wanted is None:
        check_text_fits(path)
    later_blocks = text_blocks(path, options.encoding)
    start = next(later_blocks, b"")
    blocks = chain([start], later_blocks)
    if extension == "arff" or arff.recognizes(start):
        return arff.read_parts(blocks, wanted)
    if options.separator is None and libsvm.recognizes(start):
        return libsvm.read_parts(blocks, wanted)
    return dialect.read_parts(blocks, options, wanted)
