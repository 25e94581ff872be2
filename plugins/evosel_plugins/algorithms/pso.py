"""Binary particle swarm optimisation (Kennedy and Eberhart, 1997)."""

from dataclasses import dataclass

import numpy as np

from evosel import Algorithm, Population, Run, check_weight
from evosel_plugins.algorithms.rivals import challenge


@dataclass
class ParticleSwarm(Algorithm):
    """Each bit has a velocity, which is pulled towards the particle's best and the swarm's.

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
        if self.transfer not in ("s", "v"):
            raise ValueError(f"transfer must be 's' or 'v', not {self.transfer!r}")
        for name in "cognitive", "social", "max_velocity":
            check_weight(name, getattr(self, name))
        if self.inertia is not None:
            check_weight("inertia", self.inertia)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        state, bests = run.state, population
        if "velocities" in state:
            bests, _ = challenge(Population.of(state["bests"], state["best_scores"]), population)
        else:
            state["velocities"] = np.zeros(population.genomes.shape, np.float32)
        state["bests"], state["best_scores"] = bests.genomes, bests.scores

        position, own_best = population.genomes.view(np.int8), bests.genomes.view(np.int8)
        swarm_best = own_best[bests.fitness.argmax()]
        own_pull, swarm_pull, chance = rng.random((3, *position.shape), np.float32)
        velocities = self._inertia * state["velocities"]
        velocities += self.cognitive * own_pull * (own_best - position)
        velocities += self.social * swarm_pull * (swarm_best - position)
        state["velocities"] = velocities = velocities.clip(-self.max_velocity, self.max_velocity)

        if self.transfer == "s":
            return run.evaluate(chance < 1 / (1 + np.exp(-velocities)))
        return run.evaluate(population.genomes ^ (chance < np.abs(np.tanh(velocities))))

    @property
    def _inertia(self) -> float:
        if self.inertia is not None:
            return self.inertia
        # A velocity of zero means "toss a coin" under "s", but "stay" under "v".
        return 1.0 if self.transfer == "s" else 0.3
