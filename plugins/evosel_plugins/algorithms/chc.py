"""CHC (Eshelman, 1991): only unlike parents mate, and a population that has converged restarts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel import Algorithm, Population, Run, check_rate
from evosel.kernels import count_bits, draw_seed, flip_bits
from evosel_plugins.algorithms.genetic import crossed


@dataclass
class CHC(Algorithm):
    """Crosses random pairs that differ enough, keeps the best, and restarts when none differ.

    Two parents mate only if half their Hamming distance is above a threshold. It falls by one
    after each generation in which no child survives, and below zero the population restarts.

    Attributes:
        threshold: The first threshold, as a share of the genome's length.
        restart_rate: At a restart, each genome but one is the best with this share of its bits
            drawn afresh.
        restart_density: The chance that such a bit is set.
    """

    threshold: float = 0.25
    restart_rate: float = 0.35
    restart_density: float = 0.5

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            check_rate(name, rate)

    @property
    def uses(self) -> Collection[str]:
        return "crossover", "mutation", "improvement"

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        def breed(parents: np.ndarray) -> np.ndarray:
            return run.toolbox.mutate_batch(crossed(parents, run.toolbox.mate_batch))

        def evaluate(genomes: np.ndarray, floor: float | None) -> Population:
            return run.evaluate(run.improve(genomes), floor)

        return self.step(population, run.state, rng, breed, evaluate)

    def step(
        self,
        population: Population,
        state: dict[str, Any],
        rng: np.random.Generator,
        breed: Callable[[np.ndarray], np.ndarray],
        evaluate: Callable[[np.ndarray, float | None], Population],
    ) -> Population:
        """Make one generation, with any way to breed from paired parents and to score children."""
        genomes, (size, length) = population.genomes, population.genomes.shape
        pairs = rng.permutation(size)[: size - size % 2].reshape(-1, 2)
        distances = count_bits(genomes.take(pairs[:, 0], 0) ^ genomes.take(pairs[:, 1], 0))
        threshold = state.get("threshold", int(self.threshold * length))
        # Skip the childless generations that it would take for any pair to qualify.
        threshold = min(threshold, (int(distances.max(initial=0)) - 1) // 2)
        if threshold < 0:
            state["threshold"] = int(self.restart_rate * (1 - self.restart_rate) * length)
            best = population[population.fitness.argmax()]
            return best.join(evaluate(self._scattered(best.genomes, size, rng), None))

        children = breed(genomes.take(pairs[distances > 2 * threshold].ravel(), 0))
        pool = population.join(evaluate(children, population.fitness.min()))
        survivors = np.argsort(-pool.fitness, kind="stable")[:size]  # a parent wins a tie
        state["threshold"] = threshold if survivors.max() >= size else threshold - 1
        return pool[survivors]

    def _scattered(self, best: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        copies = best.repeat(max(size - 1, 1), axis=0)
        scattered = copies.copy()
        rate, density = float(self.restart_rate), float(self.restart_density)
        drop, add = rate * (1 - density), rate * density
        flip_bits(copies, scattered, 0, copies.shape[1], drop, add, draw_seed(rng))
        return scattered
