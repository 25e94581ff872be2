"""The table that the command line names: a file, or a registered data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import evosel
from evosel.data.table import as_column
from evosel.files import FileTable, read_table, write_frames, write_subset
from evosel.files.names import find_column, find_columns, near_names


@dataclass
class Data:
    """A table as it was read. The index of `X` and `y` is the zero-based data row number.

    Attributes:
        source: What the user called it.
        columns: All the columns that the user can see, with the label and those set aside.
        file: The file that it came from, if any.
    """

    source: str
    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    columns: list[str]
    file: FileTable | None = None

    def find(self, entries: Sequence[str], option: str) -> list[str]:
        """The columns of `X` that the user means by these names or numbers."""
        names = [self.columns[at] for at in sorted(find_columns(entries, self.columns, option))]
        for name in names:
            if name not in self.X:
                raise ValueError(f"{option} names {name!r}, which is the label or was left out")
        return names

    def find_one(self, entry: str, option: str) -> str:
        first, *others = self.find([entry], option)
        if others:
            raise ValueError(f"{option} takes one column")
        return first

    def write(self, path: Path, names: Sequence[str], rows: pd.Index, regression: bool) -> None:
        """Write those columns and the label of those rows, in the table's own order."""
        features, instances = self.X.columns.isin(names), self.X.index.isin(rows)
        if self.file is not None:
            write_subset(self.file, path, features, instances, regression=regression)
            return
        kept = pd.concat([self.X.loc[instances, features], self.y[instances]], axis=1)
        write_frames([kept], path, None if regression else str(self.y.name))


def load_data(
    source: str, target: str | None, reading: Mapping[str, Any], needed: Sequence[str]
) -> Data:
    """`needed` are columns that other options name, which must not be set aside as identifiers."""
    path = Path(source).expanduser()
    if path.is_dir() or not path.exists():
        return _load_dataset(source, target, reading)
    table = read_table(path, target, **{**reading, "keep": [*reading.get("keep", ()), *needed]})
    return Data(source, table.X, table.y, list(table.notes), list(table.positions), table)


def _load_dataset(name: str, target: str | None, reading: Mapping[str, Any]) -> Data:
    known = [component.name for component in evosel.components("dataset")]
    if name not in known:
        if Path(name).expanduser().is_dir():
            raise ValueError(f"{name} is a folder.")
        hint = "" if Path(name).suffix else near_names(name, known)
        raise ValueError(f"{name} is not a file or a known data set.{hint}")
    if for_files := reading.keys() - {"ignore"}:
        option = "--" + min(for_files).replace("_", "-")
        raise ValueError(f"{option} is for files, and {name} is a data set")
    X, y = evosel.load_dataset(name)
    X = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
    X = X.rename(columns=str).reset_index(drop=True)
    y = pd.Series(as_column(y, len(X)), name=str(getattr(y, "name", None) or "class"))
    if target is not None:
        find_column(target, [y.name], "--target")
    data = Data(name, X, y, [], list(X.columns))
    data.X = X.drop(columns=data.find(reading.get("ignore", ()), "--ignore"))
    return data
