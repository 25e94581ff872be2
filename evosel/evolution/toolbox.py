"""Registers a run's operators on a DEAP toolbox, each for a whole batch of genomes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from deap import base

from evosel.adapters import SurvivalAbilities
from evosel.contract import Run
from evosel.evolution.evaluator import Evaluator
from evosel.evolution.outputs import checked
from evosel.parameters import supply

BATCH_ALIASES = {
    "initialization": "initialize_batch",
    "mating": "select_parents",
    "crossover": "mate_batch",
    "mutation": "mutate_batch",
    "improvement": "improve_batch",
    "survival": "select_survivors",
}


def batch_toolbox(run: Run, evaluator: Evaluator, rng: np.random.Generator) -> base.Toolbox:
    """Return a toolbox with the batch aliases, `evaluate_batch` and `survival_floor`."""
    toolbox, operators = base.Toolbox(), run.strategy.operators()
    for kind, alias in BATCH_ALIASES.items():
        toolbox.register(alias, _bound(kind, operators[kind], run, rng))
    toolbox.register("evaluate_batch", evaluator.__call__)
    floor = SurvivalAbilities.of(operators["survival"]).floor
    if floor is None or len(run.objectives) > 1:
        toolbox.register("survival_floor", no_floor)
    else:
        toolbox.register("survival_floor", supply(floor, run=run))
    return toolbox


def no_floor(population: Any) -> None:
    """The floor of a survival under which any child may survive."""
    return None


def _bound(kind: str, component: Any, run: Run, rng: np.random.Generator) -> Callable[..., Any]:
    if component is None:
        return _no_crossover if kind == "crossover" else _no_change
    operator = supply(component, problem=run.problem, run=run)
    return checked(kind, operator, f"the {kind} {component!r}", run.problem.layout.length, rng)


def _no_crossover(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return first, second


def _no_change(genomes: np.ndarray) -> np.ndarray:
    return genomes
