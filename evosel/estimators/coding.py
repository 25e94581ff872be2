"""Codes text and fills gaps, for a model that cannot read them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evosel.data.table import as_table, column_names, match_columns
from evosel.estimators.column_types import as_numbers, column_types
from evosel.memory import check_memory

_MOST_ONE_HOT_VALUES = 100
_COPIES = 2  # the coded columns, and the frame that joins them
_OTHER = "(missing or other)"


@dataclass(repr=False, eq=False)
class ColumnCoder(TransformerMixin, BaseEstimator):
    """A transformer that turns any table into one that a model can read.

    It is what evosel puts before a model that cannot read text or gaps. Put it in your own
    Pipeline to train such a model on the kept columns in the same way.

    Args:
        code_text: whether a text column becomes a 0/1 column for each of its 100 commonest values,
            and one for its gaps. Dates and durations then become seconds too.
        fill_gaps: whether a gap among numbers gets the training median. A column that had gaps in
            training is then followed by a 0/1 column that marks them.
        categorical: positions of columns that the model was told are categorical. Each stays one
            column: a category, in which gaps and unseen values are one more value.
        untouched: positions of columns to leave as they are.

    Attributes:
        sources_: for each column that comes out, the position of the one that it was made from.
    """

    code_text: bool = True
    fill_gaps: bool = True
    categorical: Sequence[int] = ()
    untouched: Sequence[int] = ()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the commonest values and the medians of the training rows."""
        X = as_table(X)
        self.columns_, self.n_features_in_ = column_names(X), X.shape[1]
        self.codings_ = [
            self._coding(position, column, column_type)
            for position, (column, column_type) in enumerate(
                zip(_columns(X), column_types(X), strict=True)
            )
        ]
        widths = [len(coding.suffixes) for coding in self.codings_]
        self.sources_ = np.repeat(np.arange(X.shape[1]), widths)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """The coded table."""
        check_is_fitted(self)
        X = match_columns(as_table(X), self.columns_, "X")
        check_memory(
            _COPIES * 8 * X.shape[0] * len(self.sources_),
            f"coding this table as {len(self.sources_):,} columns of numbers",
            "drop the text columns that have the most values, or use a model that reads text",
        )
        coded = [
            values
            for coding, column in zip(self.codings_, _columns(X), strict=True)
            for values in coding.apply(column)
        ]
        index = X.index if isinstance(X, pd.DataFrame) else None
        table = pd.DataFrame(dict(enumerate(coded)), index=index)
        if all(isinstance(name, str) for name in self.columns_):
            table.columns = self.get_feature_names_out()
        return table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the coded columns, such as `city=Paris` and `age=missing`."""
        check_is_fitted(self)
        names = [
            f"{name}{suffix}"
            for name, coding in zip(self.columns_, self.codings_, strict=True)
            for suffix in coding.suffixes
        ]
        repeated = pd.Index(names).duplicated()
        unique = [f"{name}_{i}" if repeated[i] else name for i, name in enumerate(names)]
        return np.array(unique, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _coding(self, position: int, column: pd.Series, column_type: str) -> _Coding:
        if position in self.untouched:
            return _Coding()
        if not self.code_text:
            is_category = isinstance(column.dtype, pd.CategoricalDtype)
            if is_category or column_type not in ("number", "boolean"):
                return _Coding()
        elif position in self.categorical:
            return _Category(_commonest(column, len(column)))
        elif column_type == "text":
            values = _commonest(column, _MOST_ONE_HOT_VALUES)
            return _OneHot(values, marks_gaps=bool(column.isna().any()))
        if not self.fill_gaps:
            return _Numbers(column_type, fill=np.nan, marks_gaps=False)
        numbers = as_numbers(column, column_type)
        known = numbers[~np.isnan(numbers)]
        median = float(np.median(known)) if len(known) else 0.0
        return _Numbers(column_type, fill=median, marks_gaps=len(known) < len(numbers))


class _Coding:
    """How one column becomes one or more. This base leaves it as it is."""

    @property
    def suffixes(self) -> list[str]:
        """What each new column adds to the old one's name."""
        return [""]

    def apply(self, column: pd.Series) -> list[Any]:
        return [column.array]


@dataclass
class _Numbers(_Coding):
    column_type: str
    fill: float
    marks_gaps: bool

    @property
    def suffixes(self) -> list[str]:
        return ["", "=missing"] if self.marks_gaps else [""]

    def apply(self, column: pd.Series) -> list[Any]:
        numbers = as_numbers(column, self.column_type)
        gaps = np.isnan(numbers)
        filled = np.where(gaps, self.fill, numbers)
        return [filled, gaps.astype(float)] if self.marks_gaps else [filled]


@dataclass
class _OneHot(_Coding):
    values: list[Any]
    marks_gaps: bool

    @property
    def suffixes(self) -> list[str]:
        # LightGBM and XGBoost refuse some punctuation in a column's name.
        suffixes = ["=" + re.sub(r"[^\w.-]", "_", str(value)) for value in self.values]
        return [*suffixes, "=missing"] if self.marks_gaps else suffixes

    def apply(self, column: pd.Series) -> list[Any]:
        codes = _codes(column, self.values)
        marks = [(codes == code).astype(float) for code in range(len(self.values))]
        return [*marks, column.isna().to_numpy(float)] if self.marks_gaps else marks


@dataclass
class _Category(_Coding):
    values: list[Any]

    def apply(self, column: pd.Series) -> list[Any]:
        codes, names = _codes(column, self.values), [str(value) for value in self.values]
        if len(set(names)) < len(names):  # such as 1 and "1"
            names = [repr(value) for value in self.values]
        codes = np.where(codes < 0, len(names), codes)
        return [pd.Categorical.from_codes(codes, [*names, _OTHER])]


def _columns(X: Any) -> list[pd.Series]:
    return [column for _, column in pd.DataFrame(X).items()]


def _commonest(column: pd.Series, most: int) -> list[Any]:
    """The column's commonest values, in the order of their text."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"column {column.name!r}: each cell of the X argument must be a string, a number or a "
            f"date ({error})"
        ) from error
    by_count = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    return sorted(distinct[by_count[:most]].tolist(), key=str)


def _codes(column: pd.Series, values: list[Any]) -> np.ndarray:
    """Each cell's position among the values; -1 for a gap or any other value."""
    positions = {value: position for position, value in enumerate(values)}
    codes, distinct = pd.factorize(column)
    return np.array([*(positions.get(value, -1) for value in distinct.tolist()), -1])[codes]
