"""Crossovers: two children from each pair of rows."""

from dataclasses import dataclass

import numpy as np

from evosel import check_rate
from evosel.kernels import draw_seed, jit, uniform

Children = tuple[np.ndarray, np.ndarray]


@dataclass
class _Exchange:
    """A pair is crossed with `probability`, by swapping the bits that `_swapped` marks."""

    probability: float = 1.0

    def __post_init__(self) -> None:
        check_rate("probability", self.probability)

    def __call__(self, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Children:
        _check_parents(first, second)
        flips = (first ^ second) & self._swapped(len(first), first.shape[1], rng)
        if self.probability < 1:
            flips[rng.random(len(first)) >= self.probability] = False
        return first ^ flips, second ^ flips

    def _swapped(self, pairs: int, length: int, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError


@dataclass
class UniformCrossover(_Exchange):
    """Each bit is swapped with probability one half."""

    def _swapped(self, pairs: int, length: int, rng: np.random.Generator) -> np.ndarray:
        words = rng.bit_generator.random_raw(pairs * length // 64 + 1)
        return (
            np.unpackbits(words.view(np.uint8), count=pairs * length)
            .view(bool)
            .reshape(pairs, length)
        )


@dataclass
class OnePointCrossover(_Exchange):
    """The bits after one random cut are swapped."""

    def _swapped(self, pairs: int, length: int, rng: np.random.Generator) -> np.ndarray:
        return _after(1 + rng.random(pairs) * (length - 1), length)


@dataclass
class TwoPointCrossover(_Exchange):
    """The bits between two different random cuts are swapped; the genome's end counts as a cut."""

    def _swapped(self, pairs: int, length: int, rng: np.random.Generator) -> np.ndarray:
        one = np.floor(rng.random(pairs) * length)
        other = (one + 1 + np.floor(rng.random(pairs) * (length - 1))) % length
        return _after(one + 1, length) ^ _after(other + 1, length)


@dataclass
class HalfUniformCrossover:
    """Exactly half of the bits in which the parents differ are swapped (Eshelman's HUX).

    A child takes a swapped 1 only at `add_rate`; below 1, that leans towards small subsets.
    """

    probability: float = 1.0
    add_rate: float = 1.0

    def __post_init__(self) -> None:
        check_rate("probability", self.probability)
        check_rate("add_rate", self.add_rate)

    def __call__(self, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Children:
        _check_parents(first, second)
        first, second = first.copy(), second.copy()
        _swap_half(first, second, float(self.probability), float(self.add_rate), draw_seed(rng))
        return first, second


def _check_parents(first: np.ndarray, second: np.ndarray) -> None:
    if first.shape != second.shape or first.ndim != 2:
        raise ValueError(
            f"the parents must be two matrices of one shape, not {first.shape} and {second.shape}"
        )


def _after(cuts: np.ndarray, length: int) -> np.ndarray:
    return np.arange(length, dtype=np.int32) >= cuts.astype(np.int32)[:, None]


@jit
def _swap_half(
    first: np.ndarray, second: np.ndarray, probability: float, add_rate: float, seed: int
) -> None:
    pairs, length = first.shape
    for pair in range(pairs):
        if uniform(seed, pair) >= probability:
            continue
        left = 0
        for bit in range(length):
            left += first[pair, bit] != second[pair, bit]
        wanted = left // 2
        for bit in range(length):
            if first[pair, bit] == second[pair, bit]:
                continue
            draw = pairs + 2 * (pair * length + bit)
            if uniform(seed, draw) * left < wanted:
                adds = uniform(seed, draw + 1) < add_rate
                first[pair, bit], second[pair, bit] = (
                    second[pair, bit] and adds,
                    first[pair, bit] and adds,
                )
                wanted -= 1
            left -= 1
