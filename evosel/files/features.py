"""Turn a file's parsed columns into the table of features."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evosel.data import identifier_kind
from evosel.files.columns import TextColumn, parsed_numbers
from evosel.files.names import listed
from evosel.files.options import ReadOptions
from evosel.files.source import Source

_MADE_UP_NAME = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|\.\.\.1")  # by pandas, or by R
_MOST_NOTES = 5
# Fewer cells than this are all different by chance.
_FEWEST_DISTINCT = 4


@dataclass(frozen=True)
class Roles:
    """What each column of a file is for. Columns are positions.

    Attributes:
        names: A distinct name for every column.
        label: The label's column.
        features: The columns that are neither the label nor ignored.
        text: The columns that are categories, whatever they look like.
        keep: The columns that are features, whatever they look like.
    """

    names: list[str]
    label: int
    features: list[int]
    text: Collection[int]
    keep: Collection[int]


def read_features(
    frame: pd.DataFrame, rows: pd.Index, roles: Roles, source: Source, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """The features of the labelled `rows`, without identifiers, and notes on what was done."""
    labelled = frame if len(rows) == len(frame) else frame.take(rows)
    index_columns = _index_columns(source.names)
    columns: dict[str, np.ndarray] = {}
    set_aside: dict[str, list[str]] = defaultdict(list)
    notes: list[str] = []
    for column, parsed in labelled.items():
        if column == roles.label:
            continue
        name, is_kept = roles.names[column], column in roles.keep
        if column in index_columns and not is_kept:
            set_aside["an unnamed index"].append(name)
            continue
        if parsed.dtype.kind in "iuf":
            values = parsed_numbers(name, parsed, source, options)
        elif parsed.dtype.kind == "M":
            values = parsed.to_numpy("datetime64[us]")
        else:
            cells = TextColumn(name, parsed, source, options)
            values = cells.categories() if column in roles.text else cells.feature()
            notes += cells.notes
        if is_kept:
            columns[name] = values
        elif not source.names[column].strip():
            if not _is_empty(values):
                raise ValueError(
                    f"column {column + 1} has no name; if the header is further down, count the "
                    f"lines above it in --skip-rows; else give --keep {name} or --ignore {name}"
                )
        elif reason := _reason_to_set_aside(name, values, left_out=len(frame) - len(rows)):
            set_aside[reason].append(name)
        else:
            columns[name] = values

    reasons = [f"{listed(names)}: {reason}" for reason, names in set_aside.items()]
    if not columns:
        raise ValueError(f"no column is left ({'; '.join(reasons)}); name some in --keep")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"The like holds for {len(notes) - _MOST_NOTES:,} more columns."]
    notes += [f"Set aside {reason} (--keep overrides this)." for reason in reasons]
    return _as_frame(columns, rows), notes


def _index_columns(written: list[str]) -> range:
    """The leading columns that have no name of their own."""
    for column, name in enumerate(written):
        if not _MADE_UP_NAME.fullmatch(name):
            return range(column)
    return range(0)


def _is_empty(values: np.ndarray) -> bool:
    return bool(pd.isna(values[0]) and pd.isna(values).all())


def _reason_to_set_aside(name: str, values: np.ndarray, left_out: int) -> str | None:
    """Why a column is no feature. An identifier that repeats stays, as the search groups by it."""
    if _is_empty(values):
        return "empty"
    if values.dtype == object:
        present = values[~pd.isna(values)]
        if len(pd.unique(present)) == len(present) >= max(_FEWEST_DISTINCT, len(values) / 2):
            return "text that differs in every row"
    elif values.dtype.kind == "f" and not values[0] % 1 > 0:  # a fraction rules it out at once
        match identifier_kind(name, values, left_out):
            case "running number":
                return "a running number"
            case "identifier":
                return "an identifier"
    return None


def _as_frame(columns: dict[str, np.ndarray], rows: pd.Index) -> pd.DataFrame:
    """A DataFrame with one block of memory for each type, which is much faster when it is wide."""
    names_by_kind = defaultdict(list)
    for name, values in columns.items():
        names_by_kind[values.dtype.kind].append(name)
    parts = []
    for names in names_by_kind.values():
        block = np.stack([columns[name] for name in names]).T
        parts.append(pd.DataFrame(block, rows, names, dtype=block.dtype, copy=False))
    return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)[list(columns)]
