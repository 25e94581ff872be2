"""Decides how far a table can shrink, by racing ways to shrink it on rows held out from them.

A search's own score cannot decide that: it rises with overfitting. Here the columns are ranked
and the rows chosen afresh in each fold, so each way is judged on rows that it has never seen.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evosel import Problem, Subsets
from evosel_plugins.arena import Arena, mask_of
from evosel_plugins.relief import eliminate, is_measurable, stage_sizes

_FOLDS = 5
_MOST_HELD_OUT = 5000
_DROP_AT = 2.0  # standard errors behind the leader
# The loss against the whole table that a `size_price` of 1 can buy, however small the subset:
# this many standard errors of the table's accuracy, and at least this many points.
_MOST_LOSS_ERRORS, _MOST_LOSS_POINTS = 4.0, 0.5


@dataclass(frozen=True)
class Plan:
    """How many of the ranked columns to keep, about how many rows, and the rung that chose them."""

    n_features: int
    n_instances: int
    rung: int


@dataclass
class Fold:
    """`arena` has the training rows, or a sample of them; None if rows have no distances."""

    train: np.ndarray
    held_out: np.ndarray
    arena: Arena | None
    rng: np.random.Generator


# Given a fold, returns a function of a mask of columns and some rungs: ways to choose rows, of
# which 0 keeps as many as it may. That yields each rung's hits on the held-out rows, and its rows.
Trial = Callable[[Fold], Callable[[np.ndarray, Sequence[int]], Iterator[tuple[np.ndarray, int]]]]


def race(problem: Problem, trial: Trial, n_rungs: int, size_price: float, n_folds: int) -> Plan:
    """The number of columns and the rung with the best accuracy less `size_price` a decade.

    After each fold, those that are clearly behind drop out.
    """
    sizes = stage_sizes(problem) if is_measurable(problem) else [problem.n_features]
    allowed = [size for size in sizes if size <= problem.limits.max_features] or sizes
    alive = [(size, rung) for size in allowed for rung in range(n_rungs)]
    whole = winner = alive[0]
    hits: dict[tuple[int, int], list[np.ndarray]] = {entry: [] for entry in alive}
    shares: dict[tuple[int, int], list[float]] = {entry: [] for entry in alive}
    if len(alive) == 1:
        return Plan(whole[0], problem.limits.max_instances, 0)
    for fold in itertools.islice(_folds(problem), n_folds):
        attempt, entries = trial(fold), sorted({whole, *alive}, key=lambda e: (-e[0], e[1]))
        for size, features in _prefixes(problem, fold, sizes, entries[-1][0]):
            rungs = [rung for its_size, rung in entries if its_size == size]
            for rung, (found, rows) in zip(rungs, attempt(features, rungs), strict=True):
                hits[size, rung].append(found)
                shares[size, rung].append(rows / len(fold.train))
        table = np.array([np.concatenate(hits[entry]) for entry in entries], float)
        cells = np.array([entry[0] * np.mean(shares[entry]) for entry in entries])
        best, hopeful = _standings(table, cells, size_price, problem.n_instances)
        winner, alive = entries[best], list(itertools.compress(entries, hopeful))
        if len(alive) == 1:
            break
    rows = round(float(np.mean(shares[winner])) * problem.n_instances)
    return Plan(winner[0], min(rows, problem.limits.max_instances), winner[1])


def folds_to_hold_out(rows: int, problem: Problem, most: int) -> int:
    """How many folds it takes to hold out that many rows in all, up to `most`."""
    return min(-(-rows * _FOLDS // problem.n_instances), most)


def _standings(
    hits: np.ndarray, cells: np.ndarray, size_price: float, n_rows: int
) -> tuple[int, np.ndarray]:
    """The leader, and who may yet overtake it. The first entry is the whole table."""
    accuracy = 100 * hits.mean(axis=1)
    error = np.sqrt(accuracy[0] * (100 - accuracy[0]) / n_rows)
    shortfall = (
        accuracy[0] - size_price * max(_MOST_LOSS_ERRORS * error, _MOST_LOSS_POINTS) - accuracy
    )
    worth = accuracy - size_price * np.log10(cells)
    leader = int(np.where(shortfall > 0, -np.inf, worth).argmax())
    # Two disagreements are assumed, since a few rows without any prove little. Holding a row out
    # again is not new evidence.
    variance = (hits - hits[leader]).var(axis=1) + 2 / hits.shape[1]
    errors = 100 * np.sqrt(variance / min(hits.shape[1], n_rows))
    return leader, worth[leader] - worth <= _DROP_AT * errors


def _prefixes(
    problem: Problem, fold: Fold, sizes: list[int], smallest: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Masks of the fold's best columns, within the limits, for the sizes down to `smallest`."""
    n = problem.n_features
    orders = eliminate(problem, fold.arena, fold.rng) if fold.arena else iter([np.arange(n)])
    for size in (size for size in sizes if size >= smallest):
        features = mask_of(next(orders)[:size], n)[None]
        if problem.limits.feature_groups:
            problem.limits.enforce(
                Subsets(features, features, np.ones((1, problem.n_instances), bool))
            )
        yield size, features[0]


def _folds(problem: Problem) -> Iterator[Fold]:
    """Stratified folds, or folds of whole groups, shuffled again after each round."""
    m, rng = problem.n_instances, np.random.default_rng([problem.seed, _FOLDS])
    assert problem.labels is not None
    while True:
        if problem.groups is None:
            turns = np.argsort(np.lexsort((rng.random(m), problem.labels)))
        else:
            turns = rng.permutation(problem.groups.max() + 1)[problem.groups]
        count = min(max(_FOLDS, m // _MOST_HELD_OUT), turns.max() + 1)
        for fold in range(count):
            held_out, train = (np.flatnonzero((turns % count == fold) == side) for side in (1, 0))
            arena = Arena(problem, train, rng) if is_measurable(problem) else None
            yield Fold(train, rng.permutation(held_out)[: 2 * _MOST_HELD_OUT], arena, rng)
