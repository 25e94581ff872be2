"""Dates as people write them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

_TIME = r"(?:[T, ] ?\d\d?:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
# Day and month may stand either way round. 1.2.10 is a version, though.
_OPEN = re.compile(
    rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})"
)
_CLEAR = re.compile(
    rf"""(?:\d{{4}}([-/.])\d\d?\1\d\d?
    |\d\d?\.?[-\ /]?{_MONTH}[-\ /]?(?:\d{{4}}|\d\d)
    |{_MONTH}\ \d\d?,?\ \d{{4}}){_TIME.replace(" ?", "[ ]?")}""",
    re.VERBOSE | re.IGNORECASE,
)


def is_date_like(cell: str) -> bool:
    return bool(_CLEAR.fullmatch(cell) or _OPEN.fullmatch(cell))


def date_readings(cells: Sequence[str], order: str | None) -> dict[str | None, np.ndarray]:
    """The cells' values under each order of day, month and year that reads the most of them.

    The order is None if no cell needs one. What is no date is NaT. Times with a zone become UTC.
    """
    matches = [_OPEN.fullmatch(cell) for cell in cells]
    open_dates = [match for match in matches if match]
    orders: list[str | None]
    if order is not None or not open_dates:
        orders = [order]
    elif all(match[2] == "-" and len(match[4]) == 2 for match in open_dates):  # like 01-02-03
        orders = ["dmy", "mdy", "ymd"]
    else:
        orders = ["dmy", "mdy"]
    readings = {}
    for each in orders:
        texts: list[str | None] = []
        for cell, match in zip(cells, matches, strict=True):
            if match and each:
                texts.append(_year_first(match, each))
            else:
                texts.append(cell if _CLEAR.fullmatch(cell) else None)
        dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
        readings[each] = dates.tz_localize(None).to_numpy("datetime64[us]")
    fewest = min(np.isnat(dates).sum() for dates in readings.values())
    return {each: dates for each, dates in readings.items() if np.isnat(dates).sum() == fewest}


def _year_first(match: re.Match[str], order: str) -> str | None:
    parts = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
    year, month, day = parts["y"], parts["m"], parts["d"]
    if month > 12 or day > 31:  # pandas would quietly swap them
        return None
    if year < 100:
        year += 1900 if year >= 69 else 2000  # as strptime does
    return f"{year:04}-{month:02}-{day:02}{match[5]}"
