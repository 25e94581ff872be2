"""Compiled local search over rows, on each query's two nearest kept friends and enemies.

With those four known, one pass over the queries prices adding a row, and swapping it for every
kept row at once: the bookkeeping of FastPAM (Schubert and Rousseeuw), applied to a margin.
"""

from typing import Any, NamedTuple

import numpy as np

from evosel.kernels import jit

FAR = np.float32(1e37)  # stands for a neighbour that does not exist
_TINY, _HALF, _ONE = np.float32(1e-37), np.float32(0.5), np.float32(1)
_SHARPNESS = np.float32(8)
_FRIEND, _ENEMY = 0, 2  # the first of two places in the lists, nearest first
_LEAST_GAIN = 1e-3  # above rounding noise, so that equal rows are not swapped

_Index = int | np.int64
_compiled = jit(_nrt=False, fastmath={"contract", "reassoc", "nsz"})


def soft_hit(friend: Any, enemy: Any) -> Any:
    """From 0 to 1, a smooth stand-in for `friend < enemy`, which are squared distances."""
    margin = _SHARPNESS * ((enemy - friend) / (enemy + friend + _TINY))
    return _HALF + _HALF * margin / np.sqrt(_ONE + margin * margin)


_soft_hit = _compiled(soft_hit)


class _Lists(NamedTuple):
    """The state of one search. A row is a place in the pool; the place after the last is nobody."""

    distances: np.ndarray  # (pool, queries)
    labels: np.ndarray
    truth: np.ndarray  # the queries' labels
    weights: np.ndarray  # what each query's hit counts for
    near: np.ndarray  # (4, queries): the distances to two friends, then to two enemies
    who: np.ndarray  # and those rows
    hit: np.ndarray  # each query's soft hit
    worth: np.ndarray  # the soft hits that would be lost with each row
    change: np.ndarray  # what the candidate in hand would do to `worth`
    members: np.ndarray  # the kept rows, from the start
    touched: np.ndarray  # room for a list of queries


def descend(
    distances: np.ndarray,
    labels: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    kept: np.ndarray,
    order: np.ndarray,
    price: float,
    per_class: int,
    most: int,
) -> np.ndarray:
    """Visit a pool's rows in `order`, and make each drop, addition or swap that pays.

    It pays if it raises the queries' weighted soft hits less `price` a kept row. No move takes a
    class below `per_class` rows, or the total above `most`. Returns the new mask over the pool.
    """
    pool, queries = distances.shape
    lists = _Lists(
        distances,
        labels.astype(np.int32),
        truth.astype(np.int32),
        weights.astype(np.float32),
        np.full((4, queries), FAR),
        np.full((4, queries), pool, np.uint32),
        np.full(queries, _HALF),
        np.zeros(pool + 1),
        np.zeros(pool + 1),
        np.empty(pool, np.uint32),
        np.empty(queries + 1, np.uint32),
    )
    kept = kept.copy()
    sizes = np.bincount(labels[kept], minlength=labels.max() + 1)
    _descend(lists, kept, sizes, order, float(price), per_class, most)
    return kept


@_compiled
def _descend(
    lists: _Lists,
    kept: np.ndarray,
    sizes: np.ndarray,
    order: np.ndarray,
    price: float,
    per_class: int,
    most: int,
) -> None:
    labels, members, worth, change = lists.labels, lists.members, lists.worth, lists.change
    count = 0
    for row in range(len(kept)):
        if kept[row]:
            members[count] = row
            count += 1
            _offer_to_all(lists, row)
    for query in range(len(lists.truth)):
        _book(lists, query, 1.0)

    for row in order:
        leaving: _Index = -1
        if kept[row]:
            if worth[row] < price and sizes[labels[row]] > per_class and count > 1:
                leaving = row
        else:
            gain = _gain(lists, row)
            if gain < -price:  # a harmful row seldom repays a swap, which is slower to price
                continue
            n_touched = _price_swaps(lists, row)
            cost = price if count < most else np.inf
            for place in range(count):
                other = members[place]
                loss, change[other] = worth[other] + change[other], 0.0
                if loss < cost and (
                    sizes[labels[other]] > per_class or labels[other] == labels[row]
                ):
                    cost, leaving = loss, np.int64(other)
            if gain < cost + _LEAST_GAIN:
                continue
            kept[row], members[count] = True, row
            count += 1
            sizes[labels[row]] += 1
            for place in range(n_touched):
                touched = np.int64(lists.touched[place])
                _book(lists, touched, -1.0)
                _offer(lists, touched, row)
                _book(lists, touched, 1.0)
        if leaving >= 0:
            kept[leaving] = False
            count -= 1
            sizes[labels[leaving]] -= 1
            _remove(lists, leaving, count)


