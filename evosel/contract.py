"""What every slot of a strategy takes and returns.

A *genome* is a row of bits that stands for one subset of the table. Operators work on a whole
generation at once: a boolean matrix with one genome a row. They return new arrays, leave their
inputs as they are, and draw all chance from `rng`.

Any function or object with the right signature is a component. One that needs more names an extra
parameter `problem` or `run`, and gets it by name; that is what `*args, **kwargs` stands for in the
protocols below. Fitnesses, scorers and algorithms have optional abilities as well, which their base
classes list as typed defaults.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from deap.base import Toolbox
from deap.tools import Logbook
from numpy.random import Generator

from evosel.data.layout import Layout, Subsets
from evosel.data.population import Population
from evosel.data.problem import Problem

type Genomes = np.ndarray
"""A boolean matrix with one genome a row."""

type Rows = np.ndarray
"""Positions in a population, as integers."""

type Offers[Component] = Mapping[str, Callable[[], Component] | Component]
"""What a hook returns: for each name, a class or function that makes the component, or itself."""

GENETIC_FIELDS = ("selection", "crossover", "mutation", "improvement", "offspring")
"""The fields of a strategy that only some algorithms use."""


class Run(ABC):
    """One search in progress, as algorithms, operators and callbacks see it.

    Attributes:
        problem: The table and the job.
        strategy: The `Strategy`, with every choice made.
        seed: The seed of the search.
        scorer: The fitness, bound to the table.
        toolbox: The DEAP toolbox that holds the strategy's operators.
        objectives: The name of each objective, with 1 if it is maximised and -1 if minimised.
        generation: How many generations have finished. The first population is generation 0.
        improved_at: The generation in which `best` last changed.
        population: The last finished generation. It is None at first, and under DEAP's own loops.
        best: The best genome so far, or the Pareto front with the best on the first objective
            first. It is None until a subset has been scored.
        best_by_size: The best genome of each size, smallest first, if the scorer asks for that.
        state: Where components keep what lasts from one generation to the next. It may hold NumPy
            arrays and JSON values, in dicts and lists. Checkpoints save it.
        logbook: A DEAP logbook with one record a generation.
    """

    problem: Problem
    strategy: Any
    seed: int
    scorer: Scorer
    toolbox: Toolbox
    objectives: dict[str, int]
    generation: int
    improved_at: int
    population: Population | None
    best: Population | None
    best_by_size: Population | None
    state: dict[str, Any]
    logbook: Logbook

    @property
    def evaluations(self) -> float:
        """The work done so far, in subsets scored. Set-up and local search count too."""
        return self.problem.budget.evaluations

    @property
    def evaluations_left(self) -> float:
        """What `max_evaluations` still allows, which is infinite if there is no such limit."""
        return self.problem.budget.evaluations_left

    @property
    def seconds(self) -> float:
        """The time spent so far, set-up included."""
        return self.problem.budget.seconds

    def spend(self, evaluations: float, keep: int = 1) -> bool:
        """Count work that does not go through `evaluate`, such as local search.

        The answer is False, and nothing is counted, if that would leave fewer than `keep`
        evaluations. Do not use the work then. The run ends with the current generation.
        """
        return self.problem.budget.spend(evaluations, keep)

    @abstractmethod
    def evaluate(self, genomes: Genomes, floor: float | None = None) -> Population:
        """Repair the genomes to fit the limits, score them, and return them in the same order.

        Each counts as an evaluation, and any of them can win the search. If the batch does not fit
        the budget, the run ends here. A genome that would score below `floor` may be left
        unfinished, with a fitness of -inf.
        """

    @abstractmethod
    def score(self, genomes: Genomes, floor: float | None = None) -> np.ndarray:
        """Like `evaluate`, but return only the scores to maximise: (k,), or (k, objectives)."""

    @abstractmethod
    def improve(self, genomes: Genomes) -> Genomes:
        """Return the genomes after the strategy's `improvement`, and within the limits."""

    @abstractmethod
    def signed(self, values: np.ndarray) -> np.ndarray:
        """Turn fitness values into scores to maximise, or such scores back into values."""

    @abstractmethod
    def subpopulation(
        self, name: str, size: int, population: Population | None = None
    ) -> AbstractContextManager[None]:
        """Let an algorithm run on part of the population, inside a `with` block.

        In the block, `population` and the strategy's sizes are the part's, and `state` is a dict
        of its own, kept under `name`. The budget and the best subset stay the whole run's.
        """

    @abstractmethod
    def finish(self) -> None:
        """End the run with the current generation, because the algorithm has no more to try."""


