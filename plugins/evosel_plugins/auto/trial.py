"""One fold of the pilot: subsets are chosen on its training rows, and judged on its other rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evosel import Problem, Subsets
from evosel_plugins.auto.local_search import LocalSearch, as_evaluations
from evosel_plugins.auto.relief import Relief
from evosel_plugins.auto.sampling import (
    DistinctRows,
    mask_of,
    neighbors_for,
    places_in_class,
    shuffled_by_class,
)

MOST_CANDIDATES = 1200
_MOST_QUERIES, _MOST_HELD_OUT = 4000, 2000
_TRIES, _QUERIES_A_TRY = 600, 40


@dataclass(frozen=True, eq=False)
class RowRule:
    """A way to choose rows.

    Attributes:
        price: The hits that a row must win to be kept. None keeps all that the limits allow.
        fewest: The fewest rows to keep of each class.
    """

    price: float | None
    fewest: np.ndarray


@dataclass(frozen=True, eq=False)
class Outcome:
    """The rows that a rule chose, and which of the held-out rows they classified correctly."""

    rows: np.ndarray
    hits: np.ndarray


class Trial:
    """Tries ever fewer columns in one fold. It works on samples of a tall table.

    Attributes:
        held_out: The rows that judge.
        n_rows: The number of training rows.
        ranking: All the columns, the best so far first.
        evaluations: The work of the latest `attempt`.
    """

    def __init__(
        self,
        problem: Problem,
        train: np.ndarray,
        held_out: np.ndarray,
        shares: np.ndarray,
        fewest: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        labels, distinct = problem.labels, problem.remember(DistinctRows)
        self._problem, self.n_rows, self.evaluations = problem, len(train), 0
        self._all_rows = most_rows_allowed(problem, train, rng)
        self.held_out = shuffled_by_class(labels, held_out, rng)[:_MOST_HELD_OUT]
        self._judge = neighbors_for(problem, scored=self.held_out)

        queries = shuffled_by_class(labels, train, rng, fewest)[:_MOST_QUERIES]
        self._neighbors, self._truth = neighbors_for(problem, scored=queries), labels[queries]
        self._weights = distinct.weights(queries, shares)
        self._candidates = candidates = queries[:MOST_CANDIDATES]
        self._places_in_class = places_in_class(labels[candidates])
        self._relief = Relief(problem, candidates, distinct.weights(candidates, shares))
        self.ranking = self._relief.ranking  # which is refined in place

    def attempt(self, size: int, rules: Sequence[RowRule], is_last: bool) -> list[Outcome]:
        """Try each rule with the best `size` columns, and then rank those for the next size."""
        problem = self._problem
        features = best_columns(problem, self.ranking, size)
        priced = [rule for rule in rules if rule.price is not None]
        chosen = [self._all_rows] * (len(rules) - len(priced))
        self.evaluations = len(rules)
        if priced:
            distances = self._neighbors.distances(features, self._candidates)
            chosen += self._search_rows(distances, priced)
        if not is_last:
            measured = mask_of(self.ranking[:size], problem.n_features)
            if not priced or (measured != features).any():
                distances = self._neighbors.distances(measured, self._candidates)
            self._relief.refine(size, distances)
            self.evaluations += 1
        if not rules:
            return []
        instances = np.array([mask_of(rows, problem.n_instances) for rows in chosen])
        votes, _ = self._judge.vote(np.tile(features, (len(rules), 1)), instances)
        hits = votes == problem.labels[self.held_out]
        return [Outcome(*pair) for pair in zip(chosen, hits, strict=True)]

    def finish(self) -> None:
        """Free the fold's copies of the table. No `attempt` may follow."""
        del self._judge, self._neighbors, self._relief

    def _search_rows(self, distances: np.ndarray, rules: list[RowRule]) -> list[np.ndarray]:
        """The rows for each rule. Prices fall, so each search adds to the rows of the last."""
        labels, most = self._truth[: len(self._candidates)], self._problem.limits.max_instances
        search = LocalSearch(distances, labels, self._truth, self._weights, most)
        tries = _TRIES + len(self._truth) // _QUERIES_A_TRY
        chosen, fewest, first = [], None, 0
        for rule in rules:
            assert rule.price is not None
            if rule.fewest is not fewest:
                fewest = rule.fewest
                kept = self._places_in_class < np.maximum(fewest, 1)[labels]
                kept[np.flatnonzero(kept)[most:]] = False
            kept, n_tried = search.improved(kept, rule.price, fewest, tries, first)
            chosen.append(self._candidates[kept])
            first += n_tried
            self.evaluations += as_evaluations(n_tried, len(chosen[-1]))
        return chosen


def most_rows_allowed(problem: Problem, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """All the `rows`, or a stratified sample of them if `max_instances` allows fewer."""
    limits = problem.limits
    if len(rows) <= limits.max_instances:
        return rows
    shuffled = shuffled_by_class(problem.labels, rows, rng, limits.min_per_class, proportional=True)
    return shuffled[: limits.max_instances]


def best_columns(problem: Problem, ranking: np.ndarray, size: int) -> np.ndarray:
    """A mask of the first `size` columns of the ranking, repaired to fit groups and costs."""
    features, limits = mask_of(ranking[:size], problem.n_features), problem.limits
    if size <= limits.max_features and (limits.feature_groups or not limits.can_afford(features)):
        instances = np.ones((1, problem.n_instances), bool)
        limits.enforce(Subsets(features[None], features[None], instances))
    return features
