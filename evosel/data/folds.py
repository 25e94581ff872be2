"""The one maker of folds: which rows train a model, and which rows test it."""

import copy
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evosel.data.copies import find_copies
from evosel.data.table import take

# A regression's rows are spread over the folds by this many quantiles of the target.
_QUANTILES = 10


class Fold(NamedTuple):
    """The positions of the rows that train a model, and of the rows that test it."""

    train: np.ndarray
    test: np.ndarray


def make_folds(
    cv: Any,
    y: np.ndarray,
    *,
    regression: bool = False,
    groups: np.ndarray | None = None,
    X: Any = None,
    seed: int = 0,
    repeat: int = 0,
    train_on_every_class: bool = False,
) -> list[Fold]:
    """Split a table's rows into training and test rows, once for each fold.

    Args:
        cv: a number of folds, a fraction of the rows to hold out, a scikit-learn splitter, or a
            list of `(train, test)` positions or masks. A number gives shuffled, stratified folds.
        y: the target, with one column or several. Classes may be given as codes.
        regression: whether `y` holds quantities. They are then stratified by quantile.
        groups: a code from 0 for each row's group, as `row_groups` gives. A group is never on
            both sides of a fold, even under a splitter that ignores groups. The exception is
            time-ordered splits, which only lose the test rows that are copies of training rows.
        X: the table, for a splitter that reads it and for finding those copies.
        seed: the source of chance, also for a splitter that shuffles without a seed of its own.
        repeat: each value gives other folds for the same seed, if `cv` is a number.
        train_on_every_class: whether a class that a fold would only test moves to its training
            rows. A class of one row is then never tested. Time-ordered splits are left alone.

    Returns:
        The folds. If `cv` is a number, those with no row to test or with only one class to learn
        are left out, so a tiny table may have none.
    """
    y = np.asarray(y)
    strata = _strata(y, regression)
    has_classes = not regression and y.ndim == 1
    rng = np.random.default_rng([seed, repeat])
    if isinstance(cv, Real):
        _check_number(cv)
        if isinstance(cv, Integral):
            folds = _k_fold(strata, groups, int(cv), rng)
        else:
            folds = [_hold_out(strata, groups, float(cv), rng)]
            train_on_every_class = train_on_every_class or not _has_two(strata[folds[0].train])
        if has_classes and train_on_every_class:
            folds = [_with_every_class(fold, strata, groups) for fold in folds]
        folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
        return [fold for fold in folds if not has_classes or _has_two(strata[fold.train])]

    folds = _users_folds(cv, X, strata if has_classes else y, groups, seed)
    if is_time_ordered(folds):
        if groups is not None and X is not None:
            folds = _without_tested_copies(folds, find_copies(X, y))
    else:
        if groups is not None:
            folds = _with_whole_groups(folds, groups, rng)
        if has_classes and train_on_every_class:
            folds = [_with_every_class(fold, strata, groups) for fold in folds]
    folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
    if not folds:
        raise ValueError(
            "cv leaves no row to test once groups and copies of rows are kept on one side of each "
            "split; give a number of folds"
        )
    return folds


def is_time_ordered(folds: list[Fold]) -> bool:
    """Whether every fold tests only rows that come after all of its training rows."""
    return all(fold.train.max() < fold.test.min() for fold in folds)


def _check_number(cv: Any) -> None:
    if not (int(cv) >= 2 if isinstance(cv, Integral) else 0 < cv < 1):
        raise _not_a_cv(cv)


def _not_a_cv(cv: Any) -> ValueError:
    return ValueError(
        "cv must be a fraction to hold out, a number of folds from 2, a scikit-learn splitter "
        f"or a list of (train, test) rows, not {cv!r}"
    )


def _strata(y: np.ndarray, regression: bool) -> np.ndarray:
    """A code for each row's class, its combination of classes, or its first target's quantile."""
    targets = y.reshape(len(y), -1)
    if regression:
        below = np.searchsorted(np.sort(targets[:, 0]), targets[:, 0])
        return below * _QUANTILES // len(y)
    strata = pd.factorize(targets[:, 0], sort=True)[0]
    for target in targets.T[1:]:
        codes, classes = pd.factorize(target, sort=True)
        strata = pd.factorize(strata * len(classes) + codes, sort=True)[0]
    return strata


def _has_two(labels: np.ndarray) -> bool:
    return len(labels) > 0 and labels.min() < labels.max()


def _testing(test: np.ndarray) -> Fold:
    """The fold that tests the rows of this mask and trains on all the others."""
    return Fold(np.flatnonzero(~test), np.flatnonzero(test))


