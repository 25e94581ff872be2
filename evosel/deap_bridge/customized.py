"""Makes what a user did to a toolbox, with `register` or `decorate`, take effect in the loop."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import base

from evosel.contract import Scorer
from evosel.data.layout import Subsets
from evosel.deap_bridge.aliases import PerIndividual
from evosel.deap_bridge.individuals import seeded_globals, to_genomes, to_individuals
from evosel.deap_bridge.operators import select_among, vary_each
from evosel.evolution.evaluator import Evaluator
from evosel.evolution.outputs import checked
from evosel.evolution.run import ActiveRun
from evosel.evolution.toolbox import BATCH_ALIASES, no_floor


def adopt(aliases: PerIndividual) -> None:
    """Give the run a toolbox whose batch aliases go through each alias that the user changed."""
    run, theirs, changed = aliases.run, aliases.toolbox, aliases.changed
    length, weights = run.problem.layout.length, run.weights.tolist()
    if changed("decode"):
        raise ValueError("toolbox.decode cannot be changed; give the strategy another encoding")

    def initialize(count: int) -> np.ndarray:
        with seeded_globals(run.rng):
            individuals = theirs.population(n=count)
        for individual in individuals[:1]:
            given = getattr(getattr(individual, "fitness", None), "weights", weights)
            if np.sign(given).tolist() != weights:
                raise ValueError(f"the individuals' weights are {given}, the strategy's {weights}")
        return to_genomes(individuals, length, "toolbox.population")

    def mate(*pair: Any) -> Any:
        return theirs.mate(*map(theirs.clone, pair))

    def cross(*parents: np.ndarray) -> Any:
        return vary_each(mate, parents, run.rng, "toolbox.mate")

    def mutate(genomes: np.ndarray) -> np.ndarray:
        return vary_each(theirs.mutate, [genomes], run.rng, "toolbox.mutate")[0]

    def select(population: Any, count: int) -> np.ndarray:
        return select_among(theirs.select, population, count, run.rng, "toolbox.select", weights)

    def evaluate(genomes: np.ndarray) -> Any:
        return list(theirs.map(theirs.evaluate, to_individuals(genomes, weights)))

    def through(batch: str, singles: tuple[str, ...], bridge: Any) -> tuple[Any, str] | None:
        """The changed operator behind a batch alias, and its name; None if nothing changed."""
        if single := next(filter(changed, singles), None):
            if changed(batch) and changed(singles[0]):
                raise ValueError(
                    f"both toolbox.{singles[0]} and toolbox.{batch} were changed, and one may "
                    "hide the other; change one of the two"
                )
            return bridge, f"toolbox.{single}"
        return (getattr(theirs, batch), f"toolbox.{batch}") if changed(batch) else None

    bridges: dict[str, Any] = {
        "initialization": (("population", "individual"), initialize),
        "crossover": (("mate", "clone"), cross),
        "mutation": (("mutate",), mutate),
        aliases.selecting_half: (("select",), select),
    }
    ours: base.Toolbox = copy.copy(theirs)
    run.toolbox = ours
    for kind, batch in BATCH_ALIASES.items():
        if found := through(batch, *bridges.get(kind, ((), None))):
            ours.register(batch, checked(kind, found[0], found[1], length))
            _refuse_if_unused(kind, found[1], run)
            if kind == "survival" and not changed("survival_floor"):
                ours.register("survival_floor", no_floor)
    if found := through("evaluate_batch", ("evaluate", "map"), evaluate):
        evaluator = Evaluator(_OfGenomes(found[0]), run.problem, run.weights, found[1], 1)
        ours.register("evaluate_batch", evaluator.__call__)


def _refuse_if_unused(kind: str, alias: str, run: ActiveRun) -> None:
    field = "selection" if kind in ("mating", "survival") else kind
    if field in run.strategy.unused_fields:
        raise ValueError(f"{alias} was changed, but {run.strategy.algorithm!r} does not use it")


def following_changes(aliases: PerIndividual) -> Callable[[Any], None]:
    """Adopt the toolbox now, and return a callback that adopts later changes to it too."""
    seen: dict[str, Any] = {}

    def follow(_: Any) -> None:
        if vars(aliases.toolbox) != seen:
            seen.update(vars(aliases.toolbox))
            adopt(aliases)

    follow(None)
    return follow


class _OfGenomes(Scorer):
    """The user's evaluation as a scorer: it sees every genome that is not empty, with no floor."""

    cheap = True

    def __init__(self, evaluate: Callable[[np.ndarray], Any]) -> None:
        self._evaluate = evaluate

    def __call__(self, subsets: Subsets, floor: float | None = None) -> Any:
        subsets.settings.count_as_read()  # the evaluation decodes the genomes itself
        return self._evaluate(subsets.genomes)
