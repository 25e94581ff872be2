"""Finds the subsets that the search starts from: their columns, their size, and their rows."""

from contextlib import suppress
from typing import Any

import numpy as np

from evosel import Problem
from evosel.data import Fold
from evosel_plugins.models.columns.family import Family
from evosel_plugins.models.columns.pilot import plan_columns
from evosel_plugins.models.columns.sizes import size_costs
from evosel_plugins.models.rows.growth import Growth
from evosel_plugins.models.rows.guide import Guide
from evosel_plugins.models.rows.trials import SMALL_SHARE, TALL_ROWS, Trial, Trials, folds_of
from evosel_plugins.models.wrapper import fold_scores

_ROWS_TO_CHOOSE_COLUMNS = 3_000
_MOST_FOLDS = 5
_FEWEST_ROWS_A_CLASS, _FEWEST_ROWS = 15, 50  # the first is an average
_STANDARD_ERRORS = 2.0
# For a slow model on a tall table: the shares of the rows to try, and the gain that justifies more.
_TALL_SHARES, _WORTHWHILE_POINTS = (0.05, 0.13, 1 / 3), 0.5
_MOST_GROWN_ROWS = 3_000


class _OutOfEvaluations(Exception):
    """`max_evaluations` has no room for the next step of the plan."""


