"""Compiled local search over rows: it adds, swaps and drops them wherever that pays.

A *query* is a row that is being classified. A kept row of its class is a *friend*, and one of
another class is an *enemy*. With the distances to each query's two nearest friends and enemies
known, one vectorised pass over the queries prices any move.

Soft hits are summed as integers. Unlike a sum of floats, that gives the same result however the
processor vectorises it, so every processor makes the same moves.
"""

from typing import Any, NamedTuple

import numpy as np

from evosel.kernels import jit

NO_NEIGHBOR = np.float32(1e37)  # the squared distance to a friend or enemy that does not exist

_TINY, _HALF, _ONE = np.float32(1e-37), np.float32(0.5), np.float32(1)
_SHARPNESS = np.float32(12)
_ALL_HITS = 2**30  # the integer that stands for a hit on every query
_FRIEND, _NEXT_FRIEND, _ENEMY, _NEXT_ENEMY = range(4)
_NONE = np.int64(-1)
_FEW_ROWS = 32  # with no more kept, measuring every query again is faster than choosing which
_FEWEST_TRIES_AN_EVALUATION = 30


def soft_hit(friend: Any, enemy: Any) -> Any:
    """From 0 to 1, a smooth stand-in for `friend < enemy`, which are squared distances."""
    margin = _SHARPNESS * ((enemy - friend) / (enemy + friend + _TINY))
    return _HALF + _HALF * margin / np.sqrt(_ONE + margin * margin)


def as_evaluations(n_tried: int, n_kept: int) -> int:
    """A local search's work, in subsets scored: trying a row costs as much as scoring one."""
    return 1 + n_tried // max(n_kept, _FEWEST_TRIES_AN_EVALUATION)


class LocalSearch:
    """Chooses among some candidate rows those that best classify the queries.

    It raises the queries' weighted soft hits, less a price for each kept row.

    Args:
        distances: The squared distance from each candidate to each query, as float32.
        labels: The candidates' classes.
        truth: The queries' classes.
        weights: What a hit on each query counts for. They must average 1.
        most: The most rows to keep.
    """

    def __init__(
        self,
        distances: np.ndarray,
        labels: np.ndarray,
        truth: np.ndarray,
        weights: np.ndarray,
        most: int,
    ) -> None:
        self._one_hit = _ALL_HITS / len(truth)
        self._labels, self._most = labels.astype(np.int32), most
        self._table = (
            distances,
            self._labels,
            truth.astype(np.int32),
            (weights * self._one_hit).astype(np.float32),
            distances.argmin(axis=1),
        )

    def improved(
        self, kept: np.ndarray, price: float, fewest: np.ndarray, tries: int, first: int = 0
    ) -> tuple[np.ndarray, int]:
        """Return a better mask than `kept` over the candidates, and how many were tried.

        Candidates are tried in order from `first`, each at most once: `tries` of them, and three
        more for each row kept. No move takes a class below its `fewest` rows.
        """
        kept, (n_candidates, n_queries) = kept.copy(), self._table[0].shape
        spare = np.bincount(self._labels[kept], minlength=len(fewest)) - fewest
        nearest = np.empty((4, n_queries), np.float32)
        members, worth = np.zeros((2, n_candidates), np.int64)
        state = (kept, spare, nearest, members, worth, np.empty(n_queries + 1, np.uint32))
        price = int(min(price * self._one_hit, _ALL_HITS))
        return kept, _improve(self._table, state, price, self._most, tries, first)


class _Search(NamedTuple):
    """A search as the compiled code sees it. A row is a position among the candidates."""

    distances: np.ndarray
    labels: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    nearest_query: np.ndarray  # of each row
    kept: np.ndarray
    spare: np.ndarray  # how many more rows each class has than it must
    nearest: np.ndarray  # (4, queries): the distances to two friends, then to two enemies
    members: np.ndarray  # the kept rows, from the start
    worth: np.ndarray  # the hits that each kept row was last found to win
    stale: np.ndarray  # room for a list of queries


_soft_hit = jit(inline="always")(soft_hit)
# Only compiled code calls a helper, and the wrappers for other callers are slow to compile.
_helper = jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@jit(_nrt=False)
def _improve(table: Any, state: Any, price: int, most: int, tries: int, first: int) -> int:
    search = _Search(*(table + state))
    count: Any = np.int64(0)
    for row in range(len(search.kept)):
        if search.kept[row]:
            search.members[count] = row
            count += 1
    _measure_all(search, count)
    hits: Any = _hits_after(search, _NONE, _NONE)
    n_tried = n_moves = 0
    for step in range(len(search.kept)):
        row = (first + step) % len(search.kept)
        if n_tried >= tries + 3 * count:
            break
        if search.kept[row]:
            continue
        n_tried += 1
        with_row = _hits_after(search, row, _NONE)
        if with_row < hits - price:  # a harmful row seldom repays a swap
            continue

        best, leaving = with_row - price if count < most else 0, _NONE
        for place in _places_to_swap(search, row, count, count >= most):
            if place != _NONE:
                swapped = _hits_after(search, row, search.members[place])
                search.worth[search.members[place]] = with_row - swapped
                if swapped > best:
                    best, leaving = swapped, place
        if best <= hits:
            continue

        search.kept[row], search.members[count], search.worth[row] = True, row, with_row - hits
        search.spare[search.labels[row]] += 1
        _measure(search, row)
        if leaving == _NONE:
            count, hits = count + 1, with_row
        else:
            _drop(search, leaving, count)
            hits = best
        n_moves += 1
        if 4 * n_moves > count:  # enough has changed that other rows may have lost their worth
            count, hits = _drop_worthless(search, count, hits, price)
            n_moves = 0
    _drop_worthless(search, count, hits, price)
    return n_tried


