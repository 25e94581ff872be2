"""The kernels' public face."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosel.kernels.batches import TERMS_PER_CALL, count_hits, pieces
from evosel.kernels.checks import (
    as_numbers,
    checked_indices,
    checked_labels,
    checked_mask,
    checked_values,
    codes,
)
from evosel.kernels.distances import ROWS_AT_ONCE, fill_distances
from evosel.kernels.ranking import Ranking
from evosel.kernels.screen import Work, make_work
from evosel.kernels.sides import Sides, compare_sides, make_sides
from evosel.kernels.table import Floats, Integers, Mask, Rows, Table, Words, empty_words, lay_out
from evosel.kernels.vectors import LANES
from evosel.kernels.voting import find_votes, make_poll

_MOST_LEVELS = 2**24  # float32 tells no more codes apart
_HARDNESS_SAMPLE = 256


class Neighbors:
    """One table, prepared for exact nearest-neighbour scoring of many subsets.

    Distance is the float64 sum of squared differences over the kept columns, in column order,
    and a tie goes to the earliest row. A subset with no columns or no rows has no neighbours.
    Methods take boolean masks, one subset a row: `features` (k, n) and `instances` (k, m). They
    are safe in threads, and a subset's result does not depend on the rest of its batch.

    Args:
        values: Finite numbers (m, n). A C-ordered float64 array is used in place: do not change it.
        labels: Class codes (m,), from 0.
        nominal: Mask (n,) of columns that hold integer codes, which add 1 when unequal.
        groups: Integers (m,). A row's own group is never its neighbour.
        queries: `(values, labels)` of other rows, to be scored instead of the table's own. They
            belong to no group. A label of -1 never hits, and the labels may be None.
        scored: Indices of the table's own rows, if only those are to be the queries.
        leave_one_out: If false, and without groups, a row may be its own neighbour.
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
    ) -> None:
        self._values, self._bounds = checked_values(values, "the table")
        m, n = self._values.shape
        if m == 0 or n == 0:
            raise ValueError(f"the table needs a row and a column, but its shape is {(m, n)}")
        self._labels = checked_labels(labels, m, 0, "labels")
        self._n_classes = int(self._labels.max()) + 1
        self._groups = None if groups is None else codes(groups, m, "groups")
        self._leave_one_out = leave_one_out
        self._queries: tuple[Floats, Words] | None = None
        self._scored = None if scored is None else checked_indices(scored, m, "scored")
        self._n_queries = m if self._scored is None else len(self._scored)
        if queries is not None:
            if scored is not None:
                raise ValueError("give either queries or scored, not both")
            points, (low, high) = checked_values(queries[0], "the queries")
            q = self._n_queries = len(points)
            if points.shape[1] != n:
                raise ValueError(f"the queries have {points.shape[1]} columns, the table has {n}")
            truth = np.full(q, -1) if queries[1] is None else queries[1]
            self._queries = points, checked_labels(truth, q, -1, "query labels")
            self._bounds = np.array([np.fmin(low, self._bounds[0]), np.fmax(high, self._bounds[1])])
        self._nominal = np.zeros(n, bool) if nominal is None else np.array(nominal)
        if self._nominal.dtype != bool or self._nominal.shape != (n,):
            raise ValueError(f"nominal must be a boolean mask of shape ({n},)")
        if nominal is not None and (np.abs(self._bounds[:, self._nominal]) > _MOST_LEVELS).any():
            raise ValueError(f"nominal columns must hold integer codes up to {_MOST_LEVELS:,}")

    def count(
        self, features: ArrayLike, instances: ArrayLike, needed: ArrayLike | None = None
    ) -> Integers:
        """How many queries each subset's 1-NN rule classifies correctly, (k,).

        With `needed` (k,), a subset gets -1 exactly when its count is below that. Such subsets
        are dropped as soon as that is certain, which saves most of their time.
        """
        features, instances = self._checked_masks(features, instances)
        if needed is None:
            table, counts = self._by_class, np.zeros(len(features), np.int64)
        else:
            needed = np.asarray(needed)
            if needed.shape != (len(features),) or needed.dtype.kind not in "iu":
                raise ValueError(f"needed must be {len(features)} integers, one for each subset")
            table, counts = self._hardest_first, needed.astype(np.int64)
        return count_hits(table, self._room(), features, instances, counts)

    def vote(
        self, features: ArrayLike, instances: ArrayLike, n_neighbors: int = 1
    ) -> tuple[Integers, Mask]:
        """The class that each query's nearest kept rows vote for, (k, q), and `tied`, (k,).

        A drawn vote goes to the lowest class. With fewer than `n_neighbors` rows in reach, those
        vote; with none, the answer is -1. `tied` marks subsets in which some answer hangs on
        distances so nearly equal that another float64 implementation might give a different one.
        """
        return self._vote(features, instances, n_neighbors, np.empty((0, 0), np.int64))

    def tally(self, features: ArrayLike, instances: ArrayLike, n_neighbors: int = 1) -> Integers:
        """The votes for each class, (q, classes), behind `vote`, for one subset: (n,) and (m,)."""
        votes = np.zeros((self._n_queries, self._n_classes), np.int64)
        self._vote(np.asarray(features)[None], np.asarray(instances)[None], n_neighbors, votes)
        return votes

    def margins(self, features: ArrayLike, instances: ArrayLike) -> tuple[Floats, Floats]:
        """Squared distances (k, q) to the nearest kept row of the query's class, and of another.

        Where there is no such row the distance is infinite. Each of the two is off by at most
        0.1% of the larger finite one, and typically a thousand times less; those that float32
        cannot give so well are exact. The last digits may differ between kinds of processor.
        """
        features, instances = self._checked_masks(features, instances)
        out = np.full((len(features), 2, self._n_queries), np.inf)
        table = self._by_class
        for part, start, stop in pieces(table, features, instances):
            masks = features[part], instances[part]
            needed = np.zeros(len(masks[0]), np.int64)
            compare_sides(table, *self._room(), *masks, start, stop, needed, out[part])
        return out[:, 0], out[:, 1]

    def distances(self, features: ArrayLike, rows: ArrayLike) -> NDArray[np.float32]:
        """Approximate squared distances (len(rows), q) from the rows at some indices.

        `features` is one mask (n,). The distance is infinite where a row may not be the query's
        neighbour. Its error is at most 1e-4, and typically 1e-7, of itself plus the query's squared
        distance from the middle of the table, so the values should be scaled alike.
        """
        m, n = self._values.shape
        features = checked_mask(np.asarray(features)[None], n, "features")
        table, q, rows = self._in_row_order, self._n_queries, checked_indices(rows, m, "rows")
        out = np.empty(len(rows) * q + LANES, np.float32)
        room = make_work(ROWS_AT_ONCE, n), empty_words(ROWS_AT_ONCE * LANES)
        unit = min(max(1 / table.scale, 1e-37), 1e37)
        size = ROWS_AT_ONCE * (1 + TERMS_PER_CALL // (ROWS_AT_ONCE * max(q, 1) * (n + 32)))
        for done in range(0, len(rows), size):
            fill_distances(table, *room, features, rows[done : done + size], unit, out[done * q :])
        return out[:-LANES].reshape(len(rows), q)

    def ranked(self, features: ArrayLike) -> Ranking:
        """Sort every query's neighbours over one mask of columns (n,), at 2 bytes a pair.

        The result's `count(instances)` then takes a time that does not grow with the columns.
        """
        masks = checked_mask(np.asarray(features)[None], self._values.shape[1], "features")
        return Ranking(self._in_row_order, masks[0])

    def __getstate__(self) -> dict[str, Any]:
        # Layouts are quicker to make again than to send.
        made = Table | threading.local
        return {name: value for name, value in vars(self).items() if not isinstance(value, made)}

    def _vote(
        self, features: ArrayLike, instances: ArrayLike, n_neighbors: int, tally: Integers
    ) -> tuple[Integers, Mask]:
        features, instances = self._checked_masks(features, instances)
        if not isinstance(n_neighbors, int | np.integer) or n_neighbors < 1:
            raise ValueError(f"n_neighbors must be a positive integer, not {n_neighbors!r}")
        labels = np.full((len(features), self._n_queries), -1, np.int64)
        tied = np.zeros(len(features), bool)
        table, (m, n) = self._in_row_order, self._values.shape
        room = make_work(m, n), make_poll(m, min(int(n_neighbors), m), self._n_classes)
        for part, start, stop in pieces(table, features, instances):
            masks = features[part], instances[part]
            find_votes(table, *room, *masks, start, stop, labels[part], tied[part], tally)
        return labels, tied

    def _room(self) -> tuple[Work, Sides]:
        """Kept for each thread, since allocating it takes as long as a batch of small subsets."""
        thread = self._per_thread
        if not hasattr(thread, "room"):
            m, n = self._values.shape
            thread.room = make_work(m, n), make_sides(m, n, self._n_queries)
        return thread.room

    @cached_property
    def _per_thread(self) -> threading.local:
        return threading.local()

    def _checked_masks(self, features: ArrayLike, instances: ArrayLike) -> tuple[Mask, Mask]:
        m, n = self._values.shape
        features = checked_mask(features, n, "features")
        instances = checked_mask(instances, m, "instances")
        if len(features) != len(instances):
            raise ValueError(
                f"features has {len(features)} subsets, but instances has {len(instances)}"
            )
        return features, instances

    @property
    def _truth(self) -> Words:
        if self._scored is not None:
            return self._labels[self._scored]
        return self._labels if self._queries is None else self._queries[1]

    @cached_property
    def _in_row_order(self) -> Table:
        return self._lay_out(np.arange(self._n_queries))

    @cached_property
    def _by_class(self) -> Table:
        return self._lay_out(np.argsort(self._truth, kind="stable"))

    @cached_property
    def _hardest_first(self) -> Table:
        """Queries in tiers of growing size and ease, each tier sorted by class."""
        m, n = self._values.shape
        sample = np.zeros(m, bool)
        sample[:: m // _HARDNESS_SAMPLE + 1] = True
        friend, enemy = self.margins(np.ones((1, n), bool), sample[None])
        ranks = np.argsort(np.argsort(np.arctan2(enemy[0], friend[0])))
        tiers = np.frexp(ranks // LANES)[1] // 2 + (ranks >= LANES)
        return self._lay_out(np.lexsort((self._truth, tiers)))

    def _lay_out(self, query_order: NDArray[np.intp]) -> Table:
        values, labels = self._values, self._labels
        whole = self._queries is None and self._scored is None
        order = query_order if whole else np.argsort(labels, kind="stable")
        groups = self._groups
        if groups is None:  # a group to a row, numbered so that few blocks overlap a tile
            groups = np.empty(len(order), np.int32)
            groups[order] = np.arange(len(order))
        own = slice(None) if self._scored is None else self._scored
        points = values[own] if self._queries is None else self._queries[0]
        barred = self._queries is None and (self._leave_one_out or self._groups is not None)
        query_groups = groups[own] if barred else np.full(len(points), -1, np.int32)
        queries = Rows(points, self._truth, query_groups, query_order)
        return lay_out(Rows(values, labels, groups, order), queries, self._nominal, self._bounds)


def count_correct(
    X: ArrayLike, y: ArrayLike, features: ArrayLike, instances: ArrayLike
) -> Integers:
    """Leave-one-out 1-NN hits of k subsets of `X`, as given: it is not scaled.

    Every row is classified by the nearest other kept row, over the kept columns, with ties to
    the earliest. `features` (k, n) and `instances` (k, m) are boolean masks, and `y` holds labels
    of any type. Returns integers (k,); an empty subset scores 0. To score several batches on one
    table, prepare it once with `Neighbors`.
    """
    values = as_numbers(X, "X")
    return Neighbors(values, codes(y, len(values), "y")).count(features, instances)