def guide_for(problem: Problem, trials: Trials, features: bytes) -> Guide:
    """The guide for a mask of columns, in the form that `Problem.remember` takes."""
    mask = np.frombuffer(features, bool)
    return Guide(problem, mask, trials.models.weights, trials.merit.balance)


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
        # A kernel machine takes minutes on a tall table, and an unknown model may.
        self._avoids_whole_table = (
            problem.n_instances > TALL_ROWS and Family.of(trials.models.steps) is Family.OTHER
        )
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
        sample = self._rng.permutation(problem.n_instances) < _ROWS_TO_CHOOSE_COLUMNS
        cv: Any = problem.cv
        if problem.validation is None and not sample.all():
            folds = models.folds if cv is not None else folds_of(_MOST_FOLDS, problem)
            cv = [Fold(self._thinned(train), self._thinned(test)) for train, test in folds]
        scores = fold_scores(models.model, self._trials.scoring, cv, problem)
        everything = ~problem.limits.excluded_features
        self.features = plan_columns(scores, problem, self._size_price).chosen
        self._propose(*self.starts)
        limits = problem.limits
        allows_all = limits.max_features >= everything.sum() and limits.can_afford(everything[None])
        if allows_all and self.features.sum() < everything.sum():
            chosen, whole = self._held_out(sample), self._held_out(sample, everything)
            saving = self._saving(self.features.sum(), everything.sum(), whole)
            if whole and (not chosen or _mean_score(chosen) + saving < _mean_score(whole)):
                self.features = everything
                self._propose(*self.starts)

    def _choose_rows(self) -> None:
        problem = self._problem
        guide = problem.remember(guide_for, self._trials, self.features.tobytes())
        size, n_rows = problem.limits.max_instances, problem.n_instances
        if self._avoids_whole_table and size >= _TALL_SHARES[-1] * n_rows:
            self._grow_while_it_pays(guide)
        elif size == n_rows:
            self._propose(self._all_rows)
            self._drop_wrong_labels(guide)
            self._shrink_while_it_pays(guide)
        else:
            self._propose(guide.random_sample(size), guide.borderline_sample(size))
            if size <= min(SMALL_SHARE * n_rows, _MOST_GROWN_ROWS):
                self._grow(guide, size)

    def _drop_wrong_labels(self, guide: Guide) -> None:
        """Drop the suspects if held-out rows agree. Each fold finds its suspects without them."""
        if not guide.suspects.any():
            return
        self._spend(1)

        def cleaned(fold: int) -> Trial | None:
            suspects = guide.suspects_among(self._trials.models.folds[fold].train)
            return self._trials.on_fold(self.features, ~suspects, fold)

        whole = self._held_out(self._all_rows)
        trials = self._trials.side_by_side(cleaned, [(fold,) for fold in self._folds])
        if whole and all(trials):
            gain, error = _difference(trials, whole)
            # The suspects are evidence too, so a loss that may be chance does not save them.
            if gain > -error / 2:
                self._propose(~guide.suspects)

    def _shrink_while_it_pays(self, guide: Guide) -> None:
        """Halve the rows for as long as held-out rows leave hope that it is worth the price."""
        n_rows = size = int(self.starts[0].sum())
        fewest = max(_FEWEST_ROWS_A_CLASS, self._problem.limits.min_per_class)
        fewest = max(fewest * len(self._problem.classes), _FEWEST_ROWS)
        if n_rows // 2 < fewest or not (whole := self._held_out(self.starts[0])):
            return
        best = 0.0
        while (size := size // 2) >= fewest:
            sample = guide.borderline_sample(size)
            if not (trials := self._held_out(sample)):
                return
            gain, error = _difference(trials, whole)
            gain += self._saving(size, n_rows, whole)
            if gain - _STANDARD_ERRORS * error > best:
                best = gain - _STANDARD_ERRORS * error
                self._propose(sample)
            elif gain < best:
                return

    def _grow_while_it_pays(self, guide: Guide) -> None:
        """Try ever larger samples until they stop helping, without ever fitting on all rows."""
        fewest = self._problem.limits.min_per_class * len(self._problem.classes)
        sizes = [max(int(share * self._problem.n_instances), fewest) for share in _TALL_SHARES]
        samples = [guide.borderline_sample(size) for size in sizes]
        self._propose(samples[-1])
        smaller, larger = self._held_out(samples[0]), self._held_out(samples[1])
        if smaller and larger:
            gain, error = _difference(larger, smaller)
            if gain + error < _WORTHWHILE_POINTS * self._size_price:
                self._propose(*samples[:2])

    def _grow(self, guide: Guide, size: int) -> None:
        """Grow subsets of that size, and put them before the starts that there are."""
        growth = Growth(self._trials, guide, self.features, size)
        for seed in growth.seeds():
            earlier = self.starts
            for candidates in growth.rounds(seed, self._rng):
                self._propose(*(growth.filled(kept, size) for kept in candidates), *earlier)
                if candidates[0].sum() < size:
                    self._spend(len(candidates))

    def _held_out(self, instances: np.ndarray, features: np.ndarray | None = None) -> list[Any]:
        """The subset's trial on each fold, or an empty list if the model failed on one."""
        self._spend(1)
        features = self.features if features is None else features
        tasks = [(features, instances, fold) for fold in self._folds]
        trials = self._trials.side_by_side(self._trials.on_fold, tasks)
        return trials if all(trials) else []

    def _saving(self, size: int, whole_size: int, whole: list[Trial]) -> float:
        """The points that the smaller size is worth. Near a perfect score, that is less."""
        merit = np.mean([trial.outcome.points.mean() for trial in whole] or [50.0]) / 100
        scores = np.full(2, np.clip(merit, 0.01, 1.0))
        costs = size_costs(np.array([size, whole_size]), scores, self._size_price)
        return 100 * float(costs[1] - costs[0])

    def _thinned(self, rows: np.ndarray) -> np.ndarray:
        """A sample of these rows in which rare classes keep a larger share."""
        labels = self._problem.labels
        classes = np.zeros(len(rows), int) if labels is None else labels[rows]
        sizes = np.bincount(classes)
        quotas = np.maximum(sizes * _ROWS_TO_CHOOSE_COLUMNS // len(rows), _FEWEST_ROWS)
        samples = [self._rng.permutation(rows[classes == c])[:n] for c, n in enumerate(quotas)]
        return np.sort(np.concatenate(samples))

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
