"""Exhaustive search over subsets of the columns, smallest first."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evosel import Algorithm, Population, Problem, Run, check_count

_BATCH_CELLS = 2**24
_LARGEST_NUMBER = 2**62  # subsets are numbered in 64-bit integers


@dataclass
class Exhaustive(Algorithm):
    """Scores every subset of the columns within the limits, `population_size` at a time.

    It refuses a table that has more than `max_subsets` of them.
    """

    max_subsets: int = 2**22

    has_own_start: ClassVar[bool] = True
    finishes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("max_subsets", self.max_subsets)

    def first_population(self, rng: np.random.Generator, run: Run) -> Population:
        problem = run.problem
        if problem.layout.length != problem.n_features or problem.layout.selects_instances:
            raise ValueError("exhaustive search is over features only: use encoding='features'")
        total = sum(problem.remember(_Catalog).counts)
        if total > self.max_subsets:
            count = f"{total:,}" if total < 10**30 else f"about 10^{math.log10(total):.0f}"
            raise ValueError(
                f"exhaustive search would score {count} subsets, above the limit of "
                f"{self.max_subsets:,}; set max_features, or use a genetic strategy"
            )
        return self._next_batch(run)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        return self._next_batch(run)

    def _next_batch(self, run: Run) -> Population:
        problem, catalog = run.problem, run.problem.remember(_Catalog)
        total = sum(catalog.counts)
        first = min(run.state.get("enumerated", 0), total - 1)
        fitting = max(_BATCH_CELLS // (problem.n_instances + problem.n_features), 2)
        count = min(run.strategy.population_size, fitting, total - first)
        batch = run.evaluate(catalog.masks(first, count))
        run.state["enumerated"] = first + count
        if first + count == total:
            run.finish()
        return batch


class _Catalog:
    """Numbers the choices of units, each a free column or a group, by how many units they have.

    With groups, a choice may break the size limits; its repair is then some other valid subset.
    """

    def __init__(self, problem: Problem) -> None:
        limits = problem.limits
        fixed = limits.fixed_features
        leader = np.arange(problem.n_features)
        for group in limits.feature_groups:
            leader[group] = group[:1]
        _, units, widths = np.unique(leader[~fixed], return_inverse=True, return_counts=True)
        self._n_units = n = len(widths)
        self._unit_of = np.full(problem.n_features, n)  # one more unit, always kept, is the fixed
        self._unit_of[~fixed] = units
        narrowest = np.cumsum([fixed.sum(), *np.sort(widths)])
        widest = np.cumsum([fixed.sum(), *np.sort(widths)[::-1]])
        self._sizes = np.flatnonzero(
            (narrowest <= limits.max_features) & (widest >= limits.min_features)
        ).tolist()
        self.counts = [math.comb(n, self._sizes[0])]
        for size in self._sizes[1:]:
            self.counts.append(self.counts[-1] * (n - size + 1) // size)

    def masks(self, first: int, count: int) -> np.ndarray:
        """The column masks numbered from `first`."""
        units = np.zeros((count, self._n_units + 1), bool)
        numbers = np.arange(first, first + count)
        start = 0
        for size, how_many in zip(self._sizes, self.counts, strict=True):
            if start > numbers.max():
                break
            rows = np.flatnonzero(
                (numbers >= start) & (numbers < min(start + how_many, _LARGEST_NUMBER))
            )
            ranks = numbers[rows] - start
            start += how_many
            if not len(rows):
                continue
            # The combinatorial number system: a rank is the sum of C(unit, place) over its units.
            for place in range(size, 0, -1):
                steps = np.array(
                    [min(math.comb(unit, place), _LARGEST_NUMBER) for unit in range(self._n_units)]
                )
                chosen = steps.searchsorted(ranks, side="right") - 1
                units[rows, chosen] = True
                ranks -= steps[chosen]
        units[:, -1] = True
        return units.take(self._unit_of, axis=1)
