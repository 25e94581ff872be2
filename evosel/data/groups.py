"""Which rows belong together, and so may not vouch for each other when a subset is scored."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.copies import find_copies
from evosel.data.identifiers import find_identifiers
from evosel.data.space import is_sparse, refuse_oversize
from evosel.data.table import Table, as_column, column_names, column_values, is_measurement, take

# Two groupings that cross, such as customers and products, would join all the rows into one group.
# So they are not joined if that makes a new group of more than this share of the rows.
_LARGEST_JOINED_SHARE = 0.1


class LeakWarning(UserWarning):
    """The table has copies of rows or an identifier, and the search allowed for them."""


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
    X: Table,
    y: np.ndarray,
    groups: Any = None,
    *,
    detect: bool = True,
    keep: Collection[int] = (),
) -> RowGroups:
    """Join the user's groups, repeating identifiers and copies of rows into one grouping.

    Args:
        X: the table, as `as_table` gives it.
        y: the target, with one column or several.
        groups: the user's own group for each row, or None. It replaces grouping by identifiers.
        detect: whether to look for identifiers and copies.
        keep: the positions of columns that are features whatever they look like.
    """
    codes = encode_groups(groups, X.shape[0])
    if not detect:
        return RowGroups(codes)
    if not is_sparse(X):  # a sparse table may never be made dense
        refuse_oversize(X)
    names, notes = column_names(X), []
    identifiers = find_identifiers(X, keep)
    for column, kind in identifiers.items():
        joined = None
        if kind == "repeating identifier" and groups is None:
            joined = _joined(codes, _groups_of(column_values(X, column), y))
            codes = codes if joined is None else joined
        notes.append(_identifier_note(names[column], kind, joined is not None))

    # Copies that were given new row numbers are still copies. Two patients' rows are not.
    unique = [column for column, kind in identifiers.items() if kind != "repeating identifier"]
    copies = find_copies(X, y, ignore=unique)
    if copies is not None:  # a row number that was copied with its row shows only without them
        originals = take(X, np.unique(copies, return_index=True)[1])
        for column, kind in find_identifiers(originals, [*keep, *identifiers]).items():
            if len(identifiers) + 1 < len(names):
                identifiers[column] = kind
                notes.append(_identifier_note(names[column], kind, groups_rows=False))
    joined = _joined(codes, copies)
    if copies is not None and joined is not None and (codes is None or joined.max() < codes.max()):
        codes = joined
        notes.append(
            f"{len(copies) - copies.max() - 1:,} of the {len(copies):,} rows are copies of other "
            "rows, so a row is never scored against its copies. To treat them as separate "
            "observations, set prevent_leaks=False in the strategy."
        )
    return RowGroups(codes, tuple(sorted(identifiers)), tuple(notes))


def encode_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """A code from 0 for each row's group, in the groups' sorted order; None for None."""
    if groups is None:
        return None
    codes, distinct = pd.factorize(as_column(groups, n_rows, "groups"), sort=True)
    if len(distinct) < 2:
        raise ValueError("groups puts all rows in one group, which leaves none to score against")
    return codes.astype(np.int64)


def _groups_of(identifier: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """A code for each value, and for each gap one of its own; None if it is the class itself."""
    codes = pd.factorize(identifier, sort=True)[0]
    gaps = codes < 0
    codes[gaps] = codes.max() + 1 + np.arange(gaps.sum())
    if np.ndim(y) == 1 and not is_measurement(y):
        groups_a_class = pd.Series(codes).groupby(pd.factorize(y)[0]).nunique()
        if groups_a_class.max() == 1:  # as in telling speakers apart; no class could be tested
            return None
    return codes


def _joined(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The smallest groups that divide no group of either; None if `second` cannot be added."""
    if first is None or second is None:
        return second
    from scipy.sparse.csgraph import connected_components

    n_first = first.max() + 1
    n_both = n_first + second.max() + 1
    links = sparse.coo_array((np.ones(len(first), bool), (first, n_first + second)), (n_both,) * 2)
    joined = connected_components(links, directed=False)[1][first].astype(np.int64)
    largest = [int(np.bincount(codes).max()) for codes in (first, second)]
    if np.bincount(joined).max() > max(*largest, _LARGEST_JOINED_SHARE * len(joined)):
        return None
    return joined


def _identifier_note(name: Any, kind: str, groups_rows: bool) -> str:
    what = "a row number" if kind == "running number" else "an identifier"
    note = f"The column {name!r} looks like {what}, which can give the label away, "
    note += "so it is not used as a feature."
    if groups_rows:
        note += " Rows that share its value are never scored against each other."
    note += f" If it is a real feature, pass fixed_features=[{name!r}]."
    if groups_rows:
        note += " To group the rows in another way, pass groups=..."
    return note
