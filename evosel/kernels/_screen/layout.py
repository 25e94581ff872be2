"""A table as the kernels read it, and the distance that defines every answer."""

import ctypes
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosel.kernels._vectors import lanes
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.steps import advance, kernel, least, pointers, step
from evosel.kernels.points import Floats, Integers, Mask, Words


class OrderedRows(NamedTuple):
    values: Floats
    labels: Words
    groups: Words
    order: Integers  # in which to visit them


class TiledTable(NamedTuple):
    """The rows that may be kept, and the queries. The screen sees (value - center) * factor."""

    n_rows: int
    n_columns: int
    n_queries: int
    values: Floats
    labels: Words
    groups: Words
    order: Integers
    queries: Floats
    query_order: Integers
    tiles: Words  # (tiles, columns + 2, LANES): the queries on the screen, their label and group
    nominal: Mask
    center: Floats
    extent: Floats  # each column's largest magnitude on the screen
    spread: Floats  # and its usual one
    scale: float  # the factor of every numeric column; that of a nominal one is 1
    radius: float  # no row or query is longer than this on the screen
    symmetric: bool  # the queries are the rows, in the same order


def empty_words(size: int) -> Words:
    """An array that starts on a cache line, so that no load of lanes straddles two."""
    array = np.empty(size + LANES, np.int32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(array.data)) % 64 // 4
    return array[start : start + size]


def lay_out(rows: OrderedRows, queries: OrderedRows, nominal: Mask, bounds: Floats) -> TiledTable:
    """Center and scale the queries into tiles. `bounds` has each column's least and greatest."""
    (m, n), q = rows.values.shape, len(queries.order)
    low, high = bounds
    nominal = nominal & (high - low > 1)  # codes 0 and 1 are as far apart as numbers
    # The screen's error grows with the distance from the center, so outliers must not move it.
    sample = rows.values[:: m // 32 + 1].T.copy()
    sample.sort()
    lower, middle, upper = (sample[:, sample.shape[1] * eighths // 8] for eighths in (1, 4, 7))
    center = np.where(nominal, 0.0, middle)
    extent = np.where(nominal, 1.0, np.maximum(high - center, center - low))
    # A power of two scales exactly. Near 2^50, squares neither overflow float32 nor soon vanish.
    scale = 2.0 ** min(50 - math.frexp(extent.max())[1], 400)
    tiles, norms = empty_words(-(-q // LANES) * (n + 2) * LANES), np.zeros(LANES, np.float32)
    _fill_tiles(tiles, queries, center, np.where(nominal, 1.0, scale), np.empty(LANES, int), norms)
    symmetric = queries.order is rows.order
    radius = math.sqrt(float(norms.max()) * (1 + n * 2.0**-22)) if symmetric else math.inf
    return TiledTable(
        m, n, q, *rows, queries.values, queries.order, tiles, nominal, center,
        extent * scale, (upper - lower) * (scale / 2.3), scale, radius, symmetric,
    )  # fmt: skip


@kernel
def _fill_tiles(
    tiles: Words,
    queries: OrderedRows,
    center: Floats,
    factor: Floats,
    starts: Integers,
    norms: NDArray[np.float32],
) -> None:
    """Fill the tiles, the last with copies of the last query. `norms` gets each lane's greatest."""
    n, q = center.size, queries.order.size
    tile, queries, starts = pointers(tiles), pointers(queries), pointers(starts)
    center, factor, longest = pointers(center), pointers(factor), lanes.fill(0)
    for first in range(0, q, LANES):
        for lane in range(LANES):
            row = queries.order[least(first + lane, q - 1)]
            starts[lane] = row * n
            tile[n * LANES + lane] = queries.labels[row]
            tile[(n + 1) * LANES + lane] = queries.groups[row]
        norm = lanes.fill(0)
        for column in range(n):
            x = lanes.gather(
                advance(queries.values, column), starts, center[column], factor[column]
            )
            lanes.store(tile, column * LANES, x)
            norm = lanes.multiply_add(x, x, norm)
        tile, longest = advance(tile, (n + 2) * LANES), lanes.greater(longest, norm)
    lanes.store(pointers(norms), 0, longest)


@step
def exact_distance(
    table: TiledTable, features: Integers, n_features: int, query: int, row: int
) -> float:
    """The definition: the float64 sum over the first `n_features` of `features`, in order."""
    total = 0.0
    for i in range(n_features):
        column = features[i]
        gap = table.queries[query * table.n_columns + column]
        gap -= table.values[row * table.n_columns + column]
        total += (gap != 0) * 1.0 if table.nominal[column] else gap * gap
    return total
