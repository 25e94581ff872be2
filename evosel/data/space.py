"""The numeric space in which distances are measured, fitted on training rows only."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.curves import Curves, apply_curves, fit_curves
from evosel.data.table import Table, column_names, take
from evosel.data.threads import Threads
from evosel.memory import check_memory

SCALINGS = ("robust", "minmax", "standard", None)
MAX_DENSE_CELLS = 2**27

_BYTES_PER_CELL = 12  # the values as float64, and their float32 copy in the kernels
_BLOCK_CELLS = 2**18
_ONE_THREAD = Threads()
_LARGEST = 1e150  # its square is still finite
_NO_LEVELS = pd.Index([], dtype=object)
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime", "datetime64", "date", "period"}
_DURATIONS = {"timedelta", "timedelta64"}


@dataclass(frozen=True)
class Space:
    """Turns a table into finite floats, one column for each of its own.

    Numbers and dates (as seconds) are scaled. Text, category and boolean columns become codes,
    which are compared by equality. Under "robust" scaling, the gaps of a column that had some in
    training get a value of their own. Under the cosine metric, whose numbers are usually left
    unscaled, so do the gaps among codes. Any other gap gets the median, or the commonest level.

    Attributes:
        levels: for each column of codes, the value that each code stands for. None is the gap.
        dates: the columns that hold dates or durations.
        flags: the plain boolean columns, whose values are their codes already.
        fill: the scaled value, or the code, that each column's gaps get.
        shift, scale: a number becomes `(number - shift) / scale`, unless there are `curves`.
        curves: each column's curve under "robust" scaling, else None.
    """

    levels: dict[int, pd.Index]
    dates: frozenset[int]
    flags: frozenset[int]
    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    curves: Curves | None = None

    @property
    def nominal(self) -> np.ndarray:
        """Which columns hold codes."""
        mask = np.zeros(len(self.fill), bool)
        mask[list(self.levels)] = True
        return mask

    @classmethod
    def fit(
        cls,
        X: Table,
        scaling: str | None,
        metric: str = "euclidean",
        threads: Threads = _ONE_THREAD,
    ) -> tuple[Space, np.ndarray]:
        """The space of the training table `X`, and `X` in it."""
        space, unscaled = cls._fitted(X, scaling, metric, threads)
        return space, space._scale(unscaled, threads)

    @classmethod
    def of(cls, X: Table, scaling: str | None, metric: str) -> Space:
        """The space of the training table `X` alone, which takes less time than `fit`."""
        return cls._fitted(X, scaling, metric, _ONE_THREAD)[0]

    @classmethod
    def _fitted(
        cls, X: Table, scaling: str | None, metric: str, threads: Threads
    ) -> tuple[Space, np.ndarray]:
        """The space, and the table's values before they are scaled."""
        refuse_oversize(X)
        space = cls._unscaled(X, scaling == "robust" or metric == "cosine", threads)
        values = space._read(X, threads)
        # A column of gaps could turn out to hold anything, so it has no levels and is not read.
        unknown = np.flatnonzero(np.isnan(values[0]))
        empty = unknown[np.isnan(values[:, unknown]).all(axis=0)].tolist()
        space.levels.update(dict.fromkeys(empty, _NO_LEVELS))
        flags = list(space.flags)
        space.fill[flags] = values[:, flags].mean(axis=0) > 0.5
        curves = Curves.empty(X.shape[1]) if scaling == "robust" else None

        def fit_columns(columns: np.ndarray) -> None:
            ordered = np.ascontiguousarray(values.T[columns])
            ordered.sort(axis=1)  # gaps go last
            if curves is None:
                median, shift, scale = _linear_scaling(ordered, scaling)
                space.shift[columns], space.scale[columns] = shift, scale
                space.fill[columns] = (median - shift) / scale
            else:
                fit_curves(*curves, space.fill, columns, ordered)

        numeric = np.flatnonzero(~space.nominal)
        threads.map(fit_columns, [numeric[part] for part in _blocks(len(numeric), len(values))])
        return space if curves is None else replace(space, curves=curves.trimmed()), values

    @classmethod
    def _unscaled(cls, X: Table, gaps_are_a_level: bool, threads: Threads) -> Space:
        """A space that knows what each column holds, and leaves numbers as they are."""
        kinds = _kinds(X)
        flags = frozenset(np.flatnonzero(kinds == "b").tolist())
        levels, dates = dict.fromkeys(flags, _as_levels([False, True])), set()
        for position in np.flatnonzero(kinds == "O").tolist():
            threads.budget.check_time()
            column = _column(X, position)
            kind = _kind_of(column)
            if kind in _DATES | _DURATIONS:
                dates.add(position)
            elif kind not in _NUMBERS:
                levels[position] = _levels(column, gaps_are_a_level)
        n = X.shape[1]
        return cls(levels, frozenset(dates), flags, np.zeros(n), np.zeros(n), np.ones(n))

    def transform(self, X: Table) -> np.ndarray:
        """New rows in this space. A level unseen in training gets -1, which equals no other."""
        refuse_oversize(X)
        return self._scale(self._read(X, _ONE_THREAD), _ONE_THREAD)

    def knowing_only(self, X: Table) -> Space:
        """This space without the levels that `X` lacks, which no distance to its rows needs."""
        levels = dict(self.levels)
        for position in levels.keys() - self.flags:
            codes = self._read_column(_column(X, position), position)
            # The commonest level and the gap's own stay, since either may stand for a gap.
            used = np.isin(np.arange(len(levels[position])), np.append(codes, 0))
            levels[position] = levels[position][used | levels[position].isna()]
        return replace(self, levels=levels)

    def unscaled(self, column: int, values: np.ndarray) -> np.ndarray:
        """Some values of one numeric column of this space, back in the column's own units."""
        if self.curves is None:
            scale = self.scale[column]
            return values * (scale if np.isfinite(scale) else 0) + self.shift[column]
        knots, scaled = self.curves.of(column)
        return np.interp(values, scaled, knots)

    def to_dict(self) -> dict[str, Any]:
        """The space as JSON values: `{"columns": [...]}`, with a dict for each column.

        A gap becomes the column's `gap`. Any other cell is read by the column's `kind`:

        - "ignored": it becomes 0.
        - "category": it becomes its index in `levels`, or -1 if it is not there. A level that
          JSON cannot hold, such as an interval, is stored and matched as its text.
        - "number", or "date" (seconds since 1970 in UTC, or a duration's seconds): it becomes
          `(cell - shift) / scale`. If there are `knots` instead, it is interpolated linearly
          between their `scaled` values, and gets the nearer end's value beyond them.
        """
        return {"columns": [self._describe(column) for column in range(len(self.fill))]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Space:
        """The space that `to_dict` described. Raises ValueError if `saved` describes none."""
        try:
            return cls._from_columns(saved["columns"])
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"the saved description of the columns is wrong: {cause}") from error

    def _describe(self, column: int) -> dict[str, Any]:
        gap = float(self.fill[column])
        if (column in self.levels and self.levels[column].empty) or np.isinf(self.scale[column]):
            return {"kind": "ignored", "gap": 0}
        if column in self.levels:
            levels = [_plain(level) for level in self.levels[column]]
            code = levels.index(None) if None in levels else int(gap)
            return {"kind": "category", "levels": levels, "gap": code}
        kind = "date" if column in self.dates else "number"
        if self.curves is None:
            shift, scale = float(self.shift[column]), float(self.scale[column])
            return {"kind": kind, "shift": shift, "scale": scale, "gap": gap}
        knots, scaled = self.curves.of(column)
        return {"kind": kind, "knots": knots.tolist(), "scaled": scaled.tolist(), "gap": gap}

    @classmethod
    def _from_columns(cls, columns: list[Mapping[str, Any]]) -> Space:
        n = len(columns)
        most_knots = max((len(column.get("knots", ())) for column in map(dict, columns)), default=0)
        curves = Curves.empty(n, most_knots + 1)
        fill, shift, scale = np.zeros(n), np.zeros(n), np.ones(n)
        levels, dates = {}, set()
        for position, column in enumerate(columns):
            kind, fill[position] = column["kind"], column["gap"]
            if kind == "ignored":
                levels[position] = _NO_LEVELS
            elif kind == "category":
                levels[position] = _as_levels(column["levels"])
                if len(set(levels[position])) < len(levels[position]):
                    raise ValueError(f"column {position} has a level twice")
            elif kind not in ("number", "date"):
                raise ValueError(f"column {position} is of the unknown kind {kind!r}")
            elif most_knots:
                knots, scaled = np.array([column["knots"], column["scaled"]], float)
                if not (len(knots) and np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
                    raise ValueError(f"the knots of column {position} are not rising numbers")
                curves.knots[position, : len(knots)] = knots
                curves.scaled[position, : len(knots)] = scaled
            else:
                shift[position], scale[position] = column["shift"], column["scale"]
            if kind == "date":
                dates.add(position)
        numbers = np.concatenate((fill, shift, scale, curves.scaled.ravel()))
        if not (np.isfinite(numbers).all() and (scale > 0).all()):
            raise ValueError("its numbers must be finite, and its scales above 0")
        used_curves = curves if most_knots else None
        return cls(levels, frozenset(dates), frozenset(), fill, shift, scale, used_curves)

    def _read(self, X: Table, threads: Threads) -> np.ndarray:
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
                threads.budget.check_time()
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
            found = [known.get(level, known.get(_plain(level), unseen)) for level in distinct]
            return np.array([*found, known.get(None, np.nan)])[codes]  # a gap's code is -1
        if column.isna().all():  # whatever dtype the gaps have
            return np.full(len(column), np.nan)
        try:
            if (position in self.dates) != ((kind := _kind_of(column)) in _DATES | _DURATIONS):
                raise ValueError(f"now it holds {kind} values")
            return _floats(_seconds(column, kind) if position in self.dates else column)
        except (TypeError, ValueError) as error:
            kind = "dates" if position in self.dates else "numbers"
            raise ValueError(f"column {column.name!r} held {kind} in training: {error}") from error

    def _scale(self, values: np.ndarray, threads: Threads) -> np.ndarray:
        """Scale the values and fill their gaps, in place."""

        def scale_rows(rows: np.ndarray) -> None:
            if self.curves is None:
                rows -= self.shift
                rows /= self.scale
            else:
                apply_curves(*self.curves, rows)
            if (gaps := np.isnan(rows)).any():
                np.copyto(rows, self.fill, where=gaps)

        threads.map(scale_rows, [values[part] for part in _blocks(*values.shape)])
        return values


def _blocks(count: int, cells_each: int) -> list[slice]:
    """Cut some rows or columns into blocks, between which a time limit can end the work."""
    step = max(1, _BLOCK_CELLS // max(cells_each, 1))
    return [slice(start, start + step) for start in range(0, count, step)]


def _linear_scaling(ordered: np.ndarray, scaling: str | None) -> tuple[Any, Any, Any]:
    """The median, shift and scale of numeric columns, given one a row, sorted with gaps last."""
    known = ordered.shape[1] - np.isnan(ordered).sum(axis=1)
    ranks = np.stack([np.zeros_like(known), (known - 1) // 2, known // 2, known - 1], axis=1)
    low, below, above, high = np.take_along_axis(ordered, ranks, axis=1).T
    median = (below + above) / 2
    if scaling is None:
        return median, 0.0, 1.0
    shift, scale = low, high - low
    if scaling == "standard":
        np.copyto(ordered, median[:, None], where=np.isnan(ordered))
        shift, scale = ordered.mean(axis=1), ordered.std(axis=1)
    # An infinite scale sends a constant column to zero, whatever new rows hold there.
    return median, shift, np.where(high > low, scale, np.inf)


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


def _levels(column: pd.Series, gaps_are_a_level: bool) -> pd.Index:
    """The distinct values, commonest first, and then None for the gaps if they are a level."""
    codes, distinct = _factorize(column)
    order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    levels = [distinct[code] for code in order]
    if gaps_are_a_level and (codes < 0).any():
        levels.append(None)
    return _as_levels(levels)


def _as_levels(levels: list[Any]) -> pd.Index:
    return pd.Index(levels, dtype=object, tupleize_cols=False)


def _plain(level: Any) -> Any:
    """The level as a JSON value: itself if it is one, else its text."""
    if isinstance(level, np.number | np.bool_):
        level = level.item()
    is_number = isinstance(level, int) or (isinstance(level, float) and math.isfinite(level))
    return level if level is None or is_number or isinstance(level, str) else str(level)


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


def is_sparse(X: Table) -> bool:
    """Whether the table is a sparse matrix, or a frame of sparse columns."""
    return sparse.issparse(X) or hasattr(X, "sparse")


def refuse_oversize(X: Table) -> None:
    """Raise an error if the table is too large to hold as dense numbers."""
    n_cells = X.shape[0] * X.shape[1]
    if is_sparse(X) and n_cells > MAX_DENSE_CELLS:
        raise ValueError(
            f"nearest-neighbour search needs a dense table, and this sparse one has "
            f"{X.shape[0]:,} x {X.shape[1]:,} cells, over the limit of {MAX_DENSE_CELLS:,}. "
            "Select for a model that takes sparse input, with FeatureSelector(estimator=...), "
            "or cut the columns first, with SelectKBest or TruncatedSVD"
        )
    what = f"a search on {X.shape[0]:,} x {X.shape[1]:,} cells"
    check_memory(_BYTES_PER_CELL * n_cells, what, "select from a sample of the rows or columns")
