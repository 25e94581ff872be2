"""Checks on what operators return, so that a fault names its source before any kernel runs."""

from collections.abc import Callable
from typing import Any

import numpy as np


def checked(kind: str, operator: Callable[..., Any], label: str, length: int) -> Callable[..., Any]:
    """The batch operator, raising an error with `label` in it when its output breaks the rules."""

    def genomes_of(output: Any, count: int) -> np.ndarray:
        if not isinstance(output, np.ndarray):
            raise TypeError(f"{label} returned {type(output).__name__}, not a NumPy array")
        if output.dtype != bool:
            raise ValueError(f"{label} returned dtype {output.dtype}, not bool")
        if output.shape != (count, length):
            raise ValueError(f"{label} returned shape {output.shape}, not {(count, length)}")
        flags = output.flags
        return output if flags.c_contiguous and flags.writeable else np.array(output, order="C")

    def initialize(count: int) -> np.ndarray:
        return genomes_of(operator(count), count)

    def cross(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        children = operator(first, second)
        if not isinstance(children, tuple | list) or len(children) != 2:
            raise TypeError(f"{label} must return two matrices of children, as a pair")
        return genomes_of(children[0], len(first)), genomes_of(children[1], len(first))

    def vary(genomes: np.ndarray) -> np.ndarray:
        return genomes_of(operator(genomes), len(genomes))

    def choose(population: Any, count: int) -> np.ndarray:
        rows = np.asarray(operator(population, count))
        if rows.ndim != 1 or len(rows) > count or (kind == "survival" and len(rows) < count):
            raise ValueError(f"{label} returned shape {rows.shape}, not {count} row numbers")
        if len(rows) and rows.dtype.kind not in "iu":
            raise ValueError(f"{label} returned dtype {rows.dtype}, not row numbers")
        rows = rows.astype(np.int64, copy=False)
        # Read as unsigned, a negative number is out of range too.
        if np.count_nonzero(rows.view(np.uint64) >= len(population)):
            raise ValueError(f"{label} returned an index outside 0..{len(population) - 1}")
        return rows

    wrappers = {
        "initialization": initialize,
        "crossover": cross,
        "mating": choose,
        "survival": choose,
    }
    return wrappers.get(kind, vary)  # type: ignore[return-value]
