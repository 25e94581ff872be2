"""Recognise columns that number or name the rows. In a sorted file they give the label away."""

from __future__ import annotations

import re

import numpy as np

_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.1")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|index)|.*[a-z](Id|ID)")
# Fewer rows than this are consecutive or distinct by chance.
_FEWEST_IN_ORDER = 4
_FEWEST_SHUFFLED = 10


def unnamed_index(written: list[str]) -> list[int]:
    """The leading columns without a name, or with the one that pandas or R makes up for them."""
    named = (not _INDEX_NAME.fullmatch(name) and bool(name.strip()) for name in written)
    return list(range(next((column for column, is_named in enumerate(named) if is_named), 0)))


def numbering(name: str, values: np.ndarray, left_out: int) -> str | None:
    """What kind of identifier a column of numbers is, if any.

    Each of the `left_out` rows may have left a hole in a running number.
    """
    if float(values[0]) % 1 > 0:
        return None
    present = values[~np.isnan(values)]
    if len(present) < max(_FEWEST_IN_ORDER, len(values) / 2) or np.isinf(present).any():
        return None
    holes = np.ptp(present) + 1 - len(present)
    is_run = 0 <= holes <= left_out + len(values) - len(present)
    if not (is_run or _IDENTIFIER_NAME.fullmatch(name)):
        return None
    if (present % 1).any() or len(np.unique(present)) < len(present):
        return None
    if not is_run:
        return "an identifier"
    in_order = len(np.unique(np.sign(np.diff(present)))) == 1
    return "a running number" if in_order or len(present) >= _FEWEST_SHUFFLED else None


def is_unique_text(codes: np.ndarray, distinct: int) -> bool:
    """Whether no value repeats, given each row's code for its value (-1 for a gap)."""
    return (codes >= 0).sum() == distinct >= max(_FEWEST_IN_ORDER, len(codes) / 2)
