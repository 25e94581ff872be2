"""Write the rows and columns that a search kept, and check beforehand that this can be done."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd

from evosel.files.formats.delimited import Delimited
from evosel.files.formats.parquet import Parquet
from evosel.files.numbers import has_leading_zero
from evosel.files.source import cells_as_text
from evosel.files.table import FileTable
from evosel.files.writers import TextStyle, check_format, is_delimited, write_frames, write_text


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise now what writing to `path` would raise later, or if it is one of the `inputs`."""
    if path.exists():
        if any(each.exists() and path.samefile(each) for each in inputs):
            raise ValueError(f"cannot write {path}: it is an input; choose another name")
        if not path.is_file():
            raise OSError(f"cannot write {path}: it is not an ordinary file")
        if not os.access(path, os.W_OK):
            raise PermissionError(f"cannot write {path}: it is read-only")
    # On Windows, tempfile would keep trying new names in a folder that cannot be written.
    probe = path.resolve().with_name(f".{uuid.uuid4().hex}")
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from None


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """As `check_writable`, and the extension must be one that a table can be written to."""
    check_format(path)
    check_writable(path, inputs)


def write_subset(
    table: FileTable,
    path: str | os.PathLike[str],
    features: npt.ArrayLike,
    instances: npt.ArrayLike,
    *,
    regression: bool = False,
) -> None:
    """Write the kept cells of a table and their labels, in the order that its file had.

    A CSV or TSV copy of delimited text has each cell as it was written.

    Args:
        table: What `read_table` returned.
        path: The file to write. Its extension chooses the format.
        features: A boolean mask over the columns of `table.X`.
        instances: A boolean mask over its rows.
        regression: Whether the label is a measurement. Otherwise ARFF declares it as classes.
    """
    path = Path(path).expanduser()
    check_output(path, [table.path])
    values = table.X.loc[np.asarray(instances, dtype=bool), np.asarray(features, dtype=bool)]
    values = pd.concat([values, table.y[values.index]], axis=1)
    names = sorted(values.columns, key=table.positions.__getitem__)
    columns = [table.positions[name] for name in names]
    source = table.source
    cells = source.cells(values.index.tolist(), columns)
    if isinstance(source, Delimited) and is_delimited(path):
        cells.columns = [source.names[column] for column in columns]
        write_text([cells], path, TextStyle.of_copy(source, table.options, table.path, path))
        return
    cells.columns = names
    if not isinstance(source, Parquet):
        cells = _typed(cells, values[names].reset_index(drop=True))
    write_frames([cells], path, None if regression else str(table.y.name))


def _typed(cells: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """The values, except that whole numbers stay whole and 007 stays text."""
    columns = {}
    for name, column in values.items():
        if column.dtype.kind == "f":
            written = cells_as_text(cells[name]).where(column.notna()).astype("string").str.strip()
            present = written.dropna()
            if any(map(has_leading_zero, present)):
                column = written
            elif present.str.fullmatch(r"-?[0-9]{1,18}").all():
                column = written.astype("Int64")
        columns[name] = column
    return pd.DataFrame(columns)
