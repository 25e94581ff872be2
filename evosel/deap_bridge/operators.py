"""DEAP-style functions, which take individuals, as components that take whole batches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from evosel.checks import check_rate
from evosel.data.population import Population
from evosel.deap_bridge.individuals import seeded_globals, to_genomes, to_individuals
from evosel.parameters import REQUIRED, signature_of
from evosel.text import suggest

_FOR_BITS = (
    *("cxOnePoint", "cxTwoPoint", "cxTwoPoints", "cxUniform"),
    *("mutFlipBit", "mutInversion", "mutShuffleIndexes", "mutUniformInt"),
    *(name for name in dir(tools) if name.startswith("sel") and name != "selection"),
)
# Asked for all n of n individuals these exert no pressure, so they choose survivors, not parents.
_RANKING = (tools.selBest, tools.selWorst, tools.selNSGA2, tools.selNSGA3, tools.selSPEA2)
_PROPORTIONAL = (tools.selRoulette, tools.selStochasticUniversalSampling)


class DeapOperator:
    """A stock `deap.tools` operator by name, or any DEAP-style function, with its arguments.

    It is a selection, a crossover or a mutation according to the slot that it is put in.
    `probability` is the chance that a pair is crossed or a genome mutated: DEAP's cxpb or mutpb.
    """

    def __init__(self, operator: Any, probability: float = 1.0, **arguments: Any) -> None:
        check_rate("probability", probability)
        if isinstance(operator, partial) and not operator.args:  # such as a toolbox's alias
            operator, arguments = operator.func, operator.keywords | arguments
        name = getattr(operator, "__name__", None)
        if isinstance(name, str) and getattr(tools, name, None) is operator:
            operator = name
        if isinstance(operator, str) and operator not in _FOR_BITS:
            hint = suggest(operator, _FOR_BITS)
            raise ValueError(f"DEAP has no operator {operator!r} that suits bit strings.{hint}")
        self.operator, self.probability, self.arguments = operator, probability, arguments
        if isinstance(operator, str):
            self._check_arguments(operator)
        elif not callable(operator):
            raise TypeError(f"from_deap needs a function, not {operator!r}")

    @property
    def function(self) -> Callable[..., Any]:
        """The DEAP-style function."""
        return getattr(tools, self.operator) if isinstance(self.operator, str) else self.operator

    @property
    def ranks(self) -> bool:
        """Whether, as a whole selection scheme, it is the survival half."""
        return self.function in _RANKING or isinstance(self.function, tools.selNSGA3WithMemory)

    def __call__(self, *arguments: Any) -> Any:
        *inputs, rng = arguments
        operator = partial(self.function, **self.arguments)
        if isinstance(inputs[0], Population):
            return self._select(operator, inputs[0], inputs[1], rng)
        chosen = np.flatnonzero(rng.random(len(inputs[0])) < self.probability)
        outputs = [genomes.copy() for genomes in inputs]
        varied = vary_each(operator, [genomes[chosen] for genomes in inputs], rng, repr(self))
        for genomes, changed in zip(outputs, varied, strict=True):
            genomes[chosen] = changed
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"operator": self.operator, "probability": self.probability, **self.arguments}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, DeapOperator)
            and repr(self) == repr(other)
            and self.function is other.function
        )

    def __repr__(self) -> str:
        name = getattr(self.operator, "__name__", self.operator)
        shown = self.arguments | ({"probability": self.probability} if self.probability < 1 else {})
        return f"from_deap({name}{''.join(f', {key}={value!r}' for key, value in shown.items())})"

    def _check_arguments(self, name: str) -> None:
        if name == "selNSGA3WithMemory":
            raise ValueError("pass an instance: from_deap(tools.selNSGA3WithMemory(ref_points))")
        # The first parameters are the individuals, and for a selection how many to choose.
        n_inputs = 1 if name.startswith("mut") else 2
        known = dict(list(signature_of(self.function).items())[n_inputs:])
        if unknown := sorted(self.arguments.keys() - known.keys()):
            raise ValueError(f"{name} has no argument {unknown[0]!r}.{suggest(unknown[0], known)}")
        for argument, default in known.items():
            if default is REQUIRED and argument not in self.arguments:
                raise ValueError(f"{name} needs {argument}: from_deap({name}, {argument}=...)")
        if "indpb" in self.arguments:
            check_rate("indpb", self.arguments["indpb"])

    def _select(
        self, operator: Any, population: Population, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        if self.function is tools.selTournamentDCD:
            operator = _crowded_tournaments
        return select_among(operator, population, count, rng, repr(self))


def from_deap(operator: Any, probability: float = 1.0, **arguments: Any) -> DeapOperator:
    """A component from a DEAP-style selection, crossover or mutation: seeded, and thread-safe.

    For example `from_deap(tools.mutFlipBit, indpb=0.05)`.
    """
    return DeapOperator(operator, probability, **arguments)


def vary_each(
    operator: Callable[..., Any], inputs: Sequence[np.ndarray], rng: np.random.Generator, label: str
) -> list[np.ndarray]:
    """Call a DEAP-style mutation on each row of one matrix, or a crossover on each pair of two."""
    results = []
    with seeded_globals(rng):
        for individuals in zip(*map(to_individuals, inputs), strict=True):
            result = operator(*individuals)
            if not isinstance(result, tuple | list) or len(result) != len(inputs):
                raise TypeError(f"{label} must return a tuple of {len(inputs)} individual(s)")
            results.append(result)
    length = inputs[0].shape[1]
    return [to_genomes([r[side] for r in results], length, label) for side in range(len(inputs))]


def select_among(
    operator: Callable[..., Any],
    population: Population,
    count: int,
    rng: np.random.Generator,
    label: str,
    weights: Sequence[float] | None = None,
) -> np.ndarray:
    """The rows that a DEAP-style `select(individuals, k)` chooses."""
    scores = _finite(population.scores.reshape(len(population), -1))
    if getattr(operator, "func", operator) in _PROPORTIONAL:
        # These choose too few unless every fitness is positive.
        scores, weights = population.fitness[:, None], None
        if scores.min() <= 0:
            scores = _finite(scores) - _finite(scores).min()
            scores = scores + (scores.max() or 1) / len(scores)
    individuals = to_individuals(population.genomes, weights or [1.0] * scores.shape[1], scores)
    with seeded_globals(rng):
        chosen = operator(individuals, count)
    if len(chosen) != count or not all(hasattr(individual, "row") for individual in chosen):
        raise ValueError(f"{label} must return {count} of the individuals that it was given")
    return np.array([individual.row for individual in chosen], np.int64)


def _finite(scores: np.ndarray) -> np.ndarray:
    """With unscored subsets just below the rest: DEAP's arithmetic turns infinity into NaN."""
    scored = np.isfinite(scores)
    return np.where(scored, scores, scores.min(axis=0, where=scored, initial=0) - 1)


def _crowded_tournaments(individuals: list[Any], count: int) -> list[Any]:
    """selTournamentDCD wants crowding distances set, and works only in fours."""
    tools.emo.assignCrowdingDist(individuals)
    entrants = individuals * 4
    chosen: list[Any] = []
    while len(chosen) < count:
        chosen += tools.selTournamentDCD(entrants, len(entrants))
    return chosen[:count]
