"""Write a table, part by part, in the format that the file's extension names."""

from __future__ import annotations

import csv
import gzip
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pandas as pd

from evosel.atomic import write_atomically
from evosel.files.formats import UNSUPPORTED, arff, excel, libsvm, parquet
from evosel.files.formats.delimited import Delimited
from evosel.files.formulas import escape_formulas
from evosel.files.options import ReadOptions
from evosel.files.source import extension_of, is_gzipped, require_extra

_BINARY = (*parquet.EXTENSIONS, "xlsx")


@dataclass(frozen=True)
class TextStyle:
    """How delimited text is laid out."""

    separator: str
    encoding: str = "utf-8"
    line_end: str = "\n"
    has_header: bool = True

    @classmethod
    def plain(cls, path: Path) -> TextStyle:
        return cls("\t" if extension_of(path) == "tsv" else ",")

    @classmethod
    def of_copy(
        cls, source: Delimited, options: ReadOptions, original: Path, path: Path
    ) -> TextStyle:
        """The original's own style, unless the copy's extension asks for another separator."""
        separator = source.separator
        if extension_of(path) == "tsv":
            separator = "\t"
        elif extension_of(path) == "csv" and separator != ";" and extension_of(original) != "csv":
            separator = ";" if source.decimal == "," else ","
        encoding = options.encoding
        if source.has_byte_order_mark and encoding.lower() in ("utf-8", "utf8"):
            encoding = "utf-8-sig"
        return cls(separator, encoding, "\r\n" if b"\r" in source.data else "\n", source.has_header)


def is_delimited(path: Path) -> bool:
    """Whether a table written to `path` becomes delimited text."""
    return extension_of(path) not in ("arff", *_BINARY)


def check_format(path: Path) -> None:
    """Raise unless a table can be written in the format that `path` names."""
    extension = extension_of(path)
    is_unknown = extension in (*UNSUPPORTED, *libsvm.EXTENSIONS, "xlsm")
    if is_unknown or (extension in _BINARY and is_gzipped(path)):
        raise ValueError(
            f"cannot write {path}: end its name in .csv, .tsv, .parquet, .xlsx or .arff"
        )
    if extension in parquet.EXTENSIONS:
        require_extra("parquet", "pyarrow")
    elif extension == "xlsx":
        require_extra("excel", "openpyxl")


def write_frames(frames: Iterable[pd.DataFrame], path: Path, label: str | None = None) -> None:
    """Write frames of the same columns as one table, in which no text runs as a formula.

    `label` names the column of classes, if there is one, since ARFF must declare them.
    """
    if is_delimited(path):
        write_text(map(escape_formulas, frames), path, TextStyle.plain(path))
        return
    with write_atomically(path) as temporary:
        if extension_of(path) in parquet.EXTENSIONS:
            parquet.write(frames, temporary)
        elif extension_of(path) == "xlsx":
            excel.write(frames, temporary)
        else:
            with _open_text(temporary, is_gzipped(path), "utf-8") as file:
                arff.write(frames, file, path, label)


def write_text(frames: Iterable[pd.DataFrame], path: Path, style: TextStyle) -> None:
    """Write frames of the same columns as delimited text, with every cell just as it is."""
    with (
        write_atomically(path) as temporary,
        _open_text(temporary, is_gzipped(path), style.encoding) as file,
    ):
        for number, frame in enumerate(frames):
            layout = {
                "sep": style.separator,
                "lineterminator": style.line_end,
                "header": style.has_header and number == 0,
                "index": False,
            }
            text = frame.to_csv(**layout)
            if "\r" in text and "\r" not in style.line_end:
                # The writer quotes only its own line end, and a bare one would start a new row.
                text = frame.to_csv(**layout, quoting=csv.QUOTE_ALL)
            file.write(text)


def _open_text(path: Path, gzipped: bool, encoding: str) -> IO[str]:
    if gzipped:
        return gzip.open(path, "wt", compresslevel=6, encoding=encoding, newline="")
    return path.open("w", encoding=encoding, newline="")
