"""The direct search: every distance in float64, for any metric and weights, in ordinary numba.

Queries are taken a tile at a time, with one query to a lane. The innermost loops run over the
lanes, so the compiler can vectorise them while each sum still follows the columns' order.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosel.kernels.compiler import jit
from evosel.kernels.metrics import Columns, error_per_column, transform
from evosel.kernels.points import (
    CheckTime,
    Cost,
    Floats,
    Integers,
    Mask,
    Points,
    Rows,
    Words,
    paced,
    piece_length,
    pieces,
    read_only,
)

_COST = Cost(per_column=8, besides=128)
_TILE = 128  # queries
_COLUMNS_AT_ONCE = 4
_MOST_DISTANCES = 2**22  # held at once in float64


class _Job(NamedTuple):
    rows: Rows
    queries: Rows
    nominal: Mask
    cosine: bool
    manhattan: bool
    column_error: float


class _Subset(NamedTuple):
    """One subset's transformed rows, and room for a tile of queries."""

    columns: Columns
    rows: Integers
    points: Floats  # (rows, width); the width is padded with zeros
    caps: Floats  # (width,): the widest gap that counts, which is finite for a nominal column
    queries: Floats  # (_TILE, width)
    tile: Floats  # (width, _TILE): the same, transposed
    labels: Words  # (_TILE,), as is `groups`
    groups: Words


class DirectSearch:
    """Answers what `Neighbors` is asked, from checked arguments. `weights` may be None."""

    def __init__(self, points: Points, metric: str, check_time: CheckTime) -> None:
        self.points, self.check_time = points, check_time
        self._job = _Job(
            rows=points.rows.read_only(),
            queries=points.queries.read_only(),
            nominal=read_only(points.nominal),
            cosine=metric == "cosine",
            manhattan=metric == "manhattan",
            column_error=error_per_column(metric),
        )

    def count(
        self, features: Mask, instances: Mask, needed: Integers | None, weights: Floats | None
    ) -> Integers:
        hits, no_margins = np.zeros(len(features), np.int64), np.empty((0, 2, 0))
        needed = np.zeros_like(hits) if needed is None else needed
        for part, batch, start, stop in self._pieces(features, instances, weights):
            _compare_sides(self._job, *batch, start, stop, needed[part], hits[part], no_margins)
        return np.where(hits < needed, -1, hits)

    def margins(self, features: Mask, instances: Mask) -> Floats:
        out = np.full((len(features), 2, self.points.shape[2]), np.inf)
        needed, hits = np.zeros((2, len(features)), np.int64)
        for part, batch, start, stop in self._pieces(features, instances, None):
            _compare_sides(self._job, *batch, start, stop, needed[part], hits[part], out[part])
        return out * out if self._job.manhattan else out

    def vote(
        self, features: Mask, instances: Mask, k: int, weights: Floats | None, tally: Integers
    ) -> tuple[Integers, Mask]:
        winners = np.full((len(features), self.points.shape[2]), -1, np.int64)
        tied = np.zeros(len(features), bool)
        votes = np.empty((_TILE, int(self.points.rows.labels.max()) + 1), np.int64)
        for part, batch, start, stop in self._pieces(features, instances, weights):
            _vote(self._job, *batch, start, stop, k, votes, winners[part], tied[part], tally)
        return winners, tied

    def distances(self, features: Mask, rows: Integers) -> NDArray[np.float32]:
        q = self.points.shape[2]
        out = np.empty((len(rows), q), np.float32)
        size = 1 + _MOST_DISTANCES // (1 + len(rows))
        size = min(size, piece_length(len(rows) * _COST.of_pair(np.count_nonzero(features))))
        for start in paced(range(0, q, size), self.check_time):
            exact = self.exact(features, rows, start, min(start + size, q))
            out[:, start : start + size] = exact * exact if self._job.manhattan else exact
        return out

    def exact(self, features: Mask, rows: Integers, start: int, stop: int) -> Floats:
        """The sums that order the rows, (rows, queries `start` to `stop`); infinite if barred."""
        out, weights = np.empty((len(rows), stop - start)), read_only(np.ones(len(features)))
        _fill_exact(self._job, read_only(features), weights, rows, start, out)
        return out

    def _pieces(
        self, features: Mask, instances: Mask, weights: Floats | None
    ) -> Iterator[tuple[slice, tuple[Mask, Mask, Floats], int, int]]:
        cut = pieces(self.points, features, instances, _COST)
        for part, start, stop in paced(cut, self.check_time):
            some = np.ones(features[part].shape) if weights is None else weights[part]
            batch = read_only(features[part]), read_only(instances[part]), read_only(some)
            yield part, batch, start, stop


@jit
def _indices(mask: Mask) -> Integers:
    indices, count = np.empty(len(mask) + 1, np.int64), 0
    for i in range(len(mask)):
        indices[count] = i
        count += mask[i]
    return indices[:count]


