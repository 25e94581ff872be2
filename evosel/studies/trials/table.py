"""A table with its target, checked once for all the splits of a study."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from evosel.data import LIMITS, as_table, as_target, column_names, row_groups
from evosel.data.groups import LeakWarning
from evosel.data.limits import fixed_columns
from evosel.data.table import as_column, encode_classes


class LabelledTable:
    """A table, its target, and the rows that must stay on one side of every split.

    Args:
        options: the search's options, since a column that they fix is never an identifier.
        prevent_leaks: whether to look for identifiers and copies of rows.

    Attributes:
        classes, labels: the sorted classes, and each row's position among them. They are empty and
            None for a regression or for several targets.
        given_groups: the user's own group for each row, or None.
        groups: a code for each row that joins those groups, repeated identifiers and copies of
            rows; None if every row stands alone.
        usable_columns: a mask of the columns that are not identifiers.
        notes: sentences about the identifiers and copies that were found.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any,
        *,
        regression: bool,
        options: Mapping[str, Any],
        prevent_leaks: bool,
    ) -> None:
        self.X = as_table(X)
        self.n_rows, self.n_columns = self.X.shape
        self.y, self.regression = as_target(y, self.n_rows), regression
        self.classes: np.ndarray = np.empty(0)
        self.labels: np.ndarray | None = None
        if not regression and self.y.ndim == 1:
            self.classes, self.labels = encode_classes(self.y)
        self.given_groups = None if groups is None else as_column(groups, self.n_rows, "groups")

        names = column_names(self.X)
        fixed = fixed_columns({name: options.get(name) for name in LIMITS}, names)
        found = row_groups(self.X, self.y, self.given_groups, detect=prevent_leaks, keep=fixed)
        self.groups = found.codes
        self.usable_columns = ~np.isin(np.arange(self.n_columns), found.identifiers)
        self.notes = list(found.notes)

    def warn_of_leaks(self) -> None:
        """Tell the caller of `estimate` or `ablate` what was found, once for all the splits."""
        for note in self.notes:
            warnings.warn(note, LeakWarning, stacklevel=3)

    def count_groups(self, rows: np.ndarray) -> int:
        """How many independent rows or groups this mask holds."""
        return int(rows.sum()) if self.groups is None else len(np.unique(self.groups[rows]))
