"""Decide whether the label calls for classification or regression, and with which model."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from evosel.cli.models import default_model
from evosel.cli.scoring import is_for_numbers
from evosel.data.table import is_measurement
from evosel.files.names import shorten
from evosel.files.source import cells_as_text

# A label of text with more values than this, most of which stand alone, names the rows.
_MOST_LONE_CLASSES = 20
# More numbers than this could be either classes or a rounded measurement.
_MOST_PLAIN_CLASSES = 10


@dataclass(frozen=True)
class Task:
    """The label as the search gets it, the model (None for nearest neighbours), and notes."""

    y: pd.Series
    is_regression: bool
    estimator: Any
    notes: list[str]


def choose_task(y: pd.Series, asked: str | None, estimator: Any, scoring: str | None) -> Task:
    """`--task` decides; without it a regressor or a regression's score does, and else the label.

    A regression gets a default model if there is none, and so does any job with a `scoring`.
    """
    if y.nunique() < 2:
        raise ValueError(
            f"the label {y.name!r} has only one value, {_first(y)!r}; --target names another column"
        )
    notes = []
    if asked is not None:
        is_regression = asked == "regression"
        if estimator is not None and _is_regressor(estimator) != is_regression:
            raise ValueError(f"--task is {asked}, and {type(estimator).__name__} is not for that")
    elif _is_regressor(estimator) or (estimator is None and is_for_numbers(scoring)):
        is_regression = True
    elif is_regression := is_measurement(y):
        found = f"{y.name!r} holds {y.nunique():,} different numbers"
        if estimator is not None:
            raise ValueError(
                f"the label {found}, like a measurement, but {type(estimator).__name__} is a "
                "classifier; give a regressor, another --target, or --task classification"
            )
        notes.append(f"{found}, so this is a regression (--task classification overrides this).")
    else:
        _refuse_names_of_rows(y)
        if y.dtype.kind in "iuf" and y.nunique() > _MOST_PLAIN_CLASSES:
            notes.append(
                f"The {y.nunique():,} different numbers in {y.name!r} are taken for classes "
                "(--task regression overrides this)."
            )

    if is_regression:
        y = _as_numbers(y)
    elif is_measurement(y):
        y = cells_as_text(y)  # the search takes such numbers for classes only if they are text
    if estimator is None and (is_regression or scoring is not None):
        estimator = default_model(is_regression)
        notes.append(f"The model is {type(estimator).__name__} (--estimator names another).")
    return Task(y, is_regression, estimator, notes)


def _refuse_names_of_rows(y: pd.Series) -> None:
    if y.nunique() > max(_MOST_LONE_CLASSES, len(y) / 2):
        raise ValueError(
            f"the label {y.name!r} has {y.nunique():,} different values in {len(y):,} rows, such "
            f"as {_first(y)!r}; --target names another column, and --task classification takes "
            "these for classes"
        )


def _as_numbers(y: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(y, errors="coerce")  # ARFF declares grades such as {1,2,3} as text
    if numbers.isna().any():
        raise ValueError(
            f"a regression needs numbers, but the label {y.name!r} holds "
            f"{_first(y[numbers.isna()])!r}; --target names another column"
        )
    return numbers


def _first(y: pd.Series) -> str:
    return shorten(str(y.iloc[0]))


def _is_regressor(estimator: Any) -> bool:
    if estimator is None:
        return False
    from sklearn.base import is_regressor

    return hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
