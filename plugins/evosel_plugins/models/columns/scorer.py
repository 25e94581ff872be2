"""Scores columns by the user's model, and chooses the size from what the pilot found."""

import dataclasses
from typing import Any

import numpy as np

from evosel import Front, Problem, Result, Run
from evosel_plugins.models.columns.pilot import Pilot, plan_columns
from evosel_plugins.models.columns.sizes import score_scale, size_costs
from evosel_plugins.models.scores import FoldScores
from evosel_plugins.models.wrapper import WrapperScorer

# In points of 100: the chosen size may not score further below all the columns than this.
_MOST_BELOW_ALL_COLUMNS = 1.0


class ColumnsScorer(WrapperScorer):
    """A `ModelColumns` bound to one table."""

    def __init__(self, scores: FoldScores, problem: Problem, size_price: float) -> None:
        super().__init__(scores, problem)
        self._size_price = size_price
        self._pilot: Pilot | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pilot": None}  # it is large, and workers only score

    def pilot(self, spend: bool) -> Pilot:
        """The pilot. A resumed search has already counted its work, and does not `spend` again."""
        if spend:
            self._pilot = plan_columns(self.scores, self._problem, self._size_price)
        elif self._pilot is None:
            self._pilot = Pilot(self.scores, self._problem, self._size_price)
            self._pilot.hold_out()
        return self._pilot

    def conclude(self, result: Result, run: Run) -> Result:
        """Choose the size, and add to the front what the held-out rows showed."""
        if result.front is None:
            return result
        front, state = result.front, run.state.get("columns")
        if state is not None:
            front = _with_held_out_findings(front, state)
        if state is None or state["size"] is None:
            point = self._best_for_its_price(front)
        else:
            point = self._point_of_size(front, state["size"])
        return super().conclude(dataclasses.replace(result, front=front).pick(point), run)

    def _best_for_its_price(self, front: Front) -> int:
        scores, price = front.values[:, 0], self._size_price
        if self._pilot is not None:
            price = self._pilot.size_price
        return int(np.argmax(scores - size_costs(front.subsets.sizes[0], scores, price)))

    def _point_of_size(self, front: Front, size: int) -> int:
        """The point of that size, which the model's own scores may move if there is no limit."""
        sizes, scores = front.subsets.sizes[0], front.values[:, 0]
        point = max(int(sizes.searchsorted(size, side="right")) - 1, 0)
        if sizes[-1] < np.count_nonzero(~self._problem.limits.excluded_features):
            return point
        # Go on to the next size that is not clearly worse than all the columns.
        costs = size_costs(sizes, scores, self._size_price)
        allowed = np.maximum(_MOST_BELOW_ALL_COLUMNS / score_scale(scores), costs[-1] - costs)
        point += int(np.argmax((scores >= scores[-1] - allowed)[point:]))
        return _smallest_as_good(front, point)


def _with_held_out_findings(front: Front, state: dict[str, Any]) -> Front:
    sizes = front.subsets.sizes[0]
    curve = _at_sizes(state["curve"], state["sizes"], sizes)
    return dataclasses.replace(
        front,
        held_out=None if state["has_stand_in"] else curve,
        stand_in=curve if state["has_stand_in"] else None,
        frequencies=_at_nearest_sizes(state["frequencies"], state["front_sizes"], sizes),
        ranking=state["ranking"],
    )


def _smallest_as_good(front: Front, point: int) -> int:
    """A stand-in's curve is rough, so a smaller point wins if it and the model both allow that."""
    if front.stand_in is None:
        return point
    scores = np.column_stack([front.values[:, 0], front.stand_in])
    as_good = np.flatnonzero((scores[:point] >= scores[point]).all(axis=1))
    return int(as_good[0]) if len(as_good) else point


def _at_sizes(values: np.ndarray, sizes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.where(np.isin(wanted, sizes), _at_nearest_sizes(values, sizes, wanted), np.nan)


def _at_nearest_sizes(values: np.ndarray, sizes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return values[np.abs(sizes - wanted[:, None]).argmin(axis=1)]
