"""Decides how far a table can shrink, by racing ways to shrink it on rows held out from them.

A search's own score cannot decide that: it rises with overfitting. Here the columns are ranked
and the rows chosen afresh in each fold, so each way is judged on rows that it has never seen.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import evosel
from evosel import Problem, Subsets
from evosel_plugins.models.needs_pilot.arena import Arena, mask_of
from evosel_plugins.models.needs_pilot.relief import eliminate, is_measurable, stage_sizes
from evosel_plugins.fitnesses.neighbors import hit_weights

_FOLDS = 5
_MOST_HELD_OUT = 5000
_NEGLIGIBLE_SHARE = 0.002
_DROP_AT = 2.0  # standard errors behind the leader
_FAR_ERRORS, _FAR_SHARE = 2.5, 0.02  # far behind: by so many standard errors, plus this share
# The loss against the whole table that a `size_price` of 1 can buy, however small the subset:
# this many standard errors of the table's accuracy, and at least this share of the rows.
_MOST_LOSS_ERRORS, _MOST_LOSS_SHARE = 3.0, 0.005


@dataclass(frozen=True, eq=False)
class Plan(evosel.Plan):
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
    problem: Problem,
    trial: Trial,
    n_rungs: int,
    size_price: float,
    n_folds: int,
    *,
    balanced: bool = False,
    stride: int = 1,
    caution: float = 0.0,
) -> Plan:
    """The number of columns and the rung with the best accuracy less `size_price` a decade.

    It tries every `stride`-th stage of the ranking. After each fold, those that are clearly
    behind drop out. Each is marked down by `caution` standard errors of its difference from the
    whole table, since the best of many is also the luckiest.
    """
    sizes = stage_sizes(problem) if is_measurable(problem) else [problem.n_features]
    allowed = [size for size in sizes if size <= problem.limits.max_features] or sizes
    alive = [_Entry(size, rung) for size in allowed[::stride] for rung in range(n_rungs)]
    whole = winner = alive[0]
    truth = np.empty(0, int)
    for fold in itertools.islice(_folds(problem), n_folds if len(alive) > 1 else 0):
        entries = [whole, *(entry for entry in alive if entry is not whole)]
        entries = list(_run(entries, trial(fold), _prefixes(problem, fold, sizes), len(fold.train)))
        truth = np.append(truth, problem.labels[fold.held_out])
        hits = np.array([np.concatenate(entry.hits) for entry in entries], float)
        cells = np.array([entry.size * np.mean(entry.shares) for entry in entries]) / sizes[0]
        affordable = _affordable(hits, truth, size_price, problem)[:, int(balanced) :].all(axis=1)
        hits *= hit_weights(truth, balanced)
        doubt = caution * _errors(hits, 0, problem.n_instances)
        worth = 100 * hits.mean(axis=1) - doubt - size_price * decades(cells)
        leader = np.where(affordable, worth, -np.inf).argmax()
        # Two disagreements are assumed, since a few rows without any prove little.
        hopeful = worth[leader] - worth <= _DROP_AT * _errors(hits, leader, problem.n_instances, 2)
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


def _errors(hits: np.ndarray, rival: Any, n_rows: int, disagreements: int = 0) -> np.ndarray:
    """The standard error of each entry's difference from the rival, in points."""
    variance = (hits - hits[rival]).var(axis=1) + disagreements / hits.shape[1]
    return 100 * np.sqrt(variance / min(hits.shape[1], n_rows))  # a row held out again is not news


def _affordable(
    hits: np.ndarray, truth: np.ndarray, size_price: float, problem: Problem
) -> np.ndarray:
    """Which entries lose no more against the first, the whole table, than any size is worth.

    One column is for accuracy and one for balanced accuracy, without which the cheapest saving
    would be to give up rare classes.
    """
    accuracy = hits.mean(axis=1)
    error = np.sqrt(accuracy[0] * (1 - accuracy[0]) / problem.n_instances)
    classes, codes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    correct = np.array([np.bincount(codes, row) for row in hits])
    recall = (correct[0] + 1) / (counts + 2)  # a perfect score on a few rows is still uncertain
    distinct = np.minimum(counts, np.bincount(problem.labels)[classes])
    balanced_error = np.sqrt(np.sum(recall * (1 - recall) / distinct)) / len(classes)
    scores = np.column_stack((accuracy, (correct / counts).mean(axis=1)))
    most_loss = np.maximum(_MOST_LOSS_ERRORS * np.array([error, balanced_error]), _MOST_LOSS_SHARE)
    return scores[0] - scores <= size_price * most_loss


def _prefixes(problem: Problem, fold: Fold, sizes: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """For each size, a mask of the fold's best columns, within the limits."""
    n = problem.n_features
    orders = eliminate(problem, fold.arena, fold.rng) if fold.arena else iter([np.arange(n)])
    for size in sizes:
        problem.budget.check_time()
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
