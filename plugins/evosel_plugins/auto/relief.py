"""Ranks columns by ReliefF (Kononenko, 1994), measured again as the worst are dropped.

A column is good if a row differs in it from near rows of other classes, and agrees with near rows
of its own. Each stage finds the near rows by the remaining columns alone. So a column that matters
only together with others rises as the noise goes.
"""

import numpy as np

from evosel import Problem
from evosel.kernels import jit
from evosel_plugins.auto.sampling import places_in_class

_STAGES = 10
_NEIGHBORS = 8
_BLOCK_CELLS = 2**16  # few enough to stay in the processor's cache


def stage_sizes(problem: Problem) -> list[int]:
    """Falling numbers of columns, from all to the fewest allowed, by about equal ratios."""
    limits = problem.limits
    if not problem.layout.selects_features:
        return [problem.n_features]
    most = problem.n_features - int(limits.excluded_features.sum())
    fewest = max(limits.min_features, int(limits.fixed_features.sum()))
    sizes = np.geomspace(most, 1, _STAGES).round().astype(int).clip(fewest)
    return sorted({*sizes.tolist(), limits.max_features}, reverse=True)


class Relief:
    """A ranking of the columns on some rows, which is refined one stage at a time.

    Attributes:
        ranking: All the columns, the best first.
    """

    def __init__(self, problem: Problem, rows: np.ndarray, weights: np.ndarray) -> None:
        self._problem = problem
        self._labels = problem.labels[rows].astype(np.int32)
        self._weights = weights.astype(np.float32)
        # Finding the nearest row in each of k parts of the rows is much faster than finding the k
        # nearest of all, and serves as well. Each class is dealt out evenly among the parts.
        self._n_parts = min(_NEIGHBORS, len(rows) // 4 + 1)
        self._parts = places_in_class(self._labels) % self._n_parts
        self.ranking = np.argsort(problem.limits.excluded_features, kind="stable")
        self._columns, self._values = np.arange(problem.n_features), _as_float32(problem, rows)

    def refine(self, size: int, distances: np.ndarray) -> None:
        """Reorder the best `size` columns.

        `distances` has a row for each of the rows, and begins with a column for each. They are
        measured over those `size` columns.
        """
        problem, columns = self._problem, np.sort(self.ranking[:size])
        if size < len(self._columns):
            self._values = self._values.take(np.searchsorted(self._columns, columns), axis=1)
            self._columns = columns
        values, varies = self._values, (self._values != self._values[0]).any(axis=0)
        if problem.metric == "cosine":
            values = _unit_rows(values, problem.nominal[columns])
        shape = self._n_parts, 2, len(values)
        least, neighbors = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32)
        _find_neighbors(distances, self._labels, self._parts, least, neighbors)
        sums = np.zeros(size, np.float32)
        _add_differences(values, problem.nominal[columns], neighbors, self._weights, sums)

        merit = np.full(problem.n_features, -np.inf)
        merit[columns] = np.where(varies, sums, -np.inf)  # constant columns go last
        for group in problem.limits.feature_groups:
            merit[group] = merit[group].max()
        merit[problem.limits.fixed_features] = np.inf
        self.ranking[:size] = columns[np.argsort(-merit[columns], kind="stable")]


def _as_float32(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """The rows' values, moved or shrunk so that float32 holds their differences."""
    values = np.empty((len(rows), problem.n_features), np.float32)
    step = max(_BLOCK_CELLS // problem.n_features, 1)
    for start in range(0, len(rows), step):
        block = problem.values[rows[start : start + step]]
        if problem.metric == "cosine":
            values[start : start + step] = _unit_rows(block, problem.nominal)
        else:
            values[start : start + step] = block - problem.values[rows[0]]
    return values


def _unit_rows(values: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """The values with each row's numbers made one unit long, and its codes left as they are."""
    lengths = np.sqrt(np.square(np.where(nominal, 0, values)).sum(axis=1, keepdims=True))
    return np.where(nominal, values, values / np.where(lengths > 0, lengths, 1))


@jit(_nrt=False)
def _find_neighbors(
    distances: np.ndarray,
    labels: np.ndarray,
    parts: np.ndarray,
    least: np.ndarray,
    neighbors: np.ndarray,
) -> None:
    """Fill `neighbors` (parts, 2, rows) with each row's nearest friend and enemy in each part."""
    for other in range(len(labels)):
        part, label, name = parts[other], labels[other], np.int32(other)
        for side in range(2):
            found, who = least[part, side], neighbors[part, side]
            for row in range(len(labels)):
                distance = distances[other, row]
                is_nearer = (distance < found[row]) & ((labels[row] != label) == (side == 1))
                found[row] = distance if is_nearer else found[row]
                who[row] = name if is_nearer else who[row]


@jit(_nrt=False)
def _add_differences(
    values: np.ndarray,
    nominal: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add up each column's differences from the enemies, less those from as many friends."""
    for row in range(len(values)):
        for part in range(len(neighbors)):
            friend, enemy = neighbors[part, 0, row], neighbors[part, 1, row]
            if friend < 0 or enemy < 0:
                continue
            own, friends, enemies, weight = values[row], values[friend], values[enemy], weights[row]
            for column in range(len(sums)):
                near, far = abs(friends[column] - own[column]), abs(enemies[column] - own[column])
                unequal = np.float32(far > 0) - np.float32(near > 0)
                sums[column] += weight * (unequal if nominal[column] else far - near)
