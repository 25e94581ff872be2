"""The k nearest rows' vote, and whether it hangs on a tie."""

import math
from typing import NamedTuple

import numpy as np

from evosel.kernels._screen import screen
from evosel.kernels._screen.layout import TiledTable, empty_words, exact_distance
from evosel.kernels._screen.screen import Packed, SubsetShape
from evosel.kernels._vectors import blocks, lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.lanes import FAR, load, store
from evosel.kernels._vectors.steps import advance, kernel, least, most, pointers, step
from evosel.kernels.points import Floats, Integers, Mask, Words

CLASS_BITS = 2**32 - 1  # a leader is one integer: its votes times 2^32, less its class


class Votes(NamedTuple):
    """Working space for the vote of one tile of queries."""

    k: int
    column_error: float  # the relative error that a column may add in another program
    screened: Words  # h from the tile to every kept row
    minima: Words  # the least of them in each block
    ranks: Words  # each lane's k least h, in order
    slots: Integers  # the kept rows that are a candidate for some lane
    candidates: Words  # for each lane, the rows that may be among its k nearest, in order
    n_candidates: Words
    exact: Floats  # one lane's distances to its candidates
    nearest: Floats  # the k least of them, in order
    counts: Integers  # for each class; this and the next are zero between queries
    edge: Integers  # for each class, candidates about as far away as the k-th


