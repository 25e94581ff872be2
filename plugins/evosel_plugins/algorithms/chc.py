"""CHC's incest prevention and restarts (Eshelman, 1991), as three parts that share `run.state`.

When `IncestPrevention` finds the population converged, it makes the best genome every parent and
flags a restart. `Cataclysm` then scatters those children, and `RestartingTruncation` lets them in.
"""

from dataclasses import dataclass

import numpy as np

from evosel import Population, Run, check_rate
from evosel.kernels.bits import count_bits, draw_seed, flip_bits
from evosel_plugins.operators.survivals import Elitism, Truncation


@dataclass
class IncestPrevention:
    """Random pairs mate only if half their Hamming distance is above a falling threshold.

    It starts at the fraction `threshold` of the genome's length, and falls by one after each
    generation in which no child survived.
    """

    threshold: float = 0.25

    def __post_init__(self) -> None:
        check_rate("threshold", self.threshold)

    def __call__(
        self, population: Population, count: int, rng: np.random.Generator, run: Run
    ) -> np.ndarray:
        genomes, state = population.genomes, run.state
        if run.population is None:  # under DEAP's own loops there are no generations to count
            return rng.integers(len(genomes), size=count)
        # Under truncation the total rises exactly when a better child came in.
        total = float(np.maximum(population.fitness, np.finfo(np.float32).min).sum())
        if state.get("restart", True):
            state["threshold"] = int(self.threshold * genomes.shape[1])
        elif total <= state["total"]:
            state["threshold"] -= 1
        state["total"] = total
        order = rng.permutation(len(genomes)).take(np.arange(count - count % 2), mode="wrap")
        pairs = order.reshape(-1, 2)
        distances = count_bits(genomes.take(order[::2], 0) ^ genomes.take(order[1::2], 0))
        # Skip the childless generations that it would take for any pair to qualify.
        state["threshold"] = min(state["threshold"], (int(distances.max(initial=0)) - 1) // 2)
        state["restart"] = state["threshold"] < 0
        if state["restart"]:
            return np.full(count, population.fitness.argmax())
        return pairs[distances > 2 * state["threshold"]].ravel()


@dataclass
class Cataclysm:
    """Only at a restart: the fraction `rate` of bits is drawn afresh, each set at `density`."""

    rate: float = 0.35
    density: float = 0.5

    def __post_init__(self) -> None:
        check_rate("rate", self.rate)
        check_rate("density", self.density)

    def __call__(self, genomes: np.ndarray, rng: np.random.Generator, run: Run) -> np.ndarray:
        mutated = genomes.copy()
        if run.state.get("restart"):
            drop, add = float(self.rate * (1 - self.density)), float(self.rate * self.density)
            flip_bits(genomes, mutated, 0, genomes.shape[1], drop, add, draw_seed(rng))
        return mutated


@dataclass
class RestartingTruncation:
    """The best survive, parents first on a tie; at a restart, the children and the best parent."""

    ranks = Truncation.ranks

    def __call__(
        self, pool: Population, count: int, rng: np.random.Generator, run: Run
    ) -> np.ndarray:
        if run.state.get("restart"):
            return Elitism()(pool, count, rng)
        return np.argsort(-pool.fitness, kind="stable")[:count]

    def floor(self, population: Population, run: Run) -> float | None:
        """The fitness below which a child cannot survive."""
        return None if run.state.get("restart") else Truncation().floor(population)