def _k_fold(
    strata: np.ndarray, groups: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> list[Fold]:
    fold_of = _places(strata, groups, rng) % n_folds
    return [_testing(fold_of == fold) for fold in range(min(n_folds, fold_of.max() + 1))]


def _hold_out(
    strata: np.ndarray, groups: np.ndarray | None, fraction: float, rng: np.random.Generator
) -> Fold:
    places = _places(strata, groups, rng)
    n_places = int(places.max()) + 1
    n_tested = min(max(round(fraction * n_places), 1), n_places - 1)
    # Even steps along the class-sorted order give each class its share, to within one.
    steps = ((np.arange(n_tested) + rng.random()) * n_places / max(n_tested, 1)).astype(int)
    return _testing(np.isin(places, steps))


def _places(strata: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Each row's place in an order that is sorted by stratum and otherwise random.

    The rows of a group share one place, and the group counts as its commonest stratum.
    """
    if groups is None:
        return np.lexsort((rng.random(len(strata)), strata)).argsort()
    groups = np.unique(groups, return_inverse=True)[1]
    n_strata = strata.max() + 1
    pairs, sizes = np.unique(groups * n_strata + strata, return_counts=True)
    group, stratum = np.divmod(pairs[np.lexsort((sizes, pairs // n_strata))], n_strata)
    is_commonest = np.append(group[1:] != group[:-1], True)
    return _places(stratum[is_commonest], None, rng)[groups]


def _with_every_class(fold: Fold, labels: np.ndarray, groups: np.ndarray | None) -> Fold:
    """The fold with a row, or its group, of each class that training lacks moved there."""
    unknown = fold.test[~np.isin(labels[fold.test], labels[fold.train])]
    if not len(unknown):
        return fold
    first_rows = unknown[np.unique(labels[unknown], return_index=True)[1]]
    if groups is None:
        moves = np.isin(fold.test, first_rows)
    else:
        moves = np.isin(groups[fold.test], groups[first_rows])
    return Fold(np.union1d(fold.train, fold.test[moves]), fold.test[~moves])


def _users_folds(
    cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, seed: int
) -> list[Fold]:
    """The folds of a splitter or of a list, checked."""
    if hasattr(cv, "get_n_splits"):
        cv = _split(_seeded(cv, seed), np.zeros((len(y), 1)) if X is None else X, y, groups)
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise _not_a_cv(cv)
    rows, folds = np.arange(len(y)), []
    for number, pair in enumerate(cv):
        try:
            train, test = pair
            fold = Fold(*(rows[np.asarray(side) if len(side) else []] for side in (train, test)))
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"split {number} of cv is not (train, test) rows: {error}") from None
        if not (len(fold.train) and len(fold.test)):
            raise ValueError(f"split {number} of cv has no training rows or no test rows")
        if len(both := fold.test[np.isin(fold.test, fold.train)]):
            raise ValueError(f"split {number} of cv both trains on row {both.min()} and tests it")
        folds.append(fold)
    if not folds:
        raise ValueError("cv gave no splits; if it is a generator, an earlier fit has used it up")
    return folds


def _seeded(splitter: Any, seed: int) -> Any:
    """A copy of the splitter that gives the same splits each time."""
    splitter = copy.deepcopy(splitter)  # splitting would advance a RandomState that it holds
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed % 2**32
    return splitter


def _split(splitter: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> Iterable[Any]:
    from sklearn import model_selection as sk

    k_folds = (sk.KFold, sk.StratifiedKFold, sk.RepeatedKFold, sk.RepeatedStratifiedKFold)
    ignore_groups = (
        sk.ShuffleSplit,
        sk.StratifiedShuffleSplit,
        sk.TimeSeriesSplit,
        sk.LeaveOneOut,
        sk.LeavePOut,
        sk.PredefinedSplit,
    )
    if groups is None or type(splitter) in ignore_groups:  # they warn if they are given groups
        return splitter.split(X, y, None)
    if type(splitter) not in k_folds:
        return splitter.split(X, y, groups)
    # Splitting one row of each group keeps the folds even and stratified.
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    splits = splitter.split(take(X, first_rows), y[first_rows])
    return [_testing(np.isin(group_of, test)) for _, test in splits]


def _with_whole_groups(
    folds: list[Fold], groups: np.ndarray, rng: np.random.Generator
) -> list[Fold]:
    """The folds with each divided group moved to the side that one random row of it is on."""
    deciding_row = np.zeros(groups.max() + 1, int)
    shuffled = rng.permutation(len(groups))
    deciding_row[groups[shuffled]] = shuffled
    whole = []
    for train, test in folds:
        is_divided = np.isin(groups, np.intersect1d(groups[train], groups[test]))
        if is_divided.any():
            rows = np.union1d(train[is_divided[train]], test[is_divided[test]])
            is_tested = np.isin(deciding_row[groups[rows]], test)
            train = np.union1d(train[~is_divided[train]], rows[~is_tested])
            test = np.union1d(test[~is_divided[test]], rows[is_tested])
        whole.append(Fold(train, test))
    return whole


def _without_tested_copies(folds: list[Fold], copies: np.ndarray | None) -> list[Fold]:
    if copies is None:
        return folds
    return [Fold(train, test[~np.isin(copies[test], copies[train])]) for train, test in folds]
