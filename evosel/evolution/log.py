"""The record that each generation adds to the logbook."""

import math
from typing import Any

import numpy as np

from evosel.data.population import Population
from evosel.evolution.run import ActiveRun
from evosel.kernels import jit


class Log:
    """Records the winner so far, which is one real subset, and the population's mean and spread."""

    def __init__(self, run: ActiveRun) -> None:
        self._run, self._sign = run, float(run.weights[0])
        self._described: Population | None = None
        self._winner: dict[str, Any] = {
            "best": -self._sign * math.inf,
            "features": 0,
            "instances": 0,
        }

    def record(self, generation: int, population: Population) -> None:
        """Add a record to the run's logbook."""
        run = self._run
        if run.best is not self._described and run.best is not None:
            self._describe_winner(run.best)
        scores = (
            population.fitness if population.objectives is None else population.objectives[:, 0]
        )
        mean, diversity = _mean_and_diversity(
            np.ascontiguousarray(scores, float), np.ascontiguousarray(population.genomes)
        )
        run.logbook.append(
            {
                "gen": generation,
                "evaluations": int(run.evaluations),
                **self._winner,
                "mean": self._sign * mean,
                "diversity": diversity,
                "repairs": run.repairs,
            }
        )
        run.repairs = 0

    def record_unfinished_generation(self) -> None:
        """Add a last record if the run was stopped after work that no record shows yet."""
        run = self._run
        if run.best is None:
            return
        if run.population is None:
            self.record(0, run.best)
        elif run.logbook[-1]["evaluations"] < int(run.evaluations):
            self.record(run.logbook[-1]["gen"] + 1, run.population)

    def _describe_winner(self, best: Population) -> None:
        features, instances = self._run.problem.decode(best.genomes[:1]).sizes
        self._described = best
        self._winner = {
            "best": self._sign * float(best.scores.flat[0]),
            "features": int(features[0]),
            "instances": int(instances[0]),
        }


@jit
def _mean_and_diversity(scores: np.ndarray, genomes: np.ndarray) -> tuple[float, float]:
    """The mean finite score, and the mean share of bits in which two genomes differ."""
    total, scored = 0.0, 0.0
    for score in scores:
        if score > -math.inf:
            total += score
            scored += 1
    count, length = genomes.shape
    ones = np.zeros(length, np.int32)
    for row in range(count):
        for bit in range(length):
            ones[bit] += np.int32(genomes[row, bit])
    differing_pairs = 0
    for bit in range(length):
        differing_pairs += ones[bit] * (count - ones[bit])
    return total / scored, differing_pairs / max(length * count * (count - 1) / 2, 1.0)
