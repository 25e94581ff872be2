"""Fast approximate distances from a tile of queries to a block of kept rows, and their error.

The screen gives h, half the squared distance between centered and scaled points, as
|q|^2 / 2 + |r|^2 / 2 - q.r. The fine screen works in float32. The coarse one zooms the points to
fit int16 and rounds them, after which its arithmetic is exact and twice as fast.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from evosel.kernels import lanes
from evosel.kernels.compiler import jit, step
from evosel.kernels.lanes import BLOCK, FAR, LANES, load, multiply_add, store
from evosel.kernels.table import Indices, Mask, Table, Words

NORM, LABEL, GROUP, POINT = range(4)  # the fields of a packed row or query; its point comes last
CHUNK = 128  # columns summed apart, so that rounding errors do not pile up on wide tables


class Work(NamedTuple):
    """Room for one subset at a time. Each call has its own, so threads share nothing."""

    features: Indices  # the kept columns in order
    columns: Indices  # the same with the numeric ones first
    instances: Indices  # the kept rows
    rows: Words  # those rows, packed
    tile: Words  # the current queries, packed


class Subset(NamedTuple):
    n_numeric: int
    n_features: int
    n_instances: int
    zoom: float  # from the fine screen to the coarse; 0 when the fine one is in use


@jit(no_cpython_wrapper=True)
def make_work(m: int, n: int) -> Work:
    return Work(
        np.empty(n + 1, np.uint32),
        np.empty(n + 1, np.uint32),
        np.empty(m + 1, np.uint32),
        np.empty((m + BLOCK) * (POINT + n), np.int32),
        np.empty(LANES * (POINT + n), np.int32),
    )


@step
def keep_features(table: Table, work: Work, masks: Mask, index: int) -> tuple[int, int]:
    """List the columns of one mask. Returns how many are numeric, and how many there are."""
    n_features = n_numeric = 0
    for column in range(len(table.nominal)):
        work.features[n_features] = work.columns[n_numeric] = column
        n_features += masks[index, column]
        n_numeric += masks[index, column] > table.nominal[column]
    if n_numeric < n_features:
        slot = n_numeric
        for i in range(n_features):
            work.columns[slot] = work.features[i]
            slot += table.nominal[work.features[i]]
    return n_numeric, n_features


@step
def keep_instances(table: Table, work: Work, masks: Mask, index: int, in_row_order: bool) -> int:
    """List the rows of one mask, in the table's visiting order or their own, and count them."""
    count = 0
    for i in range(len(table.order)):
        row = np.uint32(i) if in_row_order else table.order[i]
        work.instances[np.uint32(count)] = row
        count += masks[index, row]
    return count


@step
def coarse_zoom(table: Table, work: Work, n_features: int) -> float:
    """The zoom that leaves no point longer than 32,000, and so every h below FAR; or 0."""
    corner = 0.0
    for i in range(n_features):
        corner += table.extent[work.columns[i]] * table.extent[work.columns[i]]
    radius = min(math.sqrt(corner), table.radius)
    return (32000 - math.sqrt(n_features)) / radius if radius > 1e-9 else 0.0


@step
def row_size(subset: Subset) -> int:
    return POINT + ((subset.n_features + 1) >> 1 if subset.zoom else subset.n_features)


@step
def count_blocks(subset: Subset) -> int:
    return (subset.n_instances + BLOCK - 1) // BLOCK


@step
def pack_rows(table: Table, work: Work, subset: Subset) -> None:
    """Pack the kept rows, filling the last block with copies of the last."""
    size = row_size(subset)
    for slot in range(count_blocks(subset) * BLOCK):
        row, at = work.instances[min(slot, subset.n_instances - 1)], slot * size
        work.rows[at + LABEL], work.rows[at + GROUP] = table.labels[row], table.groups[row]
        if subset.zoom:
            squares = pair = 0
            zoom = subset.zoom * table.scale
            for i in range(subset.n_features):
                column = work.columns[i]
                value = (table.values[row, column] - table.center[column]) * zoom
                rounded = int(value + 32768.5) - 32768
                squares += rounded * rounded
                pair = pair | rounded << 16 if i & 1 else rounded & 0xFFFF
                work.rows[np.uint64(at + POINT + (i >> 1))] = pair
            work.rows[at + NORM] = (squares + 1) >> 1
        else:
            norm = 0.0
            for i in range(subset.n_features):
                column = work.columns[i]
                value = (table.values[row, column] - table.center[column]) * table.factor[column]
                work.rows[np.uint64(at + POINT + i)] = lanes.as_word(value + 0.0)
                if i < subset.n_numeric:
                    norm += value * value
            work.rows[at + NORM] = lanes.as_word(norm / 2)


