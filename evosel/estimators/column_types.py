"""What a column holds: numbers, booleans, dates, durations or text."""

from typing import Any

import numpy as np
import pandas as pd

# From the words of pandas' infer_dtype. Anything else is text.
_TYPES = {
    "integer": "number",
    "floating": "number",
    "mixed-integer-float": "number",
    "decimal": "number",
    "empty": "number",
    "boolean": "boolean",
    "datetime": "date",
    "datetime64": "date",
    "date": "date",
    "period": "date",
    "timedelta": "duration",
    "timedelta64": "duration",
}


def column_types(X: Any) -> list[str]:
    """The type of each column. A `category` column has the type of its categories."""
    if not isinstance(X, pd.DataFrame):
        if X.dtype.kind in "biuf":
            return ["boolean" if X.dtype.kind == "b" else "number"] * X.shape[1]
        X = pd.DataFrame(X)
    return [
        "number" if dtype.kind in "iuf" else _type_of(X.iloc[:, position])
        for position, dtype in enumerate(X.dtypes)
    ]


def as_numbers(column: pd.Series, column_type: str) -> np.ndarray:
    """A column that is not text, as floats with NaN for gaps. Times become seconds."""
    if column.isna().all():
        return np.full(len(column), np.nan)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column_type == "duration":
        column = pd.to_timedelta(column).dt.total_seconds()
    elif column_type == "date":
        if pd.api.types.infer_dtype(column) == "period":
            column = pd.Series(pd.PeriodIndex(column).to_timestamp())
        epoch = pd.Timestamp(0, unit="s", tz="UTC")
        column = (pd.to_datetime(column, utc=True) - epoch).dt.total_seconds()
    return column.to_numpy(dtype=float, na_value=np.nan)


def _type_of(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories.to_series()
    return _TYPES.get(pd.api.types.infer_dtype(column.dropna()), "text")
