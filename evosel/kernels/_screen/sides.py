"""Each query's nearest friend (a row of its class) and enemy, for 1-NN hits and margins.

A query is a hit if its nearest friend is nearer than its nearest enemy, so only those two distances
are tracked, and not whose they are. Where the screen cannot tell them apart, the query is set
aside as a near tie, and those are settled together by the exact distance.
"""

from typing import Any, NamedTuple

from evosel.kernels._screen import screen
from evosel.kernels._screen.layout import TiledTable, empty_words
from evosel.kernels._screen.near_ties import (
    ENEMY,
    FRIEND,
    NearTies,
    add_near_ties,
    make_near_ties,
    settle,
)
from evosel.kernels._screen.screen import CHUNK, GROUP, LABEL, POINT, Packed, SubsetShape
from evosel.kernels._vectors import blocks, lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.lanes import FAR, at_most, greater, if_equal, lesser, load, store
from evosel.kernels._vectors.steps import advance, kernel, least, most, pointers, step
from evosel.kernels.points import Floats, Integers, Mask, Words

HALF = LANES // 2
MARGIN_ERROR = 1e-3


class Sides(NamedTuple):
    """Working space for finding the nearest friends and enemies."""

    spans: Words  # for each LANES blocks, their least and greatest labels and groups
    mirror: Words  # for each side and row, HALF minima left by the tiles before the row's own
    best: Words  # for each side and lane, the least h so far
    screened: Words  # h from the tile to one block
    ties: NearTies


