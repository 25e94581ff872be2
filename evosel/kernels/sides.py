"""Each query's nearest friend (its own class) and enemy: 1-NN hits and margins.

Only the two minima are tracked, no index. Where the screen cannot tell them apart the query is
set aside as a doubt, and doubts are settled together by the exact distance.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosel.kernels import lanes, screen
from evosel.kernels.compiler import jit, step
from evosel.kernels.lanes import BLOCK, FAR, LANES, at_most, greater, if_equal, lesser, load, store
from evosel.kernels.screen import GROUP, LABEL, Subset, Work
from evosel.kernels.table import Floats, Mask, Table, Words, exact_distance

FRIEND, ENEMY = 0, 1
HALF = LANES // 2
MARGIN_ERROR = 1e-3

# The coarse screen pays once there is enough arithmetic to halve, and until its error, which
# grows with the number of columns, leaves too many doubts.
COARSE_FEATURES = 4, 1000
COARSE_INSTANCES = 48


class Sides(NamedTuple):
    spans: Words  # for each block, its least and greatest label and group
    mirror: Words  # for each side and row, HALF minima left by the tiles before the row's own
    doubts: Words  # positions among the queries
    limits: Words  # for each doubt, a float32 h that no row of interest exceeds
    tile: Words  # doubts, gathered
    spare: Words  # two sets of lanes
    exact: Floats  # for each side and lane, the least exact distance so far


@jit(no_cpython_wrapper=True)
def _make_sides(m: int, n: int, q: int) -> Sides:
    return Sides(
        np.empty(4 * (m // BLOCK + 1), np.int32),
        np.empty((m + LANES) * LANES, np.int32),
        np.empty(q, np.int32),
        np.empty(q + LANES, np.int32),
        np.empty((n + 2) * LANES, np.int32),
        np.empty(2 * LANES, np.int32),
        np.empty(2 * LANES, np.float64),
    )


@jit
def count_hits(
    table: Table, features: Mask, instances: Mask, needed: NDArray[np.int64], out: NDArray[np.int64]
) -> None:
    """Write each subset's hits to `out`, or -1 if they are fewer than `needed`."""
    (m, n), q = table.values.shape, len(table.queries)
    work, sides = screen.make_work(m, n), _make_sides(m, n, q)
    for index in range(len(out)):
        hits = 0
        if needed[index] <= q:
            hits = _count(table, work, sides, features, instances, index, needed[index])
        out[index] = hits if hits >= needed[index] else -1


@step
def _count(
    table: Table, work: Work, sides: Sides, features: Mask, instances: Mask, index: int, needed: int
) -> int:
    n_numeric, n_features = screen.keep_features(table, work, features, index)
    n_instances = screen.keep_instances(table, work, instances, index, False)
    if n_features == 0 or n_instances == 0:
        return 0
    zoom, (fewest, most) = 0.0, COARSE_FEATURES
    if fewest <= n_numeric == n_features <= most and n_instances >= COARSE_INSTANCES:
        zoom = screen.coarse_zoom(table, work, n_features)
    while True:
        subset = Subset(n_numeric, n_features, n_instances, zoom)
        hits, n_doubts = _screen_hits(table, work, sides, subset, needed)
        if hits >= 0:
            break
        zoom = 0.0
    if n_doubts and hits + n_doubts >= needed:
        subset = Subset(n_numeric, n_features, n_instances, 0.0)
        hits += _settle(table, work, sides, subset, instances, index, n_doubts, None)
    return hits


@step
def _screen_hits(
    table: Table, work: Work, sides: Sides, subset: Subset, needed: int
) -> tuple[int, int]:
    """Count clear hits and doubts until `needed` is out of reach; -1 if the screen is too coarse."""
    _prepare(table, work, sides, subset)
    q = len(table.queries)
    hits = n_doubts = 0
    for tile in range(len(table.tiles)):
        friend, enemy = _nearest(table, work, sides, subset, tile)
        near, far = lesser(friend, enemy), greater(friend, enemy)
        if subset.zoom:
            reach = screen.coarse_reach(subset, lanes.as_floats(near))
            close = at_most(lanes.as_floats(far), reach)
            reach = lanes.multiply_add(reach, 1 / (subset.zoom * subset.zoom), 0.0)
        else:
            reach = screen.fine_reach(work, subset, near)
            close = at_most(far, reach)
        seen = min((tile + 1) * LANES, q)
        real = (1 << seen - tile * LANES) - 1
        hits += lanes.count_bits(at_most(friend, enemy) & ~close & real)
        n_doubts = _add_doubts(sides, n_doubts, tile, close & real, reach)
        if hits + n_doubts + q - seen < needed:
            break
        if subset.zoom and 4 * n_doubts > seen + 4 * LANES and 4 * seen < q:
            return -1, 0
    return hits, n_doubts


