"""DEAP's usual aliases, which take one individual at a time, on top of the batch aliases."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import base

from evosel.adapters import SurvivalAbilities
from evosel.deap_bridge.individuals import Individual, to_genomes, to_individuals, to_population
from evosel.evolution.run import ActiveRun, start_run
from evosel.evolution.toolbox import BATCH_ALIASES
from evosel.evolution.workers import PickledOnce

_ALIASES = ("individual", "population", "evaluate", "mate", "mutate", "select", "map", "decode")


@dataclass(frozen=True)
class Origin:
    """What a toolbox was made from, so that `select` can run it and check its own arguments."""

    aliases: PerIndividual
    requested: Any
    adapted: Any
    job: Mapping[str, Any]
    set_up_evaluations: float


def deap_toolbox(X: Any, y: Any, strategy: Any, job: Mapping[str, Any]) -> base.Toolbox:
    """Return a toolbox for DEAP's own loops, with its `Origin` as the attribute `evosel`."""
    run = start_run(X, y, strategy, job)
    run.set_up()
    run.toolbox.evosel = Origin(PerIndividual(run), strategy, run.strategy, job, run.evaluations)
    return run.toolbox


class PerIndividual:
    """DEAP's usual aliases. Each calls the toolbox's batch alias, whatever that is by now."""

    def __init__(self, run: ActiveRun) -> None:
        toolbox = run.toolbox
        self.run, self.toolbox = run, toolbox
        self._length, self._weights = run.problem.layout.length, run.weights.tolist()
        self.evaluate = _Evaluate(toolbox, self._length)
        # DEAP's loops have one `select`: the half of the scheme that carries the pressure.
        ranks = SurvivalAbilities.of(run.strategy.operators()["survival"]).ranks
        self.selecting_half = "survival" if ranks else "mating"
        for alias in _ALIASES:
            toolbox.register(alias, getattr(self, alias))
        self.registered: dict[str, Any] = dict(vars(toolbox))

    def changed(self, alias: str) -> bool:
        """Whether the user has registered or decorated this alias."""
        return getattr(self.toolbox, alias) is not self.registered[alias]

    def changes(self) -> dict[str, Any]:
        """The aliases that the user has changed, as they are now."""
        aliases = vars(self.toolbox)
        return {alias: aliases[alias] for alias in self.registered if self.changed(alias)}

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
        mutated = self.toolbox.mutate_batch(self._genomes([individual]))
        return (self._overwrite(individual, mutated),)

    def select(self, individuals: Sequence[Any], k: int) -> list[Any]:
        """`k` of the individuals."""
        choose = getattr(self.toolbox, BATCH_ALIASES[self.selecting_half])
        return [individuals[row] for row in choose(to_population(individuals, self._length), k)]

    def map(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """Like `map`, but `evaluate` gets all its individuals as one batch."""
        if function is self.registered["evaluate"]:
            return self.evaluate.all(list(*iterables))
        return list(map(function, *iterables, strict=False))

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
        detached = SimpleNamespace(evaluate_batch=PickledOnce(self._toolbox.evaluate_batch))
        return _Evaluate, (detached, self._length)
