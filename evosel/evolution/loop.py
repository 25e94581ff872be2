"""The loop around every algorithm: it asks for each generation, and says when to stop."""

from collections.abc import Callable, Sequence

import numpy as np

from evosel.data.population import Population
from evosel.evolution.log import Log
from evosel.evolution.outputs import checked_population
from evosel.evolution.run import ActiveRun

# An algorithm that scores nothing for this long would never use up `max_evaluations`.
_MOST_IDLE_GENERATIONS = 10_000


def evolve(
    run: ActiveRun,
    start: np.ndarray | None = None,
    callbacks: Sequence[Callable[[ActiveRun], object]] = (),
) -> str:
    """Run until a stopping rule or a callback says stop, and return which did.

    A budget that runs out in the middle of a generation raises `SearchStopped`.
    """
    log, length = Log(run), run.problem.layout.length
    while not (reason := _reason_to_stop(run)):
        if run.population is None:
            population = _first_population(run, None if start is None else run.evaluate(start))
        elif run.needs_new_start:
            population = _first_population(run, run.population)
            run.generation += 1
        else:
            made = run.algorithm(run.population, run.rng, run)
            population = checked_population(made, run.strategy.algorithm, length)
            run.generation += 1
        run.population, run.needs_new_start = population, False
        log.record(run.generation, population)
        # Every callback sees every generation, so none may be skipped by an earlier answer.
        answers = [callback(run) for callback in callbacks]
        if any(answers):
            return "callback"
    return reason


def _first_population(run: ActiveRun, given: Population | None) -> Population:
    """The algorithm's first generation, with the given genomes in place of its worst."""
    made = run.algorithm.first_population(run.rng, run)
    made = checked_population(made, run.strategy.algorithm, run.problem.layout.length)
    if given is None:
        return made
    entering = np.argsort(-given.fitness, kind="stable")[: len(made)]
    rows = np.arange(len(made))
    rows[np.argsort(made.fitness, kind="stable")[: len(entering)]] = len(made) + entering
    return made.join(given)[rows]


def _reason_to_stop(run: ActiveRun) -> str | None:
    strategy, budget = run.strategy, run.problem.budget
    if run.population is None:
        return None
    if budget.ran_out:
        return "max_evaluations"
    if run.finished:
        return "finished"
    if strategy.generations is not None and run.generation >= strategy.generations:
        return "generations"
    if budget.evaluations_left < 1:
        return "max_evaluations"
    if strategy.patience is not None and run.generation - run.improved_at >= strategy.patience:
        return "patience"
    budget.check_time()
    if strategy.generations is None and len(run.logbook) > _MOST_IDLE_GENERATIONS:
        _refuse_idle_algorithm(run)
    return None


def _refuse_idle_algorithm(run: ActiveRun) -> None:
    if run.logbook[-_MOST_IDLE_GENERATIONS]["evaluations"] == run.logbook[-1]["evaluations"]:
        raise ValueError(
            f"the algorithm {run.strategy.algorithm!r} has scored nothing for "
            f"{_MOST_IDLE_GENERATIONS:,} generations; call run.finish() when it has no more to try"
        )
