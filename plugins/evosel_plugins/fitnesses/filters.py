"""Filter fitnesses: they judge columns by mutual information, and train no classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from evosel import Problem, Subsets, check_count

_MOST_COLUMNS = 10_000  # every pair of columns is measured
_MOST_LEVELS = 100  # the rarer values of a text column count as one


@dataclass
class _Filter:
    bins: int = 5

    def __post_init__(self) -> None:
        check_count("bins", self.bins, least=2)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        density = min(0.5, 20 / problem.n_features)
        return {"encoding": "features", "initialization": {"name": "random", "density": density}}


@dataclass
class CFS(_Filter):
    """Hall's merit (1999): high for columns that correlate with the target but not each other.

    Correlation is symmetric uncertainty, after numbers are cut into `bins` equally full bins.
    """

    def __call__(self, subsets: Subsets, problem: Problem) -> np.ndarray:
        correlation = problem.remember(_symmetric_uncertainty, self.bins)
        relevance, redundancy = _sums(correlation, subsets)
        return relevance / np.sqrt(redundancy)


@dataclass
class MRMR(_Filter):
    """Mean relevance less mean redundancy (Peng, Long and Ding, 2005).

    Both are mutual information, after numbers are cut into `bins` equally full bins.
    """

    def __call__(self, subsets: Subsets, problem: Problem) -> np.ndarray:
        relevance, redundancy = _sums(problem.remember(_mutual_information, self.bins), subsets)
        size = subsets.sizes[0]
        return relevance / size - redundancy / size**2


def _sums(pairs: np.ndarray, subsets: Subsets) -> tuple[np.ndarray, np.ndarray]:
    """For each subset, the sum over its columns with the target, and over all pairs of them."""
    # Unlike a dense product, a sparse one adds in the same order for any batch and processor.
    sums = csr_array(subsets.features) @ pairs[:-1]
    return sums[:, -1], (sums[:, :-1] * subsets.features).sum(axis=1)


def _symmetric_uncertainty(problem: Problem, bins: int) -> np.ndarray:
    information = _mutual_information(problem, bins)
    entropy = information.diagonal()
    correlation = 2 * information / np.maximum(entropy[:, None] + entropy, 1e-12)
    np.fill_diagonal(correlation, 1)
    return correlation


def _mutual_information(problem: Problem, bins: int) -> np.ndarray:
    """A matrix over the columns and, last, the target. Its diagonal holds their entropies."""
    if problem.layout.selects_instances:
        raise ValueError("a filter fitness judges columns only: use encoding='features'")
    if problem.n_features > _MOST_COLUMNS:
        raise ValueError(f"a filter fitness takes at most {_MOST_COLUMNS:,} columns")
    codes = [
        np.minimum(column, _MOST_LEVELS) if is_nominal else _binned(column, bins)
        for column, is_nominal in zip(problem.values.T, problem.nominal, strict=True)
    ]
    codes.append(_binned(problem.y, bins) if problem.labels is None else problem.labels)
    table = np.array(codes, np.int64)
    levels = table.max(axis=1) + 1
    entropy_by_count = entr(np.arange(problem.n_instances + 1) / problem.n_instances)
    joint_entropy = np.empty((len(table), len(table)))
    for column, own in enumerate(table):
        problem.budget.check_time()
        others = table[column:]
        # One count for each pair of levels, in a stretch of its own for each of the other columns.
        starts = np.concatenate(([0], np.cumsum(levels[column] * levels[column:])))
        cells = starts[:-1, None] + others * levels[column] + own
        counts = np.bincount(cells.ravel(), minlength=starts[-1])
        entropies = np.add.reduceat(entropy_by_count[counts], starts[:-1])
        joint_entropy[column, column:] = joint_entropy[column:, column] = entropies
    entropy = joint_entropy.diagonal()
    return entropy[:, None] + entropy - joint_entropy


def _binned(column: np.ndarray, bins: int) -> np.ndarray:
    distinct, codes = np.unique(column, return_inverse=True)
    if len(distinct) <= bins:
        return codes
    return np.searchsorted(np.quantile(column, np.arange(1, bins) / bins), column)
