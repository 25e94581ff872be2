"""The screened search: sends each subset to the compiled function that suits it."""

import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evosel.kernels._screen import tree
from evosel.kernels._screen.distances import ROWS_AT_ONCE, fill_distances
from evosel.kernels._screen.layout import OrderedRows, TiledTable, empty_words, lay_out
from evosel.kernels._screen.screen import Packed, make_packed
from evosel.kernels._screen.sides import Sides, compare_sides, make_sides
from evosel.kernels._screen.voting import find_votes, make_votes
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels.points import (
    NO_GROUP,
    SCREEN_COST,
    CheckTime,
    Cost,
    Floats,
    Integers,
    Mask,
    Points,
    paced,
    pieces,
    ranges,
    subsets_per_piece,
)

VISIT_TERMS = 4000  # what a visit to a tree's node costs
_WRITE_TERMS = 32  # what writing one distance costs
_TIE_TERMS, _RANK_TERMS = 64, 2  # what a pair costs in a vote: if many tie, and for each voter
_HARDNESS_SAMPLE = 256  # rows
_NO_MARGINS = np.empty((0, 2, 0))


class ScreenedSearch:
    """Answers what `Neighbors` is asked, from checked arguments, for unweighted Euclidean distance.

    `reused` says whether the table will score enough subsets to repay sorting its queries.
    """

    def __init__(
        self, points: Points, column_error: float, check_time: CheckTime, reused: bool = True
    ) -> None:
        self.points, self._column_error = points, column_error
        self._check_time, self._reused = check_time, reused
        self._per_thread = threading.local()
        suits_no_tree = points.shape[0] < tree.ROWS_PER_COLUMN
        self._subsets_in_one_call = subsets_per_piece(points, SCREEN_COST) if suits_no_tree else 0

    def count(self, features: Mask, instances: Mask, needed: Integers | None) -> Integers:
        """The hits of each subset. They may be written over `needed`."""
        table = self._hardest_first if needed is not None and self._reused else self._by_class
        counts = np.zeros(len(features), np.int64) if needed is None else needed
        if len(features) <= self._subsets_in_one_call:
            q = table.n_queries
            compare_sides(table, *self._buffers(), features, instances, 0, q, counts, _NO_MARGINS)
            return counts
        needed, hits = counts.clip(0), np.full(len(counts), tree.GAVE_UP)
        promising = np.flatnonzero(tree.is_promising(table, features, instances))
        for index in paced(promising, self._check_time):
            hits[index] = self._by_tree(table, features[index], instances[index], needed[index])
        rest = hits == tree.GAVE_UP
        hits[rest] = self._by_screen(table, features[rest], instances[rest], needed[rest])
        return hits

    def margins(self, features: Mask, instances: Mask) -> Floats:
        out, table = np.full((len(features), 2, self.points.shape[2]), np.inf), self._by_class
        for part, start, stop in self._pieces(features, instances, SCREEN_COST):
            masks = features[part], instances[part]
            needed = np.zeros(len(masks[0]), np.int64)
            compare_sides(table, *self._buffers(), *masks, start, stop, needed, out[part])
        return out

    def vote(
        self, features: Mask, instances: Mask, k: int, tally: Integers
    ) -> tuple[Integers, Mask]:
        table, (m, n, q) = self._in_row_order, self.points.shape
        winners, tied = np.full((len(features), q), -1, np.int64), np.zeros(len(features), bool)
        n_classes = int(self.points.rows.labels.max()) + 1
        buffers = make_packed(m, n), make_votes(m, k, n_classes, self._column_error)
        cost = Cost(per_column=1, besides=_TIE_TERMS + _RANK_TERMS * k)
        for part, start, stop in self._pieces(features, instances, cost):
            masks = features[part], instances[part]
            find_votes(table, *buffers, *masks, start, stop, winners[part], tied[part], tally)
        return winners, tied

    def distances(self, features: Mask, rows: Integers) -> NDArray[np.float32]:
        table, (_, n, q) = self._in_row_order, self.points.shape
        out = np.empty(len(rows) * q + LANES, np.float32)
        buffers = make_packed(ROWS_AT_ONCE, n), empty_words(ROWS_AT_ONCE * LANES)
        unit = min(max(1 / table.scale, 1e-37), 1e37)
        cut = ranges(len(rows), q * (n + _WRITE_TERMS), ROWS_AT_ONCE)
        for start, stop in paced(cut, self._check_time):
            fill_distances(table, *buffers, features, rows[start:stop], unit, out[start * q :])
        return out[:-LANES].reshape(len(rows), q)

    def _pieces(
        self, features: Mask, instances: Mask, cost: Cost
    ) -> Iterator[tuple[slice, int, int]]:
        return paced(pieces(self.points, features, instances, cost), self._check_time)

    def _by_screen(
        self, table: TiledTable, features: Mask, instances: Mask, needed: Integers
    ) -> Integers:
        hits = np.zeros_like(needed)
        for part, start, stop in self._pieces(features, instances, SCREEN_COST):
            if start == 0 or hits[part] >= 0:
                found = needed[part] - hits[part] - (table.n_queries - stop)  # if all the rest hit
                masks = features[part], instances[part]
                compare_sides(table, *self._buffers(), *masks, start, stop, found, _NO_MARGINS)
                hits[part] = np.where(found < 0, -1, hits[part] + found)
        return hits

    def _by_tree(self, table: TiledTable, features: Mask, instances: Mask, needed: int) -> int:
        built, hits = tree.build(table, features, instances), 0
        terms = SCREEN_COST.of_query(features, instances)
        most_visits = terms // VISIT_TERMS
        if table.symmetric and instances.all():
            most_visits //= 2  # the screen would meet each pair once
        for start, stop in paced(ranges(table.n_queries, terms), self._check_time):
            missing = needed - hits - (table.n_queries - stop)
            found = tree.count_in_tree(table, built, start, stop, missing, most_visits)
            if found < 0:
                return found
            hits += found
        return hits

    def _buffers(self) -> tuple[Packed, Sides]:
        """Kept for each thread, since allocating them takes as long as a batch of small subsets."""
        thread = self._per_thread
        if not hasattr(thread, "buffers"):
            m, n, q = self.points.shape
            thread.buffers = make_packed(m, n), make_sides(m, n, q)
        return thread.buffers

    @cached_property
    def _in_row_order(self) -> TiledTable:
        return self._lay_out(np.arange(self.points.shape[2]))

    @cached_property
    def _by_class(self) -> TiledTable:
        return self._lay_out(np.argsort(self.points.queries.labels, kind="stable"))

    @cached_property
    def _hardest_first(self) -> TiledTable:
        """Queries in tiers of growing size and ease, so that a poor subset soon shows its misses.

        Each tier is sorted by class.
        """
        m, n, _ = self.points.shape
        sample = np.zeros(m, bool)
        sample[:: m // _HARDNESS_SAMPLE + 1] = True
        friend, enemy = self.margins(np.ones((1, n), bool), sample[None])[0]
        ranks = np.argsort(np.argsort(np.arctan2(enemy, friend)))
        tiers = np.frexp(ranks // LANES)[1] // 2 + (ranks >= LANES)
        return self._lay_out(np.lexsort((self.points.queries.labels, tiers)))

    def _lay_out(self, query_order: Integers) -> TiledTable:
        rows, queries, nominal, bounds, symmetric, grouped = self.points
        order = query_order if symmetric else np.argsort(rows.labels, kind="stable")
        groups, query_groups = rows.groups, queries.groups
        if not grouped:  # number the rows in the order of visit, so that few blocks overlap a tile
            places = np.full(len(order) + 1, NO_GROUP, np.int32)
            places[order] = groups
            groups, query_groups = places[:-1], places[query_groups]
        return lay_out(
            OrderedRows(rows.values, rows.labels, groups, order),
            OrderedRows(queries.values, queries.labels, query_groups, query_order),
            nominal,
            bounds,
        )
