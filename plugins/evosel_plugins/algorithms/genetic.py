"""The genetic algorithm of both papers, on the operators of the DEAP toolbox."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Algorithm, Population, Run
from evosel.contract import GENETIC_FIELDS


@dataclass
class Genetic(Algorithm):
    """Chooses parents, crosses, mutates and improves them, and chooses the survivors."""

    @property
    def uses(self) -> Collection[str]:
        return GENETIC_FIELDS

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        toolbox, size = run.toolbox, run.strategy.population_size
        offspring = run.strategy.offspring or size

        parents = toolbox.select_parents(population, offspring + offspring % 2)
        if not len(parents):
            return population
        children = crossed(population.genomes.take(parents, 0), toolbox.mate_batch)[:offspring]
        children = run.improve(toolbox.mutate_batch(children))
        scores = run.score(children, toolbox.survival_floor(population))

        pool = Population.of(
            np.concatenate((population.genomes, children)),
            np.concatenate((population.scores, scores)),
        )
        return pool[toolbox.select_survivors(pool, size)]


def crossed(parents: np.ndarray, crossover: Callable[[np.ndarray, np.ndarray], Any]) -> np.ndarray:
    """Cross neighbouring parents, so that child i stands where parent i stood.

    A last parent that has no partner is copied.
    """
    children, paired = parents.copy(), len(parents) - len(parents) % 2
    if paired:
        first, second = parents[0:paired:2].copy(), parents[1:paired:2].copy()
        children[0:paired:2], children[1:paired:2] = crossover(first, second)
    return children
