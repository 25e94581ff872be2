"""The k nearest rows' vote, and whether it hangs on a tie."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosel.kernels import lanes, screen
from evosel.kernels.compiler import jit, step
from evosel.kernels.lanes import BLOCK, FAR, LANES, load, store
from evosel.kernels.screen import Subset, Work
from evosel.kernels.table import Floats, Mask, Table, Words, exact_distance


class Poll(NamedTuple):
    screened: Words  # h from the tile to every kept row
    least: Words  # each lane's k least h, in order
    slots: Words  # the kept rows that are a candidate for some lane
    candidates: Words  # for each lane, the rows that may be among its k nearest, in order
    n_candidates: Words
    exact: Floats  # one lane's distances to its candidates
    nearest: Floats  # the k least of them, in order
    votes: Words  # for each class; these two are zero between queries
    edge: Words  # for each class, candidates about as far away as the k-th


@jit
def find_votes(
    table: Table,
    features: Mask,
    instances: Mask,
    k: int,
    n_classes: int,
    out: NDArray[np.int64],
    tied: Mask,
) -> None:
    """Write to `out`, which starts at -1, and to `tied`. The table must be in row order."""
    m, n = table.values.shape
    work = screen.make_work(m, n)
    poll = Poll(
        np.empty((m + BLOCK) * LANES, np.int32),
        np.empty(k * LANES, np.int32),
        np.empty(m + 1, np.int32),
        np.empty(m * LANES, np.int32),
        np.empty(LANES, np.int32),
        np.empty(m, np.float64),
        np.empty(k, np.float64),
        np.empty(n_classes, np.int32),
        np.empty(n_classes, np.int32),
    )
    for label in range(n_classes):
        poll.votes[label] = poll.edge[label] = 0
    for index in range(len(features)):
        tied[index] = _vote(table, work, poll, features, instances, index, out)


@step
def _vote(
    table: Table,
    work: Work,
    poll: Poll,
    features: Mask,
    instances: Mask,
    index: int,
    out: NDArray[np.int64],
) -> bool:
    n_numeric, n_features = screen.keep_features(table, work, features, index)
    n_instances = screen.keep_instances(table, work, instances, index, True)
    if n_features == 0 or n_instances == 0:
        return False
    subset = Subset(n_numeric, n_features, n_instances, 0.0)
    screen.pack_rows(table, work, subset)
    # In float64, |a|^2 - 2ab + |b|^2 on the raw values errs by under (n + 4) 2^-52 (|a|^2 + |b|^2),
    # and |b|^2 <= 2|a|^2 + 2d. So two distances within `blur` (3|a|^2 + 2d) may swap places.
    # The screen's own reach covers that, but for the part of |a|^2 that centering took away.
    blur = (n_features + 4) * 2.0**-51
    offset = 0.0
    for i in range(n_numeric):
        offset += table.center[work.columns[i]] * table.center[work.columns[i]]
    slack = 3 * blur * offset * table.scale * table.scale
    tied = False
    for tile in range(len(table.tiles)):
        screen.pack_tile(table, work, subset, table.tiles, tile)
        _find_candidates(table, work, poll, subset, slack)
        for lane in range(min(LANES, len(table.queries) - tile * LANES)):
            query = tile * LANES + lane
            start = lane * n_instances
            stop = start + poll.n_candidates[lane]
            winner = _leader(table, poll, start, stop)
            if stop - start > len(poll.nearest) and poll.votes[winner] < stop - start:
                _clear(table, poll, start, stop)
                winner, close = _recount(table, work, poll, subset, query, start, stop, blur)
                tied |= close
            _clear(table, poll, start, stop)
            out[index, query] = winner
    return tied


@step
def _find_candidates(table: Table, work: Work, poll: Poll, subset: Subset, slack: float) -> None:
    k, size = len(poll.nearest), screen.row_size(subset)
    for rank in range(k):
        store(poll.least, rank * LANES, FAR)
    for block in range(screen.count_blocks(subset)):
        h = screen.fine_block(table, work, subset, block)
        for i in range(BLOCK):
            slot = block * BLOCK + i
            allowed = screen.bar_group(work, slot * size, h[i])
            store(poll.screened, slot * LANES, allowed)
    for slot in range(subset.n_instances):
        rising = load(poll.screened, slot * LANES)
        for rank in range(k):  # an insertion sort without branches
            held = load(poll.least, rank * LANES)
            store(poll.least, rank * LANES, lanes.lesser(held, rising))
            rising = lanes.greater(held, rising)
    reach = screen.fine_reach(work, subset, load(poll.least, (k - 1) * LANES))
    limits = lanes.lesser(lanes.multiply_add(reach, 1.0, slack), FAR - 1)
    n_slots = 0
    for slot in range(subset.n_instances):
        poll.slots[np.uint32(n_slots)] = slot
        n_slots += lanes.at_most(load(poll.screened, slot * LANES), limits) != 0
    store(poll.n_candidates, 0, 0)
    for i in range(n_slots):
        slot = poll.slots[i]
        bits = lanes.at_most(load(poll.screened, slot * LANES), limits)
        while bits:
            lane = lanes.first_bit(bits)
            bits &= bits - 1
            at = np.uint64(lane * subset.n_instances + poll.n_candidates[lane])
            poll.candidates[at] = work.instances[slot]
            poll.n_candidates[lane] += 1


@step
def _label(table: Table, poll: Poll, i: int) -> np.uint32:
    return np.uint32(table.labels[np.uint32(poll.candidates[np.uint64(i)])])


@step
def _add_vote(poll: Poll, label: np.uint32, best: int) -> int:
    """Count a vote. `best` ranks the leader by votes and then lowest class; returns the new one."""
    poll.votes[label] += 1
    return max(best, (int(poll.votes[label]) << 32) - int(label))


@step
def _leader(table: Table, poll: Poll, start: int, stop: int) -> int:
    """Let every candidate vote."""
    best = 0
    for i in range(start, stop):
        best = _add_vote(poll, _label(table, poll, i), best)
    return -best & 0xFFFFFFFF if best else -1


@step
def _clear(table: Table, poll: Poll, start: int, stop: int) -> None:
    for i in range(start, stop):
        label = _label(table, poll, i)
        poll.votes[label] = poll.edge[label] = 0


@step
def _recount(
    table: Table,
    work: Work,
    poll: Poll,
    subset: Subset,
    query: int,
    start: int,
    stop: int,
    blur: float,
) -> tuple[int, bool]:
    """The vote of the k exactly nearest candidates, and whether rounding could change it."""
    k, exact, nearest = len(poll.nearest), poll.exact, poll.nearest
    for rank in range(k):
        nearest[rank] = math.inf
    for i in range(start, stop):
        rising = exact_distance(table, work.features, subset.n_features, query, poll.candidates[i])
        exact[i - start] = rising
        for rank in range(k):
            if rising < nearest[rank]:
                nearest[rank], rising = rising, nearest[rank]
    last, length = nearest[k - 1], 0.0
    for i in range(subset.n_numeric):
        length += table.queries[query, work.columns[i]] * table.queries[query, work.columns[i]]
    band = blur * (3 * length + 2 * last)

    best = n_equal = 0
    for rank in range(k):
        n_equal += nearest[rank] == last
    for i in range(start, stop):
        if exact[i - start] < last or (exact[i - start] == last and n_equal > 0):
            n_equal -= exact[i - start] == last
            best = _add_vote(poll, _label(table, poll, i), best)
    winner = -best & 0xFFFFFFFF

    # Those clearly nearer than the k-th keep their seats; any on the edge might take the others.
    _clear(table, poll, start, stop)
    seats, n_edge = k, 0
    for i in range(start, stop):
        if exact[i - start] < last - band:
            poll.votes[_label(table, poll, i)] += 1
            seats -= 1
        elif exact[i - start] <= last + band:
            poll.edge[_label(table, poll, i)] += 1
            n_edge += 1
    for i in range(start, stop):
        rival = int(_label(table, poll, i))
        taken = min(seats, int(poll.edge[rival]))
        left = max(0, seats - taken - (n_edge - poll.edge[rival] - poll.edge[winner]))
        lead = poll.votes[rival] + taken - poll.votes[winner] - left
        if rival != winner and lead + (rival < winner) > 0:
            return winner, True
    return winner, False
