"""One search: a strategy bound to a table, and all that changes as it runs."""

import gc
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from deap.tools import Logbook

from evosel.adapters import as_algorithm, as_fitness, as_scorer
from evosel.contract import Genomes, Run
from evosel.data.budget import SearchStopped
from evosel.data.population import Population, best_of_each_size, best_so_far
from evosel.data.problem import Problem
from evosel.evolution.evaluator import Evaluator
from evosel.evolution.toolbox import batch_toolbox
from evosel.memory import check_memory

# The population, the parents, their children at each step, the decoded masks and the pool.
_COPIES_OF_POPULATION = 8
_CELLS_WORTH_COLLECTING = 2**21
_LOG_COLUMNS = (
    "gen",
    "evaluations",
    "best",
    "features",
    "instances",
    "mean",
    "diversity",
    "repairs",
)


class ActiveRun(Run):
    """The `Run` of a strategy whose choices have all been made. `set_up` binds its fitness."""

    evaluator: Evaluator

    def __init__(self, problem: Problem, strategy: Any) -> None:
        genomes = strategy.most_genomes
        check_memory(
            _COPIES_OF_POPULATION * genomes * (problem.n_features + problem.n_instances),
            f"a population of {genomes:,} on this table",
            "lower population_size",
        )
        self.problem, self.strategy, self.seed = problem, strategy, problem.seed
        self.algorithm = as_algorithm(strategy.algorithm)
        self.objectives = dict(as_fitness(strategy.fitness).objectives)
        self.weights = np.sign(np.array(list(self.objectives.values()), float))
        self._all_maximised = bool((self.weights > 0).all())
        self._takes_floor = self._all_maximised and len(self.weights) == 1
        self.rng = np.random.default_rng(self.seed)
        self.is_set_up = False
        self.reset()

    def set_up(self) -> None:
        """Bind the fitness to the table, which may take seconds, and fill the toolbox."""
        fitness, problem = self.strategy.fitness, self.problem
        self.scorer = as_scorer(as_fitness(fitness).bind(problem), problem)
        label = f"the fitness {fitness!r}"
        self.evaluator = Evaluator(self.scorer, problem, self.weights, label, problem.n_jobs)
        self.toolbox = batch_toolbox(self, self.evaluator, self.rng)
        self.is_set_up = True

    def reset(self) -> None:
        """Go back to before the first generation."""
        self.rng.bit_generator.state = np.random.default_rng(self.seed).bit_generator.state
        self.population = self.best = self.best_by_size = None
        self.state = {}
        self.logbook = Logbook()
        self.logbook.header = _LOG_COLUMNS
        self.generation = self.improved_at = self.repairs = 0
        self.finished = False
        # True when the population came from a checkpoint that another algorithm may have written.
        self.needs_new_start = False
        if self.is_set_up:
            self.evaluator.reset()

    def evaluate(self, genomes: Genomes, floor: float | None = None) -> Population:
        # A copy, so that an algorithm may reuse its own matrix.
        genomes = self.repair(self.problem.checked_genomes(genomes).copy())
        return Population.of(genomes, self.score(genomes, floor))

    def score(self, genomes: Genomes, floor: float | None = None) -> np.ndarray:
        genomes, budget = self.problem.checked_genomes(genomes), self.problem.budget
        if not len(genomes):
            return np.empty((0, len(self.weights)) if len(self.weights) > 1 else 0)
        if len(genomes) > budget.evaluations_left:
            if self.best is None:  # part of a batch is better than no answer
                self.score(genomes[: int(budget.evaluations_left)])
            raise SearchStopped("max_evaluations")
        if not self._takes_floor:
            floor = None  # it is a single score to maximise, which such a scorer does not give
        try:
            scores = self.signed(self.toolbox.evaluate_batch(genomes, floor))
        except KeyboardInterrupt, SearchStopped:
            genomes, values = self.evaluator.take_unfinished_batch()
            self._count(genomes, self.signed(values))
            raise
        self._count(genomes, scores)
        return scores

    def improve(self, genomes: Genomes) -> Genomes:
        genomes = self.repair(genomes)
        improved = self.toolbox.improve_batch(genomes)
        return genomes if improved is genomes else self.repair(improved)

    def signed(self, values: np.ndarray) -> np.ndarray:
        return values if self._all_maximised else values * self.weights

    @contextmanager
    def subpopulation(
        self, name: str, size: int, population: Population | None = None
    ) -> Iterator[None]:
        whole = self.strategy, self.state, self.population
        self.strategy, self.population = self.strategy.resized(size), population
        self.state = self.state.setdefault(name, {})
        try:
            yield
        finally:
            self.strategy, self.state, self.population = whole

    def finish(self) -> None:
        self.finished = True

    def repair(self, genomes: Genomes) -> Genomes:
        """Return the genomes within the limits. The log counts those that were not."""
        genomes, repairs = self.problem.repair(genomes)
        self.repairs += repairs
        return genomes

    def keep_if_best(self, genomes: Genomes, scores: np.ndarray) -> bool:
        """Enter scored genomes for `best` and `best_by_size`, and say whether `best` changed."""
        before, self.best = self.best, best_so_far(self.best, genomes, scores)
        if self.scorer.keeps_best_by_size and scores.ndim == 1 and len(scores):
            self.best_by_size = best_of_each_size(self.best_by_size, genomes, scores, self._sizes)
        return self.best is not before

    def _count(self, genomes: Genomes, scores: np.ndarray) -> None:
        self.problem.budget.evaluations += len(genomes)
        if self.keep_if_best(genomes, scores) and self.population is not None:
            self.improved_at = self.generation + 1

    def _sizes(self, genomes: Genomes) -> np.ndarray:
        """The number of columns if the search selects them, or else of rows."""
        features, instances = self.problem.decode(genomes).sizes
        return features if self.problem.layout.selects_features else instances


