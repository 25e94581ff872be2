"""1-NN hits from ranks worked out once, for searches that keep the columns fixed."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosel.kernels.checks import checked_mask
from evosel.kernels.steps import kernel, pointers
from evosel.kernels.table import Floats, Integers, Mask, Table, exact_distance
from evosel.kernels.vectors import LANES

BARRED = 2**16 - 1
MOST_ROWS = BARRED // 2
MOST_PAIRS = 50_000_000
QUERIES_AT_ONCE = 64


class Ranking:
    """Each row's place among each query's neighbours. Made by `Neighbors.ranked`."""

    def __init__(self, table: Table, features: Mask) -> None:
        m, n, q = table[:3]
        if m > MOST_ROWS or m * q > MOST_PAIRS:
            raise ValueError(
                f"a ranking holds at most {MOST_ROWS:,} rows and {MOST_PAIRS:,} pairs, "
                f"not {m:,} rows for each of {q:,} queries: use Neighbors.count"
            )
        tiles, columns = table.tiles.reshape(-1, n + 2, LANES), np.flatnonzero(features)
        labels, groups = tiles[:, n].ravel()[:q, None], tiles[:, n + 1].ravel()[:q, None]
        # Twice the place, plus 1 for another class: a query is a hit if its least mark is even.
        self._marks = np.full((m, q), BARRED, np.uint16)
        for start in range(0, q if len(columns) else 0, QUERIES_AT_ONCE):
            part = slice(start, start + QUERIES_AT_ONCE)
            distances = np.empty((len(labels[part]), m))
            _fill_exact(table, columns, start, distances)
            marks = np.empty(distances.shape, np.uint16)
            np.put_along_axis(marks, _stable_order(distances), 2 * np.arange(m), axis=1)
            marks += labels[part] != table.labels
            marks[groups[part] == table.groups] = BARRED
            self._marks[:, part] = marks.T

    def count(self, instances: ArrayLike) -> Integers:
        """What `Neighbors.count` gives for the masks `instances`, (k, m)."""
        instances = checked_mask(instances, len(self._marks), "instances")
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


@kernel
def _fill_exact(table: Table, columns: Integers, start: int, out: Floats) -> None:
    table, n_features = pointers(table), columns.size
    for i in range(out.shape[0]):
        for row in range(table.n_rows):
            out[i, row] = exact_distance(table, pointers(columns), n_features, start + i, row)


@kernel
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