class Encoding(Protocol):
    """Says what a genome's bits mean. Its `problem` has no `layout` or `limits` yet."""

    def __call__(self, problem: Problem, /) -> Layout: ...


class Initialization(Protocol):
    """Returns the first generation's genomes, in a boolean matrix of the given shape."""

    def __call__(
        self, shape: tuple[int, int], rng: Generator, /, *args: Any, **kwargs: Any
    ) -> Genomes: ...


class Mating(Protocol):
    """Chooses up to `count` parents. The first two are a pair, then the next two, and so on."""

    def __call__(
        self, population: Population, count: int, rng: Generator, /, *args: Any, **kwargs: Any
    ) -> Rows: ...


class Crossover(Protocol):
    """Returns two children for each pair of parents, `first[i]` and `second[i]`."""

    def __call__(
        self, first: Genomes, second: Genomes, rng: Generator, /, *args: Any, **kwargs: Any
    ) -> tuple[Genomes, Genomes]: ...


class Mutation(Protocol):
    """Returns a changed copy of each genome, in the same order. Child i stands for parent i."""

    def __call__(
        self, genomes: Genomes, rng: Generator, /, *args: Any, **kwargs: Any
    ) -> Genomes: ...


class Improvement(Protocol):
    """Returns each genome after a local search. It reports its work with `run.spend`."""

    def __call__(
        self, genomes: Genomes, rng: Generator, /, *args: Any, **kwargs: Any
    ) -> Genomes: ...


class Survival(Protocol):
    """Chooses `count` survivors from a pool that holds the parents and then their children."""

    def __call__(
        self, pool: Population, count: int, rng: Generator, /, *args: Any, **kwargs: Any
    ) -> Rows: ...


@dataclass
class RankingSurvival(ABC):
    """The base of a survival that keeps the best of the pool, and so exerts selection pressure.

    DEAP's own loops have only one `select`, and they get such a survival in place of the mating.
    """

    ranks: ClassVar[bool] = True

    @abstractmethod
    def __call__(self, pool: Population, count: int, rng: Generator) -> Rows:
        """Choose `count` survivors."""

    def floor(self, population: Population) -> float | None:
        """Return the fitness below which no child can survive, or None if any may.

        The scorer then need not finish such children. A subclass that overrides `__call__` does
        not inherit this, because its rule may differ.
        """
        return None


class Adaptation(Protocol):
    """Returns values for the fields of the `Strategy` that say "auto", once the table is known.

    The answer holds keyword arguments of `Strategy.replace`. Those for any other field are ignored.
    """

    def __call__(self, strategy: Any, problem: Problem, /) -> Mapping[str, Any]: ...


class AlgorithmFunction(Protocol):
    """Makes the next generation from the last one, scoring new genomes with `run.evaluate`."""

    def __call__(self, population: Population, rng: Generator, run: Run, /) -> Population: ...


class Algorithm(ABC):
    """The base of an algorithm that needs more than the one call of an `AlgorithmFunction`.

    Attributes:
        has_own_start: Whether `first_population` does without the strategy's `initialization`.
        finishes: Whether it calls `run.finish`, so that the strategy needs no other way to stop.
    """

    has_own_start: ClassVar[bool] = False
    finishes: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, population: Population, rng: Generator, run: Run) -> Population:
        """Make the next generation from the last one."""

    @property
    def uses(self) -> Collection[str]:
        """Which of `GENETIC_FIELDS` it reads. It is an error to set any other in its strategy."""
        return ()

    def first_population(self, rng: Generator, run: Run) -> Population:
        """Make generation 0. By default it comes from the strategy's `initialization`."""
        genomes = run.toolbox.initialize_batch(run.strategy.population_size)
        return run.evaluate(run.improve(genomes))


class FitnessFunction(Protocol):
    """Returns one number for each subset. Higher is better, and -inf ranks a subset last.

    The number must depend on the subset alone, because scores are cached and batches are split.
    """

    def __call__(self, subsets: Subsets, /, *args: Any, **kwargs: Any) -> np.ndarray: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """What a scorer found out about the table during set-up, for operators to start from.

    Attributes:
        ranking: The positions of all the columns, the most promising first, if they were ranked.
        starts: Promising subsets, each a mask of columns and a mask of rows, the best first.
    """

    ranking: np.ndarray | None = None
    starts: tuple[tuple[np.ndarray, np.ndarray], ...] = ()


