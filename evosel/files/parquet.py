"""Parquet, through pandas and pyarrow."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from evosel.files.source import check_fits

EXTENSIONS = ("parquet", "pq")


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise ImportError("Parquet files need the extra evosel[parquet]: pip install pyarrow")


class Parquet:
    decimal = "."

    def __init__(self, path: Path) -> None:
        require_pyarrow()
        import pyarrow.parquet

        with path.open("rb") as file:
            try:
                shape = pyarrow.parquet.read_metadata(file)
                check_fits(shape.num_rows * shape.num_columns)
                frame = pd.read_parquet(file)
            except (pyarrow.ArrowException, OSError) as error:
                raise ValueError(f"it cannot be read as Parquet: {error}") from None
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self.names = [str(name) for name in frame.columns]
        self.categorical: Collection[int] = {
            column for column, dtype in enumerate(frame.dtypes) if dtype.name == "category"
        }
        frame.columns = range(len(self.names))
        self._frame = frame.dropna(how="all")
        self._frame.index = range(len(self._frame))

    def read(self, as_text: Collection[int]) -> pd.DataFrame:
        frame = self._frame.copy(deep=False)
        for column, dtype in enumerate(self._frame.dtypes):
            if dtype.kind == "m" and column not in as_text:
                frame[column] = frame[column].dt.total_seconds()
            elif column in as_text or dtype.kind not in "iufM":
                frame[column] = frame[column].astype(object).map(str, na_action="ignore")
        return frame

    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> pd.DataFrame:
        return self._frame.iloc[rows, columns].reset_index(drop=True)

    def place(self, row: int) -> str:
        return f"row {row} (from 0)"
