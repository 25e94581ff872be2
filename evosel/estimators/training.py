"""Fits the user's model on some rows and columns. The search and the final model both use this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if

from evosel.data.frames import as_given, was_foreign
from evosel.data.table import as_table, column_names, match_columns, take, take_parameters
from evosel.estimators.cloning import library_of, steps_of, unfitted_copy
from evosel.estimators.coding import ColumnCoder
from evosel.estimators.column_settings import ColumnMap, is_about_columns
from evosel.estimators.model_cut import ModelCut, NoColumnLeft
from evosel.estimators.validation_sets import VALIDATION_PARAMETERS, change_validation_sets

FOR_SCORER = "scoring__"


def split_fit_params(fit_params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for the model's `fit`, and those for the scorer, whose names start `scoring__`."""
    for_model: dict[str, Any] = {}
    for_scorer: dict[str, Any] = {}
    for name, value in fit_params.items():
        side = for_scorer if name.startswith(FOR_SCORER) else for_model
        side[name.removeprefix(FOR_SCORER)] = value
    return for_model, for_scorer


@dataclass
class TrainedModel:
    """What one fit gave.

    Attributes:
        model: the user's model, fitted.
        predictor: the same, or a wrapper that answers in the table's classes, all of them.
        columns: the positions in `Trainer.table` of the columns that it predicts from.
    """

    model: Any
    predictor: Any
    columns: np.ndarray


