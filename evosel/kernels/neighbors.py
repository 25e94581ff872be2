"""`Neighbors`, which checks its arguments and passes them on to a search."""

import warnings
from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosel.kernels._vectors.steps import CannotCompileError
from evosel.kernels.checks import (
    as_numbers,
    checked_indices,
    checked_labels,
    checked_mask,
    checked_needed,
    checked_values,
    checked_weights,
    codes,
    joint_bounds,
)
from evosel.kernels.direct import DirectSearch
from evosel.kernels.metrics import METRICS
from evosel.kernels.points import NO_GROUP, CheckTime, Floats, Integers, Mask, Points, Rows
from evosel.kernels.ranking import SortedNeighbors
from evosel.kernels.routes import Router
from evosel.memory import check_memory

_MOST_LEVELS = 2**24  # float32 tells no more codes apart


class Neighbors:
    """One table, prepared for exact nearest-neighbour scoring of many subsets.

    A query is a row that is classified by its nearest kept rows. By default the queries are the
    table's own m rows, each left out in turn; q is their number. Methods take k subsets as boolean
    masks, one subset a row: `features` (k, n) and `instances` (k, m). A subset with no columns or
    no rows has no neighbours. The methods are safe in threads, and a subset's result depends
    neither on the rest of its batch nor on the processor.

    Distances are float64 sums over the kept columns, in column order, and a tie goes to the
    earliest row. In a nominal column, unequal codes differ by 1.

    - `"euclidean"` sums the squared differences, and `"manhattan"` their absolute values.
    - `"cosine"` makes each row one unit long over the kept numeric columns, and is then Euclidean:
      the squared distance is twice one minus the cosine. A row of zeros is at a right angle to
      every other row, but at no distance from another row of zeros.

    Some methods take `weights`, which multiply each column's values before any of this. In a
    nominal column, unequal codes then differ by the weight.

    Args:
        values: Finite numbers (m, n). A C-ordered float64 array is used in place: do not change it.
        labels: Class codes (m,), from 0.
        nominal: Mask (n,) of the columns that hold integer codes of categories.
        groups: Integers (m,). A row of a query's own group is never its neighbour.
        queries: `(values, labels)` of other rows, to be scored instead of the table's own. They
            belong to no group. A label of -1 never hits, and the labels may be None.
        scored: Indices of the table's own rows, if only those are to be the queries.
        leave_one_out: If false, and without groups, a row may be its own neighbour.
        metric: `"euclidean"`, `"cosine"` or `"manhattan"`.
        check_time: Called without arguments between the pieces of a long job, each of which takes
            under about half a second, unless nearly all distances tie in hundreds of columns. It
            can end the job by raising an exception.
    """

    def __init__(
        self,
        values: ArrayLike,
        labels: ArrayLike,
        *,
        nominal: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        queries: tuple[ArrayLike, ArrayLike | None] | None = None,
        scored: ArrayLike | None = None,
        leave_one_out: bool = True,
        metric: str = "euclidean",
        check_time: CheckTime = None,
    ) -> None:
        if metric not in METRICS:
            raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
        if queries is not None and scored is not None:
            raise ValueError("give either queries or scored, not both")
        values, bounds = checked_values(values, "the table")
        m, n = values.shape
        if m == 0 or n == 0:
            raise ValueError(f"the table needs a row and a column, but its shape is {(m, n)}")
        row_groups = np.arange(m, dtype=np.int32) if groups is None else codes(groups, m, "groups")
        rows = asking = Rows(values, checked_labels(labels, m, 0, "labels"), row_groups)
        if not leave_one_out and groups is None:
            asking = rows._replace(groups=np.full(m, NO_GROUP, np.int32))
        if scored is not None:
            asking = asking.take(checked_indices(scored, m, "scored"))
        if queries is not None:
            asking, query_bounds = _checked_queries(*queries, n)
            bounds = joint_bounds(bounds, query_bounds)
        self._metric, self._check_time = metric, check_time
        self._points = Points(
            rows,
            asking,
            np.zeros(n, bool) if nominal is None else _checked_nominal(nominal, bounds),
            bounds,
            symmetric=queries is None and scored is None,
            grouped=groups is not None,
        )

    def count(
        self,
        features: ArrayLike,
        instances: ArrayLike,
        needed: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Integers:
        """How many queries each subset's 1-NN rule classifies correctly, (k,).

        With `needed` (k,), a subset gets -1 exactly when its count is below that. Such subsets
        are dropped as soon as that is certain, which saves most of their time. `weights` is (k, n).
        """
        masks, factors = self._checked_batch(features, instances, weights)
        least = None if needed is None else checked_needed(needed, len(masks[0]))
        return self._ask(lambda search: search.count(*masks, least, factors))

    def vote(
        self,
        features: ArrayLike,
        instances: ArrayLike,
        n_neighbors: int = 1,
        weights: ArrayLike | None = None,
    ) -> tuple[Integers, Mask]:
        """The class that each query's nearest kept rows vote for, (k, q), and `tied`, (k,).

        A drawn vote goes to the lowest class. With fewer than `n_neighbors` rows in reach, those
        vote; with none, the answer is -1. `weights` is (k, n). `tied` marks subsets in which some
        answer may hang on distances so nearly equal that another float64 implementation would
        give a different one.
        """
        return self._vote(features, instances, n_neighbors, weights, np.empty((0, 0), np.int64))

    def tally(
        self,
        features: ArrayLike,
        instances: ArrayLike,
        n_neighbors: int = 1,
        weights: ArrayLike | None = None,
    ) -> Integers:
        """The votes for each class, (q, classes), behind `vote`.

        It takes one subset: `features` and `weights` are (n,), and `instances` is (m,).
        """
        return self.tally_with_ties(features, instances, n_neighbors, weights)[0]

    def tally_with_ties(
        self,
        features: ArrayLike,
        instances: ArrayLike,
        n_neighbors: int = 1,
        weights: ArrayLike | None = None,
    ) -> tuple[Integers, bool]:
        """`tally`, and whether any single vote may hang on distances that are nearly equal."""
        n_classes = int(self._points.rows.labels.max()) + 1
        votes = np.zeros((self._points.shape[2], n_classes), np.int64)
        masks = np.asarray(features)[None], np.asarray(instances)[None]
        weights = None if weights is None else np.asarray(weights)[None]
        return votes, bool(self._vote(*masks, n_neighbors, weights, votes)[1][0])

    def margins(self, features: ArrayLike, instances: ArrayLike) -> tuple[Floats, Floats]:
        """Squared distances (k, q) to the nearest kept row of the query's class, and of another.

        They are squared under every metric, and infinite where there is no such row. Each of the
        two is off by at most 0.1% of the larger finite one, and typically a thousand times less.
        """
        masks, _ = self._checked_batch(features, instances, None)
        both = self._ask(lambda search: search.margins(*masks))
        return both[:, 0], both[:, 1]

    def distances(self, features: ArrayLike, rows: ArrayLike) -> NDArray[np.float32]:
        """Approximate squared distances (len(rows), q) from the rows at some indices.

        `features` is one mask (n,). The distance is squared under every metric, and infinite where
        a row may not be the query's neighbour. Its error is at most 1e-4, and typically 1e-7, of
        itself plus the query's squared distance from the middle of the table, so the values should
        be scaled alike.
        """
        mask = self._checked_columns(features)
        indices = checked_indices(rows, self._points.shape[0], "rows")
        size = 4 * len(indices) * self._points.shape[2]
        check_memory(size, "the matrix of distances", "ask for fewer rows at a time")
        return self._ask(lambda search: search.distances(mask, indices))

    def ranked(self, features: ArrayLike) -> SortedNeighbors:
        """Sort every query's neighbours over one mask of columns (n,), at 2 bytes a pair.

        The result's `count(instances)` then takes a time that does not grow with the columns.
        """
        return SortedNeighbors(self._router.direct, self._checked_columns(features))

    def __getstate__(self) -> dict[str, Any]:
        # What a search has prepared is quicker to make again than to send.
        return {name: value for name, value in vars(self).items() if name != "_router"}

    @cached_property
    def _router(self) -> Router:
        return Router(self._points, self._metric, self._check_time)

    def _ask[Answer](self, question: Callable[[Router | DirectSearch], Answer]) -> Answer:
        try:
            return question(self._router)
        except CannotCompileError as error:
            _warn_of_slow_search(str(error))
            return question(self._router.direct)

    def _vote(
        self,
        features: ArrayLike,
        instances: ArrayLike,
        n_neighbors: int,
        weights: ArrayLike | None,
        tally: Integers,
    ) -> tuple[Integers, Mask]:
        masks, factors = self._checked_batch(features, instances, weights)
        if not isinstance(n_neighbors, int | np.integer) or n_neighbors < 1:
            raise ValueError(f"n_neighbors must be a positive integer, not {n_neighbors!r}")
        k = min(int(n_neighbors), self._points.shape[0])
        return self._ask(lambda search: search.vote(*masks, k, factors, tally))

    def _checked_columns(self, features: ArrayLike) -> Mask:
        return checked_mask(np.asarray(features)[None], self._points.shape[1], "features")[0]

    def _checked_batch(
        self, features: ArrayLike, instances: ArrayLike, weights: ArrayLike | None
    ) -> tuple[tuple[Mask, Mask], Floats | None]:
        m, n = self._points.rows.values.shape
        features = checked_mask(features, n, "features")
        instances = checked_mask(instances, m, "instances")
        if len(features) != len(instances):
            raise ValueError(
                f"features has {len(features)} subsets, but instances has {len(instances)}"
            )
        if weights is None:
            return (features, instances), None
        return (features, instances), checked_weights(weights, features, self._points.bounds)


@cache
def _warn_of_slow_search(cause: str) -> None:
    warnings.warn(
        f"numba {version('numba')} with llvmlite {version('llvmlite')} cannot compile evosel's "
        f"fast neighbour search ({cause}), so a slower one is used; `pip check` shows whether "
        "these versions are supported",
        RuntimeWarning,
        stacklevel=2,
    )


def _checked_queries(values: ArrayLike, labels: ArrayLike | None, n: int) -> tuple[Rows, Floats]:
    values, bounds = checked_values(values, "the queries")
    q = len(values)
    if values.shape[1] != n:
        raise ValueError(f"the queries have {values.shape[1]} columns, the table has {n}")
    labels = checked_labels(np.full(q, -1) if labels is None else labels, q, -1, "query labels")
    return Rows(values, labels, np.full(q, NO_GROUP, np.int32)), bounds


def _checked_nominal(nominal: ArrayLike, bounds: Floats) -> Mask:
    mask = np.array(nominal)
    if mask.dtype != bool or mask.shape != bounds[0].shape:
        raise ValueError(f"nominal must be a boolean mask of shape {bounds[0].shape}")
    if (np.abs(bounds[:, mask]) > _MOST_LEVELS).any():
        raise ValueError(f"nominal columns must hold integer codes up to {_MOST_LEVELS:,}")
    return mask


def count_correct(
    X: ArrayLike,
    y: ArrayLike,
    features: ArrayLike,
    instances: ArrayLike,
    *,
    metric: str = "euclidean",
    weights: ArrayLike | None = None,
) -> Integers:
    """Count the rows that each of k subsets classifies correctly, by leave-one-out 1-NN.

    Every row is classified by the nearest other kept row, over the kept columns, with ties to
    the earliest. To score several batches on one table, prepare it once with `Neighbors`.

    Args:
        X: The table (m, n). It is used as given, and not scaled.
        y: A label of any type for each row.
        features: Boolean masks (k, n) of the columns that each subset keeps.
        instances: Boolean masks (k, m) of the rows that each subset keeps.
        metric: `"euclidean"`, `"cosine"` or `"manhattan"`, as `Neighbors` defines them.
        weights: Factors (k, n) by which each subset multiplies each column's values.

    Returns:
        Integers (k,). An empty subset scores 0.
    """
    values = as_numbers(X, "X")
    neighbors = Neighbors(values, codes(y, len(values), "y"), metric=metric)
    return neighbors.count(features, instances, weights=weights)
