"""Genomes with their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import moocore
import numpy as np

from evosel.kernels import jit

# Crowding adds less than 1 to a fitness, so it never outweighs a Pareto rank.
_INNER_CROWDING = 0.8
_EXTREME_CROWDING = 0.9


@dataclass(slots=True)
class Population:
    """A boolean matrix of `genomes`, one a row, and their `fitness`: higher is always better.

    A subset that is empty or could not be scored has -inf. With several objectives, `objectives`
    holds them, each to be maximised, and `fitness` is NSGA-II's order (Deb et al., 2002): minus
    the Pareto rank, plus a fraction that grows with the crowding distance.
    """

    genomes: np.ndarray
    fitness: np.ndarray
    objectives: np.ndarray | None = None

    @classmethod
    def of(cls, genomes: np.ndarray, scores: np.ndarray) -> Population:
        """From scores to maximise: (k,) for one objective, (k, d) for several."""
        if scores.ndim == 1:
            return cls(genomes, scores)
        fitness = np.full(len(scores), -np.inf)
        if (scored := scores[:, 0] > -np.inf).any():
            points = scores[scored]
            ranks = moocore.pareto_rank(points, maximise=True).astype(np.int64)
            orders = np.argsort(points.T, kind="stable")
            fitness[scored] = _crowding(points, ranks, orders) - ranks
        return cls(genomes, fitness, scores)

    @property
    def scores(self) -> np.ndarray:
        """What the population was made of: `objectives` if there are several, else `fitness`."""
        return self.fitness if self.objectives is None else self.objectives

    def join(self, *others: Population) -> Population:
        """Return this population followed by the others.

        With several objectives, `fitness` is an order within one population. So join populations
        before you compare their members.
        """
        genomes = np.concatenate([group.genomes for group in (self, *others)])
        return Population.of(genomes, np.concatenate([group.scores for group in (self, *others)]))

    def __len__(self) -> int:
        return len(self.fitness)

    def __getitem__(self, rows: Any) -> Population:
        """Return a copy of some members, chosen as in NumPy: by positions, a slice or a mask."""
        if not (isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind == "i"):
            rows = np.arange(len(self))[rows].reshape(-1)
        objectives = None if self.objectives is None else self.objectives[rows]
        return Population(self.genomes.take(rows, axis=0), self.fitness[rows], objectives)


def best_so_far(
    best: Population | None, genomes: np.ndarray, scores: np.ndarray
) -> Population | None:
    """The winner, or the Pareto front with the winner first; `best` itself if nothing beat it.

    Among equals the genome with fewer bits set wins, and then the earliest found.
    """
    if not len(scores):
        return best
    if scores.ndim > 1:
        return _front_so_far(best, genomes, scores)
    if best is None:
        row = _better_row(genomes, scores, genomes[:0], -np.inf)
    else:
        row = _better_row(genomes, scores, best.genomes, best.fitness[0])
    return best if row < 0 else Population(genomes[[row]], scores[[row]])


def _front_so_far(
    front: Population | None, genomes: np.ndarray, scores: np.ndarray
) -> Population | None:
    n_known = 0
    if front is not None:
        n_known = len(front)
        scores = np.concatenate((front.scores, scores))
    on_front = moocore.is_nondominated(scores, maximise=True, keep_weakly=True)
    rows = np.flatnonzero(on_front & (scores[:, 0] > -np.inf))
    if not len(rows):
        return front
    rows = rows[np.lexsort(-scores[rows].T[::-1])]  # by the first objective, then the second...
    differs_from_previous = (scores[rows[1:]] != scores[rows[:-1]]).any(axis=1)
    rows = rows[np.append(True, differs_from_previous)]
    if rows.max() < n_known:
        return front
    if front is not None:
        genomes = np.concatenate((front.genomes, genomes))
    return Population(genomes[rows], np.zeros(len(rows)), scores[rows])


def best_of_each_size(
    known: Population | None,
    genomes: np.ndarray,
    scores: np.ndarray,
    sizes_of: Callable[[np.ndarray], np.ndarray],
) -> Population | None:
    """The best genome of each size so far, the smallest first. Among equals the earliest wins."""
    found = Population(genomes, scores)[scores > -np.inf]
    if not len(found):
        return known
    if known is not None:
        found = known.join(found)
    sizes = sizes_of(found.genomes)
    order = np.lexsort((-found.fitness, sizes))
    return found[order[np.unique(sizes[order], return_index=True)[1]]]


@jit
def _better_row(genomes: np.ndarray, scores: np.ndarray, best: np.ndarray, record: float) -> int:
    """The best row that beats the genome in `best`, whose score is `record`; -1 if none does."""
    winner, fewest = -1, -1
    for row in range(len(scores)):
        if scores[row] >= record and scores[row] > -np.inf:
            if fewest < 0 and len(best):
                fewest = _bits_set(best, 0)
            size = _bits_set(genomes, row)
            if scores[row] > record or size < fewest:
                winner, record, fewest = row, scores[row], size
    return winner


@jit(inline="always")
def _bits_set(genomes: np.ndarray, row: int) -> int:
    count = np.int32(0)  # narrow, so that more bits are added at once
    for bit in range(genomes.shape[1]):
        count = np.int32(count + genomes[row, bit])
    return int(count)


@jit
def _crowding(points: np.ndarray, ranks: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Crowding distances within each rank, mapped to [0, 1). A front's extremes get the most."""
    count, n_objectives = points.shape
    crowding = np.zeros(count)
    previous = np.empty(count, np.int64)  # by rank: the last point met
    for objective in range(n_objectives):
        order = orders[objective]
        span = points[order[-1], objective] - points[order[0], objective]
        if span == 0:
            continue
        for rank in range(count):
            previous[rank] = -1
        for point in order:
            before = previous[ranks[point]]
            if before < 0:
                crowding[point] = np.inf
            else:
                gap = (points[point, objective] - points[before, objective]) / span
                crowding[point] += gap
                crowding[before] += gap
            previous[ranks[point]] = point
        for last in previous:
            if last >= 0:
                crowding[last] = np.inf
    for point in range(count):
        crowding[point] = min(_INNER_CROWDING * crowding[point] / n_objectives, _EXTREME_CROWDING)
    return crowding
