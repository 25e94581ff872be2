"""Differential evolution (Storn and Price, 1997) on real vectors that a threshold turns to bits."""

from dataclasses import dataclass

import numpy as np

from evosel import Algorithm, Population, Run, check_rate, check_weight
from evosel_plugins.algorithms.rivals import challenge


@dataclass
class DifferentialEvolution(Algorithm):
    """DE/rand/1/bin: each vector is challenged by a mix of itself and a + weight x (b - c).

    Attributes:
        weight: The factor of the difference b - c, which the source calls F.
        crossover_rate: The chance that an element comes from the mutant, which it calls CR.
        threshold: Vectors run from 0 to 1, and a bit is set where its element is above this.
    """

    weight: float = 0.3
    crossover_rate: float = 0.5
    threshold: float = 0.5

    def __post_init__(self) -> None:
        check_weight("weight", self.weight)
        check_rate("crossover_rate", self.crossover_rate)
        check_rate("threshold", self.threshold)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        size, length = population.genomes.shape
        vectors = self._vectors_for(population.genomes, run.state.get("vectors"), rng)

        # The next three in a random circle are distinct, from each other and from the holder.
        circle = rng.permutation(size)
        a, b, c = vectors[circle[(circle.argsort() + np.arange(1, 4)[:, None]) % size]]
        mutants = (a + self.weight * (b - c)).clip(0, 1)
        from_mutant = rng.random((size, length), np.float32) < self.crossover_rate
        from_mutant[np.arange(size), rng.integers(length, size=size)] = True
        trials = vectors + from_mutant * (mutants - vectors)

        winners, won = challenge(population, trials > self.threshold, run)
        vectors[won] = trials[won]
        run.state["vectors"] = vectors
        return winners

    def _vectors_for(
        self, genomes: np.ndarray, vectors: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """The vectors, drawn afresh wherever they disagree with the genomes' bits.

        That is everywhere at first, and later where a limit or a migration has changed a genome.
        """
        if vectors is None:
            vectors, stale = np.empty(genomes.shape, np.float32), np.ones(genomes.shape, bool)
        else:
            stale = (vectors > self.threshold) != genomes
        if stale.any():
            draws = rng.random(np.count_nonzero(stale))
            above, below = 1 - draws * (1 - self.threshold), draws * self.threshold
            vectors[stale] = np.where(genomes[stale], above, below)
        return vectors
