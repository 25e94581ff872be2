"""Evolves one subset of the rows by exchanging some of them in each generation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evosel import Algorithm, Population, Run, Subsets, check_weight
from evosel_plugins.models.rows.moves import Way, moves_for, toggled
from evosel_plugins.models.rows.planning import Planner
from evosel_plugins.models.rows.scorer import RowsScorer
from evosel_plugins.models.rows.trials import SMALL_SHARE


@dataclass
class RowExchange(Algorithm):
    """Plans a subset for the `model_needs` fitness, and then improves it by exchanges of rows.

    A generation fits the model once with some rows added and once with some dropped. The change on
    the rows around each one shows what it is worth. Two children then swap the best of the added
    rows for the least missed of the dropped ones, and the best of the three subsets survives.

    Attributes:
        share: The share of the kept rows that is tried in one generation.
    """

    has_own_start: ClassVar[bool] = True

    share: float = 0.1

    def __post_init__(self) -> None:
        check_weight("share", self.share)
        if not 0 < self.share <= 0.5:
            raise ValueError(f"share must be above 0 and at most 0.5, not {self.share}")

    def first_population(self, rng: np.random.Generator, run: Run) -> Population:
        scorer, problem = _scorer(run), run.problem
        planner = Planner(scorer.trials, scorer.size_price, rng)
        planner.plan()
        population = _evaluate(run, planner.features, planner.starts)
        has_cap = problem.limits.max_instances < problem.n_instances
        if not has_cap and planner.starts[0].mean() > SMALL_SHARE / 2:
            run.finish()  # a few exchanges make no difference to so many rows
        return population

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        problem, trials = run.problem, _scorer(run).trials
        parent = population[[population.fitness.argmax()]]
        subset = problem.decode(parent.genomes)
        features, kept = subset.features[0], subset.instances[0]
        current = None if kept.all() else trials.on_rows(features, kept, trials.pool)
        if current is None:
            run.finish()
            return parent
        if not run.spend(2):
            return parent

        moves = problem.remember(moves_for, trials, features.tobytes())
        count = max(round(self.share * kept.sum()), 1)

        def probe(task: tuple[Way, int]) -> tuple[np.ndarray, np.ndarray]:
            """The rows that this way picks, and what adding or dropping each one gains."""
            way, seed = task
            rows = way(kept, current.outcome, count, np.random.default_rng(seed))
            trial = trials.on_rows(features, toggled(kept, rows), trials.pool)
            if trial is None or not len(rows):
                return rows, np.zeros(len(rows))
            return rows, moves.credits(rows, current.outcome, trial.outcome)

        tasks = [(way, int(rng.integers(2**32))) for way in (moves.helpful, moves.dispensable)]
        (added, gains), (dropped, savings) = trials.threads.map(probe, tasks)
        if not (len(added) and len(dropped)):
            run.finish()
            return parent
        children = _children(kept, added, gains, dropped, -savings)
        family = parent.join(_evaluate(run, features, children))
        return family[[family.fitness.argmax()]]


def _children(
    kept: np.ndarray, added: np.ndarray, gains: np.ndarray, dropped: np.ndarray, losses: np.ndarray
) -> list[np.ndarray]:
    """A bold child makes most of the swaps that seem to pay, and a careful one only the best."""
    pairs = min(len(added), len(dropped))
    entering = np.argsort(-gains, kind="stable")[:pairs]
    leaving = np.argsort(losses, kind="stable")[:pairs]
    bold = max(min(int((gains[entering] > losses[leaving]).sum()), pairs // 2), 1)
    return [
        toggled(kept, np.append(added[entering[:count]], dropped[leaving[:count]]))
        for count in (bold, max(bold // 3, 1))
    ]


def _scorer(run: Run) -> RowsScorer:
    if not isinstance(run.scorer, RowsScorer):
        raise ValueError("the algorithm 'row_exchange' needs the fitness 'model_needs'")
    return run.scorer


def _evaluate(run: Run, features: np.ndarray, instances: list[np.ndarray]) -> Population:
    """Score these masks of rows, except those that the model fails on while another works."""
    problem = run.problem
    blank = np.zeros((len(instances), problem.layout.length), bool)
    genomes = problem.layout.encode(
        Subsets(blank, np.tile(features, (len(instances), 1)), np.array(instances))
    )
    # The fits run side by side here, and `run.evaluate` then finds them remembered.
    subsets = problem.decode(genomes)
    works = np.isfinite(_scorer(run).trials.scores(subsets.features, subsets.instances))
    return run.evaluate(genomes[works] if works.any() else genomes)
