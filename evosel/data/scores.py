"""Scores that treat rare classes fairly, and the score to use when the user names none."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

GUARDED_ACCURACY = "guarded_accuracy"

# A class is rare if the largest class has more than this many times its rows.
_RARE_RATIO = 4
_NEED_TWO_CLASSES = ("roc_auc", "average_precision", "neg_log_loss", "d2_log_loss")


def class_recalls(
    correct: np.ndarray,
    labels: np.ndarray,
    n_classes: int | None = None,
    sample_weight: np.ndarray | None = None,
) -> np.ndarray:
    """The share of each class's rows that were predicted correctly; NaN if it has no rows.

    Args:
        correct: whether each row was predicted correctly, or a matrix with a row a model.
        labels: each row's class, as a code from 0.
        n_classes: the number of classes, if the last ones may have no rows here.
        sample_weight: how much each row counts.
    """
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    sizes = np.bincount(labels, weights, minlength=n_classes or 0)
    found = [np.bincount(labels, hits * weights, len(sizes)) for hits in np.atleast_2d(correct)]
    recalls = np.reshape(found, (*np.shape(correct)[:-1], len(sizes)))
    return recalls / np.where(sizes > 0, sizes, np.nan)


def balanced_accuracy(
    correct: np.ndarray,
    labels: np.ndarray,
    n_classes: int | None = None,
    sample_weight: np.ndarray | None = None,
) -> Any:
    """The mean of the classes' recalls. The arguments are those of `class_recalls`.

    With `n_classes`, a class that has no row here counts as never found, so that a report is not
    flattered by it; `untested_classes` names it. Without, this is scikit-learn's score for one
    fold, over the classes that are present.
    """
    recalls = class_recalls(correct, labels, n_classes, sample_weight)
    if n_classes is None:
        return np.nanmean(recalls, axis=-1)
    return np.nansum(recalls, axis=-1) / n_classes


def untested_classes(labels: np.ndarray, classes: np.ndarray) -> list[Any]:
    """The classes whose codes are not among the test rows' `labels`."""
    return classes[np.bincount(labels, minlength=len(classes)) == 0].tolist()


def majority_share(labels: np.ndarray) -> float:
    """The accuracy of always answering with the commonest class."""
    return float(np.bincount(labels).max() / len(labels))


def has_rare_class(labels: np.ndarray) -> bool:
    """Whether some class is so small that plain accuracy would hardly miss it."""
    sizes = np.bincount(labels)
    return bool(sizes.max() > _RARE_RATIO * sizes[sizes > 0].min())


def hit_weights(labels: np.ndarray, balance: float) -> np.ndarray:
    """What a correct prediction of each row counts for. The weights average 1.

    A row counts in proportion to its class's size to the power `-balance`. So the mean of the
    weighted hits is accuracy at 0, guarded accuracy at 0.5, and balanced accuracy at 1.
    """
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weights = (sizes ** -float(balance))[codes]
    return weights / weights.mean()


def guarded_accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Accuracy in which each class counts by the square root of its size.

    It lies between accuracy, which gives up rare classes, and balanced accuracy, which lets a
    handful of rows decide.
    """
    truth = np.ravel(y_true)
    labels = pd.factorize(truth)[0]
    recalls = class_recalls(np.ravel(y_pred) == truth, labels, sample_weight=sample_weight)
    shares = np.sqrt(np.bincount(labels, sample_weight))
    return float(np.nansum(recalls * shares) / shares.sum())


def default_scoring(
    estimator: Any, y: np.ndarray, folds: Iterable[tuple[np.ndarray, np.ndarray]] = ()
) -> str:
    """The name of the score to select by when the user gives none. `get_scorer` takes it.

    It is "r2" for a regressor, and "roc_auc" for two classes if the model can rank rows and each
    of the `folds` tests both. Otherwise it is "accuracy", or "guarded_accuracy" if a class is
    rare. Several class targets get "mean_accuracy", the mean of each target's accuracy.
    """
    from sklearn.base import is_regressor

    if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
        return "r2"
    if np.ndim(y) == 2:
        return "mean_accuracy"
    labels, classes = pd.factorize(np.asarray(y))
    can_rank = hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")
    if len(classes) == 2 and can_rank and all(np.ptp(labels[test]) > 0 for _, test in folds):
        return "roc_auc"
    return GUARDED_ACCURACY if has_rare_class(labels) else "accuracy"


def get_scorer(estimator: Any, scoring: Any) -> Any:
    """A scikit-learn scorer for a callable, one of scikit-learn's names, or one of evosel's."""
    from sklearn.metrics import check_scoring, make_scorer

    own = {GUARDED_ACCURACY: guarded_accuracy, "mean_accuracy": _mean_accuracy}
    if isinstance(scoring, str) and scoring in own:
        return make_scorer(own[scoring])
    return check_scoring(estimator, scoring)


def needs_two_classes(scoring: Any) -> bool:
    """Whether the score of this name is undefined on rows that are all of one class."""
    return isinstance(scoring, str) and scoring.startswith(_NEED_TWO_CLASSES)


def _mean_accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    correct = np.asarray(y_true) == np.asarray(y_pred)
    return float(np.average(correct.reshape(len(correct), -1).mean(axis=1), weights=sample_weight))
