"""Finds rows that are copies of each other, as in an oversampled or bootstrapped table."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evosel.data.table import Table, column_values

# Fewer copies than this share of the rows cannot move a score, and are left alone.
_LEAST_SHARE = 0.03
# Equal rows are copies if chance would give a row fewer twins than this.
_MOST_CHANCE_TWINS = 1e-3


def find_copies(X: Table, y: np.ndarray, ignore: Collection[int] = ()) -> np.ndarray | None:
    """A code for each row that its copies share, or None if the table has no copies to speak of."""
    n_rows = X.shape[0]
    codes, log_chance = np.zeros(n_rows, np.int64), np.zeros(n_rows)
    columns = (column_values(X, column) for column in range(X.shape[1]) if column not in ignore)
    for source in columns, np.reshape(y, (n_rows, -1)).T:
        for values in source:
            cells = pd.factorize(values, use_na_sentinel=False)[0]
            codes = pd.factorize(codes * n_rows + cells)[0]
            if codes.max() + 1 > (1 - _LEAST_SHARE) * n_rows:
                return None
            log_chance += np.log(np.bincount(cells) / n_rows)[cells]
    is_natural = log_chance + np.log(n_rows) > np.log(_MOST_CHANCE_TWINS)
    codes = pd.factorize(np.where(is_natural, n_rows + np.arange(n_rows), codes))[0]
    return None if codes.max() + 1 > (1 - _LEAST_SHARE) * n_rows else codes
