"""Fast approximate distances from a tile of queries to a block of kept rows, and their error.

The screen gives h, half the squared distance between centered and scaled points, as
|q|^2 / 2 + |r|^2 / 2 - q.r. The float screen works in float32. The integer one zooms the points
to fit int16 and rounds them, after which its arithmetic is exact and twice as fast.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from evosel.kernels._screen.layout import TiledTable, empty_words
from evosel.kernels._vectors import blocks, lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.lanes import FAR, load, multiply_add, store
from evosel.kernels._vectors.steps import advance, least, step
from evosel.kernels.points import Floats, Integers, Mask, Words

NORM, LABEL, GROUP, POINT = range(4)  # the fields of a packed row or query; its point comes last
CHUNK = 128  # columns summed apart, so that rounding errors do not pile up on wide tables
ROUND_FROM = 13  # kept rows; with fewer, rounding the queries costs more than it saves
LONGEST_POINT = 32_000  # on the integer screen; as are the next two, for a typical point
SHORTEST_POINT, SHORTEST_PER_COLUMN = 2000, 32
ROUNDING, UNDERFLOW = 2.0**-24, 2.0**-120


class Packed(NamedTuple):
    """The kept columns and rows of one subset at a time, copied to lie close together."""

    features: Integers  # the kept columns in order
    columns: Integers  # the same with the numeric ones first
    center: Floats  # for each of `columns`; this and the next two are padded to whole lanes
    factor: Floats
    numeric: Words
    instances: Integers  # the kept rows
    rows: Words  # those rows, packed
    tile: Words  # the current queries, packed


def make_packed(m: int, n: int) -> Packed:
    n += LANES
    return Packed(
        features=np.empty(n, np.int64),
        columns=np.empty(n, np.int64),
        center=np.empty(n),
        factor=np.empty(n),
        numeric=np.empty(n, np.int32),
        instances=np.empty(m + 1, np.int64),
        rows=np.empty((m + BLOCK) * (POINT + n), np.int32),
        tile=empty_words(LANES * (POINT + n)),
    )


class SubsetShape(NamedTuple):
    n_numeric: int
    n_features: int
    n_instances: int
    size: int  # words in a packed row
    zoom: float  # from the float screen to the integer one; 0 when the float one is in use
    repeatable: bool  # the screen's own figures are the answer, so they may not vary by processor


@step
def keep_features(table: TiledTable, packed: Packed, mask: Mask) -> tuple[int, int]:
    """List the columns of a mask. Returns how many are numeric, and how many there are."""
    # Each column is written, and kept only by moving on: a branch would often be mispredicted.
    n_features = n_numeric = 0
    for column in range(table.n_columns):
        packed.features[n_features] = packed.columns[n_numeric] = column
        n_features += mask[column] != 0
        n_numeric += (mask[column] != 0) & (table.nominal[column] == 0)
    slot = n_numeric
    for i in range(n_features):
        packed.columns[slot] = packed.features[i]
        slot += table.nominal[packed.features[i]] != 0
    for i in range((n_features + LANES - 1) & -LANES):
        column = packed.columns[i] = packed.columns[least(i, n_features - 1)]
        packed.center[i], packed.numeric[i] = table.center[column], i < n_numeric
        packed.factor[i] = table.scale if i < n_numeric else 1.0 if i < n_features else 0.0
    return n_numeric, n_features


@step
def keep_instances(table: TiledTable, packed: Packed, mask: Mask, in_row_order: bool) -> int:
    """List the rows of a mask, in their own order or the table's for visiting, and count them."""
    count = 0
    if table.n_rows >= 64:  # row order is much quicker, and as good for a block or two
        for first in range(0, table.n_rows, 64):
            start = least(first, table.n_rows - 64)
            bits = lanes.mask_bits(mask, start, first - start)
            while bits:
                packed.instances[count] = first + lanes.first_bit(bits)
                count, bits = count + 1, bits & (bits - 1)
        if in_row_order | (count <= 2 * BLOCK):
            return count
    count = 0
    for i in range(table.n_rows):
        row = packed.instances[count] = i if in_row_order else table.order[i]
        count += mask[row] != 0
    return count


