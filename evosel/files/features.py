"""Turn a file's parsed columns into the table of features."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from evosel.files import identifiers
from evosel.files.columns import text_column
from evosel.files.names import listed
from evosel.files.options import ReadOptions
from evosel.files.source import Source

_EMPTY = "empty"


def read_features(
    frame: pd.DataFrame,
    rows: pd.Index,
    names: dict[int, str],
    text: Collection[int],
    keep: Collection[int],
    source: Source,
    options: ReadOptions,
) -> tuple[pd.DataFrame, list[str]]:
    """The labelled `rows` of the columns in `names`, less identifiers, with notes."""
    aside = {
        column: "an unnamed index"
        for column in identifiers.unnamed_index(source.names)
        if column in names and column not in keep
    }
    labelled = frame if len(rows) == len(frame) else frame.take(rows)
    gaps = pd.to_numeric(list(options.missing), errors="coerce")
    columns: dict[int, np.ndarray] = {}
    notes = []
    for column, parsed in labelled.items():
        if column in aside or column not in names:
            continue
        name, reason = names[column], None
        if parsed.dtype.kind in "iuf":
            values = parsed.to_numpy(np.float64)
            if len(gaps):
                values = np.where(np.isin(values, gaps), np.nan, values)
        elif parsed.dtype.kind == "M":
            values = parsed.to_numpy("datetime64[us]")
        else:
            cells = text_column(name, parsed, source, options)
            values = cells.categories() if column in text else cells.feature()
            if values.dtype == object and identifiers.is_unique_text(cells.codes, len(cells.cells)):
                reason = "text that differs in every row"
            notes += cells.notes
        if values.dtype.kind == "f":
            reason = identifiers.numbering(name, values, len(frame) - len(rows))
        if pd.isna(values[0]) and pd.isna(values).all():
            reason = _EMPTY
        elif not source.names[column].strip() and column not in keep:
            raise ValueError(
                f"column {column + 1} has no name; if the header is further down, count the lines "
                f"above it in --skip-rows; else give --keep {name} or --ignore {name}"
            )
        if reason is None or column in keep:
            columns[column] = values
        elif source.names[column].strip():
            aside[column] = reason

    by_reason = defaultdict(list)
    for column in sorted(aside):
        by_reason[aside[column]].append(names[column])
    set_aside = [f"{listed(group)}: {reason}" for reason, group in by_reason.items()]
    if not columns:
        raise ValueError(f"no column is left ({'; '.join(set_aside)}); name some in --keep")
    if len(notes) > 5:
        notes[5:] = [f"The like holds for {len(notes) - 5:,} more columns."]
    notes += [f"Set aside {each} (--keep overrides this)." for each in set_aside]
    return _assemble(columns, names, rows, source), notes


def _assemble(
    columns: dict[int, np.ndarray], names: dict[int, str], rows: pd.Index, source: Source
) -> pd.DataFrame:
    """A DataFrame with one block of memory for each type."""
    by_kind = defaultdict(list)
    for column, values in columns.items():
        by_kind[values.dtype.kind].append(column)
    parts = []
    for kind, group in by_kind.items():
        block = np.stack([columns[column] for column in group]).T
        if kind == "f" and np.isinf(block).any():
            row, at = np.argwhere(np.isinf(block))[0]
            raise ValueError(
                f"{source.place(rows[row])}, column {names[group[at]]!r}: the value is infinite; "
                f"give --missing={block[row, at]} to count it as a gap"
            )
        parts.append(pd.DataFrame(block, rows, group, dtype=block.dtype, copy=False))
    X = parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)[list(columns)]
    X.columns = [names[column] for column in columns]
    return X
