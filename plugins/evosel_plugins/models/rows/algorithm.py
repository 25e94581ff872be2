"""Evolves one subset of the rows by exchanging some of them in each generation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evosel import Algorithm, Population, Problem, Run, Subsets, check_weight
from evosel_plugins.models.rows.moves import Moves, with_changes
from evosel_plugins.models.rows.planning import Planner, guide_for
from evosel_plugins.models.rows.scorer import RowsScorer
from evosel_plugins.models.rows.trials import SMALL_SHARE, Trials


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
        population = run.evaluate(_genomes(problem, planner.features, planner.starts))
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

        moves = problem.remember(_moves_for, trials, features.tobytes())
        count = max(round(self.share * kept.sum()), 1)
        added = moves.helpful(kept, current.outcome, count, rng)
        dropped = moves.dispensable(kept, current.outcome, count, rng)
        if not (len(added) and len(dropped)):
            run.finish()
            return parent
        if not run.spend(2):
            return parent
        probes = with_changes(kept, added=added), with_changes(kept, dropped=dropped)
        tasks = [(features, probe, trials.pool) for probe in probes]
        larger, smaller = trials.side_by_side(trials.on_rows, tasks)

        gains = np.zeros(len(added))
        if larger is not None:
            gains = moves.credits(added, current.outcome, larger.outcome)
        losses = np.zeros(len(dropped))
        if smaller is not None:
            losses = -moves.credits(dropped, current.outcome, smaller.outcome)
        children = _children(kept, added, gains, dropped, losses)
        family = parent.join(run.evaluate(_genomes(problem, features, children)))
        return family[[family.fitness.argmax()]]


def _children(
    kept: np.ndarray, added: np.ndarray, gains: np.ndarray, dropped: np.ndarray, losses: np.ndarray
) -> list[np.ndarray]:
    """A bold child makes most of the swaps that seem to pay, and a careful one only the best."""
    pairs = min(len(added), len(dropped))
    entering = np.argsort(-gains, kind="stable")[:pairs]
    leaving = np.argsort(losses, kind="stable")[:pairs]
    bold = max(min((gains[entering] > losses[leaving]).sum(), pairs // 2), 1)
    return [
        with_changes(kept, added[entering[:count]], dropped[leaving[:count]])
        for count in (bold, max(bold // 3, 1))
    ]


def _scorer(run: Run) -> RowsScorer:
    if not isinstance(run.scorer, RowsScorer):
        raise ValueError("the algorithm 'row_exchange' needs the fitness 'model_needs'")
    return run.scorer


def _moves_for(problem: Problem, trials: Trials, features: bytes) -> Moves:
    return Moves(problem.remember(guide_for, trials, features), trials.pool)


def _genomes(problem: Problem, features: np.ndarray, instances: list[np.ndarray]) -> np.ndarray:
    blank = np.zeros((len(instances), problem.layout.length), bool)
    return problem.layout.encode(
        Subsets(blank, np.tile(features, (len(instances), 1)), np.array(instances))
    )