@step
def _zoom(table: TiledTable, packed: Packed, n_features: int) -> float:
    """The zoom that leaves no point longer than LONGEST_POINT, and so every h below FAR.

    It is 0 if typical points would then be so short that rounding left many near ties, as with
    long tails or a thousand columns.
    """
    corner = usual = 0.0
    for i in range(n_features):
        extent, spread = table.extent[packed.columns[i]], table.spread[packed.columns[i]]
        corner += extent * extent
        usual += spread * spread
    radius = math.sqrt(corner) if corner < table.radius * table.radius else table.radius
    zoom = (LONGEST_POINT - math.sqrt(n_features)) / radius
    shortest = SHORTEST_POINT + SHORTEST_PER_COLUMN * n_features
    return zoom if (radius > 1e-9) & (math.sqrt(usual) * zoom > shortest) else 0.0


@step
def choose(
    table: TiledTable,
    packed: Packed,
    features: Mask,
    instances: Mask,
    in_row_order: bool,
    repeatable: bool,
) -> SubsetShape:
    """List a subset's columns and rows, and pick its screen. With no columns it has no rows."""
    n_numeric, n_features = keep_features(table, packed, features)
    n_instances = keep_instances(table, packed, instances, in_row_order) if n_features else 0
    zoom = 0.0
    if (not repeatable) & (n_numeric == n_features) & (n_instances >= ROUND_FROM):
        zoom = _zoom(table, packed, n_features)
    size = POINT + ((n_features + 1) >> 1 if zoom else n_features)
    return SubsetShape(n_numeric, n_features, n_instances, size, zoom, repeatable)


@step
def pack_rows(table: TiledTable, packed: Packed, subset: SubsetShape) -> None:
    """Pack the kept rows, filling the last block with copies of the last.

    Whole lanes are stored, which spill into the next row before that is written.
    """
    out = packed.rows
    for slot in range(subset.n_instances):
        row = packed.instances[slot]
        values = advance(table.values, row * table.n_columns)
        squares, norm = 0, 0.0
        for i in range(0, subset.n_features, LANES):
            center, factor = advance(packed.center, i), advance(packed.factor, i)
            x = lanes.gather(values, advance(packed.columns, i), center, factor)
            if subset.zoom:
                squares += lanes.store_pairs(out, POINT + (i >> 1), x, subset.zoom)
            else:
                store(out, POINT + i, x)
                x = lanes.if_equal(load(packed.numeric, i), 0, 0, x)
                norm += lanes.total(multiply_add(x, x, 0.0))
        out[NORM] = (squares + 1) >> 1 if subset.zoom else lanes.as_word(norm / 2)
        out[LABEL], out[GROUP] = table.labels[row], table.groups[row]
        out = advance(out, subset.size)
    last = advance(out, -subset.size)
    for _ in range(-subset.n_instances % BLOCK):
        for i in range(0, subset.size, LANES):
            store(out, i, load(last, i))
        out = advance(out, subset.size)


@step
def pack_tile(table: TiledTable, packed: Packed, subset: SubsetShape, source: Words) -> None:
    """Pack the kept columns of a tile that is laid out like the table's."""
    store(packed.tile, LABEL * LANES, load(source, table.n_columns * LANES))
    store(packed.tile, GROUP * LANES, load(source, (table.n_columns + 1) * LANES))
    norm = part = lanes.fill(0)
    if subset.zoom:
        for i in range(subset.size - POINT):
            x = load(source, packed.columns[2 * i] * LANES)
            y = load(source, packed.columns[2 * i + 1] * LANES)
            y_zoom = subset.zoom if 2 * i + 1 < subset.n_features else 0.0
            pairs = lanes.as_pairs(x, subset.zoom, y, y_zoom)
            store(packed.tile, (POINT + i) * LANES, pairs)
            norm = lanes.add_pair_squares(norm, pairs)
        norm = lanes.halve(norm)
    else:
        for i in range(subset.n_features):
            x = load(source, packed.columns[i] * LANES)
            store(packed.tile, (POINT + i) * LANES, x)
            if i < subset.n_numeric:
                part = multiply_add(x, x, part)
            if i & (CHUNK - 1) == CHUNK - 1:
                norm, part = multiply_add(part, 0.5, norm), lanes.fill(0)
        norm = multiply_add(part, 0.5, norm)
    store(packed.tile, NORM * LANES, norm)