@jit(inline="always")
def _places_to_swap(search: _Search, row: int, count: Any, is_full: Any) -> tuple[Any, Any]:
    """The members that a new row might replace, as places in `members`.

    One is the member of its own class nearest to it. If there is no room for more rows, the other
    is the member that was last worth least.
    """
    closest = cheapest = _NONE
    least = np.float32(np.inf)
    for place in range(count):
        member = search.members[place]
        if search.labels[member] == search.labels[row]:
            distance = search.distances[member, search.nearest_query[row]]
            if distance <= least:
                closest, least = np.int64(place), distance
        may_leave = is_full and search.spare[search.labels[member]] > 0
        if may_leave and (
            cheapest == _NONE or search.worth[member] < search.worth[search.members[cheapest]]
        ):
            cheapest = np.int64(place)
    return closest, cheapest


@jit(inline="always")
def _drop_worthless(search: _Search, count: Any, hits: Any, price: int) -> tuple[Any, Any]:
    """Drop each member that wins less than the price. Returns the new count and hits."""
    for place in range(count - 1, -1, -1):
        row = search.members[place]
        if count > 1 and search.spare[search.labels[row]] > 0:
            without = _hits_after(search, _NONE, row)
            search.worth[row] = hits - without
            if hits - without < price:
                count, hits = count - 1, without
                _drop(search, place, count)
    return count, hits


@_helper
def _hits_after(search: _Search, added: Any, dropped: Any) -> np.int64:
    """The soft hits if one row were added and another dropped. Either may be `_NONE`."""
    nearest, truth = search.nearest, search.truth
    to_added, to_dropped = search.distances[added], search.distances[dropped]
    added_label, dropped_label = search.labels[added], search.labels[dropped]
    total = np.int32(0)
    for query in range(len(truth)):
        friend, enemy = nearest[_FRIEND, query], nearest[_ENEMY, query]
        if dropped != _NONE:
            distance, is_friend = to_dropped[query], truth[query] == dropped_label
            next_friend, next_enemy = nearest[_NEXT_FRIEND, query], nearest[_NEXT_ENEMY, query]
            friend = next_friend if is_friend & (distance == friend) else friend
            enemy = next_enemy if (not is_friend) & (distance == enemy) else enemy
        if added != _NONE:
            distance, is_friend = to_added[query], truth[query] == added_label
            friend = distance if is_friend & (distance < friend) else friend
            enemy = distance if (not is_friend) & (distance < enemy) else enemy
        total = np.int32(total + np.int32(search.weights[query] * _soft_hit(friend, enemy)))
    return np.int64(total)


@_helper
def _drop(search: _Search, place: Any, count: Any) -> None:
    """Drop the member at a place, which leaves `count`, and find the queries new neighbours."""
    nearest, truth, stale = search.nearest, search.truth, search.stale
    row, search.members[place] = search.members[place], search.members[count]
    label = search.labels[row]
    search.kept[row] = False
    search.spare[label] -= 1
    if count <= _FEW_ROWS:
        _measure_all(search, count)
        return
    for side in _FRIEND, _ENEMY:
        n_stale = 0
        for query in range(len(truth)):
            stale[n_stale] = query
            was_near = search.distances[row, query] <= nearest[side + 1, query]
            n_stale += was_near & ((truth[query] == label) == (side == _FRIEND))
        for slot in range(n_stale):
            nearest[side, stale[slot]] = nearest[side + 1, stale[slot]] = NO_NEIGHBOR
        for other in range(count):
            member = search.members[other]
            if side == _ENEMY or search.labels[member] == label:
                for slot in range(n_stale):
                    query = stale[slot]
                    counts = (truth[query] == search.labels[member]) == (side == _FRIEND)
                    distance = search.distances[member, query]
                    _enter(nearest, side, query, distance if counts else NO_NEIGHBOR)


@jit(inline="always")
def _measure_all(search: _Search, count: Any) -> None:
    """Find every query's nearest friends and enemies among the members, afresh."""
    for side in range(4):
        for query in range(len(search.truth)):
            search.nearest[side, query] = NO_NEIGHBOR
    for place in range(count):
        _measure(search, search.members[place])


@_helper
def _measure(search: _Search, row: Any) -> None:
    """Enter a new member among the nearest friends or enemies of every query."""
    label, distances = search.labels[row], search.distances[row]
    for query in range(len(search.truth)):
        distance, is_friend = distances[query], search.truth[query] == label
        _enter(search.nearest, _FRIEND, query, distance if is_friend else NO_NEIGHBOR)
        _enter(search.nearest, _ENEMY, query, NO_NEIGHBOR if is_friend else distance)


@jit(inline="always")
def _enter(nearest: np.ndarray, side: int, query: int, distance: Any) -> None:
    """Keep the two least of a query's distances on one side."""
    first, second = nearest[side, query], nearest[side + 1, query]
    larger = distance if distance > first else first
    nearest[side, query] = distance if distance < first else first
    nearest[side + 1, query] = larger if larger < second else second
