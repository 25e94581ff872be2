"""Exact nearest-neighbour scoring of many subsets of one table. Public to plugin authors."""

from evosel.kernels.compiler import jit
from evosel.kernels.neighbors import Neighbors, count_correct

__all__ = ["Neighbors", "count_correct", "jit"]
