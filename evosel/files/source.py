"""What every file format offers the reader and the writer."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

import pandas as pd

from evosel.memory import check_memory

OTHER_FORMATS = ("xlsx", "xls", "ods", "json", "jsonl", "zip", "bz2", "xz", "feather", "npy")
# The parser's columns, the table made of them, and the search's scaled copy: 8 bytes each.
_BYTES_PER_CELL = 24


class Source(Protocol):
    """An opened file. Columns are positions, and rows are zero-based data row numbers."""

    names: list[str]
    """The column names as written; empty where there is none."""
    categorical: Collection[int]
    """The columns that the file itself declares to be categories."""
    decimal: str

    def read(self, as_text: Collection[int]) -> pd.DataFrame:
        """All data rows. A column holds numbers, datetimes or else the text of its cells."""

    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> pd.DataFrame:
        """The given cells, untouched."""

    def place(self, row: int) -> str:
        """Where a person finds this row, such as "line 12"."""


def check_fits(cells: float, text_bytes: float = 0) -> None:
    check_memory(cells * _BYTES_PER_CELL + text_bytes, "it", "select from a sample of its rows")


def format_of(path: Path) -> str:
    """The extension that names a file's format: "csv" for `Data.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
