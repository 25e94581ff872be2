"""Encodings: which axes of the table a genome has bits for."""

from dataclasses import dataclass

import numpy as np

from evosel import Layout, Problem, Subsets, check_count


@dataclass
class Features:
    """One bit a column; all rows are kept (Prakash and Murty)."""

    def __call__(self, problem: Problem) -> Layout:
        return Layout(problem, instances=False)


@dataclass
class Instances:
    """One bit a row; all columns are kept."""

    def __call__(self, problem: Problem) -> Layout:
        return Layout(problem, features=False)


@dataclass
class Both:
    """One bit a column, then one a row (Ishibuchi, Nakashima and Nii, equation 1)."""

    def __call__(self, problem: Problem) -> Layout:
        return Layout(problem)


@dataclass
class WeightedColumns:
    """The bits of `both`, and `bits` more for each column that give it a weight in distances.

    The weights are the multiples of 1 / 2^`bits` up to 1, in Gray code, so that neighbouring
    weights differ by one bit.
    """

    bits: int = 3

    def __post_init__(self) -> None:
        check_count("bits", self.bits)

    def __call__(self, problem: Problem) -> Layout:
        return _WeightsLayout(problem, extra_bits=self.bits * problem.n_features)


class _WeightsLayout(Layout):
    def decode(self, genomes: np.ndarray) -> Subsets:
        subsets = super().decode(genomes)
        gray_code = genomes[:, self.extra].reshape(len(genomes), -1, self.n_features)
        digits = np.logical_xor.accumulate(gray_code, axis=1)
        place_values = 0.5 ** np.arange(1, digits.shape[1] + 1)
        # Counted down from 1, so that a genome with no extra bit set weighs all columns alike.
        subsets.settings["weights"] = 1 - place_values @ digits
        return subsets