class Trainer:
    """Fits one model on any rows and columns of one table.

    Weights are cut to the rows. Validation sets, and settings that name or number columns, are cut
    to the columns.

    Args:
        model: an unfitted model. It is copied for each fit.
        X, y: the whole table and its target.
        classes: the sorted classes of `y`, or None if it is not one column of classes.
        fit_params: for the model's `fit`, as they would be for the whole table.
        coder: what codes and fills the table for the model, as `choose_coder` gives, or None.
        coder_rows: the rows that the coder learns from; None is all.
        features: the positions of the only columns that will ever be used; None is all.

    Attributes:
        table: all the rows of those columns, as the model gets them.
        sources: for each column of `table`, the position in `X` of the one that it comes from.
        coder: the fitted coder, or None.
        settings: what the model's settings say about the columns, as a `ModelCut`.
        order: the memory order, "C" or "F", that each cut of an array gets; None for any.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        classes: np.ndarray | None,
        fit_params: Mapping[str, Any],
        *,
        coder: ColumnCoder | None = None,
        coder_rows: np.ndarray | None = None,
        features: np.ndarray | None = None,
    ) -> None:
        self._model, self._y, self._features = model, y, features
        self.classes: Any = classes
        self._labels = None if classes is None else _positions(classes, y)
        self._needs_codes = "xgboost" in library_of(steps_of(model)[-1])
        self._head = X.iloc[:0] if isinstance(X, pd.DataFrame) else None
        self._columns = column_names(X)
        # LightGBM takes the names of an array's columns as a fit parameter.
        given_names = fit_params.get("feature_name") if self._head is None else None
        self._whole = given_names if isinstance(given_names, list) else self._columns

        self.table = take(X, columns=features)
        self.order: Any = None
        self.sources = np.arange(X.shape[1]) if features is None else features
        self._names = [self._whole[source] for source in self.sources]
        self.coder = None if coder is None else clone(coder).fit(take(self.table, coder_rows))
        if self.coder is not None:
            self.table = self.coder.transform(self.table)
            self.sources = self.sources[self.coder.sources_]
            self._names = column_names(self.table)
        self._fit_params = change_validation_sets(fit_params, self._prepare_validation_set)
        everything = ColumnMap(self._whole, list(range(X.shape[1])), self._whole)
        self.settings = ModelCut(model, fit_params, everything, self._head)

    def prepare(self, X: Any) -> Any:
        """Other rows, which have all the table's columns, in the form of `table`."""
        X = take(X, columns=self._features)
        return X if self.coder is None else self.coder.transform(X)

    def check(self, features: np.ndarray) -> None:
        """Raise a ValueError if the model's settings cannot be cut to this mask of columns."""
        self._cut_settings(np.flatnonzero(features[self.sources]))

    def fit(self, rows: np.ndarray, features: np.ndarray | None = None) -> TrainedModel:
        """Fit on the rows at these positions, and on a mask of `X`'s columns; None keeps all."""
        columns = np.arange(len(self.sources))
        if features is not None:
            columns = columns[features[self.sources]]
        model, parameters = self._model_for(columns)
        by_row = {name: v for name, v in parameters.items() if _may_be_by_row(name, v)}
        parameters |= take_parameters(by_row, rows, self.table.shape[0])

        y, known, as_codes = take(self._y, rows), None, False
        if self._labels is not None:
            known = self.classes[np.bincount(self._labels[rows], None, len(self.classes)) > 0]
            # XGBoost takes no other classes than 0, 1, 2 and so on, with none left out.
            as_codes = self._needs_codes and known.tolist() != list(range(len(known)))
            y = _positions(known, y) if as_codes else y
        cut_validation_set = partial(self._cut_validation_set, columns, known, as_codes)
        parameters = change_validation_sets(parameters, cut_validation_set)
        model.fit(self.cut(self.table, rows, columns), y, **parameters)

        predictor = model
        if known is not None and (as_codes or len(known) < len(self.classes)):
            predictor = _WithAllClasses(model, self.classes, known, as_codes)
        return TrainedModel(model, predictor, columns)

    def cut(self, table: Any, rows: np.ndarray | None, columns: np.ndarray) -> Any:
        """Those rows and columns of `table`, or of what `prepare` gave, for the model."""
        kept = take(take(table, columns=columns), rows)
        if self.order is not None:
            return np.asarray(kept, order=self.order)
        # The model always gets the kind of frame that it trains on.
        return as_given(kept) if was_foreign(self.table) else kept

    def _model_for(self, columns: np.ndarray) -> tuple[Any, dict[str, Any]]:
        """A new copy of the model and of its fit parameters, for those columns of `table`."""
        if not len(columns):
            raise NoColumnLeft("the subset has no column that the model may train on")
        if not self.settings.needed:
            return unfitted_copy(self._model), dict(self._fit_params)
        cut = self._cut_settings(columns)
        if cut.reads_nothing:
            raise NoColumnLeft("the model's ColumnTransformer reads none of the kept columns")
        return cut.model, cut.fit_params

    def _cut_settings(self, columns: np.ndarray) -> ModelCut:
        names = [self._names[column] for column in columns]
        kept = ColumnMap(self._whole, self.sources[columns].tolist(), names)
        return ModelCut(self._model, self._fit_params, kept, self._head)

    def _prepare_validation_set(self, X: Any, y: Any) -> tuple[Any, Any, None]:
        X = match_columns(as_table(X, "the validation set"), self._columns, "the validation set")
        return self.prepare(X), y, None

    def _cut_validation_set(
        self, columns: np.ndarray, known: np.ndarray | None, as_codes: bool, X: Any, y: Any
    ) -> tuple[Any, Any, np.ndarray | None]:
        """Keep those columns, and drop the rows of a class that the model will not know."""
        rows = None
        if known is not None:
            codes = _positions(known, y)
            y = codes if as_codes else y
            if (codes < 0).any():
                rows = np.flatnonzero(codes >= 0)
                y = take(y, rows)
        return self.cut(X, rows, columns), y, rows


def _may_be_by_row(full_name: str, value: Any) -> bool:
    """Other fit parameters must stay whole, even if they happen to be as long as the table."""
    name = full_name.rpartition("__")[2]
    return not (name in VALIDATION_PARAMETERS or is_about_columns(name, value))


def _positions(classes: np.ndarray, y: Any) -> np.ndarray:
    """Each label's position among the classes; -1 if it is not there."""
    return pd.Index(classes).get_indexer(np.ravel(y))


class _WithAllClasses(ClassifierMixin, BaseEstimator):
    """A classifier that was trained on codes, or without some class, answering in all classes."""

    def __init__(self, model: Any, classes: np.ndarray, known: np.ndarray, as_codes: bool) -> None:
        self.model, self.classes, self.known, self.as_codes = model, classes, known, as_codes
        self.classes_ = classes

    def fit(self, X: Any, y: Any) -> None:
        """scikit-learn's scorers ask for this method, and never call it."""
        raise TypeError("this model is fitted already")

    def predict(self, X: Any) -> np.ndarray:
        predicted = np.ravel(self.model.predict(X))
        return self.known[predicted] if self.as_codes else predicted

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        known = self.model.predict_proba(X)
        probabilities = np.zeros((len(known), len(self.classes)))
        probabilities[:, _positions(self.classes, self.known)] = known[:, : len(self.known)]
        return probabilities
