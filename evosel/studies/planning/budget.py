"""The budget that a study gives each search, so that no variant wins by working longer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from evosel.checks import check_count, check_weight
from evosel.strategy.auto import Auto
from evosel.strategy.strategy import Strategy
from evosel.studies.trials.methods import Search

LIMITING_STOPS = ("generations", "max_evaluations", "max_seconds")


@dataclass(frozen=True)
class RunBudget:
    """The most evaluations and seconds that a search may spend; None is no limit."""

    evaluations: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.evaluations is not None:
            check_count("max_evaluations", self.evaluations)
        if self.seconds is not None:
            check_weight("max_seconds", self.seconds)

    def __bool__(self) -> bool:
        return self.evaluations is not None or self.seconds is not None

    def __str__(self) -> str:
        limits = []
        if self.evaluations is not None:
            limits.append(f"{self.evaluations:,} evaluations")
        if self.seconds is not None:
            limits.append(f"{self.seconds:g} s")
        return " or ".join(limits)

    @classmethod
    def smallest(cls, budgets: Iterable[RunBudget]) -> RunBudget:
        """The tightest limit of each kind."""
        budgets = list(budgets)
        evaluations = [one.evaluations for one in budgets if one.evaluations is not None]
        seconds = [one.seconds for one in budgets if one.seconds is not None]
        return cls(min(evaluations, default=None), min(seconds, default=None))

    def imposed_on(self, search: Search) -> Search:
        """The search with these limits in place of its own. Its patience still holds."""
        strategy = search.strategy.replace(
            generations=None, max_evaluations=self.evaluations, max_seconds=self.seconds
        )
        return replace(search, strategy=strategy)


def with_stops(search: Search, stops: Mapping[str, Any]) -> Search:
    """The search with those of these stopping rules that set a budget."""
    limiting = {name: value for name, value in stops.items() if name in LIMITING_STOPS}
    return replace(search, strategy=search.strategy.replace(**limiting)) if limiting else search


def stated_budget(base: Search | None, stops: Mapping[str, Any]) -> RunBudget:
    """What the base spends under these stopping rules; no limits if only running it can tell."""
    assert base is not None
    asked = RunBudget(stops.get("max_evaluations"), stops.get("max_seconds"))
    if asked and "generations" not in stops:
        return asked
    strategy = with_stops(base, stops).strategy
    most = None if isinstance(strategy.max_evaluations, Auto) else strategy.max_evaluations
    if strategy.generations is None or (isinstance(strategy.generations, Auto) and most):
        return RunBudget(most, strategy.max_seconds)
    if not _scores_only_its_children(strategy):
        return RunBudget()
    size = strategy.population_size
    planned = size + strategy.generations * (strategy.offspring or size)
    return RunBudget(min(planned, most or planned), strategy.max_seconds)


def _scores_only_its_children(strategy: Strategy) -> bool:
    """Whether it is the standard algorithm with no local search, whose work its sizes give."""
    is_standard = type(strategy.algorithm) is type(Strategy().algorithm)
    return is_standard and strategy.adaptation is None and strategy.improvement is None
