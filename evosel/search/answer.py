"""Turns a run that has stopped, for whatever reason, into a result."""

import dataclasses

import numpy as np

from evosel.data.budget import SearchStopped
from evosel.data.layout import Subsets
from evosel.data.population import Population
from evosel.evolution.log import Log
from evosel.evolution.run import ActiveRun
from evosel.results.result import Result

# After a time limit or Ctrl-C, this long is left for working out the winner's accuracy and front.
_WRAPPING_UP_SECONDS = 0.4


def result_of(run: ActiveRun, stopped: str) -> Result:
    """Return the best subset of the run, or raise the reason why there is none."""
    run.problem.budget.lift_time_limit()  # a failure's cause matters more than the time limit
    if run.is_set_up:
        run.evaluator.report_failures()
    if run.best is None:
        if stopped in ("interrupted", "max_seconds"):
            return Result.of(run, _unscored_answer(run), stopped, measure=False)
        raise ValueError(
            "no subset could be scored: each was empty or had a fitness of -inf. Start denser, or "
            "set min_features and min_per_class"
        )
    Log(run).record_unfinished_generation()
    if not run.is_set_up:  # it was stopped while resuming, so the winner is the checkpoint's
        return Result.of(run, run.best, stopped, measure=False)
    return dataclasses.replace(_concluded(run, run.best, stopped), seconds=run.seconds)


def _concluded(run: ActiveRun, best: Population, stopped: str) -> Result:
    """The result with the scorer's last word, as far as time and the user's patience allow."""
    result = None
    run.problem.budget.limit_time(_seconds_to_wrap_up(run, stopped))
    try:
        result = Result.of(run, best, stopped)
        return run.scorer.conclude(result, run)
    except SearchStopped:
        pass
    except KeyboardInterrupt:
        stopped = "interrupted"
    finally:
        run.problem.budget.lift_time_limit()  # a toolbox may be used again
    if result is None:
        return Result.of(run, best, stopped, measure=False)
    return dataclasses.replace(result, stopped=stopped)


def _seconds_to_wrap_up(run: ActiveRun, stopped: str) -> float:
    if stopped == "interrupted":
        return _WRAPPING_UP_SECONDS
    if run.strategy.max_seconds is None:
        return np.inf
    return max(run.strategy.max_seconds - run.seconds, _WRAPPING_UP_SECONDS)


def _unscored_answer(run: ActiveRun) -> Population:
    """The subset that set-up proposed, or else as much of the table as the limits allow."""
    problem = run.problem
    masks = [
        np.ones((1, size), bool) if mask is None else np.array([mask], bool)
        for mask, size in zip(
            problem.budget.proposal, (problem.n_features, problem.n_instances), strict=True
        )
    ]
    genomes = problem.layout.encode(Subsets(np.ones((1, problem.layout.length), bool), *masks))
    if len(run.weights) == 1:
        return Population(genomes, np.array([np.nan]))
    return Population(genomes, np.array([np.nan]), np.full((1, len(run.weights)), np.nan))
