"""Scores the outputs of a model on a fold's test rows, without the model."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import make_scorer

from evosel import Problem
from evosel.data import get_scorer
from evosel.kernels import jit
from evosel_plugins.models.fast.lbfgs import probabilities
from evosel_plugins.models.fitting import FoldModels

SQUARED_ERROR_SCORES = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
_MADE_SCORER = type(make_scorer(max))


class PredictionScores:
    """The search's score for a regression's values, or for a classifier's margins.

    The commonest scores are worked out here. For any other, scikit-learn's scorer is called.
    """

    @staticmethod
    def suits(models: FoldModels, problem: Problem) -> bool:
        """Whether the score depends on nothing but predictions, true values and weights."""
        reads_predictions = isinstance(models.scoring, str | _MADE_SCORER)
        own_parameters = [name for name in problem.fit_params if name.startswith("scoring__")]
        has_one_kind = problem.regression or problem.labels is not None
        return reads_predictions and has_one_kind and not own_parameters

    def __init__(self, models: FoldModels, problem: Problem) -> None:
        self._models, self._classes = models, None if problem.regression else problem.classes
        self._scorer = get_scorer(models.model, models.scoring)
        self._y = problem.y if problem.validation is None else problem.validation[1]

    def score(self, fold: int, outputs: np.ndarray) -> np.ndarray:
        """The score of each model, from (models, outputs, test rows). It is NaN where that fails.

        Two classes have one output, the margin of the second.
        """
        models = self._models
        truth, weights = models.truth(fold), models.test_weights(fold)
        if self._classes is None:
            if models.scoring in SQUARED_ERROR_SCORES:
                errors = outputs - np.asarray(truth, float).reshape(len(truth), -1).T
                return self.of_squared_errors(fold, np.average(errors**2, 2, weights))
            if models.scoring == "neg_mean_absolute_error":
                errors = outputs - np.asarray(truth, float).reshape(len(truth), -1).T
                return -np.average(np.abs(errors), 2, weights).mean(axis=1)
        elif models.metric:
            return models.count(_predicted_classes(outputs) == truth, fold)
        elif models.scoring == "roc_auc" and outputs.shape[1] == 1 and weights is None:
            margins = outputs[:, 0]
            negatives, positives = (np.sort(margins.compress(truth == c, 1)) for c in (0, 1))
            return _areas_under_curves(negatives, positives)
        return np.array([self._by_scikit_learn(fold, one) for one in outputs])

    def of_squared_errors(self, fold: int, errors: np.ndarray) -> np.ndarray:
        """One of `SQUARED_ERROR_SCORES`, from (models, targets) mean squared errors."""
        if self._models.scoring == "neg_mean_squared_error":
            return -errors.mean(axis=1)
        if self._models.scoring == "neg_root_mean_squared_error":
            return -np.sqrt(errors).mean(axis=1)
        truth, weights = self._models.truth(fold), self._models.test_weights(fold)
        truth = np.asarray(truth, float).reshape(len(truth), -1)
        shares = np.full(len(truth), 1 / len(truth)) if weights is None else weights / weights.sum()
        variances = shares @ (truth - shares @ truth) ** 2
        # A constant target has no R² to speak of, so scikit-learn is left to say what it gives.
        return 1 - (errors / np.where(np.ptp(truth, axis=0) > 0, variances, np.nan)).mean(axis=1)

    def _by_scikit_learn(self, fold: int, outputs: np.ndarray) -> float:
        models = self._models
        model = _Values(outputs) if self._classes is None else _Margins(outputs, self._classes)
        weights = models.test_weights(fold)
        parameters = {} if weights is None else {"sample_weight": weights}
        y = self._y[models.folds[fold].test]
        try:
            with models.settings():
                return self._scorer(model, outputs.T, y, **parameters)
        except Exception:  # the model itself will be fitted, and will show the cause
            return np.nan


class _Values(RegressorMixin, BaseEstimator):
    """A regressor whose predictions are known."""

    def __init__(self, outputs: np.ndarray) -> None:
        self.outputs = outputs

    def predict(self, X: Any) -> np.ndarray:
        return self.outputs[0] if len(self.outputs) == 1 else self.outputs.T


class _Margins(ClassifierMixin, BaseEstimator):
    """A classifier whose margins are known."""

    def __init__(self, outputs: np.ndarray, classes_: np.ndarray) -> None:
        self.outputs, self.classes_ = outputs, classes_

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[_predicted_classes(self.outputs[None])[0]]

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = probabilities(self.outputs)
        return (np.vstack([1 - shares, shares]) if len(shares) == 1 else shares).T

    def decision_function(self, X: Any) -> np.ndarray:
        return self.outputs[0] if len(self.outputs) == 1 else self.outputs.T


def _predicted_classes(margins: np.ndarray) -> np.ndarray:
    return (margins[:, 0] > 0).astype(int) if margins.shape[1] == 1 else margins.argmax(axis=1)


@jit
def _areas_under_curves(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """For each row of sorted margins, the share of pairs in the right order. A tie counts half."""
    areas, n_negatives = np.empty(len(negatives)), negatives.shape[1]
    for model in range(len(areas)):
        below, not_above, pairs = 0, 0, 0
        for margin in positives[model]:
            while below < n_negatives and negatives[model, below] < margin:
                below += 1
            while not_above < n_negatives and negatives[model, not_above] <= margin:
                not_above += 1
            pairs += below + not_above
        areas[model] = pairs / (2 * n_negatives * positives.shape[1])
    return areas
