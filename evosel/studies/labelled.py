"""A table with its target, checked once for all the splits of a study."""

from typing import Any

import numpy as np

from evosel.data import as_table, as_target, column_names, find_columns, row_groups
from evosel.data.table import as_column, encode_classes


class Labelled:
    """A table, its target, and the rows that must stay on one side of every split.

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
        fixed_features: Any = None,
        prevent_leaks: bool = True,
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
        fixed: Any = (
            [] if fixed_features is None else find_columns(fixed_features, names, "fixed_features")
        )
        found = row_groups(
            self.X, self.y, self.given_groups, detect=prevent_leaks, keep=list(fixed)
        )
        self.groups = found.codes
        self.usable_columns = ~np.isin(np.arange(self.n_columns), found.identifiers)
        self.notes = []
        if identifiers := [repr(names[column]) for column in found.identifiers]:
            self.notes.append(
                f"{' and '.join(identifiers)} looks like an identifier, so the baseline with no "
                "selection leaves it out. If it is a real feature, name it in fixed_features."
            )

    def count_groups(self, rows: np.ndarray) -> int:
        """How many independent rows or groups this mask holds."""
        return int(rows.sum()) if self.groups is None else len(np.unique(self.groups[rows]))
