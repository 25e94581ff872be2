"""Write the kept rows and columns."""

from __future__ import annotations

import csv
import gzip
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import numpy.typing as npt
import pandas as pd

from evosel.atomic import write_atomically
from evosel.files import parquet
from evosel.files.arff import arff_lines
from evosel.files.columns import LEADING_ZERO
from evosel.files.delimited import Delimited
from evosel.files.source import OTHER_FORMATS, format_of, is_gzipped
from evosel.files.table import FileTable


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise now what writing to `path` would raise later, or if it is one of the `inputs`."""
    if path.exists():
        if any(each.exists() and path.samefile(each) for each in inputs):
            raise ValueError(f"cannot write {path}: it is an input; choose another name")
        if not path.is_file():
            raise OSError(f"cannot write {path}: it is not an ordinary file")
        if not os.access(path, os.W_OK):
            raise PermissionError(f"cannot write {path}: it is read-only")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from None


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """As `check_writable`, and the extension must be one that a table can be written to."""
    kind = format_of(path)
    if kind in OTHER_FORMATS or (kind in parquet.EXTENSIONS and is_gzipped(path)):
        raise ValueError(f"cannot write {path}: end its name in .csv, .tsv, .parquet or .arff")
    if kind in parquet.EXTENSIONS:
        parquet.require_pyarrow()
    check_writable(path, inputs)


def write_subset(
    table: FileTable,
    path: str | os.PathLike[str],
    features: npt.ArrayLike,
    instances: npt.ArrayLike,
) -> None:
    """Write the label and the cells that two boolean masks over `table.X` keep, in file order.

    The extension chooses the format. CSV and TSV get each cell as it was written.
    """
    path = Path(path).expanduser()
    check_output(path, [table.path])
    values = table.X.loc[np.asarray(instances, dtype=bool), np.asarray(features, dtype=bool)]
    values = pd.concat([values, table.y[values.index]], axis=1)
    names = sorted(values.columns, key=table.positions.__getitem__)
    columns = [table.positions[name] for name in names]
    cells = table.source.cells(values.index.tolist(), columns)
    cells.columns = names
    source = table.source
    if not isinstance(source, Delimited):
        write_frame(cells, path, str(table.y.name))
    elif format_of(path) in ("arff", *parquet.EXTENSIONS):
        write_frame(_typed(cells, values[names].reset_index(drop=True)), path, str(table.y.name))
    else:
        is_utf8 = table.options.encoding.lower() in ("utf-8", "utf8")
        encoding = "utf-8-sig" if source.has_mark and is_utf8 else table.options.encoding
        separator = source.dialect["delimiter"]
        if format_of(path) == "tsv":
            separator = "\t"
        elif format_of(path) == "csv" and separator != ";" and format_of(table.path) != "csv":
            separator = ";" if source.decimal == "," else ","
        with write_atomically(path) as temporary, _open(temporary, path, encoding) as file:
            # With CRLF as the line end, the writer quotes cells that hold either character.
            ending = "\r\n" if b"\r" in source.data else "\n"
            writer = csv.writer(file, delimiter=separator, lineterminator=ending)
            if source.has_header:
                writer.writerow(source.names[column] for column in columns)
            writer.writerows(cells.to_numpy().tolist())


def write_frame(frame: pd.DataFrame, path: Path, label: str) -> None:
    """Write typed values, in the format that the extension names."""
    kind = format_of(path)
    with write_atomically(path) as temporary:
        if kind in parquet.EXTENSIONS:
            frame.to_parquet(temporary, index=False)
            return
        with _open(temporary, path, "utf-8") as file:
            if kind == "arff":
                nominal = frame.astype({label: object})
                file.writelines(line + "\n" for line in arff_lines(nominal, path.stem))
            else:
                frame.to_csv(file, sep="\t" if kind == "tsv" else ",", index=False)


def _typed(cells: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """The values for a format with types. Whole numbers stay whole, and 007 stays text."""
    columns = {}
    for name, column in values.items():
        if column.dtype.kind == "f":
            written = cells[name].str.strip().where(column.notna())
            present = written.dropna()
            if any(map(LEADING_ZERO.match, present)):
                column = written
            elif present.str.fullmatch(r"-?[0-9]{1,18}").all():
                column = written.astype("string").astype("Int64")
        columns[name] = column
    return pd.DataFrame(columns)


def _open(temporary: Path, path: Path, encoding: str) -> IO[str]:
    if is_gzipped(path):
        return gzip.open(temporary, "wt", compresslevel=6, encoding=encoding, newline="")
    return temporary.open("w", encoding=encoding, newline="")
