"""Registers a run's components on a DEAP toolbox, for whole batches and for DEAP's individuals."""

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import base

from evosel.deap_bridge.individuals import Individual, to_genomes, to_individuals, to_population
from evosel.evolution.outputs import checked
from evosel.evolution.run import Run
from evosel.evolution.workers import Parcel
from evosel.parameters import supply
from evosel.strategy.slots import HALVES

BATCH_ALIASES = {
    "initialization": "initialize_batch",
    "mating": "select_parents",
    "crossover": "mate_batch",
    "mutation": "mutate_batch",
    "improvement": "improve_batch",
    "survival": "select_survivors",
}


def build_toolbox(run: Run) -> base.Toolbox:
    """A toolbox with batch aliases for evosel's loop, and DEAP's usual ones on top of them."""
    toolbox = base.Toolbox()
    strategy, scheme = run.strategy, run.strategy.selection
    for kind, alias in BATCH_ALIASES.items():
        component = getattr(scheme if kind in HALVES else strategy, kind)
        operator = _unchanged if component is None else _bind(kind, component, run)
        toolbox.register(alias, operator)
    toolbox.register("evaluate_batch", run.evaluator.__call__)
    toolbox.register("survival_floor", no_floor)
    if hasattr(scheme.survival, "floor") and len(run.weights) == 1:
        toolbox.register("survival_floor", supply(scheme.survival.floor, run=run))

    aliases = PerIndividual(run, toolbox)
    for alias in (
        "individual",
        "population",
        "evaluate",
        "mate",
        "mutate",
        "select",
        "map",
        "decode",
    ):
        toolbox.register(alias, getattr(aliases, alias))
    aliases.registered = dict(vars(toolbox))
    toolbox.evosel = aliases
    run.toolbox = toolbox
    return toolbox


class PerIndividual:
    """DEAP's usual aliases. Each calls the toolbox's batch alias, whatever that is by now."""

    def __init__(self, run: Run, toolbox: base.Toolbox) -> None:
        self.run, self.toolbox, self.strategy = run, toolbox, run.strategy
        self.registered: dict[str, Any] = {}
        self._length, self._weights = run.problem.layout.length, run.weights.tolist()
        self.evaluate = _Evaluate(toolbox, self._length)
        # DEAP's loops have one `select`: the half of the scheme that carries the pressure.
        ranks = getattr(run.strategy.selection.survival, "ranks", False)
        self.selecting_half = "survival" if ranks else "mating"

    def changed(self, alias: str) -> bool:
        """Whether the user has registered or decorated this alias."""
        return getattr(self.toolbox, alias) is not self.registered[alias]

    def individual(self) -> Individual:
        """One new individual."""
        return self._new(1)[0]

    def population(self, n: int | None = None) -> list[Individual]:
        """`n` new individuals; by default the strategy's population size."""
        n = self.run.strategy.population_size if n is None else n
        if self.changed("individual"):
            return [self.toolbox.individual() for _ in range(n)]
        return self._new(n)

    def mate(self, first: Any, second: Any) -> tuple[Any, Any]:
        """Cross two individuals in place."""
        children = self.toolbox.mate_batch(self._genomes([first]), self._genomes([second]))
        return self._overwrite(first, children[0]), self._overwrite(second, children[1])

    def mutate(self, individual: Any) -> tuple[Any]:
        """Mutate an individual in place."""
        return (
            self._overwrite(individual, self.toolbox.mutate_batch(self._genomes([individual]))),
        )

    def select(self, individuals: Sequence[Any], k: int) -> list[Any]:
        """`k` of the individuals."""
        choose = getattr(self.toolbox, BATCH_ALIASES[self.selecting_half])
        return [individuals[row] for row in choose(to_population(individuals, self._length), k)]

    def map(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """Like `map`, but `evaluate` gets all its individuals as one batch."""
        if function is self.registered["evaluate"]:
            return self.evaluate.all(list(*iterables))
        return list(map(function, *iterables))

    def decode(self, individual: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The individual's masks of features and of instances."""
        subsets = self.run.problem.decode(self._genomes([individual]))
        return subsets.features[0], subsets.instances[0]

    def _new(self, count: int) -> list[Individual]:
        genomes = self.run.problem.repair(self.toolbox.initialize_batch(count))[0]
        return to_individuals(genomes, self._weights)

    def _genomes(self, individuals: Sequence[Any]) -> np.ndarray:
        return to_genomes(individuals, self._length, "the caller")

    def _overwrite(self, individual: Any, genomes: np.ndarray) -> Any:
        bits = self.run.problem.repair(genomes)[0].tobytes()
        individual[:] = bits if isinstance(individual, bytearray) else list(bits)
        return individual


class _Evaluate:
    """An individual's fitness values. It pickles, so a process pool's `map` can call it."""

    __slots__ = ("_length", "_toolbox")  # `register` would copy a __dict__ onto the alias

    def __init__(self, toolbox: Any, length: int) -> None:
        self._toolbox, self._length = toolbox, length

    def __call__(self, individual: Sequence[int]) -> tuple[float, ...]:
        return self.all([individual])[0]

    def all(self, individuals: Sequence[Any]) -> list[tuple[float, ...]]:
        if not individuals:
            return []
        values = self._toolbox.evaluate_batch(to_genomes(individuals, self._length, "the caller"))
        return list(map(tuple, np.reshape(values, (len(individuals), -1)).tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        detached = SimpleNamespace(evaluate_batch=Parcel(self._toolbox.evaluate_batch))
        return _Evaluate, (detached, self._length)


def _bind(kind: str, component: Any, run: Run) -> Callable[..., Any]:
    operator = supply(component, problem=run.problem, run=run)
    label = f"the {kind} {component!r}"
    return checked(kind, operator, label, run.problem.layout.length, run.rng)


def _unchanged(*genomes: np.ndarray) -> Any:
    """The operator of an empty slot."""
    return genomes if len(genomes) > 1 else genomes[0]


def no_floor(population: Any) -> None:
    return None
