"""Fits the user's model on subsets of the rows, and judges it on other rows."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from evosel import Problem
from evosel.data import Fold, Threads, get_scorer, make_folds
from evosel_plugins.models.columns.family import Family
from evosel_plugins.models.rows.merit import Merit, Outcome

if TYPE_CHECKING:
    from evosel_plugins.models.fitted import FittedModel

TALL_ROWS = 10_000
"""A table with more rows than this is judged on a sample of them."""

SMALL_SHARE = 0.25
"""A subset with at most this share of the rows leaves enough others to be judged by."""

_FOLDS, _JUDGED_ROWS = 3, 5_000
_TRAINED_SHARE_IF_SLOW, _FEWEST_SAMPLED_A_CLASS = 0.3, 50
_FEW_GROUPED_SHARE = 0.2
_REMEMBERED_SUBSETS = 8
_THREAD_SAFE_PACKAGES = ("sklearn", "lightgbm", "xgboost")


@dataclass(frozen=True)
class Trial:
    """One fit of the model: its `score`, in points of 100, and its `outcome` on each row."""

    score: float
    outcome: Outcome
    fitted: FittedModel


class Trials:
    """The user's model on one table.

    Attributes:
        models: The model, its scorer and its folds.
        scoring: The score that the user asked for, or None.
        merit: The score that guides the search. It is also the one to maximise, if the user gave
            no `scoring`.
        pool: The positions of the rows that judge a small subset: all of them, or a sample.
        uses_folds: Whether a subset's fitness comes from the folds. If not, the model is fitted
            once, on the whole subset, and judged on the `pool`.
        is_slow: Whether the model must never be fitted on the whole table.
        is_thread_safe: Whether fits can run side by side and give the same answers.
        threads: The search's workers if they can, and otherwise one.
    """

    def __init__(self, estimator: Any, scoring: Any, problem: Problem) -> None:
        # These import much of scikit-learn.
        from evosel.estimators import steps_of
        from evosel_plugins.models.fitting import FoldModels

        self.problem, self.scoring = problem, scoring
        steps = steps_of(problem.estimator if estimator is None else estimator)
        # A kernel machine takes minutes on a tall table, and an unknown model may.
        self.is_slow = problem.n_instances > TALL_ROWS and Family.of(steps) is Family.OTHER
        cv = _default_folds(problem, self.is_slow) if problem.cv is None else problem.cv
        self.models = FoldModels(estimator, scoring, cv, problem)
        self.merit = Merit(self.models, problem, scoring)
        self.pool = np.arange(problem.n_instances)
        if problem.n_instances > TALL_ROWS:
            self.pool = _sample(problem)
        self.uses_folds = needs_folds(problem)
        self.is_thread_safe = _is_thread_safe(self.models.model)
        self.threads = Threads(problem.n_jobs if self.is_thread_safe else 1, problem.budget)
        self._has_scored = False
        self._recent = _Recent(_REMEMBERED_SUBSETS * max(len(self._tests), 2))

    def on_rows(
        self, features: np.ndarray, instances: np.ndarray, rows: np.ndarray
    ) -> Trial | None:
        """Fit on the whole subset and judge on these rows. None means that the model failed."""
        return self._remembered(features, instances, None, rows)

    def on_folds(self, subsets: Sequence[tuple[np.ndarray, np.ndarray, int]]) -> list[Trial | None]:
        """Fit each pair of masks on a fold's training rows, and judge on its test rows."""
        return self.threads.map(lambda task: self._remembered(*task, None), subsets)

    def scores(self, features: np.ndarray, instances: np.ndarray) -> np.ndarray:
        """The score in points of each pair of masks, or NaN where the model fails."""
        subsets = zip(features, instances, strict=True)
        tasks = [(*subset, *test) for subset in subsets for test in self._tests]
        trials = self.threads.map(lambda task: self._remembered(*task), tasks)
        scores = [np.nan if trial is None else trial.score for trial in trials]
        return np.reshape(scores, (len(features), -1)).mean(axis=1)

    def accuracy(self, features: np.ndarray, instances: np.ndarray) -> float:
        """The share of correct predictions on the rows that `scores` uses."""

        def hits(test: tuple[int | None, np.ndarray | None]) -> np.ndarray:
            fold, rows = test
            trial = self._remembered(features, instances, fold, rows)
            fitted = trial.fitted if trial else self.models.fit(fold, features, instances)
            return fitted.predict(rows) == self._truth(fold, rows)[0]

        return float(np.concatenate(self.threads.map(hits, self._tests)).mean())

    def failure(self, features: np.ndarray, instances: np.ndarray) -> Exception:
        """The exception behind a score of NaN."""
        try:
            for fold, rows in self._tests:
                fitted = self.models.fit(fold, features, instances)
                self.merit.outcome(fitted, rows, *self._truth(fold, rows))
                fitted.score(rows)
        except Exception as error:
            return error
        return ValueError("the model failed once, and not when tried again")

    @property
    def _tests(self) -> list[tuple[int | None, np.ndarray | None]]:
        if self.uses_folds:
            return [(fold, None) for fold in range(len(self.models.folds))]
        return [(None, self.pool)]

    def _remembered(
        self, features: np.ndarray, instances: np.ndarray, fold: int | None, rows: np.ndarray | None
    ) -> Trial | None:
        key = (
            fold,
            features.tobytes(),
            instances.tobytes(),
            None if rows is None else rows.tobytes(),
        )
        return self._recent.get(key, lambda: self._trial(fold, features, instances, rows))

    def _trial(
        self, fold: int | None, features: np.ndarray, instances: np.ndarray, rows: np.ndarray | None
    ) -> Trial | None:
        try:
            fitted = self.models.fit(fold, features, instances)
            self.problem.budget.check_time()
            outcome = self.merit.outcome(fitted, rows, *self._truth(fold, rows))
        except Exception:  # such as too few rows for the model; `failure` finds the cause again
            return None
        score = outcome.points.mean() if self.scoring is None else self._users_score(fitted, rows)
        return Trial(float(score), outcome, fitted) if np.isfinite(score) else None

    def _users_score(self, fitted: FittedModel, rows: np.ndarray | None) -> float:
        try:
            score = fitted.score(rows)
        except Exception as error:
            if self._has_scored:
                return np.nan
            error.add_note(f"evosel could not score the model by {self.scoring!r}.")
            raise
        self._has_scored = True
        return 100 * score / self._unit

    def _truth(self, fold: int | None, rows: np.ndarray | None) -> tuple[np.ndarray, Any]:
        """The rows' class codes or values, and their weights or None."""
        if fold is not None:
            return self.models.truth(fold), self.models.test_weights(fold)
        problem, weights = self.problem, self.models.weights
        truth = problem.y if problem.labels is None else problem.labels
        return truth[rows], None if weights is None else weights[rows]

    @cached_property
    def _unit(self) -> float:
        """What counts as 100 points: 1, or for an error, that of a constant prediction."""
        from sklearn.dummy import DummyClassifier, DummyRegressor

        problem = self.problem
        constant = DummyRegressor() if problem.regression else DummyClassifier()
        with suppress(Exception):  # a scorer of the user's may need the real model
            constant.fit(problem.X, problem.y)
            score = get_scorer(constant, self.scoring)(constant, problem.X, problem.y)
            if score < -1e-9:
                return -float(score)
        return 1.0


