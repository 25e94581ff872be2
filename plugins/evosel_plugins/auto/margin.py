"""`auto`'s fitness: a smooth 1-NN accuracy, less a price for each row that the pilot has chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Fitness, Problem, Scorer, Subsets, check_flag, check_weight
from evosel_plugins.auto.local_search import NO_NEIGHBOR, LocalSearch, soft_hit
from evosel_plugins.auto.pilot import MarginPlan, Pilot, size_cost
from evosel_plugins.auto.sampling import (
    DistinctRows,
    class_shares,
    mask_of,
    neighbors_for,
    shuffled_by_class,
)

_POPULATION = 8
_GENERATIONS, _GENERATIONS_IF_LARGE = 10, 4
_LARGE_TABLE = 2 * 10**7  # rows x rows x columns
_MOST_QUERIES, _FEWEST_QUERIES = 8000, 1000
_TERMS_A_SUBSET = 5 * 10**8  # terms of a distance; one core adds some 4e10 a second
_MOST_DISTANCES = 2**24  # held at once by one local search: 64 MB
_QUERIES_A_TRY = 30
# Any change of columns wins or loses some hits by luck, in proportion to the root of the number of
# queries. A column that differs from the pilot's choice must win this many hits times that root.
_PRICE_OF_A_CHANGE = 0.04
_FAVOR = 20  # a row that another genome keeps is this many times as likely to be tried
_NARROWEST, _WIDEST = 1e-12, 1e17  # squared distances must stay well inside float32


@dataclass
class Margin(Fitness):
    """The percentage of soft 1-NN hits, less the prices of the rows and columns kept.

    A row's soft hit rises from 0 to 1 as its nearest kept row of its own class gets nearer than
    the nearest of any other. The rows of a rare class count for more than others. Each column
    that differs from the pilot's choice has a small price too, so that luck does not change it.

    Attributes:
        size_price: The points of accuracy that a table ten times smaller is worth.
        instance_price: The hits that a row must win to be kept. None lets cross-validation choose
            it, or find that the table needs all its rows.
        balanced: Whether each class counts as much as any other.
    """

    size_price: float = 1.0
    instance_price: float | None = None
    balanced: bool = False

    def __post_init__(self) -> None:
        check_weight("size_price", self.size_price)
        check_flag("balanced", self.balanced)
        if self.instance_price is not None:
            check_weight("instance_price", self.instance_price)

    def bind(self, problem: Problem) -> MarginScorer:
        return MarginScorer(self, problem, problem.budget.spend)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        is_large = problem.n_instances**2 * problem.n_features > _LARGE_TABLE
        return {
            "initialization": "planned",
            "selection": {"mating": "tournament", "survival": "distinct_truncation"},
            "mutation": "ranked_exchange",
            "improvement": "swap_instances",
            "population_size": _POPULATION,
            "generations": _GENERATIONS_IF_LARGE if is_large else _GENERATIONS,
        }


class MarginScorer(Scorer):
    """A `Margin` bound to one table. Making it runs the pilot, whose work goes to `spend`.

    Its queries are the validation rows if there are any. Otherwise they are the table's distinct
    rows, each left out in turn. Of a tall table it takes a fixed sample.
    """

    releases_gil = True
    plan: MarginPlan

    def __init__(self, margin: Margin, problem: Problem, spend: Callable[[int], bool]) -> None:
        _check_table(problem)
        self._problem, self._size_price = problem, margin.size_price
        pilot = Pilot(problem, margin.size_price, margin.instance_price, margin.balanced, spend)
        self.plan = pilot.run()

        distinct, rng = problem.remember(DistinctRows), np.random.default_rng(problem.seed)
        self._n_cells = len(distinct.rows) * problem.n_features
        features, instances = self.plan.starts[0]
        n_queries = _TERMS_A_SUBSET // (instances.sum() * (features.sum() + 8))
        n_queries = min(max(n_queries, _FEWEST_QUERIES), _MOST_QUERIES)
        self._candidates = shuffled_by_class(problem.labels, distinct.rows, rng)[:_MOST_QUERIES]
        if problem.queries is None:
            queries, sizes = self._candidates[:n_queries], np.bincount(problem.labels)
            self._neighbors = neighbors_for(problem, scored=queries)
            self._truth = problem.labels[queries]
            self._weights = distinct.weights(queries, class_shares(sizes, margin.balanced))
            self._plain_weights = distinct.weights(queries, sizes)
        else:
            some = np.sort(rng.permutation(len(problem.queries[1]))[:n_queries])
            values, self._truth = (part[some] for part in problem.queries)
            self._neighbors = neighbors_for(problem, queries=(values, self._truth))
            self._weights = _validation_weights(self._truth, margin.balanced)
            self._plain_weights = np.ones(len(some))

        labels = problem.labels[self._candidates]
        self._waits = np.sqrt(np.bincount(labels))[labels]  # so that rare rows get tried too
        n_required = np.bincount(problem.labels[self.plan.required], minlength=len(distinct.sizes))
        self._fewest = np.maximum(n_required, problem.limits.min_per_class)

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        margins = self._neighbors.margins(subsets.features, subsets.instances)
        friend, enemy = np.minimum(margins, NO_NEIGHBOR)
        hits = (self._weights * soft_hit(friend, enemy)).sum(axis=1)
        n_features, n_instances = subsets.sizes
        if self._problem.layout.selects_instances:
            n_required = np.count_nonzero(subsets.instances & self.plan.required, axis=1)
            price = 1 if self.plan.price is None else self.plan.price
            hits -= price * (n_instances - n_required)
            hits -= np.count_nonzero(self.plan.required) - n_required
        n_changed = np.count_nonzero(subsets.features != self.plan.starts[0][0], axis=1)
        hits -= _PRICE_OF_A_CHANGE * np.sqrt(len(self._truth)) * n_changed
        size = size_cost(n_features * n_instances / self._n_cells)
        return 100 * hits / len(self._truth) - self._size_price * size

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        votes, _ = self._neighbors.vote(subsets.features, subsets.instances)
        return np.average(votes == self._truth, axis=1, weights=self._plain_weights)

    def improve_rows(
        self,
        features: np.ndarray,
        instances: np.ndarray,
        tries: int,
        favorites: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, int]:
        """Return a better mask of rows for these columns, and how many other rows were tried.

        It tries `tries` rows, one more for each row kept, and more on a tall table. Those in the
        mask `favorites` are the likelier to be tried.
        """
        problem, price = self._problem, self.plan.price
        if price is None:
            return self.plan.required, 0
        room = _MOST_DISTANCES // len(self._truth)
        most = min(problem.limits.max_instances, room * 2 // 3)
        optional = rng.permutation(np.flatnonzero(instances & ~self.plan.required))
        kept = np.append(np.flatnonzero(self.plan.required), optional)[:most]

        waits = rng.exponential(self._waits)
        waits[favorites[self._candidates]] /= _FAVOR
        absent = np.flatnonzero(~(instances | self.plan.required)[self._candidates])
        tries = min(tries + len(kept) + len(self._truth) // _QUERIES_A_TRY, room - len(kept))
        rows = np.append(self._candidates[absent[np.argsort(waits[absent])[:tries]]], kept)

        distances = self._neighbors.distances(features, rows)
        search = LocalSearch(distances, problem.labels[rows], self._truth, self._weights, most)
        start = np.arange(len(rows)) >= len(rows) - len(kept)
        chosen, n_tried = search.improved(start, price, self._fewest, tries)
        return mask_of(rows[chosen], problem.n_instances), n_tried


def _validation_weights(truth: np.ndarray, balanced: bool) -> np.ndarray:
    _, classes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    weights = (class_shares(sizes, balanced) / sizes)[classes]
    return weights / weights.mean()


def _check_table(problem: Problem) -> None:
    problem.require_classes()
    values = problem.values  # scaled now, in threads, and not by whichever thread asks first
    if problem.scaling is not None or problem.metric == "cosine":
        return
    span = np.ptp(values, axis=0).max()
    if span and not _NARROWEST <= span <= _WIDEST:
        raise ValueError(
            f"the widest column spans {span:.3g}, and the margin fitness measures spans from "
            f"{_NARROWEST:g} to {_WIDEST:g}; set scaling='robust'"
        )