@jit
def find_margins(table: Table, features: Mask, instances: Mask, out: Floats) -> None:
    """Write squared distances to `out`, (sides, subsets, queries), which starts out infinite."""
    (m, n), q = table.values.shape, len(table.queries)
    work, sides = screen.make_work(m, n), _make_sides(m, n, q)
    for index in range(len(features)):
        _margins(table, work, sides, features, instances, index, out)


@step
def _margins(
    table: Table, work: Work, sides: Sides, features: Mask, instances: Mask, index: int, out: Floats
) -> None:
    n_numeric, n_features = screen.keep_features(table, work, features, index)
    n_instances = screen.keep_instances(table, work, instances, index, False)
    if n_features == 0 or n_instances == 0:
        return
    subset = Subset(n_numeric, n_features, n_instances, 0.0)
    _prepare(table, work, sides, subset)
    unit = 2 / (table.scale * table.scale)
    n_doubts = 0
    for tile in range(len(table.tiles)):
        friend, enemy = _nearest(table, work, sides, subset, tile)
        friend, enemy = greater(friend, 0), greater(enemy, 0)
        store(sides.spare, FRIEND * LANES, friend)
        store(sides.spare, ENEMY * LANES, enemy)
        n_real = min(LANES, len(table.queries) - tile * LANES)
        for lane in range(n_real):
            query = table.query_order[tile * LANES + lane]
            out[FRIEND, index, query] = lanes.as_number(sides.spare[FRIEND * LANES + lane]) * unit
            out[ENEMY, index, query] = lanes.as_number(sides.spare[ENEMY * LANES + lane]) * unit
        far = greater(if_equal(friend, FAR, 0, friend), if_equal(enemy, FAR, 0, enemy))
        reach = screen.fine_reach(work, subset, far)  # twice the error beyond `far`
        vague = at_most(lanes.multiply_add(far, 1 + 2 * MARGIN_ERROR, 0.0), reach)
        n_doubts = _add_doubts(sides, n_doubts, tile, vague & (1 << n_real) - 1, reach)
    if n_doubts:
        _settle(table, work, sides, subset, instances, index, n_doubts, out)


@step
def _is_mirrored(table: Table, subset: Subset) -> bool:
    """With every row kept, each pair is met once and serves both its rows."""
    return table.symmetric and subset.n_instances == len(table.values)


@step
def _prepare(table: Table, work: Work, sides: Sides, subset: Subset) -> None:
    screen.pack_rows(table, work, subset)
    size = screen.row_size(subset)
    for block in range(screen.count_blocks(subset)):
        for field in range(2):
            at = block * BLOCK * size + LABEL + field
            low = high = work.rows[at]
            for i in range(1, BLOCK):
                word = work.rows[np.uint64(at + i * size)]
                low, high = min(low, word), max(high, word)
            sides.spans[4 * block + 2 * field], sides.spans[4 * block + 2 * field + 1] = low, high
    if _is_mirrored(table, subset):
        for i in range(len(sides.mirror)):
            sides.mirror[i] = FAR


