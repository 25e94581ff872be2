"""Which rows train and which rows test. A split depends on the table and the seed alone."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from evosel.data import Fold, is_time_ordered, make_folds
from evosel.studies.trials.table import LabelledTable

_TIME_ORDERED_SEARCH_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Split:
    """Masks of the training and test rows, and the seed of every search on them."""

    train: np.ndarray
    test: np.ndarray
    repeat: int
    fold: int
    seed: int


def make_splits(
    table: LabelledTable, cv: Any, seed: int, repeats: int = 1, train_on_every_class: bool = False
) -> list[Split]:
    """Split the table `repeats` times. Unless `cv` is a number, a repeat changes only the seeds."""

    def folds_of(repeat: int) -> list[Fold]:
        return make_folds(
            cv,
            table.y if table.labels is None else table.labels,
            regression=table.regression,
            groups=None if _lists_rows(cv) else table.groups,
            X=table.X,
            seed=seed,
            repeat=repeat,
            train_on_every_class=train_on_every_class and not _lists_rows(cv),
        )

    splits, folds = [], folds_of(0)
    for repeat in range(repeats):
        if repeat and isinstance(cv, Real):
            folds = folds_of(repeat)
        for number, fold in enumerate(folds):
            train, test = np.zeros((2, table.n_rows), bool)
            train[fold.train], test[fold.test] = True, True
            search_seed = np.random.SeedSequence([seed, repeat], spawn_key=(number,))
            splits.append(Split(train, test, repeat, number, int(search_seed.generate_state(1)[0])))
    if not splits:
        raise ValueError(
            "there are too few rows or groups to hold any out: that would leave only one class"
        )
    return splits


def search_cv(cv: Any, splits: list[Split], split: Split) -> Any:
    """The `cv` for the search inside that split's training rows.

    A number or a splitter is simply used again. Splits that list rows of the whole table are cut
    to the training rows; if too few remain, the search makes its own, in time order if they were.
    """
    if not _lists_rows(cv):
        return cv
    given = [other for other in splits if other.repeat == 0]
    inside = [
        (np.flatnonzero(other.train[split.train]), np.flatnonzero(other.test[split.train]))
        for other in given
    ]
    usable = [(train, test) for train, test in inside if len(train) and len(test)]
    if len(usable) > 1:
        return usable
    if len(given) > 1 and are_time_ordered(given):
        from sklearn.model_selection import TimeSeriesSplit

        return TimeSeriesSplit(_TIME_ORDERED_SEARCH_FOLDS)
    return None


def are_time_ordered(splits: list[Split]) -> bool:
    """Whether every split tests only rows that come after all of its training rows."""
    return is_time_ordered([Fold(*map(np.flatnonzero, (one.train, one.test))) for one in splits])


def notes_on_groups(table: LabelledTable, splits: list[Split]) -> list[str]:
    """What the user must know about rows that belong together."""
    if table.groups is None:
        return []
    groups = table.groups
    what = f"The {table.n_rows:,} rows form {groups.max() + 1:,} groups"
    if not any(np.isin(groups[split.test], groups[split.train]).any() for split in splits):
        return [f"{what}, and no split divides one."]
    if len(splits) > 1 and are_time_ordered(splits):
        return [f"{what}. A group's later rows are tested on a model that saw its earlier ones."]
    return [f"{what}. The splits in cv divide some of them, which can flatter every score."]


def _lists_rows(cv: Any) -> bool:
    """Whether the user named each split's rows, which are then used exactly as given."""
    return isinstance(cv, list | tuple | np.ndarray) or hasattr(cv, "test_fold")
