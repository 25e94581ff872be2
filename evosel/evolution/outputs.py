"""Checks on what operators return, so that a fault names its source before any kernel runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evosel.data.population import Population
from evosel.kernels import jit


def checked(
    kind: str, operator: Callable[..., Any], label: str, length: int, *rng: Any
) -> Callable[..., Any]:
    """The batch operator, raising an error with `label` in it when its output breaks the rules.

    A component also gets the run's generator, `rng`; an alias that the user registered does not.
    """

    def genomes_of(output: Any, count: int) -> np.ndarray:
        if not isinstance(output, np.ndarray):
            raise TypeError(f"{label} returned {type(output).__name__}, not a NumPy array")
        if output.dtype != bool:
            raise ValueError(f"{label} returned dtype {output.dtype}, not bool")
        if output.shape != (count, length):
            raise ValueError(f"{label} returned shape {output.shape}, not {(count, length)}")
        return output if output.flags.carray else np.array(output, order="C")

    def initialize(count: int) -> np.ndarray:
        return genomes_of(operator((count, length), *rng) if rng else operator(count), count)

    def cross(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        children = operator(first, second, *rng)
        if not isinstance(children, tuple | list) or len(children) != 2:
            raise TypeError(f"{label} must return two matrices of children, as a pair")
        return genomes_of(children[0], len(first)), genomes_of(children[1], len(first))

    def vary(genomes: np.ndarray) -> np.ndarray:
        return genomes_of(operator(genomes, *rng), len(genomes))

    def choose(population: Any, count: int) -> np.ndarray:
        rows = np.asarray(operator(population, count, *rng))
        fewest = count if kind == "survival" else 0
        if rows.ndim != 1 or not fewest <= len(rows) <= count:
            raise ValueError(f"{label} returned shape {rows.shape}, not {count} row numbers")
        if rows.dtype.kind not in "iu" and len(rows):
            raise ValueError(f"{label} returned dtype {rows.dtype}, not row numbers")
        rows = np.ascontiguousarray(rows, np.int64)
        if not _all_below(rows, len(population.fitness)):
            raise ValueError(f"{label} returned an index outside 0..{len(population) - 1}")
        return rows

    wrappers = {
        "initialization": initialize,
        "crossover": cross,
        "mating": choose,
        "survival": choose,
    }
    return wrappers.get(kind, vary)  # type: ignore[return-value]


def checked_population(output: Any, algorithm: Any, length: int) -> Population:
    """The generation that an algorithm returned, if it is one."""
    if not isinstance(output, Population):
        raise TypeError(
            f"the algorithm {algorithm!r} returned {type(output).__name__}, not a Population; "
            "return run.evaluate(genomes)"
        )
    genomes, count = output.genomes, len(output.fitness)
    if genomes.dtype != bool or genomes.shape != (count, length) or not count:
        raise ValueError(
            f"the algorithm {algorithm!r} returned {count} scores for genomes of dtype "
            f"{genomes.dtype} and shape {genomes.shape}; a generation needs at least one boolean "
            f"genome of {length} bits, and a score for each"
        )
    return output


@jit
def _all_below(rows: np.ndarray, size: int) -> bool:
    inside = True
    for row in rows:
        inside &= 0 <= row < size
    return inside
