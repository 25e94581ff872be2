"""A table as the kernels read it, and the distance that defines every answer."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosel.kernels.compiler import jit, step
from evosel.kernels.lanes import LANES, as_word

Floats = NDArray[np.float64]
Words = NDArray[np.int32]
Indices = NDArray[np.uint32]  # unsigned, so that numba emits no test for a negative index
Mask = NDArray[np.bool_]

LARGEST = 1e150  # beyond it, a sum of squared differences can overflow


class Table(NamedTuple):
    """The rows that may be kept and the queries, each with the order to visit them in."""

    values: Floats
    labels: Words
    groups: Words
    order: Indices
    queries: Floats
    query_order: Indices
    tiles: Words  # (tiles, columns + 2, LANES): the queries' float32 values, label and group
    nominal: Mask
    center: Floats
    factor: Floats  # the screen sees (value - center) * factor
    extent: Floats  # the largest magnitude that it sees in each column
    scale: float  # the factor of every numeric column
    radius: float  # no row or query is longer than this on the screen
    symmetric: bool  # the queries are the rows, in the same order


def lay_out(
    values: Floats,
    labels: Words,
    groups: Words,
    order: Indices,
    queries: tuple[Floats, Words, Words, Indices],
    nominal: Mask,
    bounds: Floats,
) -> Table:
    """Center and scale the queries, given as values, labels, groups and order, into tiles."""
    low, high = bounds
    nominal = nominal & (high - low > 1)  # codes 0 and 1 are as far apart as numbers
    # The screen's error grows with the distance from the center, so outliers must not move it.
    sample = np.sort(values[:: len(values) // 32 + 1].T)
    center = np.where(nominal, 0.0, sample[:, sample.shape[1] // 2])
    extent = np.where(nominal, 1.0, np.maximum(high - center, center - low))
    # A power of two scales exactly. Near 2^50, squares neither overflow float32 nor soon vanish.
    scale = 2.0 ** min(50 - math.frexp(extent.max())[1], 400)
    factor = np.where(nominal, 1.0, scale)
    query_values, _, _, query_order = queries
    tiles = np.empty((-(-len(query_order) // LANES), values.shape[1] + 2, LANES), np.int32)
    radius = _fill_tiles(tiles, *queries, center, factor)
    symmetric = query_values is values and query_order is order
    return Table(
        values, labels, groups, order, query_values, query_order, tiles, nominal,
        center, factor, extent * scale, scale, radius if symmetric else math.inf, symmetric,
    )  # fmt: skip


@jit
def _fill_tiles(
    tiles: Words,
    values: Floats,
    labels: Words,
    groups: Words,
    order: Indices,
    center: Floats,
    factor: Floats,
) -> float:
    """Fill the tiles, the last with copies of the last query. Returns the greatest length."""
    n = len(center)
    longest = 0.0
    for position in range(len(tiles) * LANES):
        row = order[position if position < len(order) else len(order) - 1]
        tile, lane = position // LANES, position % LANES
        length = 0.0
        for column in range(n):
            value = (values[row, column] - center[column]) * factor[column]
            tiles[tile, column, lane] = as_word(value + 0.0)  # codes are compared as bits: no -0.0
            length += value * value
        tiles[tile, n, lane], tiles[tile, n + 1, lane] = labels[row], groups[row]
        longest = length if length > longest else longest
    return math.sqrt(longest)


@step
def exact_distance(table: Table, features: Indices, n_features: int, query: int, row: int) -> float:
    """The definition: the float64 sum over the first `n_features` of `features`, in order."""
    total = 0.0
    for i in range(n_features):
        column = features[i]
        gap = table.queries[query, column] - table.values[row, column]
        total += 1.0 if table.nominal[column] and gap != 0 else gap * gap
    return total
