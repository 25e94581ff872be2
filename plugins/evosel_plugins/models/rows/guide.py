"""What the table itself says about its rows, before the user's model is fitted."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from evosel import Problem
from evosel.data import LabelCheck, as_points, check_labels, hit_weights, take
from evosel_plugins.models.rows.merit import margins_and_rivals
from evosel_plugins.models.rows.trials import TALL_ROWS, Trials

_MOST_COORDINATES = 300
_SHARE_OF_IMPORTANCE = 0.75
_FEWEST_ROWS_A_CLASS = 5  # a model that cross-validates inside needs that many
_MOST_CLUSTERED_ROWS, _MOST_MEDOIDS = 4_000, 500
# A small sample does best without disputed rows, but a large one needs them to place a boundary
# better than the judges did. It takes labels that trail by this log-odds times its share of rows.
_TOLERATED_LOG_ODDS = 7.5
_EVEN_SHARE = 0.15


class Guide:
    """Which labels to trust, which rows are alike, and samples of the rows that follow from that.

    It depends only on the problem and the columns, so a resumed search gets the same one.

    Attributes:
        labels: The rows' class codes, or None.
        points: The rows, in a space where the coordinates that predict the target count most.
        suspects: A mask of the rows whose labels are probably wrong.
        trust: For each row, from 0 to 1, how well the other rows support its label.
        misjudged_share: The share of the rows that the judges got wrong, or 1 without classes.
    """

    def __init__(
        self, problem: Problem, features: np.ndarray, weights: np.ndarray | None, balance: float
    ) -> None:
        self._problem, self.labels, self._balance = problem, problem.labels, balance
        n_rows = problem.n_instances
        self._classes = np.zeros(n_rows, int) if problem.labels is None else problem.labels
        self._has_weight = np.ones(n_rows, bool) if weights is None else weights > 0
        columns = np.setdiff1d(np.flatnonzero(features), problem.identifiers)
        self._plain_points = as_points(take(problem.X, columns=columns), problem.seed)

        rows = np.flatnonzero(self._has_weight)
        check = self._check(rows, looks_twice=n_rows <= TALL_ROWS)
        self.points = _stretched(self._plain_points, check.importances)
        self.suspects = self._suspects(check, rows)
        self._margins, self.misjudged_share = np.zeros(n_rows), 1.0
        if problem.labels is None:
            self.trust = (self._has_weight & ~self.suspects).astype(float)
            return
        is_own = problem.labels[:, None] == np.arange(len(problem.classes))
        self.misjudged_share = np.mean(check.predicted.argmax(axis=1) != problem.labels[rows])
        # Without this favour, the rows of a rare class that overlaps would all be disputed.
        favours = -max(balance, 0.5) * np.log(is_own.sum(axis=0))
        outputs = np.log(check.predicted + 1e-9) + favours
        self._margins[rows] = margins_and_rivals(outputs, is_own[rows])[0]
        self.trust = self._has_weight * expit(self._margins)

    def suspects_among(self, rows: np.ndarray) -> np.ndarray:
        """The mask of the suspects that these rows alone would give."""
        rows = rows[self._has_weight[rows]]
        return self._suspects(self._check(rows, looks_twice=False), rows)

    def best(self, priorities: np.ndarray, size: int) -> np.ndarray:
        """The mask of the `size` rows of highest priority, with a few of each class among them."""
        order = np.argsort(-priorities, kind="stable")
        places_in_class = pd.Series(order).groupby(self._classes[order]).cumcount().to_numpy()
        spare = places_in_class >= self.fewest_a_class(size)
        kept = np.zeros(len(order), bool)
        kept[order[np.argsort(spare, kind="stable")[:size]]] = True
        return kept

    def fewest_a_class(self, size: int) -> int:
        """How many rows of each class a subset of that size keeps, if the class has them."""
        affordable = size // (2 * (int(self._classes.max()) + 1))
        return max(self._problem.limits.min_per_class, min(_FEWEST_ROWS_A_CLASS, affordable))

    def random_sample(self, size: int) -> np.ndarray:
        """A stratified sample that avoids the suspects."""
        return self.best(self._random_priorities - (self.suspects | ~self._has_weight), size)

    def borderline_sample(self, size: int) -> np.ndarray:
        """A sample that favours rows near a boundary between classes, which teach a model most."""
        odds = np.exp(-2 * np.abs(self._margins))
        odds = (odds / odds.mean() + _EVEN_SHARE) * hit_weights(self._classes, self._balance)
        # Adding Gumbel noise to log-odds and taking the top draws a sample with those odds.
        priorities = np.log(odds) + self._rng().gumbel(size=len(odds))
        priorities[self._margins < -_TOLERATED_LOG_ODDS * size / len(odds)] -= 100
        priorities[self.suspects | ~self._has_weight] -= 200
        return self.best(priorities, size)

    def typical_sample(self, size: int) -> np.ndarray:
        """Trusted rows that stand for the rest of their classes: the medoids of k-means."""
        is_trusted = self.trust > 0.5
        priorities = self._random_priorities + is_trusted
        if size <= _MOST_MEDOIDS:
            shares = np.bincount(self._classes) ** min(1 - self._balance, 0.5)

            def medoids_of(code: int) -> np.ndarray:
                rows = self._rng().permutation(np.flatnonzero(is_trusted & (self._classes == code)))
                rows, count = rows[:_MOST_CLUSTERED_ROWS], round(size * shares[code] / shares.sum())
                return rows[_medoids(self.points[rows], count)]

            priorities[np.hstack(self._problem.threads.map(medoids_of, range(len(shares))))] += 1
        return self.best(priorities, size)

    @cached_property
    def _random_priorities(self) -> np.ndarray:
        """Between 0 and 1, and spread evenly within each class."""
        draws = pd.Series(self._rng().random(len(self._classes))).groupby(self._classes)
        return ((draws.rank() - 0.5) / draws.transform("size")).to_numpy()

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self._problem.seed, len(self._classes)])

    def _check(self, rows: np.ndarray, looks_twice: bool) -> LabelCheck:
        problem = self._problem
        first_target = problem.y.reshape(problem.n_instances, -1)[:, 0]
        if problem.regression:
            y, n_classes = first_target.astype(float), None
        else:
            y, classes = pd.factorize(first_target, sort=True)
            n_classes = max(len(classes), 2)
        groups = None if problem.groups is None else problem.groups[rows]
        points, threads = self._plain_points[rows], problem.threads
        return check_labels(points, y[rows], n_classes, groups, problem.seed, threads, looks_twice)

    def _suspects(self, check: LabelCheck, rows: np.ndarray) -> np.ndarray:
        """No class loses more rows than it is expected to have wrong, nor its last few."""
        suspects, classes = np.zeros(len(self._classes), bool), self._classes[rows]
        fewest = max(self._problem.limits.min_per_class, _FEWEST_ROWS_A_CLASS)
        for code in np.unique(classes):
            chances = np.where(classes == code, check.chances, 0)
            count = min(
                (chances > 0.5).sum(), round(chances.sum()), (classes == code).sum() - fewest
            )
            suspects[rows[np.argsort(-chances, kind="stable")[: max(count, 0)]]] = True
        return suspects


def guide_for(problem: Problem, trials: Trials, features: bytes) -> Guide:
    """The guide for a mask of columns, in the form that `Problem.remember` takes."""
    mask = np.frombuffer(features, bool)
    return Guide(problem, mask, trials.models.weights, trials.merit.balance)


def _stretched(points: np.ndarray, importances: np.ndarray) -> np.ndarray:
    leading = np.argsort(-importances, kind="stable")[:_MOST_COORDINATES]
    weights = _SHARE_OF_IMPORTANCE * importances + (1 - _SHARE_OF_IMPORTANCE) / len(importances)
    return points[:, leading] * np.sqrt(weights[leading], dtype=np.float32)


def _medoids(points: np.ndarray, count: int) -> np.ndarray:
    """The positions of the points that are nearest the centres of `count` clusters."""
    # scikit-learn's KMeans rounds differently from run to run when it has several threads.
    from scipy.cluster.vq import kmeans, vq
    from sklearn.cluster import kmeans_plusplus

    distinct = np.unique(points.round(3), axis=0, return_index=True)[1]
    if count == 0 or len(distinct) <= count:
        return distinct[:count]
    centres = kmeans(points, kmeans_plusplus(points, count, random_state=0)[0], thresh=1e-3)[0]
    return vq(centres, points)[0]
