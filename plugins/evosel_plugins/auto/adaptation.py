"""The default strategy, and how it picks its parts and sizes for one table."""

from dataclasses import dataclass
from typing import Any

from evosel import Layout, Problem, Scheme, Strategy
from evosel_plugins.auto.guided import PlannedStart
from evosel_plugins.auto.margin import Margin
from evosel_plugins.fitnesses.neighbors import AccuracyReduction
from evosel_plugins.models.needs import ModelNeeds
from evosel_plugins.models.operators import changes_for_wrapper
from evosel_plugins.models.wrapper import Wrapper
from evosel_plugins.operators.mutations import BiasedMutation

_POPULATION = 8
_FEWEST_GENERATIONS, _MOST_GENERATIONS = 3, 15
# Work is counted in terms of a squared distance; one core does some 4e10 a second.
_SEARCH_TERMS = 16 * 10**10
_TERMS_PER_PAIR = 350  # local search's cost for a pair of rows, beside their distance


def auto() -> Strategy:
    """A small subset that classifies at least as well as the whole table, sized from the table."""
    return Strategy(
        initialization="planned",
        selection=Scheme("tournament", "distinct_truncation"),
        crossover="uniform",
        mutation="ranked_exchange",
        improvement="swap_instances",
        fitness="margin",
        population_size=_POPULATION,
        generations=_MOST_GENERATIONS,
        keep_classes=True,
        adaptation="suit_table",
    )


@dataclass
class SuitTable:
    """Sizes `auto` for the table, and swaps parts to suit the fitness, model and encoding."""

    def __call__(self, strategy: Strategy, problem: Problem) -> dict[str, Any]:
        fitness, layout = strategy.fitness, problem.layout
        if isinstance(fitness, Wrapper) or (problem.labels is None and isinstance(fitness, Margin)):
            return changes_for_wrapper(strategy, problem)
        plain_masks = type(layout) is Layout and layout.extra.start == layout.length
        replaced = {"fitness", "fitness__instance_price"} & set(strategy.pinned)
        if isinstance(fitness, Margin) and problem.estimator is not None and not replaced:
            fitness = ModelNeeds(fitness.size_price, fitness.balanced)
        if isinstance(fitness, ModelNeeds):
            changes = _for_model() if plain_masks else _for_any_fitness(problem)
            changes["fitness"] = fitness
        elif isinstance(fitness, Margin) and plain_masks:
            changes = {"generations": _generations(fitness, problem)}
        else:
            changes = _for_any_fitness(problem)
            if isinstance(fitness, Margin):  # it knows nothing of what else a genome may choose
                changes["fitness"] = AccuracyReduction(alpha=0.9)
        if {"max_evaluations", "max_seconds", "patience"} & {
            name for name in strategy.pinned if getattr(strategy, name, None) is not None
        }:
            changes["generations"] = None  # a stop that the user gave is the only one
        return changes


def _generations(fitness: Margin, problem: Problem) -> int:
    """As many as a few seconds allow, going by the work of one child."""
    plan, queries = fitness.plan(problem), len(fitness.arena(problem).truth)
    if fitness.price(problem) is None:
        terms = queries * problem.limits.max_instances * (plan.n_features + 8)
    else:
        terms = (
            queries
            * 2
            * (max(map(len, plan.instances), default=0) + 30)
            * (plan.n_features + _TERMS_PER_PAIR)
        )
    return min(max(_SEARCH_TERMS // (terms * _POPULATION), _FEWEST_GENERATIONS), _MOST_GENERATIONS)


def _for_model() -> dict[str, Any]:
    """A short search from the plan, since every subset costs some fits."""
    return {
        "initialization": PlannedStart(spread=0.0),
        "improvement": None,
        "population_size": 4,
        "generations": 2,
    }


def _for_any_fitness(problem: Problem) -> dict[str, Any]:
    """A plain genetic algorithm, which assumes nothing about the fitness or the bits."""
    layout = problem.layout
    other_bits = layout.length - (layout.instances.stop - layout.instances.start)
    return {
        "initialization": "random",
        "selection": "tournament_truncation",
        "mutation": BiasedMutation(
            drop_rate=0.05,
            add_rate=min(0.01, 1 / problem.n_instances),
            feature_rate=1 / max(other_bits, 10),
        ),
        "improvement": None,
        "population_size": 50,
        "generations": 100,
    }
