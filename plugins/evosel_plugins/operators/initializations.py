"""Initializations: the first generation's genomes."""

from dataclasses import dataclass

import numpy as np

from evosel import Problem, check_rate


@dataclass
class RandomBits:
    """Each bit is set with probability `density`, or with its own axis's density if given."""

    density: float = 0.5
    feature_density: float | None = None
    instance_density: float | None = None

    def __post_init__(self) -> None:
        check_rate("density", self.density)
        for name in "feature_density", "instance_density":
            if getattr(self, name) is not None:
                check_rate(name, getattr(self, name))

    def __call__(
        self, shape: tuple[int, int], rng: np.random.Generator, problem: Problem
    ) -> np.ndarray:
        densities = np.full(shape[1], self.density, np.float32)
        if self.feature_density is not None:
            densities[problem.layout.features] = self.feature_density
        if self.instance_density is not None:
            densities[problem.layout.instances] = self.instance_density
        return rng.random(shape, np.float32) < densities
