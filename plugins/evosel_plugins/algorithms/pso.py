"""Binary particle swarm optimisation (Kennedy and Eberhart, 1997)."""

import math
from dataclasses import dataclass

import numpy as np

from evosel import Algorithm, Population, Run, check_weight
from evosel_plugins.algorithms.rivals import challenge

# "A random chance is below transfer(v)" is the same as "v is above inverse_transfer(chance)". A
# table of those thresholds is quicker than `exp`, whose last bits also vary between processors.
_LEVELS = 2**14
_CHANCES = (np.arange(_LEVELS) + 0.5) / _LEVELS
_THRESHOLDS = {
    "s": np.log(_CHANCES / (1 - _CHANCES)).astype(np.float32),
    "v": np.arctanh(_CHANCES).astype(np.float32),
}


@dataclass
class ParticleSwarm(Algorithm):
    """Each bit has a velocity, which is pulled towards the particle's best and the swarm's.

    The population holds each particle's best genome. Positions and velocities are in `run.state`.

    Attributes:
        transfer: How a velocity v becomes a bit. With "s", the bit is set with probability
            1 / (1 + exp(-v)). With "v" (Mirjalili and Lewis, 2013), it flips with probability
            |tanh(v)|.
        inertia: The share of its velocity that a bit keeps. None is 1 for "s" and 0.3 for "v".
        cognitive: The strength of the pull towards the particle's own best genome.
        social: The strength of the pull towards the swarm's best genome.
        max_velocity: The limit on a velocity, in either direction.
    """

    transfer: str = "s"
    inertia: float | None = None
    cognitive: float = 2.0
    social: float = 2.0
    max_velocity: float = 6.0

    def __post_init__(self) -> None:
        if self.transfer not in _THRESHOLDS:
            raise ValueError(f"transfer must be 's' or 'v', not {self.transfer!r}")
        for name in "cognitive", "social", "max_velocity":
            check_weight(name, getattr(self, name))
        if self.inertia is not None:
            check_weight("inertia", self.inertia)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        positions = run.state.get("positions", population.genomes)
        own_best, here = population.genomes.view(np.int8), positions.view(np.int8)
        swarm_best = own_best[population.fitness.argmax()]

        own_pull, swarm_pull, level = _random_levels(rng, (3, *positions.shape))
        velocities = np.float32(self.cognitive / _LEVELS) * (own_pull * (own_best - here))
        velocities += np.float32(self.social / _LEVELS) * (swarm_pull * (swarm_best - here))
        velocities += self._inertia * run.state.get("velocities", 0)
        velocities = velocities.clip(-self.max_velocity, self.max_velocity)
        thresholds = _THRESHOLDS[self.transfer].take(level)
        if self.transfer == "s":
            positions = velocities > thresholds
        else:
            positions = positions ^ (np.abs(velocities) > thresholds)

        run.state.update(positions=positions, velocities=velocities)
        return challenge(population, positions, run)[0]

    @property
    def _inertia(self) -> float:
        if self.inertia is not None:
            return self.inertia
        # A velocity of zero means "toss a coin" under "s", but "stay" under "v".
        return 1.0 if self.transfer == "s" else 0.3


def _random_levels(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Whole numbers below `_LEVELS`, four from each 64 random bits. `rng.integers` is slower."""
    size = math.prod(shape)
    words = rng.bit_generator.random_raw(size // 4 + 1)
    return words.view(np.int16)[:size].reshape(shape) & (_LEVELS - 1)
