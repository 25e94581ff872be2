"""The half of a selection scheme that says who survives, of the parents and then the children."""

from dataclasses import dataclass

import numpy as np

from evosel import Population, RankingSurvival, check_count


@dataclass
class Truncation(RankingSurvival):
    """The best of parents and children together survive (Ishibuchi et al., step 3).

    A child wins a tie with a parent, so the search can drift along a plateau.
    """

    def __call__(self, pool: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        return pool.fitness.argsort(kind="stable")[::-1][:count]

    def floor(self, population: Population) -> float:
        """The fitness below which a child cannot survive."""
        return population.fitness[population.fitness.argmin()]


@dataclass
class DistinctTruncation(RankingSurvival):
    """Truncation in which the smaller of two equals wins, and copies come last."""

    def __call__(self, pool: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        firsts = {genome.tobytes(): row for row, genome in enumerate(pool.genomes)}
        is_copy = np.ones(len(pool), bool)
        is_copy[list(firsts.values())] = False
        return np.lexsort((pool.genomes.sum(axis=1), -pool.fitness, is_copy))[:count]

    def floor(self, population: Population) -> float | None:
        """The worst parent's fitness, unless there is a copy, which any new child would replace."""
        if len({genome.tobytes() for genome in population.genomes}) < len(population):
            return None
        return population.fitness.min()


@dataclass
class Elitism:
    """The children replace their parents, but the `elites` best parents stay.

    They take the places of the worst children. With too few children, more parents stay.
    """

    elites: int = 1

    def __post_init__(self) -> None:
        check_count("elites", self.elites, least=0)

    def __call__(self, pool: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.elites > count:
            raise ValueError(f"elites={self.elites} is more than population_size={count}")
        children = count + np.argsort(-pool.fitness[count:], kind="stable")[: count - self.elites]
        parents = np.argsort(-pool.fitness[:count], kind="stable")[: count - len(children)]
        return np.concatenate((parents, children))
