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
    children, paired = np.empty_like(parents), len(parents) - len(parents) % 2
    if paired < len(parents):
        children[-1] = parents[-1]
    if paired:
        firsts, seconds = slice(0, paired, 2), slice(1, paired, 2)
        children[firsts], children[seconds] = crossover(
            parents[firsts].copy(), parents[seconds].copy()
        )
    return children
