"""Recognises columns that number or name the rows, and so can give the label away."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

Kind = Literal["running number", "identifier", "repeating identifier"]

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_].+|index|unnamed: \d+)|.*[a-z](Id|ID)"
)
# Fewer rows than this are consecutive or distinct by chance.
_FEWEST_IN_ORDER = 4
_FEWEST_SHUFFLED = 10
# A column with fewer values than this is a category, such as `color_id`, whatever its name.
_FEWEST_GROUPS = 10


def is_identifier_name(name: Any) -> bool:
    """Whether a column is named like `id`, `patient_id`, `PatientID` or `index`."""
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
    is_named, is_numeric = is_identifier_name(name), values.dtype.kind in "iuf"
    if not (is_named or is_numeric):
        return None
    present = values[~pd.isna(values)]
    if len(present) < max(_FEWEST_IN_ORDER, len(values) / 2):
        return None
    is_run = False
    if is_numeric:
        holes = float(present.max()) - float(present.min()) + 1 - len(present)
        is_run = 0 <= holes <= left_out + len(values) - len(present)
        if not (is_run or is_named) or not np.isfinite(holes) or (present % 1).any():
            return None
    n_distinct = len(pd.unique(present))
    if n_distinct < len(present):
        return "repeating identifier" if is_named and n_distinct >= _FEWEST_GROUPS else None
    if is_run:
        rises = present[1:] > present[:-1]
        if rises.all() or not rises.any() or len(present) >= _FEWEST_SHUFFLED:
            return "running number"
        return None
    return "identifier"
