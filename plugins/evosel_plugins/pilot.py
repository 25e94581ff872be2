"""Decides how far a table can shrink, by racing ways to shrink it on rows held out from them.

A search's own score cannot decide that: it rises with overfitting. Here the columns are ranked
and the rows chosen afresh in each fold, so each way is judged on rows that it has never seen.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from evosel import Problem, Subsets
from evosel_plugins.arena import Arena, mask_of
from evosel_plugins.relief import eliminate, is_measurable, stage_sizes

_FOLDS = 5
_MOST_HELD_OUT = 5000
_NEGLIGIBLE_SHARE = 0.002
_DROP_AT = 2.0  # standard errors behind the leader
_FAR_ERRORS, _FAR_SHARE = 2.5, 0.02  # far behind: by so many standard errors, plus this share
# The loss against the whole table that a `size_price` of 1 can buy, however small the subset:
# this many standard errors of the table's accuracy, and at least this many points.
_MOST_LOSS_ERRORS, _MOST_LOSS_POINTS = 3.0, 0.5


@dataclass(frozen=True)
class Plan:
    """How many of the ranked columns to keep, the winning rung, and its rows in each fold."""

    n_features: int
    rung: int
    instances: list[np.ndarray]


@dataclass
class Fold:
    """`arena` has the training rows, or a sample of them; None if rows have no distances."""

    train: np.ndarray
    held_out: np.ndarray
    arena: Arena | None
    rng: np.random.Generator


# Takes a mask of columns and some rungs: ways to choose ever fewer rows, of which 0 keeps as many
# as it may. Yields each rung's hits on the fold's held-out rows, and the rows that it chose.
Attempt = Callable[[np.ndarray, Sequence[int]], Iterator[tuple[np.ndarray, np.ndarray]]]
Trial = Callable[[Fold], Attempt]


@dataclass
class _Entry:
    """A number of columns and a rung, and how they did in each fold."""

    size: int
    rung: int
    hits: list[np.ndarray] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    instances: list[np.ndarray] = field(default_factory=list)


def race(
    problem: Problem, trial: Trial, n_rungs: int, size_price: float, n_folds: int, stride: int = 1
) -> Plan:
    """The number of columns and the rung with the best accuracy less `size_price` a decade.

    It tries every `stride`-th stage of the ranking. After each fold, those that are clearly
    behind drop out.
    """
    sizes = stage_sizes(problem) if is_measurable(problem) else [problem.n_features]
    allowed = [size for size in sizes if size <= problem.limits.max_features] or sizes
    alive = [_Entry(size, rung) for size in allowed[::stride] for rung in range(n_rungs)]
    whole = winner = alive[0]
    for fold in itertools.islice(_folds(problem), n_folds if len(alive) > 1 else 0):
        entries = [whole, *(entry for entry in alive if entry is not whole)]
        entries = list(_run(entries, trial(fold), _prefixes(problem, fold, sizes), len(fold.train)))
        hits = np.array([np.concatenate(entry.hits) for entry in entries], float)
        cells = np.array([entry.size * np.mean(entry.shares) for entry in entries]) / sizes[0]
        leader, hopeful = _standings(hits, cells, size_price, problem.n_instances)
        winner, alive = entries[leader], list(itertools.compress(entries, hopeful))
        if len(alive) == 1:
            break
    return Plan(winner.size, winner.rung, winner.instances)


def _run(
    entries: list[_Entry], attempt: Attempt, prefixes: Iterator[tuple[int, np.ndarray]], n_rows: int
) -> Iterator[_Entry]:
    """Try the entries on one fold, from large to small, and yield those that were tried.

    Once a subset is far behind, smaller ones of its kind are not worth their time.
    """
    best = np.zeros(1, bool)
    for size, features in prefixes:
        its_own, promising = [entry for entry in entries if entry.size == size], False
        results = attempt(features, [entry.rung for entry in its_own])
        for entry, (hits, rows) in zip(its_own, results, strict=False):
            entry.hits.append(hits)
            entry.shares.append(len(rows) / n_rows)
            entry.instances += [rows] if entry.rung else []
            yield entry
            best = hits if hits.mean() >= best.mean() else best
            noise = _FAR_ERRORS * np.sqrt(np.count_nonzero(hits != best))
            if best.sum() - hits.sum() <= noise + _FAR_SHARE * len(hits):
                promising = True
            elif entry.rung:
                break
        if size == entries[-1].size or (its_own and not promising):
            return


def splits(problem: Problem, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and held-out rows without end: stratified folds, or folds of whole groups."""
    m = problem.n_instances
    assert problem.labels is not None
    while True:
        if problem.groups is None:
            turns = np.argsort(np.lexsort((rng.random(m), problem.labels)))
        else:
            turns = rng.permutation(problem.groups.max() + 1)[problem.groups]
        count = min(max(_FOLDS, m // _MOST_HELD_OUT), turns.max() + 1)
        for fold in range(count):
            held = turns % count == fold
            yield np.flatnonzero(~held), rng.permutation(np.flatnonzero(held))[: 2 * _MOST_HELD_OUT]


def share_of_cells(subsets: Subsets) -> np.ndarray:
    """The share of the table's cells that each subset keeps."""
    return np.prod(subsets.sizes, axis=0) / subsets.features.shape[1] / subsets.instances.shape[1]


def decades(share: np.ndarray) -> np.ndarray:
    """The logarithm of a share of the table's cells. It levels off where size stops mattering."""
    return np.log10((share + _NEGLIGIBLE_SHARE) / (1 + _NEGLIGIBLE_SHARE))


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
    worth = accuracy - size_price * decades(cells)
    leader = int(np.where(shortfall > 0, -np.inf, worth).argmax())
    # Two disagreements are assumed, since a few rows without any prove little. Holding a row out
    # again is not new evidence.
    variance = (hits - hits[leader]).var(axis=1) + 2 / hits.shape[1]
    errors = 100 * np.sqrt(variance / min(hits.shape[1], n_rows))
    return leader, worth[leader] - worth <= _DROP_AT * errors


def _prefixes(problem: Problem, fold: Fold, sizes: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """For each size, a mask of the fold's best columns, within the limits."""
    n = problem.n_features
    orders = eliminate(problem, fold.arena, fold.rng) if fold.arena else iter([np.arange(n)])
    for size in sizes:
        features = mask_of(next(orders)[:size], n)[None]
        if problem.limits.feature_groups:
            problem.limits.enforce(
                Subsets(features, features, np.ones((1, problem.n_instances), bool))
            )
        yield size, features[0]


def _folds(problem: Problem) -> Iterator[Fold]:
    rng = np.random.default_rng([problem.seed, _FOLDS])
    for train, held_out in splits(problem, rng):
        yield Fold(
            train, held_out, Arena(problem, train, rng) if is_measurable(problem) else None, rng
        )