def make_votes(m: int, k: int, n_classes: int, column_error: float) -> Votes:
    return Votes(
        k=k,
        column_error=column_error,
        screened=empty_words((m + BLOCK) * LANES),
        minima=empty_words((m // BLOCK + 1) * LANES),
        ranks=empty_words(k * LANES),
        slots=np.empty(m + BLOCK, np.int64),
        candidates=np.empty(m * LANES, np.int32),
        n_candidates=np.empty(LANES, np.int32),
        exact=np.empty(m),
        nearest=np.empty(k),
        counts=np.zeros(n_classes, np.int64),
        edge=np.zeros(n_classes, np.int64),
    )


@kernel
def find_votes(
    table: TiledTable,
    packed: Packed,
    votes: Votes,
    features: Mask,
    instances: Mask,
    start: int,
    stop: int,
    labels: Integers,
    tied: Mask,
    tally: Integers,
) -> None:
    """Vote on queries `start` to `stop`, in order. `labels` starts at -1, and `tied` false.

    If `tally`, (queries, classes), has any columns, it starts at 0 and gets one subset's votes.
    `tied` then says whether any of those votes may change, and not only the winner.
    """
    n_subsets, n_classes, tally = tied.size, tally.shape[1], pointers(tally)
    table, packed, votes, out = pointers(table), pointers(packed), pointers(votes), pointers(labels)
    columns, rows, tied = pointers(features), pointers(instances), pointers(tied)
    for index in range(n_subsets):
        tied[index] |= _vote(
            table, packed, votes, columns, rows, start, stop, out, tally, n_classes
        )
        columns, rows = advance(columns, table.n_columns), advance(rows, table.n_rows)
        out = advance(out, table.n_queries)


@step
def _vote(
    table: TiledTable,
    packed: Packed,
    votes: Votes,
    features: Mask,
    instances: Mask,
    start: int,
    stop: int,
    out: Integers,
    tally: Integers,
    n_classes: int,
) -> bool:
    subset = screen.choose(table, packed, features, instances, True, False)
    if subset.n_instances == 0:
        return False
    screen.pack_rows(table, packed, subset)
    # In float64, |a|^2 - 2ab + |b|^2 on the raw values errs by under (n + 4) 2^-52 (|a|^2 + |b|^2),
    # and |b|^2 <= 2|a|^2 + 2d. So two distances within `error` (3|a|^2 + 2d) may swap places.
    # The screen's own reach covers that, but for the part of |a|^2 that centering took away.
    error, offset = (subset.n_features + 4) * votes.column_error, 0.0
    for i in range(subset.n_numeric):
        offset += packed.center[i] * packed.center[i]
    slack = 3 * error * offset * table.scale * table.scale
    tied = False
    for first in range(start, stop, LANES):
        screen.pack_tile(table, packed, subset, screen.table_tile(table, first))
        _find_candidates(table, packed, votes, subset, slack)
        for query in range(first, least(first + LANES, stop)):
            rows = advance(votes.candidates, (query - first) * subset.n_instances)
            count, leader, margin = votes.n_candidates[query - first], 0, 0.0
            for i in range(count):
                leader = _add_vote(votes, table.labels[rows[i]], leader)
            unanimous = count == (leader + CLASS_BITS) >> 32
            contested = (count > votes.k) & (not unanimous)
            if contested:
                margin = _measure(table, packed, votes, subset, query, rows, count, error)
                leader = _recount(table, votes, rows, count)
            out[query] = -leader & CLASS_BITS if count else -1
            for i in range(count if n_classes else 0):
                label = table.labels[rows[i]]
                tally[query * n_classes + label] = least(votes.counts[label], votes.k)
            if contested & (not tied):
                tied = _may_change(table, votes, rows, count, out[query], margin, n_classes > 0)
            _clear(table, votes, rows, count)
    return tied


@step
def _find_candidates(
    table: TiledTable, packed: Packed, votes: Votes, subset: SubsetShape, slack: float
) -> None:
    n_instances, kth = subset.n_instances, (votes.k - 1) * LANES
    for rank in range(votes.k):
        store(votes.ranks, rank * LANES, FAR)
    for block in range((n_instances + BLOCK - 1) // BLOCK):
        screened = advance(votes.screened, block * BLOCK * LANES)
        screen.measure(table, packed, subset, block * BLOCK, screened)
        for copy in range(n_instances - block * BLOCK, BLOCK):
            store(screened, copy * LANES, FAR)
        h = blocks.load_block(screened, 0)
        store(votes.minima, block * LANES, blocks.least_of(h))
        for rank in range(votes.k - 1):  # an insertion sort without branches
            h = blocks.sink_least(votes.ranks, rank * LANES, h)
        store(votes.ranks, kth, lanes.lesser(blocks.least_of(h), load(votes.ranks, kth)))
    limits = lanes.lesser(screen.reach(packed, subset, load(votes.ranks, kth), slack), FAR - 1)
    n_slots = 0
    for block in range((n_instances + BLOCK - 1) // BLOCK):
        if lanes.at_most(load(votes.minima, block * LANES), limits):
            for slot in range(block * BLOCK, (block + 1) * BLOCK):
                votes.slots[n_slots] = slot
                n_slots += lanes.at_most(load(votes.screened, slot * LANES), limits) != 0
    store(votes.n_candidates, 0, 0)
    for i in range(n_slots):
        slot = votes.slots[i]
        bits = lanes.at_most(load(votes.screened, slot * LANES), limits)
        while bits:
            lane = lanes.first_bit(bits)
            bits &= bits - 1
            count = votes.n_candidates[lane]
            votes.candidates[lane * n_instances + count] = packed.instances[slot]
            votes.n_candidates[lane] = count + 1


@step
def _add_vote(votes: Votes, label: int, leader: int) -> int:
    """Count a vote. Returns the new leader: the most votes, and then the lowest class."""
    votes.counts[label] += 1
    return most(leader, (votes.counts[label] << 32) - label)


@step
def _clear(table: TiledTable, votes: Votes, rows: Words, count: int) -> None:
    for i in range(count):
        label = table.labels[rows[i]]
        votes.counts[label] = votes.edge[label] = 0


@step
def _measure(
    table: TiledTable,
    packed: Packed,
    votes: Votes,
    subset: SubsetShape,
    query: int,
    rows: Words,
    count: int,
    error: float,
) -> float:
    """Fill `votes.exact` and `votes.nearest`. Returns how far from the k-th still ties."""
    for rank in range(votes.k):
        votes.nearest[rank] = math.inf
    for i in range(count):
        rising = exact_distance(table, packed.features, subset.n_features, query, rows[i])
        votes.exact[i] = rising
        for rank in range(votes.k):
            if rising < votes.nearest[rank]:
                votes.nearest[rank], rising = rising, votes.nearest[rank]
    length = 0.0
    for i in range(subset.n_numeric):
        value = table.queries[query * table.n_columns + packed.columns[i]]
        length += value * value
    return error * (3 * length + 2 * votes.nearest[votes.k - 1])


@step
def _recount(table: TiledTable, votes: Votes, rows: Words, count: int) -> int:
    """Let only the k exactly nearest candidates vote. Returns the leader's rank."""
    _clear(table, votes, rows, count)
    last = votes.nearest[votes.k - 1]
    leader = spare = 0  # the votes left for those exactly as far away as the k-th
    for rank in range(votes.k):
        spare += votes.nearest[rank] == last
    for i in range(count):
        spare -= votes.exact[i] == last
        if (votes.exact[i] < last) | ((votes.exact[i] == last) & (spare >= 0)):
            leader = _add_vote(votes, table.labels[rows[i]], leader)
    return leader


@step
def _may_change(
    table: TiledTable,
    votes: Votes,
    rows: Words,
    count: int,
    winner: int,
    margin: float,
    every_vote_matters: bool,
) -> bool:
    """Whether another class would win, if its rows on the edge cast all the votes left.

    If every vote matters, it is enough that unlike classes compete for those.
    """
    _clear(table, votes, rows, count)
    last, spare, n_edge = votes.nearest[votes.k - 1], votes.k, 0
    for i in range(count):
        label = table.labels[rows[i]]
        is_sure, in_reach = votes.exact[i] < last - margin, votes.exact[i] <= last + margin
        votes.counts[label] += is_sure
        votes.edge[label] += in_reach & (not is_sure)
        spare, n_edge = spare - is_sure, n_edge + (in_reach & (not is_sure))
    may_change, is_crowded = False, every_vote_matters & (n_edge > spare)
    for i in range(count):
        rival = table.labels[rows[i]]
        taken = least(spare, votes.edge[rival])
        left = most(spare - taken - (n_edge - votes.edge[rival] - votes.edge[winner]), 0)
        lead = votes.counts[rival] + taken - votes.counts[winner] - left
        may_change |= (rival != winner) & (lead + (rival < winner) > 0)
        may_change |= is_crowded & (votes.edge[rival] > 0) & (votes.edge[rival] < n_edge)
    return may_change
