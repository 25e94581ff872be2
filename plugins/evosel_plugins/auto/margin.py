"""`auto`'s fitness: a smooth 1-NN margin, less a price a row that held-out rows have chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Fitness, Problem, Scorer, Subsets, check_flag, check_weight
from evosel_plugins.auto.arena import MOST_QUERIES, Arena, mask_of, neighbors_for, sample_rows
from evosel_plugins.auto.neighbor_lists import FAR, soft_hit
from evosel_plugins.auto.pilot import Fold, Plan, decades, folds_to_hold_out, race, share_of_cells
from evosel_plugins.fitnesses.neighbors import hit_weights

_PRICES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # in hits
_HELD_OUT_ROWS, _MOST_FOLDS = 2400, 15
_MOST_STARTING_ROWS, _OFFERS = 800, 150
_FEWEST_QUERIES = 1000
_TERMS_PER_SUBSET = 2 * 10**9
_NARROWEST, _WIDEST = 1e-12, 1e17  # squared distances must stay well inside float32


@dataclass
class Margin(Fitness):
    """Percent of soft 1-NN hits, less the prices of the rows and columns kept.

    Attributes:
        size_price: the points of accuracy that a table ten times smaller is worth.
        instance_price: the hits that a row must win to be kept. None lets inner validation choose
            it, or find that the table needs all its rows; then each one dropped costs a hit.
        balanced: whether each class counts as much as any other.
    """

    size_price: float = 1.0
    instance_price: float | None = None
    balanced: bool = False

    def __post_init__(self) -> None:
        check_weight("size_price", self.size_price)
        check_flag("balanced", self.balanced)
        if self.instance_price is not None:
            check_weight("instance_price", self.instance_price)

    def bind(self, problem: Problem) -> "MarginScorer":
        return MarginScorer(self, problem)

    def plan(self, problem: Problem) -> Plan:
        """How many columns and rows inner validation would keep."""
        return problem.remember(_plan, self.size_price, self.instance_price, self.balanced)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        return {
            "initialization": "planned",
            "selection": {"mating": "tournament", "survival": "distinct_truncation"},
            "mutation": "ranked_exchange",
            "improvement": "swap_instances",
            "population_size": 8,
            "generations": 15 if problem.n_instances < 5000 else 5,
        }

    def price(self, problem: Problem) -> float | None:
        """The price of a row in hits; None if as many as possible are to be kept."""
        if not problem.layout.selects_instances:
            return None
        if self.instance_price is not None:
            return self.instance_price
        rung = self.plan(problem).rung
        return self._prices(problem)[rung - 1] if rung else None

    def arena(self, problem: Problem) -> Arena:
        """The rows that subsets are scored on: on a tall table, a fixed sample."""
        return problem.remember(_arena, self.price(problem) is None)

    def _prices(self, problem: Problem) -> list[float]:
        if not problem.layout.selects_instances:
            return []
        if self.instance_price is not None:
            return [self.instance_price]
        highest = max(min(problem.n_instances, MOST_QUERIES) / 200, 3)
        return [price for price in _PRICES if price <= highest]


def _plan(
    problem: Problem, size_price: float, instance_price: float | None, balanced: bool
) -> Plan:
    _check_suits(problem)
    prices = Margin(size_price, instance_price, balanced)._prices(problem)
    return race(
        problem,
        lambda fold: _Ladder(problem, fold, prices, balanced),
        1 + len(prices),
        size_price,
        folds_to_hold_out(_HELD_OUT_ROWS, problem, _MOST_FOLDS),
        balanced=balanced,
    )


def _arena(problem: Problem, keeps_all: bool) -> Arena:
    _check_suits(problem)
    rng, count = np.random.default_rng([problem.seed, MOST_QUERIES]), MOST_QUERIES
    if keeps_all:
        terms = problem.limits.max_instances * (problem.n_features + 8)
        count = min(max(_TERMS_PER_SUBSET // terms, _FEWEST_QUERIES), count)
    return Arena(problem, np.arange(problem.n_instances), rng, count, problem.queries)


def _check_suits(problem: Problem) -> None:
    _ = problem.scored_labels, problem.values  # each raises if it cannot be had
    span = np.ptp(problem.values, axis=0).max() if problem.scaling is None else 1
    if span and not _NARROWEST <= span <= _WIDEST:
        raise ValueError(
            f"the widest column spans {span:.3g}, and the margin fitness measures spans from "
            f"{_NARROWEST:g} to {_WIDEST:g}; set scaling='minmax'"
        )


class MarginScorer(Scorer):
    """A `Margin` bound to one table."""

    releases_gil = True

    def __init__(self, margin: Margin, problem: Problem) -> None:
        self.plan, arena = margin.plan(problem), margin.arena(problem)
        self._neighbors, self._n_queries = arena.neighbors, len(arena.truth)
        self._price, self._size_price = margin.price(problem), margin.size_price
        self._weights = hit_weights(arena.truth, margin.balanced)

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        friend, enemy = np.minimum(
            self._neighbors.margins(subsets.features, subsets.instances), FAR
        )
        kept, m = subsets.sizes[1], subsets.instances.shape[1]
        cost = m - kept if self._price is None else self._price * kept
        hits = (self._weights * soft_hit(friend, enemy)).sum(axis=1) - cost
        return 100 * hits / self._n_queries - self._size_price * decades(share_of_cells(subsets))

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        """The plain fraction correct."""
        return self._neighbors.count(subsets.features, subsets.instances) / self._n_queries


class _Ladder:
    """One fold's trial: all rows, then local search from a sample of them, at rising prices."""

    def __init__(self, problem: Problem, fold: Fold, prices: list[float], balanced: bool) -> None:
        self._balanced = balanced
        self._problem, self._fold, self._prices = problem, fold, prices
        self._judge = neighbors_for(problem, scored=fold.held_out)
        self._truth = problem.labels[fold.held_out]

    def __call__(
        self, features: np.ndarray, rungs: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        arena, rng, limits = self._fold.arena, self._fold.rng, self._problem.limits
        assert arena is not None
        if 0 in rungs:
            yield self._judged(
                features, sample_rows(arena.labels, self._fold.train, limits.max_instances, rng)
            )
        count = min(len(arena.rows) // 4, _MOST_STARTING_ROWS, limits.max_instances)
        kept = sample_rows(arena.labels, arena.rows, count, rng, max(limits.min_per_class, 1))
        weights = hit_weights(arena.truth, self._balanced)
        for rung, price in enumerate(self._prices[: max(rungs, default=0)], start=1):
            kept, _ = arena.improve(features, kept, weights, price, _OFFERS + len(kept), rng)
            if rung in rungs:
                yield self._judged(features, kept)

    def _judged(self, features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        votes, _ = self._judge.vote(features[None], mask_of(rows, self._problem.n_instances)[None])
        return votes[0] == self._truth, rows
