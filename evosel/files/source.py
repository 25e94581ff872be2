"""What every file format offers the rest of this package."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from evosel.memory import check_memory

# How many cells of a file are in memory at once when it is read in parts.
CELLS_PER_PART = 2_000_000
# The parser's columns, the table made of them, and the search's scaled copy: 8 bytes each.
_BYTES_PER_CELL = 24


@dataclass(kw_only=True)
class Source(ABC):
    """The rows of a file, or of one part of it. Columns and rows are positions from 0.

    Attributes:
        names: The column names as written; empty where there is none.
        categorical: The columns that the file itself declares to be text.
        label: The column that the file itself declares to be the label.
        unused: The columns that the file itself declares to be no features.
        gaps: The cells that mean a gap in any column.
        decimal: The decimal mark of numbers that are written as text.
        notes: What was assumed in opening the file, as sentences.
        skipped_rows: How many rows of empty cells were passed over, once `read` has run.
    """

    names: list[str]
    categorical: Collection[int] = ()
    label: int | None = None
    unused: Collection[int] = ()
    gaps: Collection[str] = ("", "?")
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    skipped_rows: int = 0

    @abstractmethod
    def read(self, columns: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        """Those columns of all rows. Each holds numbers, datetimes or the text of its cells."""

    @abstractmethod
    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> pd.DataFrame:
        """Those cells as the file has them."""

    @abstractmethod
    def places(self, rows: Sequence[int]) -> list[str]:
        """Where a person finds each of these rows, such as "line 12"."""

    def place(self, row: int) -> str:
        """Where a person finds this row."""
        return self.places([row])[0]


@dataclass(kw_only=True)
class TypedSource(Source):
    """Rows from a format whose cells have types of their own: all but delimited text.

    Attributes:
        frame: The cells, with positions as the column names.
        describe: Turns a value of the frame's index into words, such as "line 12".
    """

    frame: pd.DataFrame = field(repr=False)
    describe: Callable[[int], str]

    def read(self, columns: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        frame = self.frame[list(columns)].reset_index(drop=True)
        for column, dtype in frame.dtypes.items():
            if column in as_text or dtype.kind not in "iufmM":
                frame[column] = cells_as_text(frame[column])
            elif dtype.kind == "m":
                frame[column] = frame[column].dt.total_seconds()
        return frame

    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> pd.DataFrame:
        return self.frame.iloc[rows, columns].reset_index(drop=True)

    def places(self, rows: Sequence[int]) -> list[str]:
        return [self.describe(number) for number in self.frame.index[list(rows)]]


def cells_as_text(cells: pd.Series) -> pd.Series:
    """Each cell as a person would type it, so 3.0 becomes "3". Gaps stay gaps."""

    def spell(cell: object) -> str:
        if isinstance(cell, float):
            return str(cell).removesuffix(".0")
        return str(cell)

    text = np.frompyfunc(spell, 1, 1)(cells.to_numpy(dtype=object))
    return pd.Series(text, cells.index, dtype=object).where(cells.notna())


def keeps_empty_rows(names: Sequence[str], wanted: Sequence[str] | None) -> bool:
    """Whether a row of empty cells counts as a row.

    As a rule it is a spreadsheet's padding. In a new file that has only the `wanted` columns, it is
    a row with a gap in each, and skipping it would put every later prediction on the wrong row.
    """
    return wanted is not None and len(names) <= len(wanted)


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Put the file's name before what is wrong with it, on one line."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {' '.join(str(error).splitlines())}") from None


@contextmanager
def errors_noting(notes: Sequence[str]) -> Iterator[None]:
    """Add what was assumed in opening a file, such as its sheet, to what is wrong with it."""
    try:
        yield
    except ValueError as error:
        if not notes:
            raise
        raise ValueError(f"{str(error).rstrip('.')}. {' '.join(notes)}") from None


def check_fits(cells: float, text_bytes: float = 0) -> None:
    """Refuse a table that is too large to select from."""
    check_memory(cells * _BYTES_PER_CELL + text_bytes, "it", "select from a sample of its rows")


def require_extra(extra: str, package: str) -> None:
    if find_spec(package) is None:
        raise ImportError(
            f"{extra.capitalize()} files need the extra evosel[{extra}]: pip install {package}"
        )


def extension_of(path: Path) -> str:
    """The extension that names a file's format: "csv" for `Data.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
