"""Mutations: a new matrix of genomes from an old one."""

from dataclasses import dataclass

import numpy as np

from evosel import Problem, check_rate
from evosel.kernels import draw_seed, flip_bits


@dataclass
class BitFlip:
    """Each bit flips with probability `rate`; None is one bit a genome, on average."""

    rate: float | None = 0.01

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_rate("rate", self.rate)

    def __call__(self, genomes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        length = genomes.shape[1]
        rate = 1 / length if self.rate is None else float(self.rate)
        mutated = genomes.copy()
        flip_bits(genomes, mutated, 0, length, rate, rate, draw_seed(rng))
        return mutated


@dataclass
class BiasedMutation:
    """Instance bits go 1 -> 0 at `drop_rate` and 0 -> 1 at `add_rate` (Ishibuchi et al., step 2).

    All other bits flip at `feature_rate`.
    """

    drop_rate: float = 0.1
    add_rate: float = 0.001
    feature_rate: float = 0.01

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            check_rate(name, rate)

    def __call__(
        self, genomes: np.ndarray, rng: np.random.Generator, problem: Problem
    ) -> np.ndarray:
        layout, plain = problem.layout, float(self.feature_rate)
        mutated = genomes.copy()
        for part, drop, add in (
            (layout.features, plain, plain),
            (layout.instances, float(self.drop_rate), float(self.add_rate)),
            (layout.extra, plain, plain),
        ):
            if part.stop > part.start:
                flip_bits(genomes, mutated, part.start, part.stop, drop, add, draw_seed(rng))
        return mutated


@dataclass
class Resample:
    """Each genome is drawn afresh, every bit set with probability `density`: random search."""

    density: float = 0.5

    def __post_init__(self) -> None:
        check_rate("density", self.density)

    def __call__(self, genomes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(genomes.shape, np.float32) < self.density
