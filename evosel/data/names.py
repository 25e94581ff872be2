"""Finds the columns that a user means by names, positions or a mask."""

from collections.abc import Hashable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from evosel.text import suggest


class ColumnNames:
    """The names of one table's columns, to look up many times."""

    def __init__(self, names: list[Any]) -> None:
        self.names = names

    def __contains__(self, name: Any) -> bool:
        return isinstance(name, Hashable) and name in self._positions

    def __len__(self) -> int:
        return len(self.names)

    def find(self, wanted: Any, what: str) -> np.ndarray:
        """The sorted positions of one column or several. `what` names the argument in errors."""
        if wanted in self or not pd.api.types.is_list_like(wanted):  # a tuple can be one name
            wanted = [wanted]
        wanted = list(wanted)
        if wanted and all(isinstance(item, bool | np.bool_) for item in wanted):
            if len(wanted) != len(self):
                raise ValueError(f"{what} is a mask of {len(wanted)} values, not of {len(self)}")
            return np.flatnonzero(wanted)
        return np.unique(np.array([self.position(item, what) for item in wanted], np.int64))

    def position(self, column: Any, what: str) -> int:
        """The position of one column. A number is a position unless a column has it as its name."""
        if not isinstance(column, Hashable):
            raise ValueError(f"{what} must hold columns' names or positions, not {column!r}")
        found = self._positions.get(column, [])
        if len(found) > 1:
            raise ValueError(f"{what} names {column!r}, which {len(found)} columns are called")
        if found:
            return found[0]
        if isinstance(column, Integral) and 0 <= int(column) < len(self):
            return int(column)
        hint = suggest(column, self._positions)
        raise ValueError(f"{what} names {column!r}, which the table does not have.{hint}")

    @cached_property
    def _positions(self) -> dict[Any, list[int]]:
        positions: dict[Any, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions


def find_columns(wanted: Any, names: list[Any], what: str) -> np.ndarray:
    """The positions of columns given by name, by position or as a boolean mask."""
    return ColumnNames(names).find(wanted, what)
