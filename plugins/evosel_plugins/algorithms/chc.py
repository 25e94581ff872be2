"""CHC (Eshelman, 1991): only unlike parents mate, and a population that has converged restarts."""

from collections.abc import Collection
from dataclasses import dataclass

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
        genomes, size = population.genomes, len(population)
        threshold = run.state.get("threshold", int(self.threshold * genomes.shape[1]))
        pairs = rng.permutation(size)[: size - size % 2].reshape(-1, 2)
        distances = count_bits(genomes.take(pairs[:, 0], 0) ^ genomes.take(pairs[:, 1], 0))
        # Skip the childless generations that it would take for any pair to qualify.
        threshold = min(threshold, (int(distances.max(initial=0)) - 1) // 2)
        if threshold < 0:
            return self._restart(population, rng, run)

        children = crossed(population, pairs[distances > 2 * threshold].ravel(), run)
        children = run.improve(run.toolbox.mutate_batch(children))
        pool = population.join(run.evaluate(children, floor=population.fitness.min()))
        survivors = np.argsort(-pool.fitness, kind="stable")[:size]  # a parent wins a tie
        run.state["threshold"] = threshold if survivors.max() >= size else threshold - 1
        return pool[survivors]

    def _restart(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        rate, length = self.restart_rate, population.genomes.shape[1]
        run.state["threshold"] = int(rate * (1 - rate) * length)
        best = population[population.fitness.argmax()]
        copies = best.genomes.repeat(max(len(population) - 1, 1), axis=0)
        scattered = copies.copy()
        drop, add = float(rate * (1 - self.restart_density)), float(rate * self.restart_density)
        flip_bits(copies, scattered, 0, length, drop, add, draw_seed(rng))
        return best.join(run.evaluate(run.improve(scattered)))