@_compiled
def _gain(lists: _Lists, row: int) -> np.float32:
    """The soft hits that adding the row would win. This loop is vectorised, and takes the time."""
    label, total = lists.labels[row], np.float32(0)
    for query in range(len(lists.truth)):
        distance, is_friend = lists.distances[row, query], lists.truth[query] == label
        friend, enemy = lists.near[_FRIEND, query], lists.near[_ENEMY, query]
        friend = distance if is_friend & (distance < friend) else friend
        enemy = distance if (not is_friend) & (distance < enemy) else enemy
        total += lists.weights[query] * (_soft_hit(friend, enemy) - lists.hit[query])
    return total


@_compiled
def _price_swaps(lists: _Lists, row: int) -> int:
    """Fill `change` as if the row were added, and list the queries whose lists it would enter."""
    near, who, label, count = lists.near, lists.who, lists.labels[row], 0
    for query in range(len(lists.truth)):
        lists.touched[count] = query
        second = _FRIEND + 1 if lists.truth[query] == label else _ENEMY + 1
        count += lists.distances[row, query] < near[second, query]
    for place in range(count):
        query = lists.touched[place]
        distance = lists.distances[row, query]
        # Seen from the row's side. Exchanging friend and enemy mirrors a soft hit, hence the sign.
        own = _FRIEND if lists.truth[query] == label else _ENEMY
        other, sign = _ENEMY - own, (1 - own) * lists.weights[query]
        first, rival, next_rival = near[own, query], near[other, query], near[other + 1, query]
        rise = _soft_hit(distance, rival) - _soft_hit(first, rival) if distance < first else 0.0
        relief = _soft_hit(distance, rival) - _soft_hit(near[own + 1, query], rival)
        lists.change[who[own, query]] += sign * (rise - relief)
        if distance < first:
            later_rise = _soft_hit(distance, next_rival) - _soft_hit(first, next_rival)
            lists.change[who[other, query]] += sign * (rise - later_rise)
    return count


@_compiled
def _remove(lists: _Lists, row: _Index, count: int) -> None:
    """Take the row out of the members, which leaves `count`, and out of every list."""
    near, who, members, label = lists.near, lists.who, lists.members, lists.labels[row]
    for place in range(count):
        if members[place] == row:
            members[place] = members[count]
    for side in _FRIEND, _ENEMY:
        n_touched = 0
        for query in range(len(lists.truth)):
            lists.touched[n_touched] = query
            n_touched += (who[side, query] == row) | (who[side + 1, query] == row)
        for query in lists.touched[:n_touched]:
            _book(lists, np.int64(query), -1.0)
            near[side, query] = near[side + 1, query] = FAR
            who[side, query] = who[side + 1, query] = len(members)
        for member in members[:count]:
            its_label = lists.labels[member]
            if side == _ENEMY or its_label == label:
                for query in lists.touched[:n_touched]:
                    if side == _FRIEND or lists.truth[query] != its_label:
                        _offer(lists, np.int64(query), np.int64(member))
        for query in lists.touched[:n_touched]:
            _book(lists, np.int64(query), 1.0)


@_compiled
def _offer_to_all(lists: _Lists, row: int) -> None:
    for query in range(len(lists.truth)):
        _offer(lists, query, row)


@_compiled
def _offer(lists: _Lists, query: _Index, row: _Index) -> None:
    """Put the row in the query's list, if it is near enough."""
    near, who, distance = lists.near, lists.who, lists.distances[row, query]
    side = _FRIEND if lists.truth[query] == lists.labels[row] else _ENEMY
    if distance < near[side + 1, query]:
        if distance < near[side, query]:
            near[side + 1, query], who[side + 1, query] = near[side, query], who[side, query]
            near[side, query], who[side, query] = distance, row
        else:
            near[side + 1, query], who[side + 1, query] = distance, row


@_compiled
def _book(lists: _Lists, query: _Index, sign: float) -> None:
    """Add what the query owes to its nearest friend and enemy to their worth, or take it back."""
    near, who = lists.near, lists.who
    friend, enemy = near[_FRIEND, query], near[_ENEMY, query]
    hit = lists.hit[query] = _soft_hit(friend, enemy)
    sign *= lists.weights[query]
    lists.worth[who[_FRIEND, query]] += sign * (hit - _soft_hit(near[_FRIEND + 1, query], enemy))
    lists.worth[who[_ENEMY, query]] += sign * (hit - _soft_hit(friend, near[_ENEMY + 1, query]))
