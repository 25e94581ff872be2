"""Compiled steps on boolean matrices, one genome or mask a row.

Passing a NumPy Generator into compiled code costs more than these steps do, so those that need
chance take one integer seed and draw from SplitMix64 (Steele, Lea and Flood, 2014).
"""

import math

import numpy as np

from evosel.kernels.compiler import jit


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for one compiled call."""
    return int(rng.bit_generator.random_raw()) >> 1


@jit
def uniform(seed: int, position: int) -> float:
    """The number at `position` of the stream `seed`, uniform on [0, 1)."""
    z = np.uint64(seed) + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@jit
def count_bits(masks: np.ndarray) -> np.ndarray:
    """The set bits of each row."""
    counts = np.empty(masks.shape[0], np.int64)
    for row in range(masks.shape[0]):
        total = np.int32(0)  # narrow, so that more lanes fit a vector
        for column in range(masks.shape[1]):
            total = np.int32(total + masks[row, column])
        counts[row] = total
    return counts


@jit
def flip_bits(
    genomes: np.ndarray, out: np.ndarray, start: int, stop: int, drop: float, add: float, seed: int
) -> None:
    """In columns start:stop of `out`, clear the genomes' ones at rate `drop`, set zeros at `add`.

    The gaps between hits are geometric, so the cost follows the rates and not the size.
    """
    if genomes.ndim != 2 or out.shape[0] != genomes.shape[0] or out.shape[1] != genomes.shape[1]:
        raise ValueError("flip_bits needs genomes and out to be matrices of one shape")
    if not 0 <= start <= stop <= genomes.shape[1]:
        raise ValueError("flip_bits needs start and stop to lie within a genome, in that order")
    if not (drop >= 0 and add >= 0):
        raise ValueError("flip_bits needs rates of 0 or more")
    width = stop - start
    cells = genomes.shape[0] * width
    drawn = 0
    for value in range(2):
        rate = drop if value else add
        if rate <= 0:
            continue
        scale = 1 / math.log1p(-rate) if rate < 1 else 0.0
        row, column = 0, -1
        while cells:
            column += 1 + int(min(math.log(1 - uniform(seed, drawn)) * scale, cells))
            drawn += 1
            if column >= width:
                rows = 1 if column < 2 * width else column // width
                row, column = row + rows, column - rows * width
                if row >= genomes.shape[0]:
                    break
            if genomes[row, start + column] == value:
                out[row, start + column] = not value
