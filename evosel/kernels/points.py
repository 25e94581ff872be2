"""The checked table that every search reads, and the cutting of a long job into pieces."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Words = NDArray[np.int32]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
CheckTime = Callable[[], object] | None

NO_GROUP = -1
# Work is counted in terms. A term is the screen's work on one column of one pair of rows.
TERMS_PER_PIECE = 10**10  # up to about 0.3 s
QUERY_MULTIPLE = 16  # a piece starts at a multiple of this, so that it splits no tile of queries


class Cost(NamedTuple):
    """What one pair of rows costs in some search, in terms."""

    per_column: int
    besides: int

    def of_pair(self, n_columns: Any) -> Any:
        return self.per_column * n_columns + self.besides

    def of_query(self, features: Mask, instances: Mask) -> int:
        return int(np.count_nonzero(instances) * self.of_pair(np.count_nonzero(features)))


SCREEN_COST = Cost(per_column=1, besides=8)


class Rows(NamedTuple):
    values: Floats
    labels: Words
    groups: Words  # a query never has a row of its own group as a neighbour

    def read_only(self) -> Rows:
        return Rows(read_only(self.values), read_only(self.labels), read_only(self.groups))

    def take(self, indices: Integers) -> Rows:
        return Rows(self.values[indices], self.labels[indices], self.groups[indices])


class Points(NamedTuple):
    """The rows that a subset may keep, and the queries that look for neighbours among them."""

    rows: Rows
    queries: Rows
    nominal: Mask
    bounds: Floats  # (2, n): each column's least and greatest value
    symmetric: bool  # the queries are the rows themselves, in order
    grouped: bool  # if false, each row's group is its own index

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of rows, columns and queries."""
        return len(self.rows.labels), len(self.nominal), len(self.queries.labels)


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view. numba would compile a function twice for arrays that differ in that."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def paced[Piece](pieces: Iterable[Piece], check_time: CheckTime) -> Iterator[Piece]:
    """Yield the pieces of a job, and call `check_time` between one and the next."""
    for position, piece in enumerate(pieces):
        if position > 0 and check_time is not None:
            check_time()
        yield piece


def piece_length(terms_each: int, multiple: int = QUERY_MULTIPLE) -> int:
    """How many items of this cost make about one piece."""
    return multiple * (1 + TERMS_PER_PIECE // (multiple * max(terms_each, 1)))


def ranges(length: int, terms_each: int, multiple: int = QUERY_MULTIPLE) -> list[tuple[int, int]]:
    """Cut `length` items into starts and stops of about one piece each. There is at least one."""
    size = piece_length(terms_each, multiple)
    return [(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def subsets_per_piece(points: Points, cost: Cost) -> int:
    """How many subsets surely fit in one piece, which is 0 on a large table."""
    m, n, q = points.shape
    return TERMS_PER_PIECE // (m * max(q, 1) * cost.of_pair(n))


def pieces(
    points: Points, features: Mask, instances: Mask, cost: Cost
) -> Iterator[tuple[slice, int, int]]:
    """Cut a batch into several subsets at a time, or some of the queries of one subset.

    Each piece is a slice of the subsets, with the start and stop of its queries. Compiled code
    cannot be interrupted, so this is what lets Ctrl-C and a time limit through.
    """
    size, q = max(1, subsets_per_piece(points, cost)), points.shape[2]
    for index in range(0, len(features), size):
        for start, stop in ranges(q, cost.of_query(features[index], instances[index])):
            yield slice(index, index + size), start, stop
