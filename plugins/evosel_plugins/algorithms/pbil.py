"""Population-based incremental learning (Baluja, 1994), an estimation of distribution."""

from dataclasses import dataclass

import numpy as np

from evosel import Algorithm, Population, Run, check_rate


@dataclass
class PBIL(Algorithm):
    """Draws each bit at its own probability, and moves those towards the best genomes' bits.

    Attributes:
        learning_rate: How far the probabilities move in a generation. At 1 this is Mühlenbein's
            univariate marginal distribution algorithm, UMDA.
        share: The share of the population that it learns from.
    """

    learning_rate: float = 0.3
    share: float = 0.2

    def __post_init__(self) -> None:
        check_rate("learning_rate", self.learning_rate)
        check_rate("share", self.share)

    def __call__(self, population: Population, rng: np.random.Generator, run: Run) -> Population:
        genomes = population.genomes
        count = max(round(self.share * len(population)), 1)
        target = genomes[np.argsort(-population.fitness, kind="stable")[:count]].mean(axis=0)
        odds = run.state["odds"] if "odds" in run.state else genomes.mean(axis=0)
        # No probability reaches 0 or 1, so that a lost bit can come back.
        margin = 1 / max(genomes.shape[1], 10)
        odds = (odds + self.learning_rate * (target - odds)).clip(margin, 1 - margin)
        run.state["odds"] = odds
        return run.evaluate(rng.random(genomes.shape, np.float32) < odds.astype(np.float32))
