"""Each query's nearest friend (of its own class) and enemy, for 1-NN hits and margins.

Only the two minima are tracked, no index. Where the screen cannot tell them apart the query is
set aside as a doubt, and doubts are settled together by the exact distance.
"""

import math
from typing import NamedTuple

import numpy as np

from evosel.kernels import lanes, screen
from evosel.kernels.lanes import BLOCK, FAR, LANES, at_most, greater, if_equal, lesser, load, store
from evosel.kernels.screen import GROUP, LABEL, POINT, Subset, Work
from evosel.kernels.steps import advance, kernel, least, most, pointers, step
from evosel.kernels.table import Floats, Integers, Mask, Table, Words, empty_words, exact_distance

FRIEND, ENEMY = 0, LANES  # where each side's lanes begin
HALF = LANES // 2
MARGIN_ERROR = 1e-3
INTEGER_SCREEN_FROM = 13  # kept rows; with fewer, rounding the queries costs more than it saves


class Sides(NamedTuple):
    spans: Words  # for each block, its least and greatest label and group
    mirror: Words  # for each side and row, HALF minima left by the tiles before the row's own
    best: Words  # for each side and lane, the least h so far
    doubts: Integers  # positions among the queries
    limits: Words  # for each doubt, an h that no row of interest exceeds
    tile: Words  # doubts, gathered
    screened: Words  # h from the doubts to one block
    exact: Floats  # for each side and lane, the least exact distance so far