def start_run(X: Any, y: Any, strategy: Any, job: Mapping[str, Any]) -> ActiveRun:
    """Check the table and the job, and make the strategy's open choices for them.

    `job` holds the arguments of `Problem` that are not the strategy's.
    """
    problem = _problem(X, y, strategy, job)
    if problem.n_features * problem.n_instances >= _CELLS_WORTH_COLLECTING:
        # A run and its toolbox refer to each other, so earlier runs may still hold their tables.
        gc.collect()
    adapted = strategy.adapted_to(problem)
    if adapted.table_settings(problem.estimator) != strategy.table_settings(problem.estimator):
        problem = _problem(X, y, adapted, job)
    return ActiveRun(problem, adapted)


def as_seed(random_state: Any) -> int:
    """Return a whole number for a seed, a NumPy generator, or None for a fresh one."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(f"random_state must be a whole number of at least 0, not {random_state!r}")
    return int(random_state)


def _problem(X: Any, y: Any, strategy: Any, job: Mapping[str, Any]) -> Problem:
    fitness = as_fitness(strategy.fitness)
    model = job.get("estimator") if fitness.estimator is None else fitness.estimator
    regression = fitness.regression
    if model is None:
        _refuse_arguments_for_a_model(job)
    elif hasattr(model, "__sklearn_tags__"):
        regression = model.__sklearn_tags__().estimator_type == "regressor"
    settings = strategy.table_settings(job.get("estimator"))
    return Problem(X, y, regression=regression, **settings, **job)


def _refuse_arguments_for_a_model(job: Mapping[str, Any]) -> None:
    given = [name for name in ("scoring", "cv") if job.get(name) is not None]
    given += list(job.get("fit_params") or ())
    if given:
        raise ValueError(
            f"{' and '.join(given)} can only be used with an `estimator`: the nearest-neighbour "
            "rule is scored by its accuracy on each row in turn, and takes no fit parameters"
        )
