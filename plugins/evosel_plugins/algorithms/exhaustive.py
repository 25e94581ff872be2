"""Exhaustive search over feature subsets, smallest first, as batches in the ordinary loop."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Problem, Run, Strategy, check_count

_LARGEST_BATCH = 1024
_BATCH_CELLS = 2**24


@dataclass
class Exhaust:
    """Sizes the run to score every feature subset within the limits, or refuses too many."""

    max_subsets: int = 2**22

    def __post_init__(self) -> None:
        check_count("max_subsets", self.max_subsets)

    def __call__(self, strategy: Strategy, problem: Problem) -> dict[str, Any]:
        if problem.layout.length != problem.n_features or problem.layout.selects_instances:
            raise ValueError("exhaustive search is over features only: use encoding='features'")
        total = sum(_Catalog(problem).counts)
        if total > self.max_subsets:
            count = f"{total:,}" if total < 10**30 else f"about 10^{math.log10(total):.0f}"
            raise ValueError(
                f"exhaustive search would score {count} subsets, above the limit of "
                f"{self.max_subsets:,}; set max_features, or use a genetic strategy"
            )
        size = max(
            2, min(_LARGEST_BATCH, _BATCH_CELLS // (problem.n_instances + problem.n_features))
        )
        size = -(-total // -(-total // size))  # evenly, so that the last batch repeats little
        if "population_size" in strategy.pinned:
            size = strategy.population_size
        changes: dict[str, Any] = {"population_size": size, "generations": (total - 1) // size}
        if getattr(strategy.fitness, "drop_early", False):  # it would guess; elitism sets no floor
            changes["survival"] = "elitism"
        return changes


@dataclass
class Enumerate:
    """The next feature subsets in order of size, whatever came before."""

    def __call__(
        self, genomes: Any, rng: np.random.Generator, problem: Problem, run: Run
    ) -> np.ndarray:
        count = genomes[0] if isinstance(genomes, tuple) else len(genomes)
        if _Catalog not in problem.scratch:
            problem.scratch[_Catalog] = _Catalog(problem)
        first = run.state.get("enumerated", 0)
        run.state["enumerated"] = first + count
        listed = np.ones((count, problem.layout.length), bool)
        if problem.layout.features.stop:
            listed[:, problem.layout.features] = problem.scratch[_Catalog].masks(first, count)
        return listed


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
        """The column masks numbered from `first`, going round again after the last."""
        units = np.zeros((count, self._n_units + 1), bool)
        numbers = np.arange(first, first + count) % min(sum(self.counts), 2**62)
        start = 0
        for size, how_many in zip(self._sizes, self.counts, strict=True):
            if start > numbers.max():
                break
            rows = np.flatnonzero((numbers >= start) & (numbers < min(start + how_many, 2**62)))
            ranks = numbers[rows] - start
            # The combinatorial number system: a rank is the sum of C(unit, place) over its units.
            for place in range(size if len(rows) else 0, 0, -1):
                steps = np.array(
                    [min(math.comb(unit, place), 2**62) for unit in range(self._n_units)]
                )
                chosen = steps.searchsorted(ranks, side="right") - 1
                units[rows, chosen] = True
                ranks -= steps[chosen]
            start += how_many
        units[:, -1] = True
        return units.take(self._unit_of, axis=1)
