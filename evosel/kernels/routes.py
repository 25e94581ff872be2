"""Chooses between the screened and the direct search, for each subset of a batch."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosel.kernels._screen.search import ScreenedSearch
from evosel.kernels.direct import DirectSearch
from evosel.kernels.metrics import Columns, as_euclidean, error_per_column
from evosel.kernels.points import (
    SCREEN_COST,
    CheckTime,
    Floats,
    Integers,
    Mask,
    Points,
    paced,
    read_only,
)

# Below this much work, the direct search is done before a new table is ready for the screen.
TERMS_TO_TRANSFORM = 1_500_000
_FEW = 4  # rows are few if the table has this many times more


class Router:
    """Has the methods of `DirectSearch`, and hands over to the screen whatever it does faster.

    The screen knows only unweighted Euclidean distance. A large subset with weights, or under
    cosine, is first transformed into a table of its own on which that distance is the right one.
    """

    def __init__(self, points: Points, metric: str, check_time: CheckTime) -> None:
        self._points, self._metric, self._check_time = points, metric, check_time
        self._last_transformed: tuple[bytes, ScreenedSearch] | None = None

    @cached_property
    def direct(self) -> DirectSearch:
        return DirectSearch(self._points, self._metric, self._check_time)

    @cached_property
    def _screened(self) -> ScreenedSearch:
        return ScreenedSearch(self._points, error_per_column(self._metric), self._check_time)

    def count(
        self, features: Mask, instances: Mask, needed: Integers | None, weights: Floats | None
    ) -> Integers:
        if self._metric == "euclidean" and weights is None:
            return self._screened.count(features, instances, needed)
        hits, large = np.empty(len(features), np.int64), self._large(features, instances, weights)
        if not large.all():
            hits[~large] = self.direct.count(*_take(~large, features, instances, needed, weights))
        for index in paced(np.flatnonzero(large), self._check_time):
            search, masks = self._alone(*_take(index, features, instances, weights))
            hits[index] = search.count(*masks, *_take([index], needed))[0]
        return hits

    def margins(self, features: Mask, instances: Mask) -> Floats:
        if self._metric == "euclidean":
            return self._screened.margins(features, instances)
        out = np.empty((len(features), 2, self._points.shape[2]))
        large = self._large(features, instances, None)
        out[~large] = self.direct.margins(features[~large], instances[~large])
        for index in paced(np.flatnonzero(large), self._check_time):
            search, masks = self._alone(features[index], instances[index], None)
            out[index] = search.margins(*masks)[0]
        return out

    def vote(
        self, features: Mask, instances: Mask, k: int, weights: Floats | None, tally: Integers
    ) -> tuple[Integers, Mask]:
        if self._metric == "euclidean" and weights is None:
            return self._screened.vote(features, instances, k, tally)
        winners = np.empty((len(features), self._points.shape[2]), np.int64)
        tied, large = np.empty(len(features), bool), self._large(features, instances, weights)
        *masks, small_weights = _take(~large, features, instances, weights)
        winners[~large], tied[~large] = self.direct.vote(
            masks[0], masks[1], k, small_weights, tally
        )
        for index in paced(np.flatnonzero(large), self._check_time):
            search, alone = self._alone(*_take(index, features, instances, weights))
            winners[[index]], tied[[index]] = search.vote(*alone, k, tally)
        return winners, tied

    def distances(self, features: Mask, rows: Integers) -> NDArray[np.float32]:
        if self._metric == "euclidean":
            return self._screened.distances(features, rows)
        if not self._large(features[None], np.ones((1, len(rows)), bool), None)[0]:
            return self.direct.distances(features, rows)
        search, rows = self._transformed(features, rows, None)
        return search.distances(np.ones(search.points.shape[1], bool), rows)

    def _large(self, features: Mask, instances: Mask, weights: Floats | None) -> Mask:
        """Which subsets can be transformed for the screen, and are large enough to gain by it."""
        if self._metric == "manhattan":
            return np.zeros(len(features), bool)
        widths = features.sum(axis=1)
        terms = instances.sum(axis=1) * SCREEN_COST.of_pair(widths) * self._points.shape[2]
        large = (terms >= TERMS_TO_TRANSFORM) & (widths > 0)
        if weights is not None:  # on the screen, every mismatch adds 1
            large &= ~(features & self._points.nominal & (weights != 1)).any(axis=1)
        return large

    def _alone(
        self, features: Mask, instances: Mask, weights: Floats | None
    ) -> tuple[ScreenedSearch, tuple[Mask, Mask]]:
        """The search of one subset's own table, and the subset as a batch on that table."""
        search, rows = self._transformed(features, np.flatnonzero(instances), weights)
        m, n, _ = search.points.shape
        kept = np.zeros((1, m), bool)
        kept[0, rows] = True
        return search, (np.ones((1, n), bool), kept)

    def _transformed(
        self, features: Mask, rows: Integers, weights: Floats | None
    ) -> tuple[ScreenedSearch, Integers]:
        """The search of a subset's transformed table, and where `rows` are in that table."""
        points, (m, n, q) = self._points, self._points.shape
        weights = np.ones(n) if weights is None else weights

        def search_of(points: Points) -> ScreenedSearch:
            indices, cosine = np.flatnonzero(features), self._metric == "cosine"
            columns = Columns(indices, read_only(weights), read_only(points.nominal), cosine)
            error = error_per_column(self._metric)
            return ScreenedSearch(as_euclidean(points, columns), error, self._check_time, False)

        if _FEW * (len(rows) + q) < m:
            few = points._replace(rows=points.rows.take(rows), grouped=True)
            return search_of(few), np.arange(len(rows))
        # A search for rows alone asks for the same columns again and again.
        key, last = features.tobytes() + weights.tobytes(), self._last_transformed
        if last is None or last[0] != key:
            last = self._last_transformed = key, search_of(points)
        return last[1], rows


def _take(index: Any, *arrays: np.ndarray | None) -> list[Any]:
    return [None if array is None else array[index] for array in arrays]
