"""The wrapper's folds, split once for a whole search."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from evosel import Problem, seeded_clone

Fold = tuple[np.ndarray, np.ndarray]


def split(cv: Any, problem: Problem) -> list[Fold]:
    """Each fold's training rows and test rows. With validation rows, those are the test rows."""
    if problem.validation is not None:
        return [(np.arange(problem.n_instances), np.arange(len(problem.validation[1])))]
    groups, has_classes = problem.groups, problem.labels is not None
    cv = 5 if cv is None else cv
    if isinstance(cv, Integral) and groups is not None:
        cv = (StratifiedGroupKFold if has_classes else GroupKFold)(cv)
    elif hasattr(cv, "get_n_splits"):
        cv = seeded_clone(cv, problem.seed)
    splitter = check_cv(cv, problem.labels, classifier=has_classes)
    target = problem.labels if has_classes else problem.y
    rows = np.arange(problem.n_instances)
    folds = [(rows[train], rows[test]) for train, test in splitter.split(problem.X, target, groups)]
    if not folds:
        raise ValueError("cv gave no splits; if it is a generator, an earlier fit has used it up")
    for train, test in folds:
        if not (len(train) and len(test)):
            raise ValueError("cv gave a split with no training rows or no test rows")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                "cv puts rows of one of the groups on both sides of a split; give a number of "
                "folds, or a splitter that takes groups, such as GroupKFold"
            )
    return folds
