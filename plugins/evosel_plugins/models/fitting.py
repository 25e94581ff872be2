"""Fits and scores the user's model on one fold, with no more checks than it needs."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context, get_config
from sklearn.base import ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import get_tags

from evosel import Problem, seeded_clone, take, take_parameters
from evosel_plugins.models.folds import split

SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)

_FOR_SCORER = "scoring__"
_PLAIN_MODULES = (
    "sklearn.discriminant_analysis",
    "sklearn.ensemble._forest",
    "sklearn.linear_model",
    "sklearn.naive_bayes",
    "sklearn.neighbors",
    "sklearn.neural_network",
    "sklearn.svm",
    "sklearn.tree",
)
_ACCURACY_METHODS = (ClassifierMixin.score, KNeighborsClassifier.score)


class FoldModels:
    """The user's model, scorer and folds on one table.

    Attributes:
        model, steps: an unfitted copy of the model; and it, or the steps of its Pipeline.
        metric: "accuracy" or "balanced_accuracy" if that is the score, else None.
        bare: whether the model gets finite arrays, and with a `metric` class codes, for speed.
        train, test: the tables and targets that the folds' row numbers refer to.
    """

    def __init__(self, estimator: Any, scoring: Any, cv: Any, problem: Problem) -> None:
        self.model = _checked_model(problem.estimator if estimator is None else estimator, problem)
        self._scorer = check_scoring(self.model, scoring)
        self.folds = split(cv, problem)
        self.steps = _steps(self.model)
        self.fit_params: dict[str, Any] = {}
        self._score_params: dict[str, Any] = {}
        for name, value in problem.fit_params.items():
            side = self._score_params if name.startswith(_FOR_SCORER) else self.fit_params
            side[name.removeprefix(_FOR_SCORER)] = value
        counted = problem.labels is not None and not self._score_params
        self.metric = _counted_metric(scoring, self.steps[-1]) if counted else None
        self.train, self.test = (problem.X, problem.y), problem.validation or (problem.X, problem.y)
        self._order: Any = "F" if isinstance(problem.X, pd.DataFrame) else "C"
        self.bare = not callable(scoring) and _is_plain(self.steps) and self._strip(problem)
        if isinstance(self.train[0], pd.DataFrame):
            # A copy joins the columns that `read_csv` leaves apart, so every cut is far quicker.
            self.train = problem.X.copy(), problem.y
            self.test = problem.validation or self.train
        # Workers do not inherit scikit-learn's settings, such as metadata routing.
        self._config = get_config() | ({"assume_finite": True} if self.bare else {})
        self._shown: set[tuple[Any, ...]] = set()

    def score(self, fold: int, features: np.ndarray, instances: np.ndarray) -> np.ndarray:
        """The score of each pair of masks on that fold; NaN where the model or scorer fails."""
        scores = np.full(len(features), np.nan)
        with self._warning_once():
            for row, masks in enumerate(zip(features, instances, strict=True)):
                with suppress(Exception):  # `diagnose` finds it again, in the main process
                    scores[row] = self._score_one(fold, *masks)
        return scores

    def diagnose(self, features: np.ndarray, instances: np.ndarray) -> Exception:
        """The exception behind a NaN."""
        try:
            with self._warning_once():
                for fold in range(len(self.folds)):
                    self._score_one(fold, features, instances)
        except Exception as error:
            return error
        return ValueError("the model failed once, and not when tried again")

    def count(self, hits: np.ndarray, fold: int) -> np.ndarray:
        """The `metric` of each row of `hits`, which marks the test rows predicted correctly."""
        if self.metric == "accuracy":
            return hits.sum(axis=1) / hits.shape[1]
        truth = self.test[1][self.folds[fold][1]]
        members = truth[:, None] == np.unique(truth)
        return (hits.astype(float) @ members / members.sum(axis=0)).mean(axis=1)

    def hits(self, fold: int, features: np.ndarray, instances: np.ndarray) -> np.ndarray:
        """Which of the fold's test rows one subset gets right; none, if the model fails."""
        with self._warning_once(), suppress(Exception):
            return self._hits(fold, features, instances)
        return np.zeros(len(self.folds[fold][1]), bool)

    def _hits(self, fold: int, features: np.ndarray, instances: np.ndarray) -> np.ndarray:
        with self._fitted(fold, features, instances) as (model, X, y):
            return np.reshape(model.predict(X), y.shape) == y

    @contextmanager
    def _fitted(self, fold: int, features: np.ndarray, instances: np.ndarray) -> Iterator[Any]:
        """The model trained on the subset, and the test table and target, under the settings."""
        train, test = self.folds[fold]
        train = train[instances[train]]
        if not len(train):
            raise ValueError("the subset keeps no row of a training fold")
        with config_context(**self._config):
            model = clone(self.model)
            parameters = take_parameters(self.fit_params, train, len(instances))
            model.fit(*self._cut(self.train, train, features), **parameters)
            yield model, *self._cut(self.test, test, features)
        self._config["skip_parameter_validation"] = True  # they have passed once

    def _score_one(self, fold: int, features: np.ndarray, instances: np.ndarray) -> float:
        if self.metric:
            return self.count(self._hits(fold, features, instances)[None], fold)[0]
        with self._fitted(fold, features, instances) as (model, X, y):
            parameters = take_parameters(self._score_params, self.folds[fold][1], len(self.test[1]))
            score = float(self._scorer(model, X, y, **parameters))
        if not np.isfinite(score):
            raise ValueError(f"the scorer returned {'NaN' if np.isnan(score) else score}")
        return score

    def _cut(
        self, side: tuple[Any, Any], rows: np.ndarray, features: np.ndarray
    ) -> tuple[Any, Any]:
        X = take(take(side[0], columns=features), rows)
        # The order in which scikit-learn would have laid the table out, for the same rounding.
        return np.asarray(X, order=self._order) if self.bare else X, side[1][rows]

    def _strip(self, problem: Problem) -> bool:
        """Swap the tables for arrays, if that changes no value."""
        train = _finite_array(self.train[0])
        test = train if problem.validation is None else _finite_array(self.test[0])
        if train is None or test is None:
            return False
        y, truth = self.train[1], self.test[1]
        if self.metric:  # any other scorer may single a class out, as F1 does
            y, truth = problem.labels, pd.Index(problem.classes).get_indexer(truth)
        self.train, self.test = (train, y), (test, truth)
        return True

    @contextmanager
    def _warning_once(self) -> Iterator[None]:
        """Show each of the model's warnings once a search, not once a fit."""
        show = warnings.showwarning

        def show_if_new(message: Any, *place: Any, **options: Any) -> None:
            if place[:3] not in self._shown:
                self._shown.add(place[:3])
                show(message, *place, **options)

        if threading.current_thread() is not threading.main_thread():
            yield  # the hook is global, so only one thread may swap it
            return
        warnings.showwarning = show_if_new
        try:
            yield
        finally:
            warnings.showwarning = show


