"""The wrapper fitness: a subset's worth is a model's cross-validated score on it."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evosel import Fitness, Problem, Scorer, Subsets, check_flag, check_weight
from evosel_plugins.models.operators import parts_for_wrapper

_PILOTS = 6
_PILOT_FEATURES = 50
# A subset is dropped when its first folds are this many standard errors short of the floor, plus
# this share of the floor's lead over the pilots, which say less about subsets far better than they.
_STANDARD_ERRORS = 0.5
_DOUBT = 0.1


@dataclass
class Wrapper(Fitness):
    """A scikit-learn model's mean cross-validated score (Kohavi and John, 1997).

    Rows are dropped from the training folds only. Validation rows, if given, replace the folds.

    Attributes:
        estimator: a classifier or a regressor; None is the `estimator` given to `select`.
        scoring, cv: as in `cross_val_score`. With groups, a number of folds keeps each whole.
        penalty: taken from the score, times the fraction of the table's cells that is kept.
        drop_early: give up on a subset whose first folds leave it very unlikely to survive.
    """

    estimator: Any = None
    scoring: Any = None
    cv: Any = 5
    penalty: float = 0.0
    drop_early: bool = True

    def __post_init__(self) -> None:
        check_weight("penalty", self.penalty)
        check_flag("drop_early", self.drop_early)
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer or its name, not {self.scoring!r}")
        if isinstance(self.cv, Iterator):
            self.cv = list(self.cv)

    def bind(self, problem: Problem) -> "WrapperScorer":
        return WrapperScorer(self, problem)

    def recommend(self, problem: Problem) -> dict[str, Any]:
        return parts_for_wrapper(problem.estimator if self.estimator is None else self.estimator)

    def for_model(self, problem: Problem) -> "Wrapper":
        given = {"scoring": problem.scoring, "cv": problem.cv}
        return dataclasses.replace(self, **{k: v for k, v in given.items() if v is not None})


class WrapperScorer(Scorer):
    """A `Wrapper` bound to one table. It scores a batch fold by fold, the hardest fold first."""

    may_fail = True

    def __init__(self, wrapper: Wrapper, problem: Problem) -> None:
        # These import much of scikit-learn, which other fitnesses should not wait for.
        from evosel_plugins.models.fitting import FoldModels
        from evosel_plugins.models.neighbors import FoldNeighbors

        self._models = models = FoldModels(wrapper.estimator, wrapper.scoring, wrapper.cv, problem)
        self.releases_gil = FoldNeighbors.suits(models, problem)
        self._kernel = FoldNeighbors(models, problem) if self.releases_gil else None
        self._score = (self._kernel or models).score
        self._n_folds = len(models.folds)
        self._per_cell = wrapper.penalty / (problem.n_features * problem.n_instances)
        self._pilots = _pilots(problem) if wrapper.drop_early and self._n_folds > 1 else None

    def __call__(self, subsets: Subsets, floor: float | None = None) -> np.ndarray:
        costs = self._per_cell * subsets.sizes[0] * subsets.sizes[1]
        if floor is None or floor == -np.inf or self._pilots is None:
            return self._mean(subsets) - costs
        return self._race(subsets, floor + costs) - costs

    def accuracy(self, subsets: Subsets) -> np.ndarray:
        """The mean score, if that is an accuracy."""
        if self._models.metric == "accuracy":
            return self._mean(subsets)
        return super().accuracy(subsets)

    def diagnose(self, subsets: Subsets) -> Exception:
        """Why the first of these subsets could not be scored."""
        return self._models.diagnose(subsets.features[0], subsets.instances[0])

    def _mean(self, subsets: Subsets) -> np.ndarray:
        return self._by_fold(subsets).mean(axis=1)

    def _by_fold(self, subsets: Subsets) -> np.ndarray:
        masks = subsets.features, subsets.instances
        return np.column_stack([self._score(fold, *masks) for fold in range(self._n_folds)])

    def _race(self, subsets: Subsets, needed: np.ndarray) -> np.ndarray:
        """The mean scores; -inf for a subset that fell too far behind what it `needed`."""
        order, handicaps, noise, level = self._outlook
        total = self._n_folds
        scores, sums = np.zeros((len(subsets), total)), np.zeros(len(subsets))
        margins = _STANDARD_ERRORS * noise + _DOUBT * np.maximum(needed - level, 0)
        alive, unsure = np.arange(len(subsets)), np.zeros(scores.shape, bool)
        for done, fold in enumerate(order, start=1):
            masks = subsets.features[alive], subsets.instances[alive]
            if self._kernel:
                scores[alive, fold], unsure[alive, fold] = self._kernel.guess(fold, *masks)
            else:
                scores[alive, fold] = self._score(fold, *masks)
            sums += scores[:, fold]
            if done == total:
                break
            hope = sums / done + handicaps[done - 1] + margins * (1 / done - 1 / total) ** 0.5
            if self._models.metric:  # no fold can score above 1
                hope = np.minimum(hope, (sums + total - done) / total + 1e-12)
            scores[alive[hope[alive] < needed[alive]], fold] = -np.inf
            if not len(alive := alive[hope[alive] >= needed[alive]]):
                break
        # Only the model knows how it breaks ties, and it is slow: ask it about survivors alone.
        scores[unsure.any(axis=1) & (scores.mean(axis=1) < needed)] = -np.inf
        unsure &= np.isfinite(scores).all(axis=1, keepdims=True)
        for fold in np.flatnonzero(unsure.any(axis=0)).tolist():
            rows = unsure[:, fold]
            masks = subsets.features[rows], subsets.instances[rows]
            scores[rows, fold] = self._models.score(fold, *masks)
        return scores.mean(axis=1)

    @cached_property
    def _outlook(self) -> tuple[list[int], np.ndarray, float, float]:
        """What the pilots show: the folds from hard to easy, how far the first j of them fall
        below the mean of all, a fold score's noise, and the mean score.

        They are fixed at set-up, so no subset's fate depends on its batch or its worker.
        """
        assert self._pilots is not None
        scores = self._by_fold(self._pilots)
        scores = scores[np.isfinite(scores).all(axis=1)]
        if len(scores) < 3 or not np.ptp(scores, axis=0).any():
            return list(range(self._n_folds)), np.zeros(self._n_folds), np.inf, 0.0
        ease = scores.mean(axis=0) - scores.mean()
        residuals = scores - scores.mean(axis=1, keepdims=True) - ease
        noise = np.sqrt((residuals**2).sum() / (len(scores) - 1) / (self._n_folds - 1))
        order = np.argsort(ease, kind="stable")
        handicaps = -ease[order].cumsum() / np.arange(1, self._n_folds + 1)
        return order.tolist(), handicaps, noise, scores.mean()


def _pilots(problem: Problem) -> Subsets:
    """A few random subsets within the limits."""
    densities = np.full(problem.layout.length, 0.5)
    densities[problem.layout.features] = min(0.5, _PILOT_FEATURES / problem.n_features)
    draws = np.random.default_rng([problem.seed, _PILOTS]).random((_PILOTS, len(densities)))
    subsets = problem.decode(draws < densities)
    return subsets[subsets.sizes[0] * subsets.sizes[1] > 0]
