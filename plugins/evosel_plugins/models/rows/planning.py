"""Finds the subsets that the search starts from: their columns, their size, and their rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from evosel.data import Fold
from evosel_plugins.models.columns.pilot import plan_columns
from evosel_plugins.models.columns.sizes import size_costs
from evosel_plugins.models.rows.growth import Growth
from evosel_plugins.models.rows.guide import Guide, guide_for
from evosel_plugins.models.rows.trials import (
    SMALL_SHARE,
    Trial,
    Trials,
    folds_of,
    stratified_sample,
)
from evosel_plugins.models.wrapper import fold_scores

_ROWS_TO_CHOOSE_COLUMNS = 3_000
_MOST_FOLDS = 5
_FEWEST_ROWS_A_CLASS, _FEWEST_ROWS = 15, 50  # the first is an average
_STANDARD_ERRORS = 2.0
_FEW_SUSPECTS, _MANY_SUSPECTS = 0.005, 0.05  # shares of the rows
# A slow model gets about as many rows as lie near a boundary, which is some multiple of the rows
# that are misjudged. It gets a fraction of that if the rest gain less than these points.
_BORDERLINE_ROWS_AN_ERROR, _SHARES_IF_SLOW = 2.7, (0.25, 0.5)
_SMALLER_FRACTION, _WORTHWHILE_POINTS = 0.4, 1.0
_MOST_GROWN_ROWS = 3_000


class _OutOfEvaluations(Exception):
    """`max_evaluations` has no room for the next step of the plan."""


class Planner:
    """Chooses the columns, and then one or more promising subsets of the rows.

    Attributes:
        features: The mask of the chosen columns.
        starts: Masks of rows. While the plan is being made, they are its best guess so far.
    """

    def __init__(self, trials: Trials, size_price: float, rng: np.random.Generator) -> None:
        self._trials, self._size_price, self._rng = trials, size_price, rng
        self._problem = problem = trials.problem
        self._folds = range(min(len(trials.models.folds), _MOST_FOLDS))
        self._all_rows = np.ones(problem.n_instances, bool)
        self.features = np.ones(problem.n_features, bool)
        self._propose(rng.permutation(problem.n_instances) < problem.limits.max_instances)

    def plan(self) -> None:
        """Set `features` and `starts`, as well as the budget allows."""
        with suppress(_OutOfEvaluations):
            if self._problem.layout.selects_features:
                self._choose_columns()
            if self._problem.layout.selects_instances:
                self._choose_rows()

    def _choose_columns(self) -> None:
        """Use the pilot of the search for columns, on a sample of the rows."""
        problem, models = self._problem, self._trials.models
        n_trained = len(models.folds[0].train) if self._trials.is_slow else problem.n_instances
        sample = self._rng.random(problem.n_instances) < _ROWS_TO_CHOOSE_COLUMNS / n_trained
        cv: Any = problem.cv
        if problem.validation is None and not sample.all():
            has_own_folds = cv is not None or self._trials.is_slow
            folds = models.folds if has_own_folds else folds_of(_MOST_FOLDS, problem)
            cv = [Fold(self._thinned(train), self._thinned(test)) for train, test in folds]
        scores = fold_scores(models.model, self._trials.scoring, cv, problem)
        everything = ~problem.limits.excluded_features
        self.features = plan_columns(scores, problem, self._size_price).chosen
        self._propose(*self.starts)
        limits = problem.limits
        allows_all = limits.max_features >= everything.sum() and limits.can_afford(everything[None])
        if allows_all and self.features.sum() < everything.sum():
            whole, chosen = self._held_out(sample, sample, features=[everything, self.features])
            saving = self._saving(self.features.sum(), everything.sum(), whole)
            if whole and (not chosen or _mean_score(chosen) + saving < _mean_score(whole)):
                self.features = everything
                self._propose(*self.starts)

    def _choose_rows(self) -> None:
        problem = self._problem
        guide = problem.remember(guide_for, self._trials, self.features.tobytes())
        size, n_rows = problem.limits.max_instances, problem.n_instances
        if self._trials.is_slow and size > SMALL_SHARE * n_rows:
            self._sample_for_slow_model(guide)
        elif size == n_rows:
            self._propose(self._all_rows)
            self._drop_wrong_labels(guide)
            # Wrong labels in the held-out rows would hide much of what a smaller subset loses.
            if guide.suspects.mean() < _MANY_SUSPECTS:
                self._shrink_while_it_pays(guide)
        else:
            self._propose(guide.random_sample(size), guide.borderline_sample(size))
            if size <= min(SMALL_SHARE * n_rows, _MOST_GROWN_ROWS):
                self._grow(size)

    def _drop_wrong_labels(self, guide: Guide) -> None:
        """Drop the suspects if held-out rows agree. Each fold finds its suspects without them."""
        problem, folds = self._problem, self._trials.models.folds
        # A few wrong classes hardly move a model, but one wild quantity can.
        if guide.suspects.mean() <= (0 if problem.regression else _FEW_SUSPECTS):
            return
        self._spend(2)
        tasks = [(self.features, self._all_rows, fold) for fold in self._folds]
        for fold in self._folds:
            tasks.append((self.features, ~guide.suspects_among(folds[fold].train), fold))
        whole, trials = self._by_subset(self._trials.on_folds(tasks))
        if whole and trials:
            gain, error = _difference(trials, whole)
            # The suspects are evidence too, so a loss that may be chance does not save them.
            if gain > -error / 2:
                self._propose(~guide.suspects)

    def _shrink_while_it_pays(self, guide: Guide) -> None:
        """Halve the rows for as long as held-out rows leave hope that it is worth the price."""
        n_rows = int(self.starts[0].sum())
        fewest = max(_FEWEST_ROWS_A_CLASS, self._problem.limits.min_per_class)
        fewest = max(fewest * len(self._problem.classes), _FEWEST_ROWS)
        sizes = [size for k in range(1, n_rows.bit_length()) if (size := n_rows // 2**k) >= fewest]
        if not sizes:
            return
        tried = self._in_pairs([self.starts[0], *map(guide.borderline_sample, sizes)])
        whole, best = next(tried)[1], 0.0
        for sample, trials in tried:
            if not (whole and trials):
                return
            gain, error = _difference(trials, whole)
            gain += self._saving(sample.sum(), n_rows, whole)
            if gain - _STANDARD_ERRORS * error > best:
                best = gain - _STANDARD_ERRORS * error
                self._propose(sample)
            elif gain < best:
                return

    def _in_pairs(self, samples: list[np.ndarray]) -> Iterator[tuple[np.ndarray, list[Trial]]]:
        """Each sample with its held-out trials. Two at a time give the workers enough to share."""
        for first in range(0, len(samples), 2):
            pair = samples[first : first + 2]
            yield from zip(pair, self._held_out(*pair), strict=True)

    def _sample_for_slow_model(self, guide: Guide) -> None:
        """Keep the rows near the boundaries, or only some of them if the rest add little."""
        problem, limits = self._problem, self._problem.limits
        share = np.clip(_BORDERLINE_ROWS_AN_ERROR * guide.misjudged_share, *_SHARES_IF_SLOW)
        most = min(share * problem.n_instances, limits.max_instances)
        fewest = limits.min_per_class * len(problem.classes)
        sizes = [max(int(size), fewest) for size in (most, _SMALLER_FRACTION * most)]
        samples = [guide.borderline_sample(size) for size in sizes]
        self._propose(samples[0])
        larger, smaller = self._held_out(*samples)
        if smaller and larger:
            gain, error = _difference(larger, smaller)
            if gain + error < _WORTHWHILE_POINTS * self._size_price:
                self._propose(samples[1])

    def _grow(self, size: int) -> None:
        """Grow subsets of that size, and put them before the starts that there are."""
        growth, earlier = Growth(self._trials, self.features, size), self.starts
        for candidates in growth.rounds(self._rng):
            self._propose(*(growth.filled(kept, size) for kept in candidates), *earlier)
            if candidates[0].sum() < size:
                self._spend(len(candidates))

    def _held_out(
        self, *samples: np.ndarray, features: list[np.ndarray] | None = None
    ) -> list[list[Trial]]:
        """Try each mask of rows on the folds, with its own `features` or else the chosen ones."""
        self._spend(len(samples))
        subsets = zip(features or [self.features] * len(samples), samples, strict=True)
        tasks = [(*subset, fold) for subset in subsets for fold in self._folds]
        return self._by_subset(self._trials.on_folds(tasks))

    def _by_subset(self, trials: list[Any]) -> list[list[Trial]]:
        """Each subset's trial on each fold, or an empty list if the model failed on one."""
        n_folds = len(self._folds)
        groups = [trials[first : first + n_folds] for first in range(0, len(trials), n_folds)]
        return [group if all(group) else [] for group in groups]

    def _saving(self, size: int, whole_size: int, whole: list[Trial]) -> float:
        """The points that the smaller size is worth. Near a perfect score, that is less."""
        merit = np.mean([trial.outcome.points.mean() for trial in whole] or [50.0]) / 100
        scores = np.full(2, np.clip(merit, 0.01, 1.0))
        costs = size_costs(np.array([size, whole_size]), scores, self._size_price)
        return 100 * float(costs[1] - costs[0])

    def _thinned(self, rows: np.ndarray) -> np.ndarray:
        return stratified_sample(rows, _ROWS_TO_CHOOSE_COLUMNS, self._problem, self._rng)

    def _propose(self, *starts: np.ndarray) -> None:
        self.starts = list(starts)
        self._problem.budget.propose(self.features, starts[0])

    def _spend(self, evaluations: int) -> None:
        if not self._problem.budget.spend(evaluations):
            raise _OutOfEvaluations


def _mean_score(trials: list[Any]) -> float:
    return float(np.mean([trial.score for trial in trials]))


def _difference(trials: list[Any], others: list[Any]) -> tuple[float, float]:
    """By how many points the trials beat the others on the same folds, and its standard error."""
    pairs = zip(trials, others, strict=True)
    by_row = np.concatenate([one.outcome.points - other.outcome.points for one, other in pairs])
    # Even if no row differs, one more might have.
    error = np.hypot(by_row.std() / np.sqrt(len(by_row)), 100 / len(by_row))
    return _mean_score(trials) - _mean_score(others), float(error)
