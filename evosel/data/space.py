"""The numeric space in which distances are measured, fitted on training rows only."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.table import Table, column_names, take

SCALINGS = ("minmax", "standard", None)
MAX_DENSE_CELLS = 2**27

_BLOCK_CELLS = 2**20
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime", "datetime64", "date", "period"}
_DURATIONS = {"timedelta", "timedelta64"}


@dataclass(frozen=True)
class Space:
    """Turns a table into finite floats, one column for each of its own.

    Numbers and dates (as seconds) are scaled, and their gaps get the median. Text, category and
    boolean columns become codes to compare by equality, and their gaps get the commonest value.
    """

    levels: dict[int, pd.Index]
    dates: frozenset[int]
    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray

    @property
    def nominal(self) -> np.ndarray:
        """Which columns hold codes."""
        mask = np.zeros(len(self.fill), bool)
        mask[list(self.levels)] = True
        return mask

    @classmethod
    def fit(cls, X: Table, scaling: str | None) -> tuple["Space", np.ndarray]:
        """The space of the training table `X`, and `X` in it."""
        levels, dates = {}, set()
        for position, column in _other_columns(X).items():
            kind = pd.api.types.infer_dtype(column)
            if kind in _DATES | _DURATIONS:
                dates.add(position)
            elif kind not in _NUMBERS:
                levels[position] = _levels(column)
        n = X.shape[1]
        space = cls(levels, frozenset(dates), np.zeros(n), np.zeros(n), np.ones(n))
        values = space._read(X)
        numeric = np.flatnonzero(~space.nominal)
        step = max(1, _BLOCK_CELLS // len(values))
        for start in range(0, len(numeric), step):
            block = numeric[start : start + step]
            statistics = _statistics(np.ascontiguousarray(values.T[block]), scaling)
            space.fill[block], space.shift[block], space.scale[block] = statistics
        return space, space._finish(values)

    def transform(self, X: Table) -> np.ndarray:
        """New rows in this space. A level unseen in training gets -1, which equals no other."""
        return self._finish(self._read(X))

    def knowing_only(self, X: Table) -> "Space":
        """This space without the levels that `X` lacks, which no distance to its rows needs."""
        levels = {}
        for position, known in self.levels.items():
            used = known.isin(_column(X, position).astype(object))
            used[:1] = True  # the commonest level fills gaps
            levels[position] = known[used]
        return replace(self, levels=levels)

    def _read(self, X: Table) -> np.ndarray:
        """A new float array of unscaled values, with NaN for gaps."""
        if sparse.issparse(X):
            X = _dense(X)
        others = sorted({*_other_columns(X), *self.levels, *self.dates})
        if not others:
            values = _floats(X)
        else:
            values = np.empty(X.shape)
            plain = np.setdiff1d(np.arange(X.shape[1]), others)
            values[:, plain] = _floats(take(X, columns=plain))
            for position in others:
                values[:, position] = self._read_column(_column(X, position), position)
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0]
            name = column_names(X)[position]
            raise ValueError(f"X holds an infinite value in row {row} of column {name!r}")
        return values

    def _read_column(self, column: pd.Series, position: int) -> np.ndarray:
        if position in self.levels:
            codes, distinct = pd.factorize(column)
            known = self.levels[position].get_indexer(pd.Index(distinct, dtype=object))
            return np.append(known, np.nan)[codes]
        try:
            return _floats(_seconds(column) if position in self.dates else pd.to_numeric(column))
        except (TypeError, ValueError) as error:
            kind = "dates" if position in self.dates else "numbers"
            raise ValueError(f"column {column.name!r} held {kind} in training: {error}") from error

    def _finish(self, values: np.ndarray) -> np.ndarray:
        if (gaps := np.isnan(values)).any():
            np.copyto(values, self.fill, where=gaps)
        values -= self.shift
        values /= self.scale
        return values


def _statistics(columns: np.ndarray, scaling: str | None) -> tuple[Any, Any, Any]:
    """The fill, shift and scale of numeric columns, given one a row."""
    columns.sort(axis=1)  # gaps go last
    known = np.maximum(columns.shape[1] - np.isnan(columns).sum(axis=1), 1)
    ranks = np.stack([0 * known, (known - 1) // 2, known // 2, known - 1], axis=1)
    low, below, above, high = np.nan_to_num(np.take_along_axis(columns, ranks, axis=1)).T
    fill = (below + above) / 2
    if scaling is None:
        return fill, 0.0, 1.0
    shift, scale = low, high - low
    if scaling == "standard":
        np.copyto(columns, fill[:, None], where=np.isnan(columns))
        shift, scale = columns.mean(axis=1), columns.std(axis=1)
    # An infinite scale sends a constant column to zero, whatever new rows hold there.
    return fill, shift, np.where(high > low, scale, np.inf)


def _other_columns(X: Table) -> dict[int, pd.Series]:
    """The columns whose dtype is not a number's, by position."""
    if sparse.issparse(X):
        return {}
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    return {at: _column(X, at) for at, dtype in enumerate(dtypes) if dtype.kind not in "iuf"}


def _column(X: Table, position: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    return pd.Series(X[:, position], name=position)


def _levels(column: pd.Series) -> pd.Index:
    """The distinct values, commonest first."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"column {column.name!r}: each cell of the X argument must be a string, a number "
            f"or a date ({error})"
        ) from error
    order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    return pd.Index(distinct, dtype=object)[order]


def _seconds(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind in _DURATIONS:
        return pd.to_timedelta(column).dt.total_seconds()
    if kind == "period":
        column = column.dt.to_timestamp()
    elif kind not in _DATES and column.notna().any():
        raise ValueError(f"now it holds {kind} values")
    return (
        pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    ).dt.total_seconds()


def _floats(X: Table) -> np.ndarray:
    if isinstance(X, pd.DataFrame | pd.Series):
        X = X.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.array(X, dtype=np.float64, order="C")


def _dense(X: Table) -> np.ndarray:
    if X.shape[0] * X.shape[1] > MAX_DENSE_CELLS:
        raise ValueError(
            f"nearest-neighbour search needs a dense table, and this sparse one has "
            f"{X.shape[0]:,} x {X.shape[1]:,} cells, over the limit of {MAX_DENSE_CELLS:,}. "
            "Select for a model that takes sparse input, with FeatureSelector(estimator=...), "
            "or cut the columns first, with SelectKBest or TruncatedSVD"
        )
    return X.astype(np.float64).toarray()
