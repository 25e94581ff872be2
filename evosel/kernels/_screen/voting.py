"""The k nearest rows' vote, and whether it hangs on a tie."""

import math
from typing import NamedTuple

import numpy as np

from evosel.kernels._screen import screen
from evosel.kernels._screen.layout import Table, empty_words, exact_distance
from evosel.kernels._screen.screen import Subset, Work
from evosel.kernels._vectors import blocks, lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.lanes import FAR, load, store
from evosel.kernels._vectors.steps import advance, kernel, least, most, pointers, step
from evosel.kernels.points import Floats, Integers, Mask, Words

CLASS_BITS = 2**32 - 1


class Poll(NamedTuple):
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
    votes: Integers  # for each class; this and the next are zero between queries
    edge: Integers  # for each class, candidates about as far away as the k-th


def make_poll(m: int, k: int, n_classes: int, column_error: float) -> Poll:
    return Poll(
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
        votes=np.zeros(n_classes, np.int64),
        edge=np.zeros(n_classes, np.int64),
    )


@kernel
def find_votes(
    table: Table,
    work: Work,
    poll: Poll,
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
    """
    n_subsets, n_classes, tally = tied.size, tally.shape[1], pointers(tally)
    table, work, poll, out = pointers(table), pointers(work), pointers(poll), pointers(labels)
    columns, rows, tied = pointers(features), pointers(instances), pointers(tied)
    for index in range(n_subsets):
        tied[index] |= _vote(table, work, poll, columns, rows, start, stop, out, tally, n_classes)
        columns, rows = advance(columns, table.n_columns), advance(rows, table.n_rows)
        out = advance(out, table.n_queries)


@step
def _vote(
    table: Table,
    work: Work,
    poll: Poll,
    features: Mask,
    instances: Mask,
    start: int,
    stop: int,
    out: Integers,
    tally: Integers,
    n_classes: int,
) -> bool:
    subset = screen.choose(table, work, features, instances, True, True)
    if subset.n_instances == 0:
        return False
    screen.pack_rows(table, work, subset)
    # In float64, |a|^2 - 2ab + |b|^2 on the raw values errs by under (n + 4) 2^-52 (|a|^2 + |b|^2),
    # and |b|^2 <= 2|a|^2 + 2d. So two distances within `blur` (3|a|^2 + 2d) may swap places.
    # The screen's own reach covers that, but for the part of |a|^2 that centering took away.
    blur, offset = (subset.n_features + 4) * poll.column_error, 0.0
    for i in range(subset.n_numeric):
        offset += work.center[i] * work.center[i]
    slack = 3 * blur * offset * table.scale * table.scale
    tied = False
    for first in range(start, stop, LANES):
        screen.pack_tile(table, work, subset, screen.table_tile(table, first))
        _find_candidates(table, work, poll, subset, slack)
        for query in range(first, least(first + LANES, stop)):
            rows = advance(poll.candidates, (query - first) * subset.n_instances)
            count, best, band = poll.n_candidates[query - first], 0, 0.0
            for i in range(count):
                best = _add_vote(poll, table.labels[rows[i]], best)
            contested = (count > poll.k) & (count > (best + CLASS_BITS) >> 32)  # and not unanimous
            if contested:
                band = _measure(table, work, poll, subset, query, rows, count, blur)
                best = _recount(table, poll, rows, count)
            out[query] = -best & CLASS_BITS if count else -1
            for i in range(count * (n_classes > 0)):
                label = table.labels[rows[i]]
                tally[query * n_classes + label] = least(poll.votes[label], poll.k)
            if contested > tied:
                tied = _may_lose(table, poll, rows, count, out[query], band)
            _clear(table, poll, rows, count)
    return tied


@step
def _find_candidates(table: Table, work: Work, poll: Poll, subset: Subset, slack: float) -> None:
    n_instances, kth = subset.n_instances, (poll.k - 1) * LANES
    for rank in range(poll.k):
        store(poll.ranks, rank * LANES, FAR)
    for block in range((n_instances + BLOCK - 1) // BLOCK):
        screened = advance(poll.screened, block * BLOCK * LANES)
        screen.measure(table, work, subset, block * BLOCK, screened)
        for copy in range(n_instances - block * BLOCK, BLOCK):
            store(screened, copy * LANES, FAR)
        h = blocks.load_block(screened, 0)
        store(poll.minima, block * LANES, blocks.least_of(h))
        for rank in range(poll.k - 1):  # an insertion sort without branches
            h = blocks.sink_least(poll.ranks, rank * LANES, h)
        store(poll.ranks, kth, lanes.lesser(blocks.least_of(h), load(poll.ranks, kth)))
    limits = lanes.lesser(screen.reach(work, subset, load(poll.ranks, kth), slack), FAR - 1)
    n_slots = 0
    for block in range((n_instances + BLOCK - 1) // BLOCK):
        if lanes.at_most(load(poll.minima, block * LANES), limits):
            for slot in range(block * BLOCK, (block + 1) * BLOCK):
                poll.slots[n_slots] = slot
                n_slots += lanes.at_most(load(poll.screened, slot * LANES), limits) != 0
    store(poll.n_candidates, 0, 0)
    for i in range(n_slots):
        slot = poll.slots[i]
        bits = lanes.at_most(load(poll.screened, slot * LANES), limits)
        while bits:
            lane = lanes.first_bit(bits)
            bits &= bits - 1
            count = poll.n_candidates[lane]
            poll.candidates[lane * n_instances + count] = work.instances[slot]
            poll.n_candidates[lane] = count + 1


@step
def _add_vote(poll: Poll, label: int, best: int) -> int:
    """Count a vote. `best` ranks the leader by votes and then lowest class; returns the new one."""
    poll.votes[label] += 1
    return most(best, (poll.votes[label] << 32) - label)


@step
def _clear(table: Table, poll: Poll, rows: Words, count: int) -> None:
    for i in range(count):
        label = table.labels[rows[i]]
        poll.votes[label] = poll.edge[label] = 0


@step
def _measure(
    table: Table,
    work: Work,
    poll: Poll,
    subset: Subset,
    query: int,
    rows: Words,
    count: int,
    blur: float,
) -> float:
    """Fill `poll.exact` and `poll.nearest`. Returns how near the k-th a distance counts as tied."""
    for rank in range(poll.k):
        poll.nearest[rank] = math.inf
    for i in range(count):
        rising = exact_distance(table, work.features, subset.n_features, query, rows[i])
        poll.exact[i] = rising
        for rank in range(poll.k):
            if rising < poll.nearest[rank]:
                poll.nearest[rank], rising = rising, poll.nearest[rank]
    length = 0.0
    for i in range(subset.n_numeric):
        value = table.queries[query * table.n_columns + work.columns[i]]
        length += value * value
    return blur * (3 * length + 2 * poll.nearest[poll.k - 1])


@step
def _recount(table: Table, poll: Poll, rows: Words, count: int) -> int:
    """Let only the k exactly nearest candidates vote. Returns the leader's rank."""
    _clear(table, poll, rows, count)
    last = poll.nearest[poll.k - 1]
    best = seats = 0  # seats for those exactly as far away as the k-th
    for rank in range(poll.k):
        seats += poll.nearest[rank] == last
    for i in range(count):
        seats -= poll.exact[i] == last
        if (poll.exact[i] < last) | ((poll.exact[i] == last) & (seats >= 0)):
            best = _add_vote(poll, table.labels[rows[i]], best)
    return best


@step
def _may_lose(table: Table, poll: Poll, rows: Words, count: int, winner: int, band: float) -> bool:
    """Whether another class would win, if its rows on the edge took all the seats they could."""
    _clear(table, poll, rows, count)
    last, seats, n_edge = poll.nearest[poll.k - 1], poll.k, 0
    for i in range(count):
        label = table.labels[rows[i]]
        seated, in_reach = poll.exact[i] < last - band, poll.exact[i] <= last + band
        poll.votes[label] += seated
        poll.edge[label] += in_reach > seated
        seats, n_edge = seats - seated, n_edge + (in_reach > seated)
    may_lose = False
    for i in range(count):
        rival = table.labels[rows[i]]
        taken = least(seats, poll.edge[rival])
        left = most(seats - taken - (n_edge - poll.edge[rival] - poll.edge[winner]), 0)
        lead = poll.votes[rival] + taken - poll.votes[winner] - left
        may_lose |= (rival != winner) & (lead + (rival < winner) > 0)
    return may_lose
