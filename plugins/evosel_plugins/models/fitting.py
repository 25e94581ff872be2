"""Fits and scores the user's model on the folds of a search, with no more checks than it needs."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import get_tags

from evosel import Problem, take_parameters
from evosel.data import (
    Fold,
    default_scoring,
    has_rare_class,
    needs_two_classes,
    search_folds,
    take,
)
from evosel.estimators import (
    ColumnCoder,
    NoColumnLeft,
    TrainedModel,
    Trainer,
    choose_coder,
    seeded_clone,
    split_fit_params,
    steps_of,
)
from evosel_plugins.models.fitted import FittedModel, FoldTables, Rows, Score

SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)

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


class FoldModels:
    """The user's model, scorer and folds on one table.

    Text and gaps that the model cannot read are coded and filled from each fold's training rows.
    The model never gets a column that only identifies rows.

    Args:
        estimator, scoring, cv: as for `select`. Each that is None is the problem's, or the default.
        by_own_score: whether the default is the model's own `score`, unless a class is rare.

    Attributes:
        model, steps: an unfitted copy of the model; and it, or the steps of its Pipeline.
        scoring: the name of the score in use, or the user's callable.
        folds: each fold's training rows and test rows.
        fit_params: the parameters of the model's `fit`, for the whole table.
        weights: the `sample_weight` among those, or None.
        has_probabilities, has_decision: whether the model has `predict_proba`, `decision_function`.
        metric: the score's name if it is an unweighted count of correct predictions, else None.
        bare: whether `train` and `test` hold finite arrays, and with a `metric` class codes.
        train, test: the tables and targets that the folds' row numbers refer to.
    """

    def __init__(
        self, estimator: Any, scoring: Any, cv: Any, problem: Problem, by_own_score: bool = False
    ) -> None:
        self._problem = problem
        scoring = problem.scoring if scoring is None else scoring
        self.model = _checked_model(problem.estimator if estimator is None else estimator, problem)
        self.steps = steps_of(self.model)
        self.has_probabilities = hasattr(self.model, "predict_proba")
        self.has_decision = hasattr(self.model, "decision_function")
        self.folds = search_folds(problem, problem.cv if cv is None else cv, scoring)
        self.fit_params, for_scorer = split_fit_params(problem.fit_params)
        self.weights = _sample_weight(self.fit_params, problem)
        if scoring is None and by_own_score:
            scoring = _own_scoring(self.model, problem)
        self.scoring = self._default_scoring() if scoring is None else scoring
        has_classes, is_validated = problem.labels is not None, problem.validation is not None
        weights = None if is_validated else self.weights
        self._score = Score(self.model, self.scoring, for_scorer, weights, has_classes)
        self.metric = self._score.metric

        self._is_plain = not callable(scoring) and _is_plain(self.steps)
        self._classes = problem.classes if has_classes else None
        self.train, self.test = (problem.X, problem.y), problem.validation or (problem.X, problem.y)
        self._truth = self.test[1]
        if has_classes:
            self._truth = pd.Index(problem.classes).get_indexer(self._truth)
        if self._is_plain and self.metric:  # any other scorer may single a class out, as F1 does
            self._classes = np.arange(len(problem.classes))
            self.train, self.test = (problem.X, problem.labels), (self.test[0], self._truth)

        self._readable = None  # the columns that a model may train on, if that is not all
        if problem.identifiers:
            self._readable = np.delete(np.arange(problem.n_features), problem.identifiers)
        self._coder = choose_coder(
            self.model,
            *self.train,
            self._classes,
            self.fit_params,
            features=self._readable,
            new_rows=self.test[0] if is_validated else None,
            before_fit=problem.budget.check_time,
        )
        self._tables: dict[int | None, FoldTables] = {}
        tables = self._tables_of(None)
        if problem.layout.selects_features:
            tables.trainer.check(problem.limits.fixed_features)
        gets_arrays = tables.trainer.order is not None
        self.bare = gets_arrays and self._coder is None and self._readable is None
        if self.bare:
            self.train, self.test = ((side.table, side.y) for side in (tables.whole, tables.tested))
        # Workers do not inherit scikit-learn's settings, such as metadata routing.
        self._config = get_config() | ({"assume_finite": True} if gets_arrays else {})
        self._shown: set[tuple[Any, ...]] = set()
        self._scored_folds: set[int] = set()

    def fit(
        self,
        fold: int | None,
        features: np.ndarray | None = None,
        instances: np.ndarray | None = None,
    ) -> FittedModel:
        """Fit the model once, on a mask of columns and a mask of rows; None keeps all.

        Only the fold's training rows are used. With `fold=None`, any row of the table may be.
        """
        rows = np.arange(self._problem.n_instances) if fold is None else self.folds[fold].train
        if instances is not None:
            rows = rows[instances[rows]]
        if not len(rows):
            raise ValueError("the subset keeps no row of a training fold")
        tables = self._tables_of(fold)
        self._problem.budget.check_time()
        with self.settings():
            try:
                if features is not None and not features.any():
                    raise NoColumnLeft
                trained = tables.trainer.fit(rows, features)
            except NoColumnLeft:
                trained = self._trivial_model(rows)
        self._config["skip_parameter_validation"] = True  # they have passed once
        test_rows = None if fold is None else self.folds[fold].test
        return FittedModel(trained, tables, test_rows, self._score, self.settings)

    def score(
        self, fold: int, features: np.ndarray, instances: np.ndarray | None = None
    ) -> np.ndarray:
        """The score of each pair of masks on that fold; NaN where the model or scorer fails.

        If the first failure on a fold shows that no subset can be scored, its cause is raised.
        """
        scores = np.full(len(features), np.nan)
        for row, kept in enumerate(features):
            masks = kept, None if instances is None else instances[row]
            try:
                scores[row] = self.fit(fold, *masks).score()
            except Exception as error:  # `diagnose` finds it again, in the main process
                if fold not in self._scored_folds and not self._scores_another(fold, *masks):
                    error.add_note(f"evosel could not score the model by {self.scoring!r}.")
                    raise
            self._scored_folds.add(fold)
        return scores

    def diagnose(self, features: np.ndarray, instances: np.ndarray | None = None) -> Exception:
        """The exception behind a NaN."""
        try:
            for fold in range(len(self.folds)):
                self.fit(fold, features, instances).score()
        except Exception as error:
            return error
        return ValueError("the model failed once, and not when tried again")

    def truth(self, fold: int) -> np.ndarray:
        """The class codes of the fold's test rows, or their values in a regression."""
        return self._truth[self.folds[fold].test]

    def test_weights(self, fold: int) -> np.ndarray | None:
        """How much each of the fold's test rows counts in the score, or None if all alike."""
        weights = self._score.parameters.get("sample_weight")
        return None if weights is None else np.asarray(weights, float)[self.folds[fold].test]

    def numbers(self, fold: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fold's training rows and test rows as floats, and the source of each column.

        Text is one-hot coded and gaps are filled, as they are for a linear model.
        """
        train, test = self.folds[fold]
        columns = self._readable
        tables = take(self.train[0], train, columns), take(self.test[0], test, columns)
        arrays = [t.toarray() if sparse.issparse(t) else _finite_array(t) for t in tables]
        sources = np.arange(self._problem.n_features) if columns is None else columns
        if arrays[0] is None or arrays[1] is None:
            coder = ColumnCoder().fit(tables[0])
            arrays, sources = [coder.transform(table) for table in tables], sources[coder.sources_]
        return np.asarray(arrays[0], float), np.asarray(arrays[1], float), sources

    def count(self, hits: np.ndarray, fold: int) -> np.ndarray:
        """The `metric` of each row of `hits`, which marks the test rows predicted correctly."""
        return self._score.count(hits, self.truth(fold))

    def hits(self, fold: int, features: np.ndarray, instances: np.ndarray) -> np.ndarray:
        """Which of the fold's test rows one subset gets right; none, if the model fails."""
        with suppress(Exception):
            return self.fit(fold, features, instances).predict() == self.truth(fold)
        return np.zeros(len(self.folds[fold].test), bool)

    @contextmanager
    def settings(self) -> Iterator[None]:
        """Use the search's scikit-learn settings, and show each of the model's warnings once."""
        show = warnings.showwarning

        def show_if_new(message: Any, *place: Any, **options: Any) -> None:
            if place[:3] not in self._shown:
                self._shown.add(place[:3])
                show(message, *place, **options)

        # The hook is global, so only one thread may swap it.
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread:
            warnings.showwarning = show_if_new
        try:
            with config_context(**self._config):
                yield
        finally:
            if is_main_thread:
                warnings.showwarning = show

    def _default_scoring(self) -> str:
        problem = self._problem
        if problem.validation is None:
            folds = self.folds
            if self.weights is not None:  # a row of no weight does not test its class
                folds = [Fold(train, test[self.weights[test] > 0]) for train, test in folds]
            return default_scoring(self.model, problem.y, [f for f in folds if len(f.test)])
        scoring = default_scoring(self.model, problem.y)
        if needs_two_classes(scoring) and set(problem.validation[1]) != set(problem.classes):
            return "accuracy"
        return scoring

    def _tables_of(self, fold: int | None) -> FoldTables:
        if self._coder is None:
            fold = None  # nothing is learnt from the training rows, so all folds share the table
        if fold not in self._tables:
            self._tables[fold] = self._new_tables(None if fold is None else self.folds[fold].train)
        return self._tables[fold]

    def _new_tables(self, coder_rows: np.ndarray | None) -> FoldTables:
        problem = self._problem
        trainer = Trainer(
            self.model,
            *self.train,
            self._classes,
            self.fit_params,
            coder=self._coder,
            coder_rows=coder_rows,
            features=self._readable,
        )
        tables = [trainer.table]
        if problem.validation is not None:
            tables.append(trainer.prepare(self.test[0]))
        takes_arrays = self._is_plain and not trainer.settings.needed
        arrays = [_finite_array(table) if takes_arrays else None for table in tables]
        if all(array is not None for array in arrays):
            # The order in which scikit-learn would have laid the table out, for the same rounding.
            trainer.order = "F" if isinstance(trainer.table, pd.DataFrame) else "C"
            tables = arrays
        elif isinstance(trainer.table, pd.DataFrame):
            # A copy joins the columns that `read_csv` leaves apart, so every cut is far quicker.
            tables[0] = trainer.table.copy()
        trainer.table = tables[0]
        truth = problem.y if problem.labels is None else problem.labels
        whole = Rows(tables[0], self.train[1], truth)
        return FoldTables(trainer, whole, Rows(tables[-1], self.test[1], self._truth))

    def _trivial_model(self, rows: np.ndarray) -> TrainedModel:
        """What can be predicted from no column at all."""
        model = DummyRegressor() if self._classes is None else DummyClassifier()
        blank = np.zeros((self._problem.n_instances, 1))
        return Trainer(model, blank, self.train[1], self._classes, {}).fit(rows)

    def _scores_another(
        self, fold: int, features: np.ndarray, instances: np.ndarray | None
    ) -> bool:
        """Whether, after this subset failed, one with all rows or with other columns works."""
        others = ~features
        others[-1] |= not others.any()
        keeps_all_rows = instances is None or instances.all()
        for columns in [others] if keeps_all_rows else [features, others]:
            with suppress(Exception):
                self.fit(fold, columns).score()
                return True
        return False


def _checked_model(estimator: Any, problem: Problem) -> Any:
    if estimator is None:
        raise ValueError(
            "the wrapper fitness needs a model: give `estimator` to Wrapper or to select"
        )
    model = seeded_clone(estimator, problem.seed)
    tags = get_tags(model) if hasattr(model, "__sklearn_tags__") else None
    is_regressor = tags is not None and tags.estimator_type == "regressor"
    if is_regressor and pd.api.types.infer_dtype(problem.y.ravel()) == "string":
        raise ValueError("the estimator is a regressor, but y holds text")
    if tags is not None and tags.input_tags.pairwise:
        raise ValueError(
            "the estimator takes a precomputed kernel, which has no features to select"
        )
    return model


def _own_scoring(model: Any, problem: Problem) -> Any:
    """The model's own `score`, or None if it has none or that would overlook a rare class.

    The usual two are given by name, so that fast scorers and reports know them.
    """
    has_classes = problem.labels is not None
    method = getattr(type(steps_of(model)[-1]), "score", None)
    if method is None or (has_classes and has_rare_class(problem.labels)):
        return None
    if method is RegressorMixin.score:
        return "r2"
    if has_classes and method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return "accuracy"
    return check_scoring(model) if problem.y.ndim == 1 else None


def _sample_weight(fit_params: dict[str, Any], problem: Problem) -> np.ndarray | None:
    """The weights of the rows, also where they are meant for a Pipeline's step."""
    given = {k: v for k, v in fit_params.items() if k.rpartition("__")[2] == "sample_weight"}
    given = take_parameters(given, np.arange(problem.n_instances), problem.n_instances)
    by_row = [weights for weights in given.values() if np.ndim(weights) == 1]
    return np.asarray(by_row[-1], float) if by_row else None


def _is_plain(steps: list[Any]) -> bool:
    """Whether nothing in the model can see a column's name or a class's."""
    *scalers, last = steps
    return (
        all(type(step) in SCALERS for step in scalers)
        and type(last).__module__.startswith(_PLAIN_MODULES)
        and all(isinstance(v, str | int | float | tuple | None) for v in last.get_params().values())
    )


def _finite_array(X: Any) -> np.ndarray | None:
    """The table as an array, if that changes no value and it has no gaps."""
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