class _Recent:
    """The latest trials. An algorithm looks up those of the subsets that it has just scored."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._trials: dict[Any, Trial | None] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recent, (self._capacity,)

    def get(self, key: Any, make: Callable[[], Trial | None]) -> Trial | None:
        with self._lock:
            is_known, trial = key in self._trials, self._trials.pop(key, None)
        if not is_known:
            trial = make()
        with self._lock:
            self._trials[key] = trial
            if len(self._trials) > self._capacity:
                del self._trials[next(iter(self._trials))]
        return trial


def needs_folds(problem: Problem) -> bool:
    """Whether the rows outside a subset are too few, too like it, or not what the user chose."""
    if problem.cv is not None or problem.validation is not None:
        return True
    if problem.groups is not None:
        has_company = np.bincount(problem.groups)[problem.groups] > 1
        if problem.given_groups is not None or has_company.mean() > _FEW_GROUPED_SHARE:
            return True
    return problem.limits.max_instances > SMALL_SHARE * problem.n_instances


def folds_of(cv: float, problem: Problem) -> list[Fold]:
    """That many shuffled folds of the table, or one that holds out that share of it."""
    return make_folds(
        cv,
        problem.y if problem.labels is None else problem.labels,
        regression=problem.regression,
        groups=problem.groups,
        seed=problem.seed,
        train_on_every_class=True,
    )


def stratified_sample(
    rows: np.ndarray, size: int, problem: Problem, rng: np.random.Generator
) -> np.ndarray:
    """About `size` of these rows, among which rare classes keep a larger share."""
    classes = np.zeros(len(rows), int) if problem.labels is None else problem.labels[rows]
    quotas = np.maximum(np.bincount(classes) * size // len(rows), _FEWEST_SAMPLED_A_CLASS)
    samples = [rng.permutation(rows[classes == code])[:n] for code, n in enumerate(quotas)]
    return np.sort(np.concatenate(samples))


def _default_folds(problem: Problem, is_slow: bool) -> list[Fold] | None:
    if problem.n_instances <= TALL_ROWS:
        return folds_of(_FOLDS, problem) or None
    folds = folds_of(min(_JUDGED_ROWS / problem.n_instances, 1 / _FOLDS), problem)
    if is_slow and problem.limits.max_instances > SMALL_SHARE * problem.n_instances:
        # Judging a large subset in full would cost as much as the user's own fit on it.
        size = int(_TRAINED_SHARE_IF_SLOW * problem.n_instances)
        rng = np.random.default_rng(problem.seed)
        folds = [Fold(stratified_sample(train, size, problem, rng), test) for train, test in folds]
    return folds or None


def _sample(problem: Problem) -> np.ndarray:
    rng = np.random.default_rng(problem.seed)
    return np.sort(rng.choice(problem.n_instances, _JUDGED_ROWS, replace=False))


def _is_thread_safe(model: Any) -> bool:
    """Whether no part of the model draws on a random generator that all its fits share."""
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    parts = [model, *(value for value in parameters.values() if hasattr(value, "fit"))]
    for part in parts:
        if type(part).__module__.partition(".")[0] not in _THREAD_SAFE_PACKAGES:
            return False
        # liblinear has one generator for the whole process, and so has libsvm.
        if type(part).__name__ in ("LinearSVC", "LinearSVR"):
            return False
        if getattr(part, "solver", "") == "liblinear" or getattr(part, "probability", "") is True:
            return False
    return True
