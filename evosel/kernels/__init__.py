"""Exact nearest-neighbour scoring of many subsets of one table, and compiled steps for plugins."""

from evosel.kernels.bits import count_bits, draw_seed, flip_bits, uniform
from evosel.kernels.compiler import jit
from evosel.kernels.metrics import METRICS
from evosel.kernels.neighbors import Neighbors, count_correct
from evosel.kernels.ranking import SortedNeighbors

__all__ = [
    "METRICS",
    "Neighbors",
    "SortedNeighbors",
    "count_bits",
    "count_correct",
    "draw_seed",
    "flip_bits",
    "jit",
    "uniform",
]
