"""Scores subsets fold by fold, and gives up on those that fall too far behind."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evosel import Problem
from evosel_plugins.models.scores import FoldScores

_PROBES = 6
_PROBE_FEATURES = 50
# A subset is dropped when its first folds are this many standard errors short of what it needs,
# plus this share of that need's lead over the probes, which say less about far better subsets.
_STANDARD_ERRORS = 0.5
_SHARE_OF_LEAD = 0.1


class _Outlook(NamedTuple):
    """What a few random subsets, the probes, show about the folds."""

    order: list[int]  # the folds, from hard to easy
    handicaps: np.ndarray  # how far the mean of the first 1, 2, ... falls below the mean of all
    noise: float  # of one fold's score
    level: float  # the probes' mean score


class Race:
    """Tries the hardest fold first, so that a hopeless subset shows early.

    The probes are fixed by the seed, so no subset's fate depends on its batch or its worker.
    """

    def __init__(self, scores: FoldScores, problem: Problem) -> None:
        self._scores, self._problem = scores, problem

    def run(
        self, features: np.ndarray, instances: np.ndarray | None, needed: np.ndarray
    ) -> np.ndarray:
        """The (k, folds) scores, with -inf for a subset whose mean will hardly reach `needed`."""
        outlook, total = self._outlook, len(self._scores.folds)
        scores, sums = np.zeros((len(features), total)), np.zeros(len(features))
        is_exact, alive = np.ones(scores.shape, bool), np.arange(len(features))
        margins = _STANDARD_ERRORS * outlook.noise
        margins += _SHARE_OF_LEAD * np.maximum(needed - outlook.level, 0)
        for done, fold in enumerate(outlook.order, start=1):
            masks = features[alive], None if instances is None else instances[alive]
            estimates, are_exact = self._scores.estimate([fold], *masks)
            scores[alive, fold], is_exact[alive, fold] = estimates[:, 0], are_exact[:, 0]
            sums += scores[:, fold]
            if done == total:
                break
            hope = sums / done + outlook.handicaps[done - 1]
            hope += margins * np.sqrt(1 / done - 1 / total)
            if self._scores.models.metric:  # no fold can score above 1
                hope = np.minimum(hope, (sums + total - done) / total + 1e-12)
            scores[alive[hope[alive] < needed[alive]], fold] = -np.inf
            alive = alive[hope[alive] >= needed[alive]]
            if not len(alive):
                break
        # The model is slow, so it confirms an estimate only for a subset that would survive.
        scores[~is_exact.all(axis=1) & (scores.mean(axis=1) < needed)] = -np.inf
        wanted = ~is_exact & np.isfinite(scores).all(axis=1, keepdims=True)
        self._scores.settle(scores, wanted, self._scores.folds, features, instances)
        return scores

    @cached_property
    def _outlook(self) -> _Outlook:
        n_folds = len(self._scores.folds)
        scores = self._scores.estimate(self._scores.folds, *self._probes())[0]
        scores = scores[np.isfinite(scores).all(axis=1)]
        if len(scores) < 3 or not np.ptp(scores, axis=0).any():
            return _Outlook(list(range(n_folds)), np.zeros(n_folds), np.inf, 0.0)
        ease = scores.mean(axis=0) - scores.mean()
        residuals = scores - scores.mean(axis=1, keepdims=True) - ease
        noise = np.sqrt((residuals**2).sum() / (len(scores) - 1) / (n_folds - 1))
        order = np.argsort(ease, kind="stable")
        handicaps = -ease[order].cumsum() / np.arange(1, n_folds + 1)
        return _Outlook(order.tolist(), handicaps, noise, scores.mean())

    def _probes(self) -> tuple[np.ndarray, np.ndarray]:
        """The masks of a few random subsets within the limits."""
        problem = self._problem
        densities = np.full(problem.layout.length, 0.5)
        densities[problem.layout.features] = min(0.5, _PROBE_FEATURES / problem.n_features)
        draws = np.random.default_rng([problem.seed, _PROBES]).random((_PROBES, len(densities)))
        subsets = problem.decode(draws < densities)
        subsets = subsets[subsets.sizes[0] * subsets.sizes[1] > 0]
        return subsets.features, subsets.instances