@jit
def _prepare(job: _Job, features: Mask, weights: Floats, rows: Integers) -> _Subset:
    columns = Columns(_indices(features), weights, job.nominal, job.cosine)
    width = len(columns.indices) + job.cosine
    width += -width % _COLUMNS_AT_ONCE
    points, queries = np.zeros((len(rows), width)), np.zeros((_TILE, width))
    transform(job.rows.values, rows, columns, points)
    caps = np.empty(width)
    for i in range(width):
        is_nominal = i < len(columns.indices) and job.nominal[columns.indices[i]]
        caps[i] = weights[columns.indices[i]] if is_nominal else math.inf
    labels, groups = np.empty(_TILE, np.int32), np.empty(_TILE, np.int32)
    return _Subset(columns, rows, points, caps, queries, np.zeros((width, _TILE)), labels, groups)


@jit
def _load_tile(job: _Job, subset: _Subset, first: int, stop: int) -> int:
    """Fill the tile with the queries from `first`, short of `stop`, and return how many."""
    count = min(_TILE, stop - first)
    indices = np.empty(count, np.int64)
    for lane in range(_TILE):
        query = first + min(lane, count - 1)
        indices[query - first] = query
        subset.labels[lane] = job.queries.labels[query]
        subset.groups[lane] = job.queries.groups[query]
    transform(job.queries.values, indices, subset.columns, subset.queries)
    for i in range(len(subset.tile)):
        for lane in range(count):
            subset.tile[i, lane] = subset.queries[lane, i]
    return count


@jit
def _term(query: float, row: float, cap: float, manhattan: bool) -> float:
    gap = abs(query - row)
    gap = gap if gap < cap else cap
    return gap if manhattan else gap * gap


@jit
def _measure(job: _Job, subset: _Subset, first: int, out: Floats) -> int:
    """Fill `out` with the sums from the kept rows at `first` on to the tile; return how many."""
    tile, points, caps, manhattan = subset.tile, subset.points, subset.caps, job.manhattan
    count, n_lanes = min(len(out), len(points) - first), tile.shape[1]
    for slot in range(count):
        row, group = first + slot, job.rows.groups[subset.rows[first + slot]]
        for lane in range(n_lanes):
            out[slot, lane] = math.inf if subset.groups[lane] == group else 0.0
        for i in range(0, len(tile), _COLUMNS_AT_ONCE):
            x0, x1, x2, x3 = (
                points[row, i],
                points[row, i + 1],
                points[row, i + 2],
                points[row, i + 3],
            )
            cap0, cap1, cap2, cap3 = caps[i], caps[i + 1], caps[i + 2], caps[i + 3]
            for lane in range(n_lanes):
                total = out[slot, lane] + _term(tile[i, lane], x0, cap0, manhattan)
                total += _term(tile[i + 1, lane], x1, cap1, manhattan)
                total += _term(tile[i + 2, lane], x2, cap2, manhattan)
                out[slot, lane] = total + _term(tile[i + 3, lane], x3, cap3, manhattan)
    return count


@jit
def _fill_exact(
    job: _Job, features: Mask, weights: Floats, rows: Integers, start: int, out: Floats
) -> None:
    subset, sums = _prepare(job, features, weights, rows), np.zeros((_TILE, _TILE))
    for done in range(0, out.shape[1], _TILE):
        n_queries = _load_tile(job, subset, start + done, start + out.shape[1])
        for block in range(0, len(rows), _TILE):
            for slot in range(_measure(job, subset, block, sums)):
                for lane in range(n_queries):
                    out[block + slot, done + lane] = sums[slot, lane]


@jit
def _compare_sides(
    job: _Job,
    features: Mask,
    instances: Mask,
    weights: Floats,
    start: int,
    stop: int,
    needed: Integers,
    hits: Integers,
    margins: Floats,
) -> None:
    """Add the hits of queries `start` to `stop` to `hits`, and fill `margins` unless it is empty.

    A subset is left as soon as it cannot reach the hits that it needs.
    """
    sums, best = np.zeros((_TILE, _TILE)), np.zeros((3, _TILE))
    friend, enemy, is_hit = best[0], best[1], best[2]
    for index in range(len(features)):
        subset = _prepare(job, features[index], weights[index], _indices(instances[index]))
        if len(subset.columns.indices) == 0:
            continue
        for first in range(start, stop, _TILE):
            if hits[index] + len(job.queries.labels) - first < needed[index]:
                break
            n_queries = _load_tile(job, subset, first, stop)
            for lane in range(_TILE):
                friend[lane], enemy[lane], is_hit[lane] = math.inf, math.inf, 0
            for block in range(0, len(subset.rows), _TILE):
                for slot in range(_measure(job, subset, block, sums)):
                    label = job.rows.labels[subset.rows[block + slot]]
                    for lane in range(len(friend)):
                        distance, same = sums[slot, lane], subset.labels[lane] == label
                        to_friend, to_enemy = friend[lane], enemy[lane]
                        nearest = (distance < to_friend) & (distance < to_enemy)
                        is_hit[lane] = same if nearest else is_hit[lane]
                        friend[lane] = distance if same & (distance < to_friend) else to_friend
                        enemy[lane] = distance if ~same & (distance < to_enemy) else to_enemy
            for lane in range(n_queries):
                hits[index] += is_hit[lane] > 0
                if len(margins):
                    margins[index, 0, first + lane] = friend[lane]
                    margins[index, 1, first + lane] = enemy[lane]