def _checked_model(estimator: Any, problem: Problem) -> Any:
    if estimator is None:
        raise ValueError(
            "the wrapper fitness needs a model: give `estimator` to Wrapper or to select"
        )
    if problem.labels is None and pd.api.types.infer_dtype(problem.y) == "string":
        raise ValueError("the estimator is a regressor, but y holds text")
    model = seeded_clone(estimator, problem.seed)
    if hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise:
        raise ValueError(
            "the estimator takes a precomputed kernel, which has no features to select"
        )
    return model


def _steps(model: Any) -> list[Any]:
    if type(model) is not Pipeline:
        return [model]
    return [step for _, part in model.steps for step in _steps(part)]


def _counted_metric(scoring: Any, last_step: Any) -> str | None:
    if scoring is None and getattr(type(last_step), "score", None) in _ACCURACY_METHODS:
        return "accuracy"
    return scoring if scoring in ("accuracy", "balanced_accuracy") else None


def _is_plain(steps: list[Any]) -> bool:
    """Whether nothing in the model can see a column's name or a class's."""
    *scalers, last = steps
    return (
        all(type(step) in SCALERS for step in scalers)
        and type(last).__module__.startswith(_PLAIN_MODULES)
        and all(isinstance(v, str | int | float | tuple | None) for v in last.get_params().values())
    )


def _finite_array(X: Any) -> np.ndarray | None:
    if not isinstance(X, pd.DataFrame | np.ndarray):
        return None
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    # Beside wider columns, float32 ones would be widened even in a subset of their own.
    if len(dtypes) > 1 and any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in dtypes):
        return None
    array = np.asarray(X, dtype=float if len(dtypes) > 1 else None, order="F")
    # Trees work in float32, where larger numbers are infinite.
    return array if max(-float(array.min()), float(array.max())) < 1e38 else None
