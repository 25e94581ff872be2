"""Settles exactly the queries whose nearest friend and enemy the screen could not tell apart."""

import math
from typing import Any, NamedTuple

import numpy as np

from evosel.kernels._screen import screen
from evosel.kernels._screen.layout import TiledTable, empty_words, exact_distance
from evosel.kernels._screen.screen import LABEL, Packed, SubsetShape
from evosel.kernels._vectors import blocks, lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.lanes import FAR, at_most, lesser, load, store
from evosel.kernels._vectors.steps import advance, least, step
from evosel.kernels.points import Floats, Integers, Mask, Words

FRIEND, ENEMY = 0, LANES  # where each side's lanes begin
REORDER_FROM = (
    2 * LANES
)  # near ties; with fewer, packing the rows again costs more than it can save


class NearTies(NamedTuple):
    """The queries that are set aside, and working space to settle them."""

    positions: Integers  # among the queries
    limits: Words  # for each, an h that no row of interest exceeds
    tile: Words  # some of them, gathered
    screened: Words  # h from the tile to one block
    exact: Floats  # for each side and lane, the least exact distance so far
    winners: Integers  # for each lane, the nearest row so far


def make_near_ties(n: int, q: int) -> NearTies:
    return NearTies(
        positions=np.empty(q, np.int64),
        limits=np.empty(q + LANES, np.int32),
        tile=np.zeros((n + 2) * LANES, np.int32),
        screened=empty_words(BLOCK * LANES),
        exact=np.empty(2 * LANES),
        winners=np.empty(LANES, np.int64),
    )


@step
def add_near_ties(ties: NearTies, count: int, first: int, bits: int, limits: Any) -> int:
    """Add some lanes of the tile at `first` to the `count` near ties. Returns the total."""
    store(ties.screened, 0, limits)
    while bits:
        lane = lanes.first_bit(bits)
        bits &= bits - 1
        ties.positions[count], ties.limits[count] = first + lane, ties.screened[lane]
        count += 1
    return count


@step
def settle(
    table: TiledTable,
    packed: Packed,
    ties: NearTies,
    subset: SubsetShape,
    instances: Mask,
    count: int,
    measuring: bool,
    margins: Floats,
) -> int:
    """Return the near ties' hits or, if `measuring`, write their `margins`, (2, queries)."""
    hits, in_row_order = 0, count >= REORDER_FROM
    if in_row_order:
        screen.keep_instances(table, packed, instances, True)
        screen.pack_rows(table, packed, subset)
    for first in range(0, count, LANES):
        n_real = least(LANES, count - first)
        _gather(table, packed, ties, subset, first, n_real)
        hits += _settle_tile(table, packed, ties, subset, first, n_real, measuring, in_row_order)
        for lane in range(n_real if measuring else 0):
            query = table.query_order[ties.positions[first + lane]]
            margins[query] = ties.exact[FRIEND + lane]
            margins[table.n_queries + query] = ties.exact[ENEMY + lane]
    return hits


@step
def _gather(
    table: TiledTable, packed: Packed, ties: NearTies, subset: SubsetShape, first: int, n_real: int
) -> None:
    n = table.n_columns
    for lane in range(n_real):
        position = ties.positions[first + lane]
        source = advance(screen.table_tile(table, position & -LANES), position % LANES)
        for i in range(subset.n_features + 2):
            column = packed.features[i] if i < subset.n_features else n + i - subset.n_features
            ties.tile[column * LANES + lane] = source[column * LANES]
        ties.exact[FRIEND + lane] = ties.exact[ENEMY + lane] = math.inf
    screen.pack_tile(table, packed, subset, ties.tile)


@step
def _settle_tile(
    table: TiledTable,
    packed: Packed,
    ties: NearTies,
    subset: SubsetShape,
    first: int,
    n_real: int,
    measuring: bool,
    in_row_order: bool,
) -> int:
    """Screen a tile of near ties again, and measure each row within reach exactly. Returns hits."""
    waiting, won, exact = (1 << n_real) - 1, 0, ties.exact
    for slot in range(0, subset.n_instances, BLOCK):
        screen.measure(table, packed, subset, slot, ties.screened)
        limits = lesser(load(ties.limits, first), FAR - 1)
        if at_most(blocks.least_of(blocks.load_block(ties.screened, 0)), limits) & waiting == 0:
            continue
        for i in range(least(BLOCK, subset.n_instances - slot)):
            bits = at_most(load(ties.screened, i * LANES), limits) & waiting
            while bits:
                lane, row = lanes.first_bit(bits), packed.instances[slot + i]
                bits &= bits - 1
                query = table.query_order[ties.positions[first + lane]]
                distance = exact_distance(table, packed.features, subset.n_features, query, row)
                is_enemy = table.labels[row] != packed.tile[LABEL * LANES + lane]
                own = ENEMY * is_enemy + lane
                before, other = exact[own], exact[own ^ ENEMY]
                nearest = before if before < other else other
                if (distance < nearest) | ((distance == nearest) & (row < ties.winners[lane])):
                    ties.winners[lane] = row
                    won = won & ~(1 << lane) if is_enemy else won | 1 << lane
                exact[own] = distance if distance < before else before
                # No later row beats zero: this keeps tables full of duplicates quick.
                if in_row_order & (distance == 0) & ((other == 0) | (not measuring)):
                    waiting &= ~(1 << lane)
        if waiting == 0:
            break
    return lanes.count_bits(won)
