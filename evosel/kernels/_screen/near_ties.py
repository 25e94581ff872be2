"""Settles exactly the queries whose nearest friend and enemy the screen could not tell apart."""

import math
from typing import Any, NamedTuple

import numpy as np

from evosel.kernels._screen import screen
from evosel.kernels._screen.layout import Table, empty_words, exact_distance
from evosel.kernels._screen.screen import LABEL, Subset, Work
from evosel.kernels._vectors import blocks, lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.lanes import FAR, at_most, lesser, load, store
from evosel.kernels._vectors.steps import advance, least, step
from evosel.kernels.points import Floats, Integers, Mask, Words

FRIEND, ENEMY = 0, LANES  # where each side's lanes begin
REORDER_FROM = 2 * LANES  # doubts; with fewer, packing the rows again costs more than it can save


class Doubts(NamedTuple):
    positions: Integers  # among the queries
    limits: Words  # for each, an h that no row of interest exceeds
    tile: Words  # some of them, gathered
    screened: Words  # h from the tile to one block
    exact: Floats  # for each side and lane, the least exact distance so far
    winners: Integers  # for each lane, the nearest row so far


def make_doubts(n: int, q: int) -> Doubts:
    return Doubts(
        positions=np.empty(q, np.int64),
        limits=np.empty(q + LANES, np.int32),
        tile=np.zeros((n + 2) * LANES, np.int32),
        screened=empty_words(BLOCK * LANES),
        exact=np.empty(2 * LANES),
        winners=np.empty(LANES, np.int64),
    )


@step
def add_doubts(doubts: Doubts, count: int, first: int, bits: int, limits: Any) -> int:
    """Add some lanes of the tile at `first` to the `count` doubts there are. Returns the total."""
    store(doubts.screened, 0, limits)
    while bits:
        lane = lanes.first_bit(bits)
        bits &= bits - 1
        doubts.positions[count], doubts.limits[count] = first + lane, doubts.screened[lane]
        count += 1
    return count


@step
def settle(
    table: Table,
    work: Work,
    doubts: Doubts,
    subset: Subset,
    instances: Mask,
    count: int,
    measuring: bool,
    margins: Floats,
) -> int:
    """Return the doubts' hits or, if `measuring`, write their `margins`, (2, queries)."""
    hits, in_row_order = 0, count >= REORDER_FROM
    if in_row_order:
        screen.keep_instances(table, work, instances, True)
        screen.pack_rows(table, work, subset)
    for first in range(0, count, LANES):
        n_real = least(LANES, count - first)
        _gather(table, work, doubts, subset, first, n_real)
        hits += _settle_tile(table, work, doubts, subset, first, n_real, measuring, in_row_order)
        for lane in range(n_real * measuring):
            query = table.query_order[doubts.positions[first + lane]]
            margins[query] = doubts.exact[FRIEND + lane]
            margins[table.n_queries + query] = doubts.exact[ENEMY + lane]
    return hits


@step
def _gather(
    table: Table, work: Work, doubts: Doubts, subset: Subset, first: int, n_real: int
) -> None:
    n = table.n_columns
    for lane in range(n_real):
        position = doubts.positions[first + lane]
        source = advance(screen.table_tile(table, position & -LANES), position % LANES)
        for i in range(subset.n_features + 2):
            column = work.features[i] if i < subset.n_features else n + i - subset.n_features
            doubts.tile[column * LANES + lane] = source[column * LANES]
        doubts.exact[FRIEND + lane] = doubts.exact[ENEMY + lane] = math.inf
    screen.pack_tile(table, work, subset, doubts.tile)


@step
def _settle_tile(
    table: Table,
    work: Work,
    doubts: Doubts,
    subset: Subset,
    first: int,
    n_real: int,
    measuring: bool,
    in_row_order: bool,
) -> int:
    """Screen a tile of doubts again, and measure each row within reach exactly. Returns hits."""
    waiting, won, exact = (1 << n_real) - 1, 0, doubts.exact
    for slot in range(0, subset.n_instances, BLOCK):
        screen.measure(table, work, subset, slot, doubts.screened)
        limits = lesser(load(doubts.limits, first), FAR - 1)
        if at_most(blocks.least_of(blocks.load_block(doubts.screened, 0)), limits) & waiting == 0:
            continue
        for i in range(least(BLOCK, subset.n_instances - slot)):
            bits = at_most(load(doubts.screened, i * LANES), limits) & waiting
            while bits:
                lane, row = lanes.first_bit(bits), work.instances[slot + i]
                bits &= bits - 1
                query = table.query_order[doubts.positions[first + lane]]
                distance = exact_distance(table, work.features, subset.n_features, query, row)
                is_enemy = table.labels[row] != work.tile[LABEL * LANES + lane]
                own = ENEMY * is_enemy + lane
                before, other = exact[own], exact[own ^ ENEMY]
                nearest = before if before < other else other
                if (distance < nearest) | ((distance == nearest) & (row < doubts.winners[lane])):
                    doubts.winners[lane], won = row, (won | 1 << lane) ^ (is_enemy << lane)
                exact[own] = distance if distance < before else before
                # No later row beats zero: this keeps tables full of duplicates quick.
                if in_row_order & (distance == 0) & ((other == 0) >= measuring):
                    waiting &= ~(1 << lane)
        if waiting == 0:
            break
    return lanes.count_bits(won)
