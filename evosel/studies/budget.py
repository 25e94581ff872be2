"""The one budget that every variant gets on a data set."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evosel.search import adapted_strategy
from evosel.studies.datasets import Dataset
from evosel.studies.trial import Recipe


@dataclass(frozen=True)
class Budget:
    """The most evaluations and seconds that a search may spend; None is no limit."""

    evaluations: int | None
    seconds: float | None

    def imposed_on(self, recipe: Recipe) -> Recipe:
        """The recipe with this budget in place of its own. It may still stop on a plateau."""
        strategy = recipe.strategy.replace(
            generations=None, max_evaluations=self.evaluations, max_seconds=self.seconds
        )
        return dataclasses.replace(recipe, strategy=strategy) if recipe.selects else recipe

    def __str__(self) -> str:
        parts = (
            self.evaluations and f"{self.evaluations:,} evaluations",
            self.seconds is not None and f"{self.seconds:g} s",
        )
        return " or ".join(part for part in parts if part)


def budget_for(
    base: Recipe,
    stops: Mapping[str, Any],
    dataset: Dataset,
    evaluations_of: Callable[[Recipe], int],
) -> Budget:
    """What the base strategy spends on this data set, if `stops` are its stopping rules.

    Where its settings do not tell, as with local search, `evaluations_of` runs it once.
    """
    evaluations, seconds = stops.get("max_evaluations"), stops.get("max_seconds")
    if (evaluations is not None or seconds is not None) and "generations" not in stops:
        return Budget(evaluations, seconds)
    base = dataclasses.replace(base, strategy=base.strategy.replace(**stops))
    strategy = base.strategy
    if strategy.adaptation is not None:
        strategy = adapted_strategy(**base.arguments(dataset.table, dataset.splits[0]))
    evaluations, seconds = strategy.max_evaluations, strategy.max_seconds
    if strategy.generations is None and (evaluations is not None or seconds is not None):
        return Budget(evaluations, seconds)
    if strategy.generations is None or (strategy.improvement is not None):
        return Budget(evaluations_of(base), seconds)
    size = strategy.population_size
    planned = size + strategy.generations * (strategy.offspring or size)
    return Budget(min(planned, evaluations or planned), seconds)
