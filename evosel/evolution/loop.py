"""The one loop that runs every strategy. It reaches operators only through the DEAP toolbox."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from evosel.data.population import Population, best_so_far
from evosel.evolution.run import Run
from evosel.kernels import jit


def evolve(run: Run, start: np.ndarray | None, callbacks: Sequence[Callable[[Run], object]]) -> str:
    """Run until something says stop, and return what did."""
    began = time.perf_counter() - run.seconds
    while not (reason := _reason_to_stop(run)):
        if run.population is None:
            run.population = _first_generation(run, start)
        else:
            run.population = _next_generation(run, run.population)
            run.generation += 1
        run.seconds = time.perf_counter() - began
        _record(run, run.population)
        # Every callback sees every generation, the last one too.
        if callbacks and any([callback(run) for callback in callbacks]):  # noqa: C419
            return "callback"
    return reason


def _first_generation(run: Run, start: np.ndarray | None) -> Population:
    size = run.strategy.population_size
    genomes = _improve(run, run.toolbox.initialize_batch(size))
    if start is not None:
        genomes = np.concatenate((run.repair(start), genomes[: max(size - len(start), 0)]))
    scores = run.score(genomes)
    run.best = best_so_far(None, genomes, scores)
    population = Population.of(genomes, scores)
    return population[np.sort(np.argsort(-population.fitness, kind="stable")[:size])]


def _next_generation(run: Run, population: Population) -> Population:
    toolbox, size = run.toolbox, run.strategy.population_size
    offspring = run.strategy.offspring or size

    rows = toolbox.select_parents(population, offspring + offspring % 2)
    if len(rows) < 2:
        return population
    first, second = population.genomes.take(rows[:-1:2], 0), population.genomes.take(rows[1::2], 0)
    children = np.concatenate(toolbox.mate_batch(first, second))[:offspring]
    children = _improve(run, toolbox.mutate_batch(children))

    scores = run.score(children, toolbox.survival_floor(population))
    if (best := best_so_far(run.best, children, scores)) is not run.best:
        run.best, run.improved_at = best, run.generation + 1

    pool = population.join(children, scores)
    return pool[toolbox.select_survivors(pool, size)]


def _improve(run: Run, genomes: np.ndarray) -> np.ndarray:
    genomes = run.repair(genomes)
    improved = run.toolbox.improve_batch(genomes)
    return genomes if improved is genomes else run.repair(improved)


def _reason_to_stop(run: Run) -> str | None:
    strategy = run.strategy
    if run.population is None:
        return None
    if strategy.generations is not None and run.generation >= strategy.generations:
        return "generations"
    # A generation is never cut short, so that a resumed run equals an unbroken one.
    if run.evaluations_left < (strategy.offspring or strategy.population_size):
        return "max_evaluations"
    if strategy.max_seconds is not None and run.seconds >= strategy.max_seconds:
        return "max_seconds"
    if strategy.patience is not None and run.generation - run.improved_at >= strategy.patience:
        return "patience"
    return None


def _record(run: Run, population: Population) -> None:
    """Log the winner so far, which is one real subset, and the population's mean."""
    sign = float(run.weights[0])
    if run.logbook and run.improved_at < run.generation:
        row = run.logbook[-1].copy()
    elif run.best is None:
        row = {"best": -sign * math.inf, "features": 0, "instances": 0}
    else:
        features, instances = run.problem.decode(run.best.genomes[:1]).sizes
        best = sign * float(run.best.scores.flat[0])
        row = {"best": best, "features": int(features[0]), "instances": int(instances[0])}
    scores = (
        population.fitness if population.objectives is None else population.objectives[:, 0].copy()
    )
    row["mean"] = sign * _mean_of_scored(scores)
    row.update(gen=run.generation, evaluations=int(run.evaluations), repairs=run.repairs)
    run.logbook.append(row)
    run.repairs = 0


@jit
def _mean_of_scored(scores: np.ndarray) -> float:
    total, count = 0.0, 0.0
    for score in scores:
        if score > -math.inf:
            total += score
            count += 1
    return total / count