class Scorer(ABC):
    """A fitness bound to one table. Only `__call__` is required.

    Attributes:
        cheap: Whether scoring a subset costs less than looking it up in the cache.
        releases_gil: Whether threads can score side by side. If not, workers are processes.
        may_fail: Whether NaN marks a subset that could not be scored, which `diagnose` explains.
            Otherwise NaN is an error.
        keeps_best_by_size: Whether the run should record the best subset of each size.
        plan: What set-up found out.
    """

    cheap: bool = False
    releases_gil: bool = False
    may_fail: bool = False
    keeps_best_by_size: bool = False
    plan: Plan = Plan()

    @abstractmethod
    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        """Return the fitness of each subset, (k,), or its objectives, (k, d).

        No subset is empty. One that would score below `floor` may be left unfinished, at -inf.
        """

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        """Return each subset's share of correct answers on the rows searched, or NaN."""
        return np.full(len(subsets), np.nan)

    def unpriced(self, subsets: Subsets) -> np.ndarray:
        """Return each subset's score with no price for its size, which `Result.explain` compares.

        A subset may have no columns here. The default is the accuracy, or else the fitness.
        """
        scores, rows = np.full(len(subsets), np.nan), np.flatnonzero(subsets.sizes[0])
        if len(rows):
            scores[rows] = self.accuracy(subsets[rows])
            if np.isnan(scores).all():
                scores[rows] = np.reshape(self(subsets[rows]), (len(rows), -1))[:, 0]
        return scores

    def diagnose(self, subsets: Subsets) -> Exception:
        """Return the reason why the first of these subsets scored NaN."""
        return ValueError("the fitness was NaN")

    def conclude(self, result: Any, run: Run) -> Any:
        """Return the `Result` to hand to the user, which may be a changed copy of `result`."""
        return result


class Fitness(ABC):
    """The base of a fitness that needs more than the one call of a `FitnessFunction`.

    Attributes:
        objectives: The name of each objective, with 1 to maximise it and -1 to minimise it.
        regression: Whether it takes a continuous target.
        estimator: The model that it scores with, if it has one of its own.
        uses_estimator: Whether the job's `estimator`, if there is one, has a say in its scores.
        n_neighbors: How many neighbours vote in the classifier that it scores.
    """

    objectives: ClassVar[Mapping[str, int]] = {"fitness": 1}
    regression: bool = False
    estimator: Any = None
    uses_estimator: bool = True
    n_neighbors: int = 1

    @abstractmethod
    def bind(self, problem: Problem) -> Scorer:
        """Do the set-up for one table. If that is slow, report to `problem.budget` meanwhile."""

    def recommend(self, problem: Problem) -> Mapping[str, Any]:
        """Return the parts and sizes that suit this fitness, as arguments of `Strategy.replace`.

        The `auto` strategy uses them for each field that the user has not set.
        """
        return {}

    def for_model(self, problem: Problem) -> Any:
        """Return the fitness to use when the job has an `estimator`, a `scoring` or a `cv`."""
        return self

    def model(self, result: Any, X: Any, y: Any) -> Any:
        """Return the fitted classifier that this fitness scored for a `Result`'s subset.

        `X` and `y` are the whole training table, and the classifier predicts from all its
        columns. None stands for the usual one: the user's estimator, or nearest neighbours.
        """
        return None


class FastScorer(ABC):
    """Gives the fold scores of one kind of model more quickly than fitting the model would.

    Attributes:
        releases_gil: Whether threads can score side by side. If not, workers are processes.
    """

    releases_gil: bool = True

    @abstractmethod
    def estimate(
        self, folds: Sequence[int], features: np.ndarray, instances: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (k, folds) scores of k subsets, and a mask of those that are the model's own.

        `features` holds the masks of the columns, and `instances` those of the rows, or None if
        all are kept. A score that is not marked only screens: the model is fitted before it is
        reported. NaN leaves that subset and fold to the model.
        """

    def settle(self, fold: int, features: np.ndarray, instances: np.ndarray | None) -> float | None:
        """Return the model's own score for one subset that was estimated, or None to fit it."""
        return None


class FastScorerMaker(Protocol):
    """Returns a `FastScorer` if it knows the user's model and scoring, and otherwise None.

    `models` is the built-in plugins' `FoldModels`, which has the model, scoring and folds.
    """

    def __call__(self, models: Any, problem: Problem, /) -> FastScorer | None: ...
