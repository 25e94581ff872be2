"""Fits the user's model on subsets of the rows, and judges it on other rows."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from evosel import Problem
from evosel.data import Fold, get_scorer, make_folds
from evosel_plugins.models.rows.merit import Merit, Outcome
from evosel_plugins.models.scores import side_by_side

if TYPE_CHECKING:
    from evosel_plugins.models.fitted import FittedModel

TALL_ROWS = 10_000
"""A table with more rows than this is judged on a sample of them."""

SMALL_SHARE = 0.25
"""A subset with at most this share of the rows leaves enough others to be judged by."""

_Answer = TypeVar("_Answer")
_FOLDS, _JUDGED_ROWS = 3, 5_000
_FEW_GROUPED_SHARE = 0.2
_REMEMBERED_TRIALS = 24
_THREAD_SAFE_PACKAGES = ("sklearn", "lightgbm", "xgboost")


@dataclass(frozen=True)
class Trial:
    """One fit of the model: its `score`, in points of 100, and its `outcome` on each row."""

    score: float
    outcome: Outcome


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
        is_thread_safe: Whether fits can run side by side and give the same answers.
    """

    def __init__(self, estimator: Any, scoring: Any, problem: Problem) -> None:
        from evosel_plugins.models.fitting import FoldModels  # imports much of scikit-learn

        self.problem, self.scoring = problem, scoring
        cv = _default_folds(problem) if problem.cv is None else problem.cv
        self.models = FoldModels(estimator, scoring, cv, problem)
        self.merit = Merit(self.models, problem, scoring)
        self.pool = np.arange(problem.n_instances)
        if problem.n_instances > TALL_ROWS:
            self.pool = _sample(problem)
        self.uses_folds = needs_folds(problem)
        self.is_thread_safe = _is_thread_safe(self.models.model)
        self._has_scored = False
        self._recent = _Recent()

    def on_rows(
        self, features: np.ndarray, instances: np.ndarray, rows: np.ndarray
    ) -> Trial | None:
        """Fit on the whole subset and judge on these rows. None means that the model failed."""
        return self._remembered(None, features, instances, rows)

    def on_fold(self, features: np.ndarray, instances: np.ndarray, fold: int) -> Trial | None:
        """Fit on the subset's share of the fold's training rows, and judge on its test rows."""
        return self._remembered(fold, features, instances, None)

    def score(self, features: np.ndarray, instances: np.ndarray) -> float:
        """The subset's score in points, or NaN if the model fails."""
        trials = [self._remembered(fold, features, instances, rows) for fold, rows in self._tests]
        return float(np.mean([np.nan if trial is None else trial.score for trial in trials]))

    def accuracy(self, features: np.ndarray, instances: np.ndarray) -> float:
        """The share of correct predictions on the rows that `score` uses."""
        hits = [
            self.models.fit(fold, features, instances).predict(rows) == self._truth(fold, rows)[0]
            for fold, rows in self._tests
        ]
        return float(np.concatenate(hits).mean())

    def failure(self, features: np.ndarray, instances: np.ndarray) -> Exception:
        """The exception behind a `score` of NaN."""
        try:
            for fold, rows in self._tests:
                fitted = self.models.fit(fold, features, instances)
                self.merit.outcome(fitted, rows, *self._truth(fold, rows))
                fitted.score(rows)
        except Exception as error:
            return error
        return ValueError("the model failed once, and not when tried again")

    def side_by_side(self, function: Callable[..., _Answer], tasks: Iterable[Any]) -> list[_Answer]:
        """Call the function with each tuple of arguments, in threads if the model allows."""
        return side_by_side(function, tasks, self.problem.n_jobs if self.is_thread_safe else 1)

    @property
    def _tests(self) -> list[tuple[int | None, np.ndarray | None]]:
        if self.uses_folds:
            return [(fold, None) for fold in range(len(self.models.folds))]
        return [(None, self.pool)]

    def _remembered(
        self, fold: int | None, features: np.ndarray, instances: np.ndarray, rows: np.ndarray | None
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
        return Trial(float(score), outcome) if np.isfinite(score) else None

    def _users_score(self, fitted: "FittedModel", rows: np.ndarray | None) -> float:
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

    def __init__(self) -> None:
        self._trials: dict[Any, Trial | None] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recent, ()

    def get(self, key: Any, make: Callable[[], Trial | None]) -> Trial | None:
        with self._lock:
            is_known, trial = key in self._trials, self._trials.pop(key, None)
        if not is_known:
            trial = make()
        with self._lock:
            self._trials[key] = trial
            if len(self._trials) > _REMEMBERED_TRIALS:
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


def _default_folds(problem: Problem) -> list[Fold] | None:
    if problem.n_instances > TALL_ROWS:
        return folds_of(min(_JUDGED_ROWS / problem.n_instances, 1 / _FOLDS), problem) or None
    return folds_of(_FOLDS, problem) or None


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
