"""1-NN hits from ranks worked out once, for searches that keep the columns fixed."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosel.kernels.checks import checked_mask
from evosel.kernels.compiler import jit
from evosel.kernels.direct import DirectSearch
from evosel.kernels.points import Floats, Integers, Mask, paced, read_only

BARRED = 2**16 - 1
MOST_ROWS = BARRED // 2
MOST_PAIRS = 50_000_000
QUERIES_AT_ONCE = 64


class SortedNeighbors:
    """Each row's place among each query's neighbours. Made by `Neighbors.ranked`."""

    def __init__(self, search: DirectSearch, features: Mask) -> None:
        m, _, q = search.points.shape
        if m > MOST_ROWS or m * q > MOST_PAIRS:
            raise ValueError(
                f"sorted neighbours hold at most {MOST_ROWS:,} rows and {MOST_PAIRS:,} pairs, "
                f"not {m:,} rows for each of {q:,} queries: use Neighbors.count"
            )
        # Twice the place, plus 1 for another class: a query is a hit if its least mark is even.
        self._marks = np.full((m, q), BARRED, np.uint16)
        if not features.any():
            return
        rows, queries = np.arange(m), search.points.queries
        for start in paced(range(0, q, QUERIES_AT_ONCE), search.check_time):
            stop = min(start + QUERIES_AT_ONCE, q)
            distances = np.ascontiguousarray(search.exact(features, rows, start, stop).T)
            marks = np.empty(distances.shape, np.uint16)
            np.put_along_axis(marks, _stable_order(distances), 2 * rows, axis=1)
            marks += queries.labels[start:stop, None] != search.points.rows.labels
            marks[distances == np.inf] = BARRED
            self._marks[:, start:stop] = marks.T

    def count(self, instances: ArrayLike) -> Integers:
        """What `Neighbors.count` gives for the masks `instances`, (k, m)."""
        instances = read_only(checked_mask(instances, len(self._marks), "instances"))
        hits = np.empty(len(instances), np.int64)
        _count_even(self._marks, instances, np.empty(self._marks.shape[1], np.uint16), hits)
        return hits


def _stable_order(distances: Floats) -> NDArray[np.int32]:
    """A stable argsort from two unstable sorts, which NumPy vectorises and so does far faster."""
    order = distances.argsort()
    ordered = np.take_along_axis(distances, order, axis=1)
    keys = order.astype(np.int32)
    keys[:, 1:] += (ordered[:, 1:] > ordered[:, :-1]).cumsum(axis=1, dtype=np.int32) * (
        MOST_ROWS + 1
    )
    keys.sort()
    return keys & MOST_ROWS


@jit
def _count_even(
    marks: NDArray[np.uint16], instances: Mask, best: NDArray[np.uint16], hits: Integers
) -> None:
    for index in range(hits.size):
        for query in range(best.size):
            best[query] = BARRED
        for row in range(marks.shape[0]):
            if instances[index, row]:
                for query in range(best.size):
                    best[query] = min(best[query], marks[row, query])
        misses = 0
        for query in range(best.size):
            misses += best[query] & 1
        hits[index] = best.size - misses
