"""Which rows train and which rows test. A split depends on the labels, groups and seed alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Split:
    """Masks of the training and test rows, and the seed of every search on them."""

    train: np.ndarray
    test: np.ndarray
    repeat: int
    fold: int
    seed: int


def hold_out(
    labels: np.ndarray, groups: np.ndarray | None, test_size: float, seed: int, repeat: int
) -> list[Split]:
    """One stratified split that tests that fraction of the rows, or of the groups."""
    rng = np.random.default_rng([seed, repeat])
    places = _places(labels, groups, rng)
    units = int(places.max()) + 1
    tested = min(max(round(test_size * units), 1), units - 1)
    # Even steps along the class-sorted order give each class its share, to within one.
    steps = ((np.arange(tested) + rng.random()) * units / tested).astype(int)
    test = np.isin(places, steps)
    return _usable([(~test, test)], labels, seed, repeat) or _keeping_a_row_a_class(
        test, labels, groups, seed, repeat
    )


def k_fold(
    labels: np.ndarray, groups: np.ndarray | None, folds: int, seed: int, repeat: int
) -> list[Split]:
    """Stratified folds that keep groups whole. A class may have fewer rows than there are folds."""
    fold_of = _places(labels, groups, np.random.default_rng([seed, repeat])) % folds
    masks = ((fold_of != fold, fold_of == fold) for fold in range(folds))
    return _usable(masks, labels, seed, repeat)


def given(pairs: Iterable[Any], n_rows: int, seed: int, repeats: int) -> list[Split]:
    """The user's own `(train, test)` pairs of positions or masks. A repeat changes only seeds."""
    masks = []
    for fold, pair in enumerate(pairs):
        train, test = np.zeros((2, n_rows), bool)
        try:
            train[np.asarray(pair[0])], test[np.asarray(pair[1])] = True, True
        except (IndexError, TypeError) as error:
            raise ValueError(f"split {fold} of cv is not (train, test) rows: {error}") from None
        if (both := train & test).any():
            raise ValueError(f"split {fold} of cv both trains on row {both.argmax()} and tests it")
        masks.append((train, test))
    return [
        Split(train, test, repeat, fold, _search_seed(seed, repeat, fold))
        for repeat in range(repeats)
        for fold, (train, test) in enumerate(masks)
    ]


def _places(labels: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Each row's place in an order that is sorted by class and otherwise random.

    The rows of a group share one place, and the group counts as its commonest class.
    """
    if groups is None:
        return np.lexsort((rng.random(len(labels)), labels)).argsort()
    counts = pd.DataFrame({"group": groups, "label": labels}).value_counts(sort=False).sort_index()
    commonest = counts.sort_values(kind="stable").reset_index().groupby("group")["label"].last()
    return _places(commonest.to_numpy(), None, rng)[groups]


def _keeping_a_row_a_class(
    test: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, seed: int, repeat: int
) -> list[Split]:
    """The hold-out with a row, or its group, of each class that training lacks moved there."""
    units = np.arange(len(labels)) if groups is None else groups
    classes, first_rows = np.unique(labels, return_index=True)
    test = test & ~np.isin(units, units[first_rows[~np.isin(classes, labels[~test])]])
    return _usable([(~test, test)], labels, seed, repeat)


def _usable(
    masks: Iterable[tuple[np.ndarray, np.ndarray]], labels: np.ndarray, seed: int, repeat: int
) -> list[Split]:
    """The splits that have a row to test, and two classes to learn."""
    return [
        Split(train, test, repeat, fold, _search_seed(seed, repeat, fold))
        for fold, (train, test) in enumerate(masks)
        if test.any() and train.any() and np.ptp(labels[train])
    ]


def _search_seed(seed: int, repeat: int, fold: int) -> int:
    return int(np.random.SeedSequence([seed, repeat], spawn_key=(fold,)).generate_state(1)[0])