@jit
def _vote(
    job: _Job,
    features: Mask,
    instances: Mask,
    weights: Floats,
    start: int,
    stop: int,
    k: int,
    votes: Integers,
    winners: Integers,
    tied: Mask,
    tally: Integers,
) -> None:
    """Vote on queries `start` to `stop`, and copy one subset's votes to `tally` unless it is empty.

    `winners` starts at -1 and `tied` false. `votes`, (_TILE, classes), is working space.
    """
    least = np.zeros((k + 1, _TILE))
    first_row: Any = np.int64(0)  # for a plain 0, numba would compile `_measure` once more
    for index in range(len(features)):
        subset = _prepare(job, features[index], weights[index], _indices(instances[index]))
        if len(subset.columns.indices) == 0:
            continue
        sums = np.zeros((len(subset.rows), _TILE))
        for first in range(start, stop, _TILE):
            n_queries = _load_tile(job, subset, first, stop)
            _measure(job, subset, first_row, sums)
            _find_least(sums, least)
            tied[index] |= _count_votes(job, subset, sums, least[:k], n_queries, votes)
            for lane in range(n_queries):
                most = 0
                for label in range(votes.shape[1]):
                    if votes[lane, label] > most:
                        winners[index, first + lane], most = label, votes[lane, label]
                    if len(tally):
                        tally[first + lane, label] = votes[lane, label]


@jit
def _find_least(sums: Floats, least: Floats) -> None:
    """Sort each lane's least sums into the rows of `least`. Its last row is working space."""
    k = len(least) - 1
    for rank in range(k):
        for lane in range(_TILE):
            least[rank, lane] = math.inf
    rising = least[k]
    for slot in range(len(sums)):
        n_nearer = 0
        for lane in range(len(rising)):
            rising[lane] = sums[slot, lane]
            n_nearer += rising[lane] < least[k - 1, lane]
        if n_nearer == 0:
            continue
        for rank in range(k):
            for lane in range(len(rising)):
                held, new = least[rank, lane], rising[lane]
                least[rank, lane], rising[lane] = min(held, new), max(held, new)


@jit
def _count_votes(
    job: _Job, subset: _Subset, sums: Floats, least: Floats, n_queries: int, votes: Integers
) -> bool:
    """Count each lane's votes. Returns whether rows of unlike classes tie for some last vote."""
    k, last = len(least), least[-1]
    margin, reach = np.empty(n_queries), np.empty(n_queries)
    spare, n_in_reach = np.empty(n_queries, np.int64), np.empty(n_queries, np.int64)
    edge_label = np.empty(n_queries, np.int64)  # of the rows as far as the k-th
    none, several = -1, -2
    for lane in range(n_queries):
        length = 0.0
        for i in range(len(subset.tile)):
            if subset.caps[i] == math.inf:
                length += _term(subset.tile[i, lane], 0.0, math.inf, job.manhattan)
        margin[lane] = job.column_error * (len(subset.tile) + 4) * (3 * length + 2 * last[lane])
        reach[lane] = last[lane] + margin[lane]
        spare[lane], n_in_reach[lane], edge_label[lane] = 0, 0, none
        for rank in range(k):  # the votes left for rows exactly as far as the k-th
            spare[lane] += least[rank, lane] == last[lane]
        for label in range(votes.shape[1]):
            votes[lane, label] = 0
    for slot in range(len(sums)):
        n_near = 0
        for lane in range(n_queries):
            n_near += sums[slot, lane] <= reach[lane]
        if n_near == 0:
            continue
        label = job.rows.labels[subset.rows[slot]]
        for lane in range(n_queries):
            distance = sums[slot, lane]
            if distance > reach[lane] or distance == math.inf:
                continue
            n_in_reach[lane] += 1
            if distance >= last[lane] - margin[lane]:
                agrees = edge_label[lane] == none or edge_label[lane] == label
                edge_label[lane] = label if agrees else several
            if distance == last[lane] and spare[lane] > 0:
                spare[lane] -= 1
                votes[lane, label] += 1
            elif distance < last[lane]:
                votes[lane, label] += 1
    tied = False
    for lane in range(n_queries):
        tied |= n_in_reach[lane] > k and edge_label[lane] == several
    return tied
