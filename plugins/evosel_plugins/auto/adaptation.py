"""The default strategy, and how it picks its parts and sizes for one table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evosel import Auto, Layout, Problem, Strategy, as_fitness
from evosel_plugins.auto.margin import Margin
from evosel_plugins.fitnesses.neighbors import AccuracyReduction
from evosel_plugins.models.columns.fitness import ModelColumns
from evosel_plugins.models.rows.fitness import ModelNeeds
from evosel_plugins.operators.mutations import BiasedMutation


def auto() -> Strategy:
    """A small subset that predicts at least as well as the whole table, sized from the table."""
    return Strategy(adaptation="suit_table", scaling="auto", keep_classes=True)


@dataclass
class SuitTable:
    """Chooses a fitness for the job, and then the parts and sizes that the fitness recommends."""

    def __call__(self, strategy: Strategy, problem: Problem) -> dict[str, Any]:
        fitness = strategy.fitness
        if isinstance(fitness, Auto):
            chosen = _fitness_for(problem, fitness.parameters)
            fitness = Strategy(fitness=chosen).replace(**_inside("fitness", fitness)).fitness
        recommended = as_fitness(fitness).recommend(problem)
        if not _can_follow(recommended, strategy):
            recommended = {}
        choices = {"fitness": fitness, **_for_any_fitness(problem), **recommended}
        return choices | _stops_to_lift(strategy)


def _fitness_for(problem: Problem, parameters: Mapping[str, Any]) -> Any:
    """The fitness for a user who named none, though they may have set some of its parameters."""
    # Only the margin has a price for each row, so a user who sets one is asking for it.
    if problem.estimator is not None and "instance_price" not in parameters:
        if not problem.layout.selects_instances:
            return ModelColumns()
        return ModelNeeds()
    layout = problem.layout
    if type(layout) is Layout and layout.extra.start == layout.length:
        return Margin()
    return AccuracyReduction(alpha=0.9)  # unlike the margin, it reads a genome's settings


def _inside(slot: str, value: Auto) -> dict[str, Any]:
    return {f"{slot}__{name}": item for name, item in value.parameters.items()}


def _can_follow(recommended: Mapping[str, Any], strategy: Strategy) -> bool:
    """Whether the recommended algorithm is the user's, or uses every operator that they set."""
    suggestion = Strategy(algorithm=recommended.get("algorithm", "genetic"))
    if not isinstance(strategy.algorithm, Auto):
        return type(strategy.algorithm) is type(suggestion.algorithm)
    given = [name for name in strategy.given_fields if getattr(strategy, name) is not None]
    return not set(given) & set(suggestion.unused_fields)


def _stops_to_lift(strategy: Strategy) -> dict[str, None]:
    """A number of generations or evaluations, or a patience, that the user gave is the only stop.

    A time limit is different: it only ever shortens a run.
    """
    stops = ("generations", "max_evaluations", "patience")
    if any(getattr(strategy, name) not in (None, Auto()) for name in stops):
        return dict.fromkeys(stops)
    return {}


def _for_any_fitness(problem: Problem) -> dict[str, Any]:
    """A plain genetic algorithm, which assumes nothing about the fitness or the bits."""
    layout = problem.layout
    other_bits = layout.length - (layout.instances.stop - layout.instances.start)
    return {
        "selection": "tournament_truncation",
        "mutation": BiasedMutation(
            drop_rate=0.05,
            add_rate=min(0.01, 1 / problem.n_instances),
            feature_rate=1 / max(other_bits, 10),
        ),
    }
