"""Robust scaling: a rising curve for each column, made of straight pieces between a few knots.

A number's scaled value blends its place in the column's range (one third) with its place in the
column's order (two thirds), each from 0 to 1. So an outlier can take a third of the scale from the
other numbers and no more, and numbers far out in a tail still differ. The order is stretched
towards its ends, so that a bell-shaped column is scaled almost linearly. In the order, k equal
numbers take the room of sqrt(k). Otherwise, in a column that is mostly zero, the step from zero to
the next number would outweigh all its other differences.
"""

from typing import NamedTuple

import numpy as np

from evosel.kernels import jit

_LONGEST_PIECE = 1 / 12  # of the scale, unless no training value lies between the two knots
_MOST_KNOTS = 30  # any two neighbouring pieces are longer than that; the gaps' place adds two knots
_ROUNDING = 10_000  # scaled values at knots have four decimals, so that a saved curve is readable


class Curves(NamedTuple):
    """A curve for each column. Numbers beyond a curve's ends get the value at the nearer end."""

    knots: np.ndarray  # (columns, width): rising numbers, padded with infinity
    scaled: np.ndarray  # (columns, width): the scaled value at each knot

    @classmethod
    def empty(cls, n_columns: int, width: int = _MOST_KNOTS) -> Curves:
        """Curves without knots, which leave their columns as they are."""
        return cls(np.full((n_columns, width), np.inf), np.zeros((n_columns, width)))

    def of(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """One column's knots and their scaled values, without the padding."""
        used = np.isfinite(self.knots[column])
        return self.knots[column, used], self.scaled[column, used]

    def trimmed(self) -> Curves:
        """The same curves with the least padding, which is one place more than the most knots."""
        width = np.isfinite(self.knots).sum(axis=1).max(initial=0) + 1
        return Curves(self.knots[:, :width].copy(), self.scaled[:, :width].copy())


@jit(_nrt=False)
def fit_curves(
    knots: np.ndarray,
    scaled: np.ndarray,
    fill: np.ndarray,
    columns: np.ndarray,
    ordered: np.ndarray,
) -> None:
    """Write the curves of some `columns`, and to `fill` the scaled value for each one's gaps.

    `ordered` has a row for each column: its training values, sorted, with the gaps last.
    Gaps are ranked as one tied value near the median. That keeps them central, where a gap that
    means nothing does least harm, yet apart from every number, so that being missing can count.
    """
    for place in range(len(columns)):
        column, n_known = columns[place], ordered.shape[1]
        while np.isnan(ordered[place, n_known - 1]):
            n_known -= 1
        known, n_gaps = ordered[place][:n_known], ordered.shape[1] - n_known
        fill[column] = _fit_curve(known, n_gaps, knots[column], scaled[column])


@jit(inline="always")
def _fit_curve(known: np.ndarray, n_gaps: int, knots: np.ndarray, scaled: np.ndarray) -> float:
    """Write one column's `knots` and `scaled`, and return the scaled value of a gap."""
    count, median = len(known), known[len(known) // 2]
    low, high = known[0], known[count - 1]
    knots[0] = low
    if low == high:
        return 1.0 if n_gaps else 0.0

    # The gaps are ranked just before or after the median's ties, whichever is nearer the middle.
    before, after = count // 2, _end_of_ties(known, count // 2)
    while before and known[before - 1] == median:
        before -= 1
    split = before if count - 2 * before <= 2 * after - count else after

    room = last_room = 0.0
    start = 0
    while start < count:
        stop = _end_of_ties(known, start)
        last_room = np.sqrt(stop - start)
        room, start = room + last_room, stop
    gaps_room = room * n_gaps / count
    room += gaps_room

    start = _end_of_ties(known, 0)
    room_before = np.sqrt(start)
    lowest = _stretched_rank(room_before / 2 / room)
    highest = _stretched_rank(1 - last_room / 2 / room)

    n_knots, previous, fill = 1, 0.0, 0.0
    while start < count:
        stop = _end_of_ties(known, start)
        if start == split:
            room_before += gaps_room
        rank = _stretched_rank((room_before + np.sqrt(stop - start) / 2) / room)
        room_before += np.sqrt(stop - start)
        value = ((known[start] - low) / (high - low) + 2 * (rank - lowest) / (highest - lowest)) / 3
        at_gaps = n_gaps > 0 and start == split
        too_long = value - scaled[n_knots - 1] > _LONGEST_PIECE
        if (too_long or at_gaps) and knots[n_knots - 1] < known[start - 1]:
            knots[n_knots], scaled[n_knots] = known[start - 1], previous
            n_knots += 1
        if at_gaps or stop == count or value - previous > _LONGEST_PIECE:
            knots[n_knots], scaled[n_knots] = known[start], value
            n_knots += 1
        if at_gaps:
            fill = (previous + value) / 2
        elif n_gaps == 0 and start == before:
            fill = value
        start, previous = stop, value
    for knot in range(n_knots):
        scaled[knot] = np.rint(scaled[knot] * _ROUNDING) / _ROUNDING
    return np.rint(fill * _ROUNDING) / _ROUNDING


@jit(inline="always")
def _stretched_rank(share: float) -> float:
    """Tukey's lambda quantile, for lambda = 1/4, at a place in the order from 0 to 1.

    It is close to the normal quantile, but square roots give the same bits on every processor.
    """
    return np.sqrt(np.sqrt(share)) - np.sqrt(np.sqrt(1 - share))


@jit(inline="always")
def _end_of_ties(known: np.ndarray, start: int) -> int:
    stop = start + 1
    while stop < len(known) and known[stop] == known[start]:
        stop += 1
    return stop


@jit(_nrt=False)
def apply_curves(knots: np.ndarray, scaled: np.ndarray, values: np.ndarray) -> None:
    """Scale a table in place. Gaps stay gaps, and columns without knots stay as they are."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            number = values[row, column]
            if np.isnan(number) or knots[column, 0] == np.inf:
                continue
            number = number if number > knots[column, 0] else knots[column, 0]
            left = -1
            for knot in range(knots.shape[1]):
                left += knots[column, knot] <= number
            # Past the last knot the next is at infinity, so the share is zero.
            share = (number - knots[column, left]) / (knots[column, left + 1] - knots[column, left])
            rise = scaled[column, left + 1] - scaled[column, left]
            values[row, column] = scaled[column, left] + share * rise
