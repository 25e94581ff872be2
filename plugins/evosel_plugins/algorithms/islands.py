"""The island model (Whitley, Rana and Heckendorn, 1999): populations that seldom meet."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from evosel import Algorithm, Population, Run, as_algorithm, check_count, make_component


@dataclass
class Islands(Algorithm):
    """Splits the population into islands, which evolve apart and pass on their best in a ring.

    Attributes:
        algorithm: What runs on each island: a name, a dict of `name` and parameters, or an object.
        count: The number of islands. They share `population_size`, with at least two genomes each.
        interval: The generations from one migration to the next.
        migrants: How many of an island's best replace the worst of the next island.
    """

    algorithm: Any = "genetic"
    count: int = 4
    interval: int = 5
    migrants: int = 1

    def __post_init__(self) -> None:
        self.algorithm = make_component("algorithm", self.algorithm)
        check_count("count", self.count)
        check_count("interval", self.interval)
        check_count("migrants", self.migrants, least=0)

    @property
    def uses(self) -> Collection[str]:
        return as_algorithm(self.algorithm).uses

    def first_population(self, rng: np.random.Generator, run: Run) -> Population:
        islands = []
        for number, size in enumerate(self._sizes(run.strategy.population_size)):
            with run.subpopulation(f"island {number}", size):
                islands.append(as_algorithm(self.algorithm).first_population(rng, run))
        return self._together(islands, run)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        edges = np.cumsum([0, *run.state["sizes"]])
        if run.generation and run.generation % self.interval == 0:
            population = self._after_migration(population, edges)
        algorithm, islands = as_algorithm(self.algorithm), []
        for number, size in enumerate(self._sizes(run.strategy.population_size)):
            island = population[np.arange(edges[number], edges[number + 1])]
            with run.subpopulation(f"island {number}", size, island):
                islands.append(algorithm(island, rng, run))
        return self._together(islands, run)

    def _sizes(self, total: int) -> list[int]:
        count = max(min(self.count, total // 2), 1)
        return [(total + island) // count for island in range(count)]

    def _together(self, islands: list[Population], run: Run) -> Population:
        run.state["sizes"] = [len(island) for island in islands]
        return islands[0].join(*islands[1:])

    def _after_migration(self, population: Population, edges: np.ndarray) -> Population:
        best_first = [
            start + np.argsort(-population.fitness[start:stop], kind="stable")
            for start, stop in pairwise(edges)
        ]
        migrants = min(self.migrants, min(map(len, best_first)) - 1)
        rows = np.arange(len(population))
        for number, island in enumerate(best_first):
            rows[island[::-1][:migrants]] = best_first[number - 1][:migrants]
        return population[rows]
