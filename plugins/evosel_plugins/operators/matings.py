"""The half of a selection scheme that says who mates. Neighbours in the answer pair up."""

from dataclasses import dataclass

import numpy as np

from evosel import Population, check_count, check_flag, check_weight


@dataclass
class RandomPairs:
    """Each parent is drawn uniformly, whatever its fitness (Ishibuchi et al., step 2)."""

    def __call__(self, population: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        return _uniform_rows(len(population), count, rng)


@dataclass
class Tournament:
    """Each parent is the best of `size` genomes drawn with replacement."""

    size: int = 2

    def __post_init__(self) -> None:
        check_count("size", self.size)

    def __call__(self, population: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        entrants = _uniform_rows(len(population), (count, self.size), rng)
        return entrants[np.arange(count), population.fitness[entrants].argmax(axis=1)]


@dataclass
class Roulette:
    """Each parent is drawn in proportion to its linearly scaled fitness (Goldberg, 1989).

    `scaling` is how many copies the best expects for each that an average genome does; None uses
    the fitness as it is.
    """

    scaling: float | None = 2.0

    def __post_init__(self) -> None:
        _check_scaling(self.scaling)

    def __call__(self, population: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        return _spin(_shares(population.fitness, self.scaling), count, rng)


@dataclass
class StochasticRemainder:
    """Each genome mates the whole part of its expected times; the fractions fill the rest.

    With `replacement` the fractions weight a roulette, as in Prakash and Murty. Without, each is
    the chance of one more copy. `scaling` is as in `Roulette`.
    """

    replacement: bool = True
    scaling: float | None = None

    def __post_init__(self) -> None:
        check_flag("replacement", self.replacement)
        _check_scaling(self.scaling)

    def __call__(self, population: Population, count: int, rng: np.random.Generator) -> np.ndarray:
        shares = _shares(population.fitness, self.scaling)
        # The nudge keeps an expectation of exactly 1 from being rounded to just under it.
        fractions, whole = np.modf(shares * (count / shares.sum()) + 1e-12)
        rows = np.repeat(np.arange(len(shares)), whole.astype(np.int64))
        if self.replacement:
            rest = _spin(fractions, count - len(rows), rng)
        else:
            # Coin tosses in rounds until enough have won: each waits a geometric number of rounds.
            rounds = rng.geometric(fractions) + rng.random(len(shares))
            rest = np.argsort(rounds)[: count - len(rows)]
        return rng.permutation(np.concatenate((rows, rest)))


def _uniform_rows(size: int, shape: int | tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return (rng.random(shape) * size).astype(np.int64)  # a third of the time of rng.integers


def _spin(shares: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    wheel = shares.cumsum()
    return wheel.searchsorted(rng.random(count) * wheel[-1], side="right")


def _shares(fitness: np.ndarray, scaling: float | None) -> np.ndarray:
    """Non-negative weights that rise with fitness. Unscored genomes get none, unless all are."""
    scored = fitness > -np.inf
    values = fitness[scored]
    if not len(values):
        return np.ones(len(fitness))
    low, high = values.min(), values.max()
    if low == high:
        return scored.astype(float)
    if scaling is not None:
        mean = values.mean()
        # As steep as asked, unless that would send the worst below zero.
        values = 1 + (values - mean) / max((high - mean) / (scaling - 1), mean - low)
    elif low < 0:
        values = values - low + (high - low) / len(values)
    shares = np.zeros(len(fitness))
    shares[scored] = np.maximum(values, 0)
    return shares


def _check_scaling(scaling: float | None) -> None:
    if scaling is not None:
        check_weight("scaling", scaling)
        if scaling <= 1:
            raise ValueError(f"scaling must be above 1, or None, not {scaling!r}")
