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
_LARGEST = 1e150  # its square is still finite
_NO_LEVELS = pd.Index([], dtype=object)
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
    flags: frozenset[int]  # plain boolean columns: their values are their codes already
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
        _refuse_large_sparse(X)
        flags = frozenset(np.flatnonzero(_kinds(X) == "b").tolist())
        levels, dates = dict.fromkeys(flags, pd.Index([False, True], dtype=object)), set()
        for position in np.flatnonzero(_kinds(X) == "O").tolist():
            column = _column(X, position)
            kind = _kind_of(column)
            if kind in _DATES | _DURATIONS:
                dates.add(position)
            elif kind not in _NUMBERS:
                levels[position] = _levels(column)
        n = X.shape[1]
        space = cls(levels, frozenset(dates), flags, np.zeros(n), np.zeros(n), np.ones(n))
        values = space._read(X)
        # A column of gaps could turn out to hold anything, so it has no levels and is not read.
        levels |= dict.fromkeys(np.flatnonzero(np.isnan(values).all(axis=0)).tolist(), _NO_LEVELS)
        space.fill[list(flags)] = values[:, list(flags)].mean(axis=0) > 0.5
        numeric = np.flatnonzero(~space.nominal)
        step = max(1, _BLOCK_CELLS // len(values))
        for start in range(0, len(numeric), step):
            block = numeric[start : start + step]
            statistics = _statistics(np.ascontiguousarray(values.T[block]), scaling)
            space.fill[block], space.shift[block], space.scale[block] = statistics
        return space, space._finish(values)

    def transform(self, X: Table) -> np.ndarray:
        """New rows in this space. A level unseen in training gets -1, which equals no other."""
        _refuse_large_sparse(X)
        return self._finish(self._read(X))

    def knowing_only(self, X: Table) -> "Space":
        """This space without the levels that `X` lacks, which no distance to its rows needs."""
        levels = dict(self.levels)
        for position in levels.keys() - self.flags:
            codes = self._read_column(_column(X, position), position)
            # The commonest level stays, since it fills gaps.
            used = np.isin(np.arange(len(levels[position])), np.append(codes, 0))
            levels[position] = levels[position][used]
        return replace(self, levels=levels)

    def _read(self, X: Table) -> np.ndarray:
        """A new float array of unscaled values, with NaN for gaps."""
        others = {*np.flatnonzero(_kinds(X) == "O").tolist(), *self.dates}
        others |= self.levels.keys() - self.flags
        if not others:
            values = _floats(X)
        else:
            values = np.empty(X.shape)
            plain = np.setdiff1d(np.arange(X.shape[1]), list(others))
            values[:, plain] = _floats(take(X, columns=plain))
            for position in sorted(others):
                values[:, position] = self._read_column(_column(X, position), position)
        if np.fmax.reduce(values, None) > _LARGEST or np.fmin.reduce(values, None) < -_LARGEST:
            row, position = np.argwhere(np.abs(values) > _LARGEST)[0]
            value, name = values[row, position], column_names(X)[position]
            what = "an infinite value" if np.isinf(value) else f"{value:g}, too large to measure,"
            raise ValueError(f"X holds {what} in row {row} of column {name!r}")
        return values

    def _read_column(self, column: pd.Series, position: int) -> np.ndarray:
        if position in self.levels:
            # By Python's equality, so that True, 1 and 1.0 are one level, whatever the dtype.
            known = {level: code for code, level in enumerate(self.levels[position].tolist())}
            codes, distinct = _factorize(column)
            unseen = -1 if known else 0
            return np.array([*(known.get(level, unseen) for level in distinct), np.nan])[codes]
        if column.isna().all():  # whatever dtype the gaps have
            return np.full(len(column), np.nan)
        try:
            if (position in self.dates) != ((kind := _kind_of(column)) in _DATES | _DURATIONS):
                raise ValueError(f"now it holds {kind} values")
            return _floats(_seconds(column, kind) if position in self.dates else column)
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


def _kinds(X: Table) -> np.ndarray:
    """For each column: "f" if its dtype is a number's, "b" if NumPy's bool, else "O"."""

    def kind(dtype: Any) -> str:
        return "f" if dtype.kind in "iuf" else "b" if dtype == np.dtype(bool) else "O"

    if isinstance(X, pd.DataFrame):
        return np.array([kind(dtype) for dtype in X.dtypes])
    return np.full(X.shape[1], kind(X.dtype))


def _kind_of(column: pd.Series) -> str:
    """What the cells hold, in pandas' words."""
    return pd.api.types.infer_dtype(column.dropna() if column.dtype == object else column)


def _column(X: Table, position: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    cells = X[:, [position]].toarray()[:, 0] if sparse.issparse(X) else X[:, position]
    return pd.Series(cells, name=position)


def _factorize(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"column {column.name!r}: each cell of the X argument must be a string, a number "
            f"or a date ({error})"
        ) from error
    return codes, distinct.tolist()


def _levels(column: pd.Series) -> pd.Index:
    """The distinct values, commonest first."""
    codes, distinct = _factorize(column)
    order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    return pd.Index(distinct, dtype=object, tupleize_cols=False)[order]


def _seconds(column: pd.Series, kind: str) -> pd.Series:
    if kind in _DURATIONS:
        return pd.to_timedelta(column).dt.total_seconds()
    if kind == "period":
        column = pd.Series(pd.PeriodIndex(column).to_timestamp())
    epoch = pd.Timestamp(0, unit="s", tz="UTC")
    return (pd.to_datetime(column, utc=True) - epoch).dt.total_seconds()


def _floats(X: Table) -> np.ndarray:
    if sparse.issparse(X):
        return X.astype(np.float64).toarray(order="C")
    if isinstance(X, pd.DataFrame | pd.Series):
        X = X.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.array(X, dtype=np.float64, order="C")


def _refuse_large_sparse(X: Table) -> None:
    if X.shape[0] * X.shape[1] <= MAX_DENSE_CELLS:
        return
    if sparse.issparse(X) or hasattr(X, "sparse"):  # a DataFrame of sparse columns has that
        raise ValueError(
            f"nearest-neighbour search needs a dense table, and this sparse one has "
            f"{X.shape[0]:,} x {X.shape[1]:,} cells, over the limit of {MAX_DENSE_CELLS:,}. "
            "Select for a model that takes sparse input, with FeatureSelector(estimator=...), "
            "or cut the columns first, with SelectKBest or TruncatedSVD"
        )