def make_sides(m: int, n: int, q: int) -> Sides:
    return Sides(
        spans=empty_words(4 * (m // BLOCK + LANES)),
        mirror=empty_words(2 * (m + LANES) * HALF),
        best=empty_words(2 * LANES),
        screened=empty_words(BLOCK * LANES),
        ties=make_near_ties(n, q),
    )


@kernel
def compare_sides(
    table: TiledTable,
    packed: Packed,
    sides: Sides,
    features: Mask,
    instances: Mask,
    start: int,
    stop: int,
    counts: Integers,
    margins: Floats,
) -> None:
    """Score the queries in positions `start` to `stop`. Calls on one subset must come in order.

    Each of `counts` holds the hits that a subset needs, and is replaced by those it has, or by -1
    if they are fewer. If `margins`, (subsets, 2, queries), is not empty, it gets the distances
    instead; it must start out infinite.
    """
    n_subsets, measuring = counts.size, margins.size > 0
    table, packed, sides = pointers(table), pointers(packed), pointers(sides)
    counts, out = pointers(counts), pointers(margins)
    columns, rows = pointers(features), pointers(instances)
    for index in range(n_subsets):
        hits, needed = 0, counts[index]
        if needed <= stop - start:
            hits = _score(table, packed, sides, columns, rows, start, stop, needed, measuring, out)
        counts[index] = hits if hits >= needed else -1
        columns, rows = advance(columns, table.n_columns), advance(rows, table.n_rows)
        out = advance(out, 2 * table.n_queries)


@step
def _score(
    table: TiledTable,
    packed: Packed,
    sides: Sides,
    features: Mask,
    instances: Mask,
    start: int,
    stop: int,
    needed: int,
    measuring: bool,
    margins: Floats,
) -> int:
    subset = screen.choose(table, packed, features, instances, False, measuring)
    if subset.n_instances == 0:
        return 0
    screen.pack_rows(table, packed, subset)
    _find_spans(packed, sides, subset)
    # With every row kept, each pair is met once and serves both its rows.
    mirrored = table.symmetric & (subset.n_instances == table.n_rows)
    if mirrored & (start == 0):
        for i in range(table.n_rows + LANES):
            store(sides.mirror, i * LANES, FAR)
    hits = n_ties = 0
    for first in range(start, stop, LANES):
        screen.pack_tile(table, packed, subset, screen.table_tile(table, first))
        _find_nearest(table, packed, sides, subset, first, mirrored)
        friend, enemy = load(sides.best, FRIEND), load(sides.best, ENEMY)
        n_real = least(LANES, stop - first)
        real = (1 << n_real) - 1
        if measuring:
            _write_margins(table, sides, first, n_real, margins)
            far = greater(if_equal(friend, FAR, 0, friend), if_equal(enemy, FAR, 0, enemy))
            reach = screen.reach(packed, subset, far, 0.0)  # twice the error beyond `far`
            unsure = at_most(lanes.multiply_add(far, 1 + 2 * MARGIN_ERROR, 0.0), reach) & real
        else:
            reach = screen.reach(packed, subset, lesser(friend, enemy), 0.0)
            unsure = at_most(greater(friend, enemy), reach) & real
            hits += lanes.count_bits(at_most(friend, enemy) & ~unsure & real)
        n_ties = add_near_ties(sides.ties, n_ties, first, unsure, reach)
        if hits + n_ties + stop - first - n_real < needed:
            return hits
    return hits + settle(table, packed, sides.ties, subset, instances, n_ties, measuring, margins)


@step
def _find_spans(packed: Packed, sides: Sides, subset: SubsetShape) -> None:
    """Note the least and the greatest label and group in each block of kept rows."""
    for block in range((subset.n_instances + BLOCK - 1) // BLOCK):
        spans = advance(sides.spans, 4 * (block & -LANES) + block % LANES)
        for field in range(LABEL, GROUP + 1):
            words = advance(packed.rows, block * BLOCK * subset.size + field)
            low = high = words[0]
            for i in range(1, BLOCK):
                low, high = least(low, words[i * subset.size]), most(high, words[i * subset.size])
            spans[0], spans[LANES] = low, high
            spans = advance(spans, 2 * LANES)


@step
def _find_nearest(
    table: TiledTable, packed: Packed, sides: Sides, subset: SubsetShape, first: int, mirrored: bool
) -> None:
    """Leave the least h from the tile to a friend and to an enemy in `sides.best`.

    If `mirrored`, the blocks before the tile are skipped: earlier tiles have met its rows already,
    and have left what they found in `sides.mirror`.
    """
    low_label, high_label = lanes.span(load(packed.tile, LABEL * LANES))
    low_group, high_group = lanes.span(load(packed.tile, GROUP * LANES))
    best, size, plane = sides.best, subset.size, (table.n_rows + LANES) * HALF
    simple = (subset.n_numeric == subset.n_features) & ((subset.zoom > 0) | (size <= POINT + CHUNK))
    store(best, FRIEND, FAR)
    store(best, ENEMY, FAR)
    start = first // BLOCK if mirrored else 0
    stop = (subset.n_instances + BLOCK - 1) // BLOCK
    for base in range(start & -LANES, stop, LANES):
        # A bit for each block. Rows and queries come sorted by class, so most blocks are `plain`:
        # all friends or all enemies of the whole tile, and none in a query's group.
        mixed = (1 << least(LANES, stop - base)) - (1 << most(start - base, 0))
        low, high = load(sides.spans, 4 * base), load(sides.spans, 4 * base + LANES)
        enemies = ~(at_most(low, high_label) & at_most(low_label, high))
        friends = at_most(high, low_label) & at_most(high_label, low)
        low, high = load(sides.spans, 4 * base + 2 * LANES), load(sides.spans, 4 * base + 3 * LANES)
        barred = at_most(low, high_group) & at_most(low_group, high)
        plain = mixed & (enemies | friends) & ~barred if simple else 0
        mixed ^= plain
        while plain:
            bit = lanes.first_bit(plain)
            plain &= plain - 1
            slot, is_enemy = (base + bit) * BLOCK, enemies >> bit & 1
            rows, nearest = advance(packed.rows, slot * size), advance(best, ENEMY * is_enemy)
            mirror = advance(sides.mirror, plane * is_enemy + slot * HALF)
            if subset.zoom:  # two copies, since where branches join the sums leave their registers
                h = screen.measure_integers(packed.tile, rows, size)
                _keep_least(h, nearest, mirror, mirrored)
            else:
                h = screen.measure_floats(packed.tile, rows, subset, size)
                _keep_least(h, nearest, mirror, mirrored)
        while mixed:
            slot = (base + lanes.first_bit(mixed)) * BLOCK
            mixed &= mixed - 1
            screen.measure(table, packed, subset, slot, sides.screened)
            labels = load(packed.tile, LABEL * LANES)
            friend, enemy = load(best, FRIEND), load(best, ENEMY)
            for i in range(BLOCK):
                to_row = load(sides.screened, i * LANES)
                label = packed.rows[(slot + i) * size + LABEL]
                to_friend = if_equal(labels, label, to_row, FAR)
                to_enemy = if_equal(labels, label, FAR, to_row)
                friend, enemy = lesser(friend, to_friend), lesser(enemy, to_enemy)
                if mirrored:
                    blocks.store_lesser(sides.mirror, (slot + i) * HALF, (to_friend,))
                    blocks.store_lesser(sides.mirror, plane + (slot + i) * HALF, (to_enemy,))
            store(best, FRIEND, friend)
            store(best, ENEMY, enemy)
    if mirrored:
        for i in range(2 * LANES):
            side, lane = i // LANES, i % LANES
            left = blocks.least_stored(sides.mirror, side * plane + (first + lane) * HALF)
            best[i] = least(best[i], left)


@step
def _keep_least(h: Any, nearest: Words, mirror: Words, mirrored: bool) -> None:
    store(nearest, 0, lesser(blocks.least_of(h), load(nearest, 0)))
    if mirrored:
        blocks.store_lesser(mirror, 0, h)


@step
def _write_margins(
    table: TiledTable, sides: Sides, first: int, n_real: int, margins: Floats
) -> None:
    unit = 2 / (table.scale * table.scale)
    store(sides.best, FRIEND, greater(load(sides.best, FRIEND), 0))
    store(sides.best, ENEMY, greater(load(sides.best, ENEMY), 0))
    for lane in range(n_real):
        query = table.query_order[first + lane]
        margins[query] = lanes.as_number(sides.best[FRIEND + lane]) * unit
        margins[table.n_queries + query] = lanes.as_number(sides.best[ENEMY + lane]) * unit
