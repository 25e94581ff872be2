"""One search: a strategy bound to a table, and all that changes as it runs."""

import secrets
from numbers import Integral
from typing import Any

import numpy as np
from deap.tools import Logbook

from evosel.data.population import Population
from evosel.data.problem import Problem
from evosel.evolution.evaluator import Evaluator
from evosel.memory import check_memory
from evosel.parameters import supply
from evosel.strategy.strategy import Strategy

# The population, the parents, their children at each step, the decoded masks and the pool.
_COPIES_OF_POPULATION = 8
_LOG_COLUMNS = ("gen", "evaluations", "best", "features", "instances", "mean", "repairs")
_PROBLEM_ARGUMENTS = ("validation", "groups", "estimator", "fit_params", "only")


class Run:
    """What a callback gets, and a component that has a parameter named `run`.

    Attributes:
        problem, strategy, seed: the table, the strategy as adapted to it, and the seed.
        generation: generations finished; 0 is the initial population.
        population: the current `Population`; None before the first, and under DEAP's own loops.
        best: a `Population` of the winner so far, or of the Pareto front with the winner first.
        evaluations: subsets scored. Local search adds what it spends outside `score`.
        state: a dict for what components remember between generations. Checkpoints save it, so
            it may hold only what JSON can.
        scorer: the fitness, bound to the table; None if the user replaced it on the toolbox.
        logbook, seconds: one record a generation, and the time spent so far.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        strategy: Any,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        **arguments: Any,
    ) -> None:
        self.requested = requested = Strategy.of(strategy)
        self.seed, self.n_jobs = as_seed(random_state), n_jobs
        self.arguments = arguments
        job = {name: value for name, value in arguments.items() if name in _PROBLEM_ARGUMENTS}
        limits = {name: value for name, value in arguments.items() if name not in job}
        regression = _is_regression(requested.fitness, job.get("estimator"))
        self.problem = problem = Problem(
            X, y, scaling=requested.scaling, regression=regression, seed=self.seed, **job
        )
        problem.arrange(requested.encoding, limits, requested.keep_classes)
        self.strategy = strategy = requested.adapted_to(problem)
        if strategy.scaling != requested.scaling:
            raise ValueError(f"the adaptation {requested.adaptation!r} may not change the scaling")
        if strategy is not requested:
            problem.arrange(strategy.encoding, limits, strategy.keep_classes)
        if strategy.population_size > (strategy.max_evaluations or np.inf):
            self.strategy = strategy = strategy.replace(population_size=strategy.max_evaluations)
        genomes = max(strategy.population_size, strategy.offspring or 0)
        check_memory(
            _COPIES_OF_POPULATION * genomes * (problem.n_features + problem.n_instances),
            f"a population of {genomes:,} on this table",
            "lower population_size",
        )

        fitness = strategy.fitness
        bind = getattr(fitness, "bind", None)
        self.scorer = self.own_scorer = bind(problem) if bind else supply(fitness, problem=problem)
        self.objectives: dict[str, int] = dict(getattr(fitness, "objectives", {"fitness": 1}))
        self.weights = np.sign(np.array(list(self.objectives.values()), float))
        self._signs = None if (self.weights > 0).all() else self.weights
        label = f"the fitness {fitness!r}"
        self.evaluator = Evaluator(self.scorer, problem, self.weights, label, n_jobs)
        self.rng = np.random.default_rng(self.seed)
        self.toolbox: Any = None
        self.reset()

    def reset(self) -> None:
        """Go back to before the first generation."""
        self.rng.bit_generator.state = np.random.default_rng(self.seed).bit_generator.state
        self.evaluator.reset()
        self.population: Population | None = None
        self.best: Population | None = None
        self.state: dict[str, Any] = {}
        self.logbook = Logbook()
        self.logbook.header = _LOG_COLUMNS
        self.generation = self.improved_at = self.repairs = 0
        self.evaluations: float = 0
        self.seconds = 0.0

    @property
    def evaluations_left(self) -> float:
        """What `max_evaluations` still allows; infinite without it."""
        budget = self.strategy.max_evaluations
        return np.inf if budget is None else budget - self.evaluations

    def score(self, genomes: np.ndarray, floor: float | None = None) -> np.ndarray:
        """Scores to maximise, (k,) or (k, d), counted as evaluations.

        A genome that would score below `floor` may be given -inf without being finished.
        """
        scores = self.signed(self.toolbox.evaluate_batch(genomes, floor))
        self.evaluations += len(genomes)
        return scores

    def signed(self, values: np.ndarray) -> np.ndarray:
        """Fitness values as scores to maximise, and back again."""
        return values if self._signs is None else values * self._signs

    def repair(self, genomes: np.ndarray) -> np.ndarray:
        """The genomes within the limits; the log counts those that were not."""
        genomes, repairs = self.problem.repair(genomes)
        self.repairs += repairs
        return genomes


def as_seed(random_state: Any) -> int:
    """A whole number from a seed, a NumPy generator, or None for a fresh one."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(f"random_state must be a whole number of at least 0, not {random_state!r}")
    return int(random_state)


def _is_regression(fitness: Any, estimator: Any) -> bool:
    for model in getattr(fitness, "estimator", None), estimator:
        if hasattr(model, "__sklearn_tags__"):
            return model.__sklearn_tags__().estimator_type == "regressor"  # type: ignore[union-attr]
    return getattr(fitness, "regression", False)
