"""Ways to change a subset of the rows, guided by how its model did on a pool of rows."""

from collections.abc import Callable

import numpy as np

from evosel import Problem
from evosel.data import Threads, nearest_rows, square_distances
from evosel_plugins.models.rows.guide import Guide, guide_for
from evosel_plugins.models.rows.merit import Outcome
from evosel_plugins.models.rows.trials import Trials

_NEIGHBOURS = 20
_CHANCE = 0.6  # the standard deviation of the noise in a row's log-promise
_DISCOUNT_NEAR_ADDED = 0.3

Way = Callable[[np.ndarray, Outcome, int, np.random.Generator], np.ndarray]
"""Picks so many rows to add to a subset or to drop from it."""


class Moves:
    """Chooses rows to add and to drop. Each `Outcome` that it is given is on its `rows`.

    A subset is a mask over the whole table, and the answers are positions in the table.
    """

    def __init__(self, guide: Guide, rows: np.ndarray) -> None:
        self.rows, self._guide = rows, guide
        self._points, self._trust = guide.points[rows], guide.trust[rows]
        self._neighbours = np.empty((len(rows), 0), int)

    def find_neighbours(self, threads: Threads) -> Moves:
        """Find each row's nearest rows, itself among them. Only `helpful` needs them."""
        self._neighbours = nearest_rows(self._points, self._points, _NEIGHBOURS + 1, threads)
        return self

    def helpful(
        self, kept: np.ndarray, outcome: Outcome, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Rows that the model gets wrong, and whose neighbours pull it the same way.

        A wrong row with no such support is probably noise, and would teach the model nothing.
        """
        pulls = outcome.pulls * self._trust[:, None]
        around = sum(pulls[neighbours] for neighbours in self._neighbours.T)
        support = (around * outcome.directions).sum(axis=1)
        promise = np.log(support.clip(1e-3) * outcome.needs + 1e-12)
        promise += _CHANCE * rng.normal(size=len(promise)) - self._handicaps(kept)
        chosen = []
        for _ in range(min(count, np.isfinite(promise).sum())):
            chosen.append(best := promise.argmax())
            near = self._neighbours[best]
            alike = (outcome.directions[near] * outcome.directions[best]).sum(axis=1) > 0
            promise[near[alike]] += np.log(_DISCOUNT_NEAR_ADDED)
            promise[best] = -np.inf
        return self.rows[np.array(chosen, int)]

    def borderline(
        self, kept: np.ndarray, outcome: Outcome, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Rows that the model is least sure of. Without classes, they are random rows."""
        promise = outcome.doubts + 0.02 * rng.normal(size=len(self.rows)) - self._handicaps(kept)
        leading = np.argsort(-promise)[:count]
        return self.rows[leading[np.isfinite(promise[leading])]]

    def dispensable(
        self, kept: np.ndarray, outcome: Outcome, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Kept rows that may not be missed: mostly, those that the model finds easiest."""
        needs = np.full(len(kept), np.median(outcome.needs))
        needs[self.rows] = outcome.needs
        priorities = np.full(len(kept), -np.inf)
        ranks = needs[kept].argsort(kind="stable").argsort() / kept.sum()
        priorities[kept] = ranks + 0.4 * rng.normal(size=len(ranks))
        return np.flatnonzero(kept & ~self._guide.best(priorities, kept.sum() - count))

    def credits(self, changed: np.ndarray, before: Outcome, after: Outcome) -> np.ndarray:
        """What each of several rows, added or dropped at once, did for the model's merit.

        A row mostly affects its surroundings. So each pool row's gain goes to the nearest changed
        row that could have caused it: one of its own class, or of the class it is mistaken for.
        """
        distances = square_distances(self._points, self._guide.points[changed])
        if (classes := self._guide.labels) is not None:
            is_involved = (before.pulls != 0) | (after.pulls != 0)
            distances[~is_involved[:, classes[changed]]] = np.inf
        gains = (after.points - before.points) * np.isfinite(distances).any(axis=1)
        return np.bincount(distances.argmin(axis=1), gains, len(changed))

    def _handicaps(self, kept: np.ndarray) -> np.ndarray:
        """Rows that are kept cannot be added, and distrusted ones come last."""
        return np.where(kept[self.rows], np.inf, np.where(self._trust > 0.5, 0.0, 50.0))


def moves_for(problem: Problem, trials: Trials, features: bytes) -> Moves:
    """The moves on the pool of `trials`, in the form that `Problem.remember` takes."""
    guide = problem.remember(guide_for, trials, features)
    return Moves(guide, trials.pool).find_neighbours(problem.threads)


def toggled(kept: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of the mask, in which each of these rows is added, or dropped if it was kept."""
    kept = kept.copy()
    kept[rows] = ~kept[rows]
    return kept
