"""Fits and scores the user's model on the folds of a search, with no more checks than it needs."""

import inspect
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import get_tags

from evosel import Problem, take_parameters
from evosel.data import (
    default_scoring,
    get_scorer,
    hit_weights,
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
# The scores that are a weighted count of correct predictions, and how far each evens the classes.
_BALANCES = {"accuracy": 0.0, "guarded_accuracy": 0.5, "balanced_accuracy": 1.0}


class FoldModels:
    """The user's model, scorer and folds on one table.

    Text and gaps that the model cannot read are coded and filled from each fold's training rows.

    Args:
        estimator, scoring, cv: as for `select`. Each that is None is the problem's, or the default.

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

    def __init__(self, estimator: Any, scoring: Any, cv: Any, problem: Problem) -> None:
        self._problem = problem
        scoring = problem.scoring if scoring is None else scoring
        self.model = _checked_model(problem.estimator if estimator is None else estimator, problem)
        self.steps = steps_of(self.model)
        self.has_probabilities = hasattr(self.model, "predict_proba")
        self.has_decision = hasattr(self.model, "decision_function")
        self.folds = search_folds(problem, problem.cv if cv is None else cv, scoring)
        self.scoring = self._default_scoring() if scoring is None else scoring
        self._scorer = get_scorer(self.model, self.scoring)
        self.fit_params, self._score_params = split_fit_params(problem.fit_params)
        self.weights = _sample_weight(self.fit_params, problem)
        self._weigh_the_score()
        counted = isinstance(self.scoring, str) and self.scoring in _BALANCES
        has_classes = problem.labels is not None
        self.metric = self.scoring if counted and has_classes and not self._score_params else None

        self._is_plain = not callable(scoring) and _is_plain(self.steps)
        self._classes = problem.classes if has_classes else None
        self.train, self.test = (problem.X, problem.y), problem.validation or (problem.X, problem.y)
        self._truth = self.test[1]
        if has_classes:
            self._truth = pd.Index(problem.classes).get_indexer(self._truth)
        if self._is_plain and self.metric:  # any other scorer may single a class out, as F1 does
            self._classes = np.arange(len(problem.classes))
            self.train, self.test = (problem.X, problem.labels), (self.test[0], self._truth)

        self._coder = choose_coder(
            self.model,
            *self.train,
            self._classes,
            self.fit_params,
            new_rows=None if problem.validation is None else self.test[0],
            before_fit=problem.budget.check_time,
        )
        self._tables: dict[int | None, _Tables] = {}
        whole = self._tables_of(None)
        if problem.layout.selects_features:
            whole.trainer.check(problem.limits.fixed_features)
        self.bare = whole.bare and self._coder is None
        if self.bare:
            self.train, self.test = (whole.trainer.table, self.train[1]), (whole.test, self.test[1])
        # Workers do not inherit scikit-learn's settings, such as metadata routing.
        self._config = get_config() | ({"assume_finite": True} if whole.bare else {})
        self._shown: set[tuple[Any, ...]] = set()
        self._scored_folds: set[int] = set()

    def fit(
        self,
        fold: int | None,
        features: np.ndarray | None = None,
        instances: np.ndarray | None = None,
    ) -> "FittedModel":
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
        return FittedModel(self, fold, tables, trained)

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
        weights = self._score_params.get("sample_weight")
        return None if weights is None else np.asarray(weights, float)[self.folds[fold].test]

    def numbers(self, fold: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fold's training rows and test rows as floats, and the source of each column.

        Text is one-hot coded and gaps are filled, as they are for a linear model.
        """
        train, test = self.folds[fold]
        tables = take(self.train[0], train), take(self.test[0], test)
        arrays = [t.toarray() if sparse.issparse(t) else _finite_array(t) for t in tables]
        sources = np.arange(self._problem.n_features)
        if arrays[0] is None or arrays[1] is None:
            coder = ColumnCoder().fit(tables[0])
            arrays, sources = [coder.transform(table) for table in tables], coder.sources_
        return np.asarray(arrays[0], float), np.asarray(arrays[1], float), sources

    def count(self, hits: np.ndarray, fold: int) -> np.ndarray:
        """The `metric` of each row of `hits`, which marks the test rows predicted correctly."""
        return _count(hits, self.truth(fold), self.metric)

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
            return default_scoring(self.model, problem.y, self.folds)
        scoring = default_scoring(self.model, problem.y)
        if needs_two_classes(scoring) and set(problem.validation[1]) != set(problem.classes):
            return "accuracy"
        return scoring

    def _weigh_the_score(self) -> None:
        """Weights that train the model also score it, unless the score has its own, or None."""
        has_same_rows = self._problem.validation is None
        if "sample_weight" not in self._score_params and self.weights is not None and has_same_rows:
            if _takes_weights(self._scorer):
                self._score_params["sample_weight"] = self.weights
            else:
                warnings.warn(
                    f"the scorer {self.scoring!r} takes no sample_weight, so the weights train the "
                    "model but do not score it",
                    stacklevel=2,
                )
        self._score_params = {k: v for k, v in self._score_params.items() if v is not None}

    def _tables_of(self, fold: int | None) -> "_Tables":
        if self._coder is None:
            fold = None  # nothing is learnt from the training rows, so all folds share the table
        if fold not in self._tables:
            self._tables[fold] = self._new_tables(None if fold is None else self.folds[fold].train)
        return self._tables[fold]

    def _new_tables(self, rows: np.ndarray | None) -> "_Tables":
        X, y = self.train
        trainer = Trainer(
            self.model, X, y, self._classes, self.fit_params, coder=self._coder, coder_rows=rows
        )
        validation = None if self._problem.validation is None else trainer.prepare(self.test[0])
        if self._is_plain and not trainer.settings.needed:
            array = _finite_array(trainer.table)
            test = array if validation is None else _finite_array(validation)
            if array is not None and test is not None:
                # The order in which scikit-learn would have laid it out, for the same rounding.
                trainer.order = "F" if isinstance(trainer.table, pd.DataFrame) else "C"
                trainer.table = array
                return _Tables(trainer, test, bare=True)
        if isinstance(trainer.table, pd.DataFrame):
            # A copy joins the columns that `read_csv` leaves apart, so every cut is far quicker.
            trainer.table = trainer.table.copy()
        return _Tables(trainer, trainer.table if validation is None else validation, bare=False)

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


@dataclass
class _Tables:
    """The table as the model gets it in one fold, and the table that holds the test rows."""

    trainer: Trainer
    test: Any
    bare: bool


class FittedModel:
    """The user's model after one fit.

    Each method takes `rows`: positions in the table, or None for the fold's test rows.

    Attributes:
        model: the fitted model or Pipeline.
        sources: for each column that the model got, its position in the user's table.
    """

    def __init__(
        self, models: FoldModels, fold: int | None, tables: _Tables, trained: TrainedModel
    ) -> None:
        self._models, self._fold, self._tables, self._trained = models, fold, tables, trained
        self.model, self.sources = trained.model, tables.trainer.sources[trained.columns]

    def predict(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Class codes, as in `problem.labels`, or the values of a regression."""
        predicted, y = self._call("predict", rows), self._models.train[1]
        predicted = predicted.reshape(len(predicted), *y.shape[1:])  # CatBoost's are a column
        classes = self._models._classes
        return predicted if classes is None else pd.Index(classes).get_indexer(predicted)

    def probabilities(self, rows: np.ndarray | None = None) -> np.ndarray:
        """A column for each of `problem.classes`."""
        return self._call("predict_proba", rows)

    def decision(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The model's decision values. It has none if it was trained without some class."""
        return self._call("decision_function", rows)

    def score(self, rows: np.ndarray | None = None) -> float:
        """The search's score, weighted if the rows have weights."""
        models = self._models
        positions = self._test_rows() if rows is None else rows
        if models.metric:
            truth = (models._truth if rows is None else models._problem.labels)[positions]
            return float(_count((self.predict(rows) == truth)[None], truth, models.metric)[0])
        y = (models.test if rows is None else models.train)[1]
        parameters = take_parameters(models._score_params, positions, len(y))
        with models.settings():
            score = models._scorer(
                self._trained.predictor, self._X(rows), y[positions], **parameters
            )
        if not np.isfinite(score):
            raise ValueError(f"the scorer returned {'NaN' if np.isnan(score) else score}")
        return float(score)

    def _call(self, method: str, rows: np.ndarray | None) -> np.ndarray:
        with self._models.settings():
            return np.asarray(getattr(self._trained.predictor, method)(self._X(rows)))

    def _X(self, rows: np.ndarray | None) -> Any:
        trainer, columns = self._tables.trainer, self._trained.columns
        if rows is None:
            return trainer.cut(self._tables.test, self._test_rows(), columns)
        return trainer.cut(trainer.table, rows, columns)

    def _test_rows(self) -> np.ndarray:
        if self._fold is None:
            raise ValueError("a model that was fitted on no fold has no test rows; give `rows`")
        return self._models.folds[self._fold].test


def _count(hits: np.ndarray, truth: np.ndarray, metric: Any) -> np.ndarray:
    if metric == "accuracy":
        return hits.sum(axis=1) / len(truth)
    return (hits * hit_weights(truth, _BALANCES[metric])).sum(axis=1) / len(truth)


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


def _sample_weight(fit_params: dict[str, Any], problem: Problem) -> np.ndarray | None:
    """The weights of the rows, also where they are meant for a Pipeline's step."""
    given = {k: v for k, v in fit_params.items() if k.rpartition("__")[2] == "sample_weight"}
    given = take_parameters(given, np.arange(problem.n_instances), problem.n_instances)
    by_row = [weights for weights in given.values() if np.ndim(weights) == 1]
    return np.asarray(by_row[-1], float) if by_row else None


def _takes_weights(scorer: Any) -> bool:
    # scikit-learn's scorers pass any keyword on to the function that they were made from.
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    return "sample_weight" in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )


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