@step
def table_tile(table: TiledTable, first: int) -> Words:
    """The tile that starts with the query in position `first`."""
    return advance(table.tiles, first * (table.n_columns + 2))


@step
def measure_integers(tile: Words, rows: Words, size: int) -> Any:
    h = blocks.integer_norms(NORM, tile, rows, size)
    return blocks.subtract_pair_products(h, POINT, size, tile, rows, size)


@step
def _negative_products(tile: Words, rows: Words, subset: SubsetShape, start: int, stop: int) -> Any:
    if subset.repeatable:
        return blocks.negative_products(start, stop, tile, rows, subset.size)
    return blocks.fused_negative_products(start, stop, tile, rows, subset.size)


@step
def measure_floats(tile: Words, rows: Words, subset: SubsetShape, stop: int) -> Any:
    """h with the products of the fields before `stop` only, which are at most a chunk."""
    h = _negative_products(tile, rows, subset, POINT, stop)
    return blocks.add_norms(h, NORM, tile, rows, subset.size)


@step
def measure(table: TiledTable, packed: Packed, subset: SubsetShape, slot: int, out: Words) -> None:
    """Store h from the tile to the block of kept rows at `slot`; FAR within a group."""
    tile, size, codes = packed.tile, subset.size, POINT + subset.n_numeric
    rows = advance(packed.rows, slot * size)
    if subset.zoom:
        h = measure_integers(tile, rows, size)
        blocks.store_block(out, 0, blocks.bar_equal(h, GROUP, tile, rows, size))
        return
    h = measure_floats(tile, rows, subset, least(POINT + CHUNK, codes))
    blocks.store_block(out, 0, blocks.bar_equal(h, GROUP, tile, rows, size))
    for start in range(POINT + CHUNK, codes, CHUNK):
        h = _negative_products(tile, rows, subset, start, least(start + CHUNK, codes))
        blocks.store_block(out, 0, blocks.add(blocks.load_block(out, 0), h))
    if codes < size:
        h = blocks.mismatches(table.scale * table.scale / 2, codes, size, tile, rows, size)
        blocks.store_block(out, 0, blocks.add(blocks.load_block(out, 0), h))


@step
def reach(packed: Packed, subset: SubsetShape, h: Any, extra: float) -> Any:
    """A row that the screen puts beyond this is truly farther than one that it puts at h,
    by more than `extra` on the float screen's scale.

    Integers: rounding moves each point by at most 0.51 a column, and so each distance sqrt(2h) by
    at most e = 1.02 sqrt(n). The reach is (sqrt(2h) + 2e)^2 / 2, with 2 for halving and
    truncating and a millionth for this sum's own rounding.

    Floats: let u = 2^-24, with c columns to a chunk, k chunks, Q = |q|^2 / 2, N = |q|^2 + |r|^2.
    Rounding the points and the row's norm costs at most 5uN, the dot product cuN / 2, the query's
    norm (c + k)uQ, and adding the parts (k + 1)uN. Since |r| <= |q| + |q - r|, N <= 6Q + 4h, so
    a distant outlier widens no other row's bound. In all, the error is below e(Q + h) with
    e = (4c + 8k + 40)u, which leaves room for float64's own; underflow adds under 2^-120 a column.
    Both rows may be wrong by that much.
    """
    n = subset.n_features
    if subset.zoom:
        error = 1.02 * math.sqrt(n)
        h = multiply_add(lanes.as_floats(h), 1.0, extra * subset.zoom * subset.zoom)
        slack = multiply_add(lanes.square_root(h), 2.83 * error, 2 * error * error + 2)
        return lanes.as_integers(lanes.lesser(multiply_add(h, 1.000001, slack), FAR * 1.0))
    error = (4 * least(n, CHUNK) + 8 * (n // CHUNK + 1) + 40) * ROUNDING
    slack = multiply_add(
        load(packed.tile, NORM * LANES), 2 * error, (n + 8) * 2 * UNDERFLOW + extra
    )
    return multiply_add(lanes.greater(h, 0), 1 + 2 * error, slack)
