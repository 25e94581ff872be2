"""How well a fitted model does on each of some rows, and which way each row pulls it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from evosel import Problem
from evosel.data import has_rare_class, hit_weights

if TYPE_CHECKING:
    from evosel_plugins.models.fitted import FittedModel
    from evosel_plugins.models.fitting import FoldModels

# Margins are measured against the median margin. A hit counts in part while its margin is within
# about the first of these, and a row asks for help while it is within about the second.
_SOFTNESS_OF_HITS, _SOFTNESS_OF_NEED = 0.1, 0.3
_BALANCE_IF_RARE = 0.25
_SHARE_OF_AUC = 0.4
# What the commonest scores ask for: how far to even the classes out, and the share of ROC AUC.
_AIMS = {
    "accuracy": (0.0, 0.0),
    "guarded_accuracy": (0.5, 0.0),
    "balanced_accuracy": (1.0, 0.0),
    "recall_macro": (1.0, 0.0),
    "f1": (0.5, 0.0),
    "f1_macro": (0.5, 0.0),
    "roc_auc": (0.5, 0.8),
    "average_precision": (0.5, 0.8),
}
_LARGEST_PULL = 3.0


@dataclass(frozen=True)
class Outcome:
    """One fitted model on some rows.

    Attributes:
        points: What each row adds to the model's merit, which is their mean. The best is 100.
        pulls: For each row and each class or target, how much the row wants that output raised.
        directions: The same shape: which way training on the row would move each output.
        doubts: How near each row is to the boundary between classes; higher is nearer.
    """

    points: np.ndarray
    pulls: np.ndarray
    directions: np.ndarray
    doubts: np.ndarray

    @property
    def needs(self) -> np.ndarray:
        """How badly the model does on each row."""
        return (self.pulls * self.directions).sum(axis=1)


class Merit:
    """The score that guides the search. Unlike most scores, it is a sum over the rows.

    For classes it is accuracy, in which a near miss counts in part and a rare class counts for
    more, blended with ROC AUC if there are two classes. For quantities it is R².

    Attributes:
        balance: How far the classes are evened out, from 0 (not at all) to 1.
    """

    def __init__(self, models: FoldModels, problem: Problem, scoring: Any) -> None:
        self._models, self._problem = models, problem
        is_rare = problem.labels is not None and has_rare_class(problem.labels)
        aim = (_BALANCE_IF_RARE if is_rare else 0.0), _SHARE_OF_AUC
        self.balance, self._share_of_auc = _AIMS.get(scoring, aim) if type(scoring) is str else aim
        if problem.regression:
            self._spread = problem.y.astype(float).std(axis=0) + 1e-300

    def outcome(
        self, fitted: FittedModel, rows: np.ndarray | None, truth: np.ndarray, weights: Any
    ) -> Outcome:
        """Judge the model on these rows of the table, or on its fold's test rows if None."""
        if weights is None or not weights.any():
            weights = np.ones(len(truth))
        if self._problem.labels is not None:
            return self._of_classes(_checked(self._outputs(fitted, rows)), truth, weights)
        if self._problem.regression:
            residuals = (truth.astype(float) - _checked(fitted.predict(rows))) / self._spread
        else:  # several class targets
            residuals = (truth != fitted.predict(rows)).astype(float)
        return _of_residuals(residuals.reshape(len(truth), -1), weights / weights.mean())

    def _outputs(self, fitted: FittedModel, rows: np.ndarray | None) -> np.ndarray:
        """A column for each class, highest for the class that the model predicts."""
        n_classes = len(self._problem.classes)
        if self._models.has_decision and len(getattr(fitted.model, "classes_", ())) == n_classes:
            values = fitted.decision(rows)
            if values.ndim == 1:
                return np.column_stack((np.zeros(len(values)), values))
            if values.shape[1] == n_classes and not _compares_pairs(fitted.model):
                return values
        if self._models.has_probabilities:
            return np.log(fitted.probabilities(rows) + 1e-3)
        return np.eye(n_classes)[fitted.predict(rows)]

    def _of_classes(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Outcome:
        is_own = truth[:, None] == np.arange(outputs.shape[1])
        margins, rivals = margins_and_rivals(outputs, is_own)
        margins /= np.median(np.abs(margins[np.isfinite(margins)])) + 1e-12
        counts = weights * hit_weights(truth, self.balance)
        counts /= counts.mean()
        points = counts * expit(margins / _SOFTNESS_OF_HITS)
        needs = counts * expit(-margins / _SOFTNESS_OF_NEED)
        if self._share_of_auc and outputs.shape[1] == 2 and (weights @ is_own).all():
            by_auc = _points_of_auc(outputs[:, 1] - outputs[:, 0], is_own, weights)
            points += self._share_of_auc * (by_auc - points)
        pulls = needs[:, None] * (is_own.astype(float) - np.eye(outputs.shape[1])[rivals])
        return Outcome(100 * points, pulls, is_own, -np.abs(margins))


def margins_and_rivals(outputs: np.ndarray, is_own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each row's own class leads the best other class, and which class that is."""
    others = np.where(is_own, -np.inf, outputs)
    own = np.where(is_own, outputs, -np.inf).max(axis=1)
    return own - others.max(axis=1), others.argmax(axis=1)


def _checked(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise ValueError("the model's predictions hold NaN or infinity")
    return outputs


def _compares_pairs(model: Any) -> bool:
    """Whether the decision values are for pairs of classes. Three classes have three pairs."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    return getattr(last, "decision_function_shape", None) == "ovo"


def _of_residuals(residuals: np.ndarray, weights: np.ndarray) -> Outcome:
    points = 100 * (1 - weights * (residuals**2).mean(axis=1))
    pulls = residuals / (residuals.std() + 1e-12)
    pulls = weights[:, None] * pulls.clip(-_LARGEST_PULL, _LARGEST_PULL)
    return Outcome(points, pulls, np.sign(residuals), np.zeros(len(points)))


def _points_of_auc(values: np.ndarray, is_own: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's part in ROC AUC (DeLong et al., 1988). Their mean is the AUC."""
    levels = np.unique(values, return_inverse=True)[1]
    totals = weights @ is_own
    negative, positive = (np.bincount(levels, weights * is_own[:, c]) / totals[c] for c in (0, 1))
    # The share of the other class's rows that a row is ranked correctly against.
    as_positive = (negative.cumsum() - negative / 2)[levels]
    as_negative = 1 - (positive.cumsum() - positive / 2)[levels]
    placements = np.where(is_own[:, 1], as_positive, as_negative)
    shares = weights * (is_own @ (1 / totals))
    auc = shares @ placements / 2
    return auc + len(values) * shares * (placements - auc)
