"""The parts and the budget that suit a slow fitness: every evaluation has to count."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from evosel import Problem, Scheme, check_rate

_MOST_STARTING_FEATURES = 100
_FEWEST_FLIPS = 2.0
_SHARE_OF_KEPT = 0.04
# The best-ranked column is twice as likely to be drawn as the one this far down the ranking.
_HALF_CHANCE_RANK = 20
_SIZES_FOR_FAST_SCORERS = {  # the population and the generations
    "KNeighborsClassifier": (48, 50),
    "LogisticRegression": (24, 50),
    "LinearRegression": (200, 50),
    "Ridge": (200, 50),
}


def parts_for_wrapper(model: Any) -> dict[str, Any]:
    """The parts and sizes that suit a search with this model as its fitness."""
    last_step = model.steps[-1][1] if hasattr(model, "steps") else model
    # A small population gets furthest for each fit, but a fast scorer is quickest on large batches.
    size, generations = _SIZES_FOR_FAST_SCORERS.get(type(last_step).__name__, (12, 100))
    return {
        "initialization": VariedSizes(),
        "selection": Scheme("tournament", "distinct_truncation"),
        "crossover": "uniform",
        "mutation": AddDrop(),
        "improvement": None,
        "population_size": size,
        "offspring": None,
        "generations": generations,
        "max_evaluations": None,
        "patience": generations // 2,
    }


@dataclass
class VariedSizes:
    """Subsets from small to large, leaning to columns that say much about the target alone.

    Every third keeps just the best of those. The first keeps every column, so that a search of
    columns never ends below the whole table.
    """

    def __call__(
        self, shape: tuple[int, int], rng: np.random.Generator, problem: Problem
    ) -> np.ndarray:
        layout, count = problem.layout, shape[0]
        genomes = rng.random(shape, np.float32) < 0.5
        if n := genomes[:, layout.features].shape[1]:
            most = min(problem.limits.max_features, _MOST_STARTING_FEATURES)
            sizes = np.ceil(most * rng.uniform(0.1, 0.8, (count, 1))).astype(int)
            waits = rng.exponential(size=(count, n)) / _chances(problem)
            prefixes = len(sizes[1::3])
            sizes[1::3, 0] = np.ceil(
                most ** ((np.arange(prefixes) + rng.random()) / max(prefixes, 1))
            )
            waits[1::3] = 1 / _chances(problem)
            genomes[:, layout.features] = waits <= np.take_along_axis(np.sort(waits), sizes - 1, 1)
            genomes[: count > 1, layout.features] = True
        if m := genomes[:, layout.instances].shape[1]:
            densities = rng.uniform(0.3, 0.9, (count, 1))
            genomes[:, layout.instances] = rng.random((count, m), np.float32) < densities
        return genomes


@dataclass
class AddDrop:
    """Drops as many bits as it adds, on average, however sparse the genome is.

    `rate` is the share of bits that flip. None is, on each axis, 4% of the bits that are set, and
    at least two. Columns that say much about the target alone are the likelier to be added.
    """

    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_rate("rate", self.rate)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem
    ) -> np.ndarray:
        layout, mutated = problem.layout, genomes.copy()
        for part in layout.features, layout.instances, layout.extra:
            bits = genomes[:, part]
            if not (length := bits.shape[1]):
                continue
            kept = bits.sum(axis=1, keepdims=True)
            flips = np.maximum(_SHARE_OF_KEPT * kept, _FEWEST_FLIPS)
            each_way = (flips if self.rate is None else self.rate * length) / 2
            absent = ~bits * (_chances(problem) if part is layout.features else 1.0)
            shares = absent / np.maximum(absent.sum(axis=1, keepdims=True), 1e-9)
            shares += bits / np.maximum(kept, 1)
            mutated[:, part] ^= rng.random(bits.shape) < np.minimum(each_way * shares, 0.5)
        return mutated


def _chances(problem: Problem) -> np.ndarray:
    """A weight for each column, from its rank by the F statistic."""
    return problem.remember(_chances_by_rank)


def _chances_by_rank(problem: Problem) -> np.ndarray:
    ranks = np.argsort(np.argsort(-_explained(problem), kind="stable"))
    return 1 / (1 + ranks / _HALF_CHANCE_RANK)


def _explained(problem: Problem) -> np.ndarray:
    """The share of each column's variance that the target explains, which ranks as F does."""
    X, m, labels = problem.X, problem.n_instances, problem.labels
    try:
        X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else problem.values
        y = problem.y.astype(float) if labels is None else labels
    except TypeError, ValueError:  # cells that only the user's model understands
        return np.zeros(problem.n_features)
    totals = X.sum(axis=0)
    if labels is None:
        centred = (y - y.mean(axis=0)).reshape(m, -1)  # a column for each target
        explained = (X.T @ centred) ** 2 @ (1 / np.maximum(centred.var(axis=0), 1e-300))
    else:
        members = sparse.csr_array((np.bincount(labels)[labels] ** -0.5, (labels, np.arange(m))))
        explained = ((members @ X) ** 2).sum(axis=0) - totals**2 / m
    variance = (X**2).sum(axis=0) - totals**2 / m
    return np.divide(explained, variance, out=np.zeros(len(totals)), where=variance > 1e-12)
