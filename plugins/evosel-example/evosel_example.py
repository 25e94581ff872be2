"""A plugin that evolves the number of neighbours along with the subset."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import evosel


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
def evosel_mutations() -> dict[str, Any]:
    return {"swap": Swap}


@evosel.hookimpl
def evosel_encodings() -> dict[str, Any]:
    return {"with_neighbors": WithNeighbors}


@evosel.hookimpl
def evosel_fitnesses() -> dict[str, Any]:
    return {"worst_recall": WorstRecall}


@evosel.hookimpl
def evosel_presets() -> dict[str, Any]:
    return {"fair_neighbors": fair_neighbors}
