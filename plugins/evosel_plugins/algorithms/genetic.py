"""The genetic algorithm of both papers, on the operators of the DEAP toolbox."""

from collections.abc import Collection
from dataclasses import dataclass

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
        children = crossed(population, parents, run)[:offspring]
        children = run.improve(toolbox.mutate_batch(children))
        scores = run.score(children, toolbox.survival_floor(population))

        pool = Population.of(
            np.concatenate((population.genomes, children)),
            np.concatenate((population.scores, scores)),
        )
        return pool[toolbox.select_survivors(pool, size)]


def crossed(population: Population, parents: np.ndarray, run: Run) -> np.ndarray:
    """Cross neighbouring parents, so that child i stands where parent i stood.

    A last parent that has no partner is copied.
    """
    genomes, paired = population.genomes, len(parents) - len(parents) % 2
    children = genomes.take(parents, 0)
    if paired:
        first, second = genomes.take(parents[0:paired:2], 0), genomes.take(parents[1:paired:2], 0)
        children[0:paired:2], children[1:paired:2] = run.toolbox.mate_batch(first, second)
    return children
