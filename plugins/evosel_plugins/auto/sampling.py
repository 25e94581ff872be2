"""The table's distinct rows, what a hit on each counts for, and samples of them."""

from typing import Any

import numpy as np
import pandas as pd

from evosel import Problem
from evosel.kernels import Neighbors

# A class with at least a third of the largest class's rows gets no extra weight.
_COMMON_RATIO = 3


class DistinctRows:
    """The rows of a table, less those that repeat an earlier row of their own group.

    Such a copy changes no prediction and is no new evidence. It only adds to its row's weight.

    Attributes:
        rows: Their positions in the table.
        sizes: How many of them each class has.
    """

    def __init__(self, problem: Problem) -> None:
        self._labels = problem.labels
        self._copies = _count_copies(problem)
        self.rows = np.flatnonzero(self._copies)
        self.sizes = np.bincount(self._labels[self.rows])

    def weights(self, sample: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """What a hit on each row of a sample counts for, if the classes count for their `shares`.

        The weights average 1. They undo a sample's bias towards the small classes.
        """
        labels, copies = self._labels[sample], self._copies[sample]
        weights = copies * shares[labels] / np.bincount(labels, copies)[labels]
        return weights / weights.mean()


def _count_copies(problem: Problem) -> np.ndarray:
    """How many rows each row stands for: itself and its later copies, or none if it is a copy."""
    if problem.groups is None:
        return np.ones(problem.n_instances, np.int64)
    values, excluded = problem.values, problem.limits.excluded_features
    if excluded.any():
        values = values[:, ~excluded]
    cells = np.fromiter((hash(row.tobytes()) for row in values), np.int64)
    keys = pd.Series(np.arange(len(cells))).groupby([problem.groups, problem.labels, cells])
    return np.bincount(keys.transform("first"), minlength=len(cells))


def class_shares(sizes: np.ndarray, balanced: bool) -> np.ndarray:
    """How much each class counts in the score, given its size. Only the proportions matter.

    Plain accuracy would give up a rare class. So in a class that is r times smaller than the
    largest, a row counts sqrt(r) times if r is 9 or more, once if r is 3 or less, and r / 3 times
    in between. If `balanced`, it counts r times.
    """
    if balanced:
        return np.ones(len(sizes))
    ratios = sizes.max() / np.maximum(sizes, 1)
    return sizes * np.maximum(np.minimum(ratios / _COMMON_RATIO, np.sqrt(ratios)), 1)


def shuffled_by_class(
    labels: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
    first: np.ndarray | int = 1,
    proportional: bool = False,
) -> np.ndarray:
    """The `rows` in a random order whose every beginning is a stratified sample.

    It begins with `first` rows of each class (one number, or one for each class). After that, a
    class turns up in proportion to the square root of its size, so that a sample has enough rare
    rows to learn from, or else, if `proportional`, to its size.
    """
    rows = rng.permutation(rows)
    classes = labels[rows]
    sizes, places = np.bincount(classes), places_in_class(classes)
    turns = places / (sizes if proportional else np.sqrt(sizes))[classes]
    turns[places < (first if isinstance(first, int) else first[classes])] = -1
    return rows[np.argsort(turns, kind="stable")]


def places_in_class(labels: np.ndarray) -> np.ndarray:
    """For each row, how many rows of its class come before it."""
    sizes, places = np.bincount(labels), np.empty(len(labels), np.int64)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    places[np.argsort(labels, kind="stable")] = np.arange(len(labels)) - starts
    return places


def mask_of(positions: np.ndarray, length: int) -> np.ndarray:
    """A mask that is true at the positions."""
    mask = np.zeros(length, bool)
    mask[positions] = True
    return mask


def neighbors_for(problem: Problem, **queries: Any) -> Neighbors:
    """The table's kernel, for other queries than the problem's own."""
    return Neighbors(
        problem.values,
        problem.labels,
        nominal=problem.nominal,
        groups=problem.groups,
        metric=problem.metric,
        check_time=problem.budget.check_time,
        **queries,
    )
