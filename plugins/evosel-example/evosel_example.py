"""An example plugin: a mutation, an algorithm, an encoding, a fitness and a preset.

The hooks' return types let mypy check each component against `evosel.contract`.
"""

from dataclasses import dataclass

import numpy as np

import evosel
from evosel import contract


@dataclass
class Swap:
    """With probability `rate`, one set bit and one clear bit trade places."""

    rate: float = 0.5

    def __post_init__(self) -> None:
        evosel.check_rate("rate", self.rate)

    def __call__(self, genomes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = np.flatnonzero(rng.random(len(genomes)) < self.rate)
        draws = np.where(genomes[rows], 1, -1) * rng.random((len(rows), genomes.shape[1]))
        one, zero = draws.argmax(axis=1), draws.argmin(axis=1)
        mutated = genomes.copy()
        mutated[rows, one], mutated[rows, zero] = genomes[rows, zero], genomes[rows, one]
        return mutated


@dataclass
class HillClimbers:
    """Each genome flips `flips` bits on average, and keeps the change unless it scores worse."""

    flips: float = 2.0

    def __post_init__(self) -> None:
        evosel.check_weight("flips", self.flips)

    def __call__(
        self, population: evosel.Population, rng: np.random.Generator, run: evosel.Run
    ) -> evosel.Population:
        size, length = population.genomes.shape
        flipped = rng.random((size, length)) < self.flips / length
        pool = population.join(run.evaluate(population.genomes ^ flipped))
        moved = pool.fitness[size:] >= pool.fitness[:size]
        return pool[np.arange(size) + size * moved]


class NeighborsLayout(evosel.Layout):
    """The extra bits are a binary number i, and the subset is used with 2i + 1 neighbours."""

    def decode(self, genomes: np.ndarray) -> evosel.Subsets:
        subsets = super().decode(genomes)
        bits = genomes[:, self.extra]
        subsets.settings["n_neighbors"] = 2 * (bits @ 2 ** np.arange(bits.shape[1])) + 1
        return subsets


@dataclass
class WithNeighbors:
    """Feature and instance bits, then `bits` more that choose the number of neighbours."""

    bits: int = 2

    def __post_init__(self) -> None:
        evosel.check_count("bits", self.bits)

    def __call__(self, problem: evosel.Problem) -> evosel.Layout:
        return NeighborsLayout(problem, extra_bits=self.bits)


@dataclass
class WorstRecall:
    """The recall of the worst-served class, less `cost` times the fraction of cells kept."""

    cost: float = 0.1

    def __post_init__(self) -> None:
        evosel.check_weight("cost", self.cost)

    def __call__(self, subsets: evosel.Subsets, problem: evosel.Problem) -> np.ndarray:
        truth = problem.scored_labels
        classes = truth[:, None] == np.unique(truth)
        chosen = subsets.settings.get("n_neighbors", np.ones(len(subsets), int))
        recall = np.empty(len(subsets))
        for n_neighbors in np.unique(chosen):
            alike = subsets[chosen == n_neighbors]
            votes, _ = problem.neighbors().vote(alike.features, alike.instances, n_neighbors)
            hits = (votes == truth).astype(int) @ classes
            recall[chosen == n_neighbors] = (hits / classes.sum(axis=0)).min(axis=1)
        features, instances = subsets.sizes
        return recall - self.cost * features * instances / problem.values.size


def fair_neighbors() -> evosel.Strategy:
    """Rows, columns and the number of neighbours, for the best recall of the worst class."""
    return evosel.Strategy(
        encoding=WithNeighbors(),
        mutation="biased",
        fitness=WorstRecall(),
        generations=200,
        keep_classes=True,
    )


@evosel.hookimpl
def evosel_algorithms() -> dict[str, type[contract.AlgorithmFunction]]:
    return {"hill_climbers": HillClimbers}


@evosel.hookimpl
def evosel_mutations() -> dict[str, type[contract.Mutation]]:
    return {"swap": Swap}


@evosel.hookimpl
def evosel_encodings() -> dict[str, type[contract.Encoding]]:
    return {"with_neighbors": WithNeighbors}


@evosel.hookimpl
def evosel_fitnesses() -> dict[str, type[contract.FitnessFunction]]:
    return {"worst_recall": WorstRecall}


@evosel.hookimpl
def evosel_presets() -> contract.Offers[evosel.Strategy]:
    return {"fair_neighbors": fair_neighbors}
