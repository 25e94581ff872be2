"""Recognise the row of totals with which a spreadsheet's table often ends."""

import numpy as np
import pandas as pd

_FEWEST_ROWS = 6
# A sparse or centred column can add up to its last value by chance. A total also stands out, at
# this many times the largest value above it.
_STANDS_OUT = 3


class Totals:
    """Adds up a table's columns of numbers, part by part."""

    def __init__(self) -> None:
        self._rows = 0
        self._sums = self._largest = self._last = np.zeros(1)

    def add(self, part: pd.DataFrame) -> None:
        numbers = part.select_dtypes("floating").to_numpy()
        # The last row is held back, since it may be the totals.
        for above in np.atleast_2d(self._last), numbers[:-1]:
            self._sums = self._sums + above.sum(axis=0, where=~np.isnan(above))
            self._largest = np.fmax(self._largest, np.fmax.reduce(above, axis=0, initial=0))
            self._largest = np.fmax(self._largest, -np.fmin.reduce(above, axis=0, initial=0))
        self._last = numbers[-1]
        self._rows += len(numbers)

    def are_in_last_row(self) -> bool:
        """Whether, in most columns, the last row is the sum of the others."""
        is_total = np.isclose(self._sums, self._last, rtol=1e-4, atol=0)
        stands_out = np.abs(self._last) > _STANDS_OUT * self._largest
        are_most = 2 * is_total.sum() > np.isfinite(self._last).sum()
        return bool(self._rows >= _FEWEST_ROWS and are_most and stands_out[is_total].any())
