"""The user's model after one fit: its predictions and its score, on any rows."""

import inspect
import warnings
from annotationlib import Format
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evosel import take_parameters
from evosel.data import get_scorer, hit_weights
from evosel.estimators import TrainedModel, Trainer

# The scores that are a weighted count of correct predictions, and how far each evens the classes.
_BALANCES = {"accuracy": 0.0, "guarded_accuracy": 0.5, "balanced_accuracy": 1.0}


class Score:
    """What a search scores the model by.

    Args:
        model, scoring: the unfitted model, and the score's name or the user's callable.
        parameters: what the scorer is given, for the whole table. One that is None is left out.
        weights: the training weights. They also score, unless `parameters` has `sample_weight`.
        has_classes: whether the target is one column of classes.

    Attributes:
        metric: the score's name if it is an unweighted count of correct predictions, else None.
    """

    def __init__(
        self,
        model: Any,
        scoring: Any,
        parameters: dict[str, Any],
        weights: np.ndarray | None,
        has_classes: bool,
    ) -> None:
        self.scorer = get_scorer(model, scoring)
        if weights is not None and "sample_weight" not in parameters:
            if _takes_weights(self.scorer):
                parameters = parameters | {"sample_weight": weights}
            else:
                warnings.warn(
                    f"the scorer {scoring!r} takes no sample_weight, so the weights train the "
                    "model but do not score it",
                    stacklevel=2,
                )
        self.parameters = {name: value for name, value in parameters.items() if value is not None}
        is_a_count = has_classes and isinstance(scoring, str) and scoring in _BALANCES
        self.metric = scoring if is_a_count and not self.parameters else None

    def count(self, hits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The `metric` of each row of `hits`, which marks the rows predicted correctly."""
        if self.metric == "accuracy":
            return hits.sum(axis=1) / len(truth)
        return (hits * hit_weights(truth, _BALANCES[str(self.metric)])).sum(axis=1) / len(truth)


@dataclass
class Rows:
    """A table as the model reads it, its target as the model learns it, and that as class codes."""

    table: Any
    y: np.ndarray
    truth: np.ndarray


@dataclass
class FoldTables:
    """What the fits of one fold share. `tested` is the `whole` table, or the validation rows."""

    trainer: Trainer
    whole: Rows
    tested: Rows


class FittedModel:
    """The user's model after one fit.

    Each method takes `rows`: positions in the table, or None for the fold's test rows.

    Attributes:
        model: the fitted model or Pipeline.
        sources: for each column that the model got, its position in the user's table.
    """

    def __init__(
        self,
        trained: TrainedModel,
        tables: FoldTables,
        test_rows: np.ndarray | None,
        score: Score,
        settings: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._trained, self._tables, self._test_rows = trained, tables, test_rows
        self._score, self._settings = score, settings
        self.model, self.sources = trained.model, tables.trainer.sources[trained.columns]

    def predict(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Class codes, as in `problem.labels`, or the values of a regression."""
        predicted, classes = self._call("predict", rows), self._tables.trainer.classes
        # CatBoost predicts several classes as a column.
        predicted = predicted.reshape(len(predicted), *self._tables.whole.y.shape[1:])
        return predicted if classes is None else pd.Index(classes).get_indexer(predicted)

    def probabilities(self, rows: np.ndarray | None = None) -> np.ndarray:
        """A column for each of `problem.classes`."""
        return self._call("predict_proba", rows)

    def decision(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The model's decision values. It has none if it was trained without some class."""
        return self._call("decision_function", rows)

    def score(self, rows: np.ndarray | None = None) -> float:
        """The search's score, weighted if the rows have weights."""
        side, positions = self._find(rows)
        if self._score.metric:
            truth = side.truth[positions]
            return float(self._score.count((self.predict(rows) == truth)[None], truth)[0])
        parameters = take_parameters(self._score.parameters, positions, len(side.y))
        with self._settings():
            model, X, y = self._trained.predictor, self._cut(rows), side.y[positions]
            score = float(self._score.scorer(model, X, y, **parameters))
        if not np.isfinite(score):
            raise ValueError(f"the scorer returned {'NaN' if np.isnan(score) else score}")
        return score

    def _call(self, method: str, rows: np.ndarray | None) -> np.ndarray:
        with self._settings():
            return np.asarray(getattr(self._trained.predictor, method)(self._cut(rows)))

    def _cut(self, rows: np.ndarray | None) -> Any:
        side, positions = self._find(rows)
        return self._tables.trainer.cut(side.table, positions, self._trained.columns)

    def _find(self, rows: np.ndarray | None) -> tuple[Rows, np.ndarray]:
        if rows is not None:
            return self._tables.whole, rows
        if self._test_rows is None:
            raise ValueError("a model that was fitted on no fold has no test rows; give `rows`")
        return self._tables.tested, self._test_rows


def _takes_weights(scorer: Any) -> bool:
    # scikit-learn's scorers pass any keyword on to the function that they were made from.
    function = getattr(scorer, "_score_func", scorer)
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return "sample_weight" in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )
