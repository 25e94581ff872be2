"""Which rows belong together, and so may not vouch for each other when a subset is scored."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.copies import find_copies
from evosel.data.identifiers import identifier_kind
from evosel.data.table import Table, as_column, column_names, column_values


@dataclass(frozen=True)
class RowGroups:
    """The rows that belong together, and the columns that only identify rows.

    Attributes:
        codes: a code from 0 for each row's group, or None if every row stands alone.
        identifiers: the positions of the columns that are identifiers, and so not features.
        notes: sentences that tell the user what was found, and how to override it.
    """

    codes: np.ndarray | None
    identifiers: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()


def row_groups(
    X: Table, y: np.ndarray, groups: Any = None, *, detect: bool = True, keep: Collection[int] = ()
) -> RowGroups:
    """Join the user's groups, a repeating identifier column and copies of rows into one grouping.

    Args:
        X: the table, as `as_table` gives it.
        y: the target, with one column or several.
        groups: the user's own group for each row, or None.
        detect: whether to look for identifiers and copies.
        keep: the positions of columns that are features whatever they look like.
    """
    codes = None if groups is None else _encode(groups, X.shape[0])
    if not detect:
        return RowGroups(codes)
    identifiers, notes = [], []
    for column, name in enumerate(column_names(X)):
        if column in keep or sparse.issparse(X):
            continue
        if kind := identifier_kind(name, column_values(X, column)):
            identifiers.append(column)
            notes.append(f"The column {name!r} is left out as a {kind}.")
            if kind == "repeating identifier" and codes is None:
                codes = pd.factorize(column_values(X, column), use_na_sentinel=False)[0]
    if codes is None and (codes := find_copies(X, y, identifiers)) is not None:
        notes.append("Copies of a row are kept together when subsets are scored.")
    return RowGroups(codes, tuple(identifiers), tuple(notes))


def _encode(groups: Any, n_rows: int) -> np.ndarray:
    codes, distinct = pd.factorize(as_column(groups, n_rows, "groups"), sort=True)
    if len(distinct) < 2:
        raise ValueError("groups puts all rows in one group, which leaves none to score against")
    return codes.astype(np.int64)