def make_sides(m: int, n: int, q: int) -> Sides:
    return Sides(
        spans=np.empty(4 * (m // BLOCK + 1), np.int32),
        mirror=empty_words(2 * (m + LANES) * HALF),
        best=empty_words(2 * LANES),
        doubts=np.empty(q, np.int64),
        limits=np.empty(q + LANES, np.int32),
        tile=np.empty((n + 2) * LANES, np.int32),
        screened=np.empty(BLOCK * LANES, np.int32),
        exact=np.empty(2 * LANES),
    )


@kernel
def compare_sides(
    table: Table,
    work: Work,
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
    table, work, sides = pointers(table), pointers(work), pointers(sides)
    counts, out = pointers(counts), pointers(margins)
    columns, rows = pointers(features), pointers(instances)
    for index in range(n_subsets):
        hits, needed = 0, counts[index]
        if needed <= stop - start:
            hits = _score(table, work, sides, columns, rows, start, stop, needed, measuring, out)
        counts[index] = hits if hits >= needed else -1
        columns, rows = advance(columns, table.n_columns), advance(rows, table.n_rows)
        out = advance(out, 2 * table.n_queries)


@step
def _score(
    table: Table,
    work: Work,
    sides: Sides,
    features: Mask,
    instances: Mask,
    start: int,
    stop: int,
    needed: int,
    measuring: bool,
    margins: Floats,
) -> int:
    n_numeric, n_features = screen.keep_features(table, work, features)
    n_instances = screen.keep_instances(table, work, instances, False)
    if (n_features == 0) | (n_instances == 0):
        return 0
    zoom = 0.0
    if ((n_numeric == n_features) & (n_instances >= INTEGER_SCREEN_FROM)) > measuring:
        zoom = screen.integer_zoom(table, work, n_features)
    size = POINT + ((n_features + 1) >> 1 if zoom else n_features)
    subset = Subset(n_numeric, n_features, n_instances, size, zoom)
    screen.pack_rows(table, work, subset)
    _find_spans(work, sides, subset)
    # With every row kept, each pair is met once and serves both its rows.
    mirrored = table.symmetric & (n_instances == table.n_rows)
    if mirrored & (start == 0):
        for i in range(table.n_rows + LANES):
            store(sides.mirror, i * LANES, FAR)
    hits = n_doubts = 0
    for first in range(start, stop, LANES):
        screen.pack_tile(table, work, subset, screen.table_tile(table, first))
        _find_nearest(table, work, sides, subset, first, mirrored)
        friend, enemy = load(sides.best, FRIEND), load(sides.best, ENEMY)
        n_real = least(LANES, stop - first)
        real = (1 << n_real) - 1
        if measuring:
            _write_margins(table, sides, first, n_real, margins)
            far = greater(if_equal(friend, FAR, 0, friend), if_equal(enemy, FAR, 0, enemy))
            reach = screen.reach(work, subset, far)  # twice the error beyond `far`
            doubts = at_most(lanes.multiply_add(far, 1 + 2 * MARGIN_ERROR, 0.0), reach) & real
        else:
            reach = screen.reach(work, subset, lesser(friend, enemy))
            doubts = at_most(greater(friend, enemy), reach) & real
            hits += lanes.count_bits(at_most(friend, enemy) & ~doubts & real)
        store(sides.best, 0, reach)
        while doubts:
            lane = lanes.first_bit(doubts)
            sides.doubts[n_doubts], sides.limits[n_doubts] = first + lane, sides.best[lane]
            n_doubts += 1
            doubts &= doubts - 1
        if hits + n_doubts + stop - first - n_real < needed:
            return hits
    if n_doubts:
        screen.keep_instances(table, work, instances, True)
        screen.pack_rows(table, work, subset)
    for first in range(0, n_doubts, LANES):
        n_real = least(LANES, n_doubts - first)
        _gather_doubts(table, work, sides, subset, first, n_real)
        hits += _settle(table, work, sides, subset, first, n_real, measuring)
        for lane in range(n_real * measuring):
            query = table.query_order[sides.doubts[first + lane]]
            margins[query] = sides.exact[FRIEND + lane]
            margins[table.n_queries + query] = sides.exact[ENEMY + lane]
    return hits


@step
def _find_spans(work: Work, sides: Sides, subset: Subset) -> None:
    spans = sides.spans
    for slot in range(0, subset.n_instances, BLOCK):
        for field in range(LABEL, GROUP + 1):
            words = advance(work.rows, slot * subset.size + field)
            low = high = words[0]
            for i in range(1, BLOCK):
                low, high = least(low, words[i * subset.size]), most(high, words[i * subset.size])
            spans[0], spans[1] = low, high
            spans = advance(spans, 2)


@step
def _find_nearest(
    table: Table, work: Work, sides: Sides, subset: Subset, first: int, mirrored: bool
) -> None:
    """Leave the least h from the tile to a friend and to an enemy in `sides.best`."""
    low_label, high_label = lanes.span(load(work.tile, LABEL * LANES))
    low_group, high_group = lanes.span(load(work.tile, GROUP * LANES))
    best, size, plane = sides.best, subset.size, (table.n_rows + LANES) * HALF
    store(best, FRIEND, FAR)
    store(best, ENEMY, FAR)
    for block in range(first // BLOCK * mirrored, (subset.n_instances + BLOCK - 1) // BLOCK):
        rows = advance(work.rows, block * BLOCK * size)
        h = screen.measure(table, work, subset, rows)
        spans, mirror = advance(sides.spans, 4 * block), advance(sides.mirror, block * BLOCK * HALF)
        enemies = (spans[0] > high_label) | (spans[1] < low_label)
        friends = (spans[0] == high_label) & (spans[1] == low_label)
        barred = (spans[2] <= high_group) & (spans[3] >= low_group)
        if (enemies | friends) > barred:
            # Rows and queries come sorted by class, so most blocks are all on one side.
            side = ENEMY * enemies
            store(best, side, lesser(load(best, side), lanes.least_of(h)))
            if mirrored:
                lanes.store_lesser(mirror, plane * enemies, h)
            continue
        allowed = lanes.where_unequal(h, GROUP, work.tile, rows, size)
        to_friends = lanes.where_equal(allowed, LABEL, work.tile, rows, size)
        to_enemies = lanes.where_unequal(allowed, LABEL, work.tile, rows, size)
        store(best, FRIEND, lesser(load(best, FRIEND), lanes.least_of(to_friends)))
        store(best, ENEMY, lesser(load(best, ENEMY), lanes.least_of(to_enemies)))
        if mirrored:
            lanes.store_lesser(mirror, 0, to_friends)
            lanes.store_lesser(mirror, plane, to_enemies)
    for i in range(2 * LANES * mirrored):
        left = lanes.least_stored(sides.mirror, (i >= ENEMY) * plane + (first + i % LANES) * HALF)
        best[i] = least(best[i], left)


@step
def _write_margins(table: Table, sides: Sides, first: int, n_real: int, margins: Floats) -> None:
    unit = 2 / (table.scale * table.scale)
    store(sides.best, FRIEND, greater(load(sides.best, FRIEND), 0))
    store(sides.best, ENEMY, greater(load(sides.best, ENEMY), 0))
    for lane in range(n_real):
        query = table.query_order[first + lane]
        margins[query] = lanes.as_number(sides.best[FRIEND + lane]) * unit
        margins[table.n_queries + query] = lanes.as_number(sides.best[ENEMY + lane]) * unit


@step
def _gather_doubts(
    table: Table, work: Work, sides: Sides, subset: Subset, first: int, n_real: int
) -> None:
    n = table.n_columns
    for lane in range(LANES):
        position = sides.doubts[first + least(lane, n_real - 1)]
        source = advance(screen.table_tile(table, position & -LANES), position % LANES)
        for i in range(subset.n_features + 2):
            column = work.features[i] if i < subset.n_features else n + i - subset.n_features
            sides.tile[column * LANES + lane] = source[column * LANES]
        sides.exact[FRIEND + lane] = sides.exact[ENEMY + lane] = math.inf
    screen.pack_tile(table, work, subset, sides.tile)


@step
def _settle(
    table: Table, work: Work, sides: Sides, subset: Subset, first: int, n_real: int, measuring: bool
) -> int:
    """Screen a tile of doubts again, and measure each row within reach exactly. Returns hits."""
    size, exact = subset.size, sides.exact
    waiting, won = (1 << n_real) - 1, 0
    for slot in range(0, subset.n_instances, BLOCK):
        rows = advance(work.rows, slot * size)
        h, limits = screen.measure(table, work, subset, rows), load(sides.limits, first)
        if at_most(lanes.least_of(h), limits) & waiting == 0:
            continue
        lanes.store_block(sides.screened, 0, h)
        for i in range(least(BLOCK, subset.n_instances - slot)):
            bits, row = (
                at_most(load(sides.screened, i * LANES), limits) & waiting,
                work.instances[slot + i],
            )
            while bits:
                lane = lanes.first_bit(bits)
                bits &= bits - 1
                if table.groups[row] == work.tile[GROUP * LANES + lane]:
                    continue
                query = table.query_order[sides.doubts[first + lane]]
                distance = exact_distance(table, work.features, subset.n_features, query, row)
                is_enemy = table.labels[row] != work.tile[LABEL * LANES + lane]
                own = ENEMY * is_enemy + lane
                if distance < exact[own]:
                    exact[own], other = distance, exact[own ^ ENEMY]
                    if distance < other:  # rows come in order, so a tie stays with the first
                        won = (won | 1 << lane) ^ (is_enemy << lane)
                    # Nothing beats zero: this keeps tables full of duplicates quick.
                    if (distance == 0) & ((other == 0) >= measuring):
                        waiting &= ~(1 << lane)
        if waiting == 0:
            break
    return lanes.count_bits(won)
