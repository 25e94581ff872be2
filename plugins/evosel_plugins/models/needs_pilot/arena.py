"""Samples of rows, and the arena in which `auto`'s parts measure distances."""

from typing import Any

import numpy as np

from evosel import Problem
from evosel.kernels import Neighbors
from evosel_plugins.models.needs_pilot.neighbor_lists import descend

MOST_QUERIES = 12_000
_MOST_PAIRS = 2**25  # distances held at once: 128 MB, and under a second of local search
_CACHED_PAIRS = 2**21
_FAVOR = 20  # times as likely to be offered
_RARE_ROWS = 50  # of each class, in a sample


def sample_rows(
    labels: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator, per_class: int = 1
) -> np.ndarray:
    """About `count` of `rows`, in order: each class's share, but at least `per_class` of each."""
    if count >= len(rows):
        return rows
    shuffled = rng.permutation(rows)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels[rows])
    quotas = np.maximum(sizes * count // len(rows), per_class)
    places = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(by_class[places < np.repeat(quotas, sizes)])


def mask_of(positions: np.ndarray, length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[positions] = True
    return mask


def neighbors_for(problem: Problem, **queries: Any) -> Neighbors:
    """The table's kernel, for other queries than the problem's own."""
    table = problem.values, problem.labels
    return Neighbors(*table, nominal=problem.nominal, groups=problem.groups, **queries)


class Arena:
    """Some rows that may be kept, and the queries that judge a choice among them.

    The queries are those same rows, each left out in turn, unless `validation` rows are given.
    Of more than `size` rows of either kind, it takes a sample.
    """

    def __init__(
        self,
        problem: Problem,
        rows: np.ndarray,
        rng: np.random.Generator,
        size: int = MOST_QUERIES,
        validation: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.labels, self._per_class = problem.labels, problem.limits.min_per_class
        rows = sample_rows(self.labels, rows, size, rng, max(self._per_class, _RARE_ROWS))
        self.rows = rows = rows[np.argsort(self.labels[rows], kind="stable")]  # branches predict
        if validation is None:
            self.neighbors, self.truth = neighbors_for(problem, scored=rows), self.labels[rows]
        else:
            some = np.sort(rng.permutation(len(validation[1]))[:size])
            self.truth = validation[1][some]
            self.neighbors = neighbors_for(problem, queries=(validation[0][some], self.truth))
        self._pool_size = _MOST_PAIRS // len(self.truth)
        self._most = min(problem.limits.max_instances, self._pool_size * 2 // 3)
        # A rare class's rows are offered more often than their share, or few ever would be.
        self._delays = np.sqrt(np.bincount(self.labels[rows]))[self.labels[rows]]
        self._places = np.full(problem.n_instances, len(rows), np.int32)  # past the end if absent
        self._places[rows] = np.arange(len(rows))
        self._held: tuple[bytes, np.ndarray] | None = None

    def distances(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From some of the table's rows to every query."""
        if self._held is not None and self._held[0] == features.tobytes():
            return self._held[1][self._places[rows]]
        return self.neighbors.distances(features, rows)

    def hold(self, features: np.ndarray) -> None:
        """Work out the distances from all the arena's rows now, if they are few, for reuse."""
        if len(self.rows) * len(self.truth) <= _CACHED_PAIRS:
            self._held = features.tobytes(), self.neighbors.distances(features, self.rows)

    def improve(
        self,
        features: np.ndarray,
        kept: np.ndarray,
        weights: np.ndarray,
        price: float,
        offers: int,
        rng: np.random.Generator,
        favorites: np.ndarray | None = None,
    ) -> tuple[np.ndarray, int]:
        """The `kept` rows after up to `offers` others were tried, and how many were.

        `weights` are the queries'. Rows in the mask `favorites` are the likelier to be offered.
        """
        if len(kept) > self._pool_size:
            return kept, 0
        waits = rng.exponential(self._delays)
        if favorites is not None:
            waits[favorites[self.rows]] /= _FAVOR
        absent = np.flatnonzero(~mask_of(self._places[kept], len(self.rows) + 1)[:-1])
        offered = absent[np.argsort(waits[absent])[: min(offers, self._pool_size - len(kept))]]
        pool = np.concatenate((kept, self.rows[offered]))
        places = np.arange(len(pool))
        # The offers come first, so that a kept row is dropped only once none would replace it.
        order = np.concatenate((places[len(kept) :], places))
        table = self.distances(features, pool), self.labels[pool], self.truth, weights
        chosen = descend(*table, places < len(kept), order, price, self._per_class, self._most)
        return np.sort(pool[chosen]), len(offered)
