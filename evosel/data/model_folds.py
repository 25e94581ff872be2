"""The folds on which a search scores the user's model."""

from numbers import Integral
from typing import Any

import numpy as np

from evosel.data.folds import Fold, make_folds
from evosel.data.problem import Problem
from evosel.data.scores import needs_two_classes

_DEFAULT_FOLDS = 5
# scikit-learn's splitters place one group at a time, which is too slow for more than this.
_MOST_GROUPS = 2_000


def search_folds(problem: Problem, cv: Any = None, scoring: Any = None) -> list[Fold]:
    """The folds on which to score the user's model. Every training part has every class.

    Args:
        problem: the table. If it has validation rows, there is one fold, and its `test` holds
            positions among the validation rows.
        cv: None for five shuffled, stratified folds, or anything that `make_folds` takes. A
            number of folds means what it means to scikit-learn's `cross_val_score`. With two
            classes, there are no more folds than the rarer class has rows.
        scoring: if this score needs two classes, as "roc_auc" does, folds that test only one
            are left out. So are folds of one row under R².
    """
    if problem.validation is not None:
        return [Fold(np.arange(problem.n_instances), np.arange(len(problem.validation[1])))]
    labels = problem.labels
    if cv is None:
        cv = _supported_folds(_DEFAULT_FOLDS, problem)
    elif isinstance(cv, Integral) and int(cv) >= 2:
        cv = _as_scikit_learn(_supported_folds(int(cv), problem), problem)
    folds = make_folds(
        cv,
        problem.y if labels is None else labels,
        regression=problem.regression,
        groups=problem.groups,
        X=problem.X,
        seed=problem.seed,
        train_on_every_class=True,
    )
    if not folds:
        raise ValueError(
            "the table has too few rows or groups to hold any out and test the model "
            f"(n_samples = {problem.n_instances})"
        )
    if labels is not None and needs_two_classes(scoring):
        folds = [fold for fold in folds if np.ptp(labels[fold.test]) > 0]
        if not folds:
            raise ValueError(
                f"scoring={scoring!r} needs two classes among a fold's test rows, and no fold has "
                "them: a class needs at least two rows that are in different groups"
            )
    if problem.regression and scoring in (None, "r2"):
        folds = [fold for fold in folds if len(fold.test) > 1]
        if not folds:
            raise ValueError(
                "R² needs two test rows in a fold, and no fold has them (n_samples = "
                f"{problem.n_instances}); use fewer folds, or scoring='neg_mean_squared_error'"
            )
    return folds


def _class_sizes(problem: Problem) -> np.ndarray:
    """How many rows each class has, or how many groups it occurs in."""
    if problem.groups is None:
        return np.bincount(problem.labels)
    n_classes = len(problem.classes)
    return np.bincount(np.unique(problem.groups * n_classes + problem.labels) % n_classes)


def _supported_folds(wanted: int, problem: Problem) -> int:
    """The number of folds, lowered if that lets each fold test both of two classes.

    For a regression it is lowered so that each fold tests two rows, as R² requires.
    """
    if problem.regression:
        return min(wanted, max(problem.n_instances // 2, 2))
    if len(problem.classes) == 2 and (rarer := int(_class_sizes(problem).min())) > 1:
        return min(wanted, rarer)
    return wanted


def _as_scikit_learn(n_folds: int, problem: Problem) -> Any:
    """scikit-learn's splitter for that number, or the number if the splitter cannot serve."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    has_classes = problem.labels is not None
    if has_classes and _class_sizes(problem).max() < n_folds:
        return n_folds
    if problem.groups is None:
        return StratifiedKFold(n_folds) if has_classes else KFold(n_folds)
    if problem.given_groups is None or not n_folds <= problem.groups.max() + 1 <= _MOST_GROUPS:
        return n_folds
    return StratifiedGroupKFold(n_folds) if has_classes else GroupKFold(n_folds)
