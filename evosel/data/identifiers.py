"""Recognises columns that number or name the rows, and so can give the label away."""

import re
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.table import Table, column_names, column_values, take

Kind = Literal["running number", "identifier", "repeating identifier"]

_SUBJECTS = (
    "account|animal|case|client|customer|device|employee|household|member|mouse|order|participant"
    "|passenger|patient|person|player|record|respondent|row|sample|serial|session|speaker|student"
    "|subject|user"
)
_IDENTIFIER_NAME = re.compile(
    rf"""(?ix:
        (.*[\W_])? (id|uuid|guid|identifier)            # id, patient_id
      | id [\W_] \D+                                    # id_patient
      | ({_SUBJECTS}) [\W_]? (id|no\.?|nr|nbr|num|number|\#)  # userid, subject#, patient_nbr
      | index | unnamed:\ \d+                           # as pandas names a saved index
    )|.*[a-z](Id|ID)""",
)
# Fewer rows than this are consecutive or distinct by chance.
_FEWEST_IN_ORDER = 4
_FEWEST_SHUFFLED = 10
# A sample of a running number's rows has holes. It is still taken for one if it fills this share
# of its range, and a measurement that did so would be expected to repeat this many times.
_LEAST_DENSITY = 0.25
_FEWEST_EXPECTED_REPEATS = 10
# A column with fewer values than this is a category, such as `color_id`, whatever its name.
_FEWEST_GROUPS = 5
# More running numbers than this, under ordinary names, are the ranks of measurements.
_MOST_RUNNING_NUMBERS = 2
_FIRST_ROWS = 64


def is_identifier_name(name: Any) -> bool:
    """Whether a column is named like `id`, `patient_id`, `PatientID`, `subject#` or `index`."""
    if isinstance(name, tuple):
        return any(map(is_identifier_name, name))
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.fullmatch(name.strip()))


def identifier_kind(name: Any, values: np.ndarray, left_out: int = 0) -> Kind | None:
    """What kind of identifier a column is, if it is one.

    Args:
        name: the column's name.
        values: its numbers or text, with NaN or None for gaps.
        left_out: how many rows were removed, each of which may leave a hole in a running number.

    Returns:
        "running number" for consecutive whole numbers under any name. For a column that is named
        like an identifier, "identifier" if no value repeats, and else "repeating identifier".
    """
    is_named = is_identifier_name(name)
    present = values[~pd.isna(values)]
    if len(present) < max(_FEWEST_IN_ORDER, len(values) / 2):
        return None
    is_run = False
    if present.dtype.kind in "iuf":
        if not np.isfinite(present).all() or (present % 1).any():
            return None
        is_run = _fills_its_range(present, left_out + len(values) - len(present))
    if not (is_run or is_named):
        return None
    n_distinct = len(pd.unique(present))
    if n_distinct < len(present):
        return "repeating identifier" if is_named and n_distinct >= _FEWEST_GROUPS else None
    if not is_run:
        return "identifier"
    rises = present[1:] > present[:-1]
    is_in_order = rises.all() or not rises.any()
    return "running number" if is_in_order or len(present) >= _FEWEST_SHUFFLED else None


def find_identifiers(X: Table, keep: Collection[int] = ()) -> dict[int, Kind]:
    """The position and kind of each identifier in a table, but for the columns in `keep`."""
    if sparse.issparse(X):
        return {}
    names = column_names(X)
    named = {column for column, name in enumerate(names) if is_identifier_name(name)}
    kinds = {
        column: identifier_kind(names[column], column_values(X, column))
        for column in sorted(named | _possible_running_numbers(X))
        if column not in keep
    }
    found = {column: kind for column, kind in kinds.items() if kind is not None}
    if len(found.keys() - named) > _MOST_RUNNING_NUMBERS:
        found = {column: kind for column, kind in found.items() if column in named}
    # A table of nothing else leaves no choice but to take them for features.
    return found if len(found) < len(names) else {}


def _fills_its_range(numbers: np.ndarray, most_holes: int) -> bool:
    """Whether so many whole numbers, if none repeats, are a running number with a few holes."""
    count, span = len(numbers), float(numbers.max()) - float(numbers.min()) + 1
    if span - count <= most_holes:
        return True
    return count / span >= _LEAST_DENSITY and count**2 / (2 * span) >= _FEWEST_EXPECTED_REPEATS


def _possible_running_numbers(X: Table) -> set[int]:
    """The columns whose first rows are distinct whole numbers, close enough together.

    All the columns are tested at once, which keeps a wide table quick.
    """
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in dtypes])
    first = take(take(X, np.arange(min(_FIRST_ROWS, X.shape[0]))), columns=numeric)
    if isinstance(first, pd.DataFrame):
        first = first.to_numpy(float, na_value=np.nan)
    ordered = np.sort(np.asarray(first, float), axis=0)  # gaps go last
    with np.errstate(invalid="ignore"):  # infinite values
        steps = np.diff(ordered, axis=0)
        is_ruled_out = ((steps == 0) | (steps % 1 > 0)).any(axis=0)
    is_ruled_out |= np.nansum(steps, axis=0) > X.shape[0] / _LEAST_DENSITY
    return set(numeric[~is_ruled_out].tolist())