@step
def pack_tile(table: Table, work: Work, subset: Subset, tiles: Words, index: int) -> None:
    """Pack the kept columns of one of `tiles`, which are laid out like the table's."""
    n = len(table.nominal)
    at = index * (n + 2) * LANES
    store(work.tile, LABEL * LANES, load(tiles, at + n * LANES))
    store(work.tile, GROUP * LANES, load(tiles, at + (n + 1) * LANES))
    norm = lanes.fill(0)
    if subset.zoom:
        last = subset.n_features - 1
        for i in range(row_size(subset) - POINT):
            x = load(tiles, at + work.columns[2 * i] * LANES)
            y = load(tiles, at + work.columns[min(2 * i + 1, last)] * LANES)
            pairs = lanes.as_pairs(x, subset.zoom, y, subset.zoom if 2 * i < last else 0.0)
            store(work.tile, (POINT + i) * LANES, pairs)
            norm = lanes.add_pair_squares(norm, pairs)
        norm = lanes.halve(norm)
    else:
        part = norm
        for i in range(subset.n_features):
            x = load(tiles, at + work.columns[i] * LANES)
            store(work.tile, (POINT + i) * LANES, x)
            if i < subset.n_numeric:
                part = multiply_add(x, x, part)
            if i % CHUNK == CHUNK - 1:
                norm, part = multiply_add(part, 0.5, norm), lanes.fill(0)
        norm = multiply_add(part, 0.5, norm)
    store(work.tile, NORM * LANES, norm)


@step
def fine_block(table: Table, work: Work, subset: Subset, block: int) -> Any:
    """h as floats, from the tile to each row of a block."""
    size = POINT + subset.n_features
    tile, rows, at = work.tile, work.rows, block * BLOCK * size
    h = lanes.float_sums(NORM, tile, rows, at, size)
    start, codes = POINT, POINT + subset.n_numeric
    while start < codes:
        h = lanes.subtract_products(h, start, min(start + CHUNK, codes), tile, rows, at, size)
        start += CHUNK
    if codes < size:
        h = lanes.add_mismatches(
            h, table.scale * table.scale / 2, codes, size, tile, rows, at, size
        )
    return h


@step
def coarse_block(work: Work, size: int, block: int) -> Any:
    """h as integers, from the tile to each row of a block."""
    tile, rows, at = work.tile, work.rows, block * BLOCK * size
    h = lanes.integer_sums(NORM, tile, rows, at, size)
    return lanes.subtract_pair_products(h, POINT, size, tile, rows, at, size)


@step
def bar_group(work: Work, at: int, h: Any) -> Any:
    """Put the row packed at `at` out of reach of the queries in its group."""
    return lanes.if_equal(load(work.tile, GROUP * LANES), work.rows[at + GROUP], FAR, h)


@step
def fine_reach(work: Work, subset: Subset, h: Any) -> Any:
    """A row that the fine screen puts beyond this is truly farther than one that it puts at h.

    Let u = 2^-24, with c columns to a chunk, k chunks, Q = |q|^2 / 2 and N = |q|^2 + |r|^2.
    Rounding the points and their norms costs at most 3uN, the dot product cuN / 2, the query's
    norm (c + k)uQ, and adding the parts (k + 1)uN. Since |r| <= |q| + |q - r|, N <= 6Q + 4h, so
    a distant outlier widens no other row's bound. In all, the error is below e(Q + h) with
    e = (4c + 8k + 32)u, which leaves room for float64's own; underflow adds under 2^-120 a column.
    Both rows may be wrong by that much.
    """
    n = subset.n_features
    error = (4 * min(n, CHUNK) + 8 * (n // CHUNK + 1) + 32) * 2.0**-24
    slack = multiply_add(load(work.tile, NORM * LANES), 2 * error, (n + 8) * 2.0**-119)
    return multiply_add(lanes.greater(h, 0), 1 + 2 * error, slack)


@step
def coarse_reach(subset: Subset, h: Any) -> Any:
    """The same for the coarse screen, with h converted to floats.

    Rounding moves each point by at most 0.51 a column, and so each distance sqrt(2h) by at most
    e = 1.02 sqrt(n). The reach is (sqrt(2h) + 2e)^2 / 2, with 1 for halving the norms and a
    millionth for this sum's own rounding.
    """
    error = 1.02 * math.sqrt(subset.n_features)
    slack = multiply_add(lanes.square_root(h), 2.83 * error, 2 * error * error + 1)
    return multiply_add(h, 1.000001, slack)