@step
def _nearest(table: Table, work: Work, sides: Sides, subset: Subset, tile: int) -> tuple[Any, Any]:
    """The least h to a friend and to an enemy. Tiles must come in order."""
    screen.pack_tile(table, work, subset, table.tiles, tile)
    low_label, high_label = lanes.span(load(work.tile, LABEL * LANES))
    low_group, high_group = lanes.span(load(work.tile, GROUP * LANES))
    size, mirrored = screen.row_size(subset), _is_mirrored(table, subset)
    spans, mirror, best = sides.spans, sides.mirror, sides.spare
    plane = len(mirror) >> 1
    store(best, FRIEND * LANES, FAR)
    store(best, ENEMY * LANES, FAR)
    for block in range(tile * LANES // BLOCK if mirrored else 0, screen.count_blocks(subset)):
        if subset.zoom:
            h = screen.coarse_block(work, size, block)
        else:
            h = screen.fine_block(table, work, subset, block)
        at, slot = np.uint32(4 * block), block * BLOCK
        enemies = (spans[at] > high_label) | (spans[at + 1] < low_label)
        friends = (spans[at] == high_label) & (spans[at + 1] == low_label)
        barred = (spans[at + 2] <= high_group) & (spans[at + 3] >= low_group)
        if (enemies | friends) > barred:
            # Rows and queries come sorted by class, so most blocks are all on one side.
            side = ENEMY if enemies else FRIEND
            least = load(best, side * LANES)
            for i in range(BLOCK):
                least = lesser(least, h[i])
            store(best, side * LANES, least)
            if mirrored:
                for i in range(BLOCK):
                    lanes.store_lesser(mirror, side * plane + (slot + i) * HALF, h[i])
        else:
            friend, enemy = load(best, FRIEND * LANES), load(best, ENEMY * LANES)
            labels = load(work.tile, LABEL * LANES)
            for i in range(BLOCK):
                allowed = screen.bar_group(work, (slot + i) * size, h[i])
                label = work.rows[np.uint64((slot + i) * size + LABEL)]
                to_friend = if_equal(labels, label, allowed, FAR)
                to_enemy = if_equal(labels, label, FAR, allowed)
                friend, enemy = lesser(friend, to_friend), lesser(enemy, to_enemy)
                if mirrored:
                    lanes.store_lesser(mirror, FRIEND * plane + (slot + i) * HALF, to_friend)
                    lanes.store_lesser(mirror, ENEMY * plane + (slot + i) * HALF, to_enemy)
            store(best, FRIEND * LANES, friend)
            store(best, ENEMY * LANES, enemy)
    if mirrored:
        for i in range(2 * LANES):
            at = np.uint32(i // LANES * plane + (tile * LANES + i % LANES) * HALF)
            for part in range(HALF):
                best[i] = min(best[i], mirror[at + part])
    return load(best, FRIEND * LANES), load(best, ENEMY * LANES)


@step
def _add_doubts(sides: Sides, n_doubts: int, tile: int, bits: int, limits: Any) -> int:
    store(sides.spare, 0, limits)
    while bits:
        lane = lanes.first_bit(bits)
        sides.doubts[n_doubts], sides.limits[n_doubts] = tile * LANES + lane, sides.spare[lane]
        n_doubts += 1
        bits &= bits - 1
    return n_doubts


@step
def _settle(
    table: Table,
    work: Work,
    sides: Sides,
    subset: Subset,
    instances: Mask,
    index: int,
    n_doubts: int,
    margins: Floats | None,
) -> int:
    """Screen the doubts again and measure each row within reach exactly. Returns their hits."""
    screen.keep_instances(table, work, instances, index, True)
    screen.pack_rows(table, work, subset)
    n, size, exact = len(table.nominal), screen.row_size(subset), sides.exact
    hits = 0
    for first in range(0, n_doubts, LANES):
        n_real = min(LANES, n_doubts - first)
        for lane in range(LANES):
            position = np.uint32(sides.doubts[first + min(lane, n_real - 1)])
            for i in range(subset.n_features + 2):
                column = work.features[i] if i < subset.n_features else n + i - subset.n_features
                word = table.tiles[position // LANES, column, position % LANES]
                sides.tile[column * LANES + lane] = word
            exact[FRIEND * LANES + lane] = exact[ENEMY * LANES + lane] = math.inf
        screen.pack_tile(table, work, subset, sides.tile, 0)
        limits = screen.fine_reach(work, subset, load(sides.limits, first))
        waiting, won = (1 << n_real) - 1, 0
        for block in range(screen.count_blocks(subset)):
            h = screen.fine_block(table, work, subset, block)
            least = h[0]
            for i in range(1, BLOCK):
                least = lesser(least, h[i])
            if at_most(least, limits) & waiting == 0:
                continue
            for slot in range(block * BLOCK, min((block + 1) * BLOCK, subset.n_instances)):
                bits = at_most(h[slot - block * BLOCK], limits) & waiting
                while bits:
                    lane = lanes.first_bit(bits)
                    bits &= bits - 1
                    if work.rows[slot * size + GROUP] == work.tile[GROUP * LANES + lane]:
                        continue
                    query, row = table.query_order[sides.doubts[first + lane]], work.instances[slot]
                    distance = exact_distance(table, work.features, subset.n_features, query, row)
                    is_friend = table.labels[row] == work.tile[LABEL * LANES + lane]
                    own = (FRIEND if is_friend else ENEMY) * LANES + lane
                    if distance < exact[own]:
                        exact[own], other = distance, exact[own ^ LANES]
                        if distance < other:  # rows come in order, so a tie stays with the first
                            won = won & ~(1 << lane) | is_friend << lane
                        # Nothing beats zero: this keeps tables full of duplicates quick.
                        if distance == 0 and (margins is None or other == 0):
                            waiting &= ~(1 << lane)
            if waiting == 0:
                break
        hits += lanes.count_bits(won)
        if margins is not None:
            for lane in range(n_real):
                query = table.query_order[sides.doubts[first + lane]]
                margins[FRIEND, index, query] = exact[FRIEND * LANES + lane]
                margins[ENEMY, index, query] = exact[ENEMY * LANES + lane]
    return hits
