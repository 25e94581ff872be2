"""The columns that a search kept, and how to find them in a new table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel.data.table import column_names, column_values, take
from evosel.estimators.column_types import column_types

_WHAT_IT_HOLDS = {
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "duration": "durations",
    "text": "text",
}
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class KeptColumn:
    """One kept column.

    Attributes:
        name, position: in the training table. Without names, the name is the position.
        type: "number", "boolean", "date", "duration" or "text".
        mixed: whether it held no value, or text beside other values. Any type is then accepted.
    """

    name: Any
    position: int
    type: str
    mixed: bool = False


@dataclass(frozen=True)
class KeptColumns:
    """The kept columns, how many the training table had, and whether they had names."""

    columns: list[KeptColumn]
    n_training_columns: int
    named: bool

    @classmethod
    def of(cls, X: Any, positions: np.ndarray) -> KeptColumns:
        """Those columns of the training table."""
        kept, names = take(X, columns=positions), column_names(X)
        columns, empty = [], _empty_columns(kept)
        for place, column_type in enumerate(column_types(kept)):
            position = int(positions[place])
            if empty[place]:
                columns.append(KeptColumn(names[position], position, "text", mixed=True))
            else:
                mixed = column_type == "text" and _is_mixed(kept, place)
                columns.append(KeptColumn(names[position], position, column_type, mixed))
        return cls(columns, X.shape[1], isinstance(X, pd.DataFrame))

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.columns]

    def find(self, X: Any) -> np.ndarray:
        """Where the kept columns stand in `X`. Raises if one is missing or has another type."""
        by_name = self.named and isinstance(X, pd.DataFrame)
        positions = np.array(self._by_name(X) if by_name else self._by_position(X))
        kept = take(X, columns=positions)
        for place, (column, now) in enumerate(zip(self.columns, column_types(kept), strict=True)):
            if now == column.type or column.mixed or {now, column.type} == {"number", "boolean"}:
                continue
            if not _empty_columns(take(kept, columns=np.array([place])))[0]:
                raise ValueError(
                    f"column {column.name!r} held {_WHAT_IT_HOLDS[column.type]} in training, and "
                    f"now it holds {_WHAT_IT_HOLDS[now]}"
                )
        return positions

    def to_dict(self) -> dict[str, Any]:
        columns = []
        for column in self.columns:
            name = as_json_value(column.name)
            columns.append({"name": name, "position": column.position, "type": column.type})
            if column.mixed:
                columns[-1]["mixed"] = True
        return {
            "training_columns": self.n_training_columns,
            "named": self.named,
            "columns": columns,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> KeptColumns:
        n, columns = int(saved["training_columns"]), []
        for column in saved["columns"]:
            name, position = from_json_value(column["name"]), int(column["position"])
            if column["type"] not in _WHAT_IT_HOLDS:
                raise ValueError(f"column {name!r} has the unknown type {column['type']!r}")
            if not 0 <= position < n:
                raise ValueError(f"column {name!r} has the position {position}, in a table of {n}")
            columns.append(KeptColumn(name, position, column["type"], bool(column.get("mixed"))))
        if not columns:
            raise ValueError("it has no columns")
        return cls(columns, n, bool(saved["named"]))

    def _by_position(self, X: Any) -> list[int]:
        if X.shape[1] == self.n_training_columns:
            return [column.position for column in self.columns]
        if X.shape[1] == len(self.columns):
            return list(range(len(self.columns)))
        raise ValueError(
            f"X has {X.shape[1]} columns, but training had {self.n_training_columns}, of which "
            f"{len(self.columns)} were kept"
        )

    def _by_name(self, X: pd.DataFrame) -> list[int]:
        names = column_names(X)
        in_place = len(names) == self.n_training_columns and all(
            names[column.position] == column.name for column in self.columns
        )
        if in_place:  # this also serves a table in which two columns share a name
            return [column.position for column in self.columns]
        # By their text, since a name such as 400 comes back from a file's header as "400".
        places: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            places.setdefault(str(name), []).append(position)
        if missing := [name for name in self.names if str(name) not in places]:
            shown = ", ".join(map(repr, missing[:_NAMES_SHOWN]))
            if len(missing) > _NAMES_SHOWN:
                shown += f" and {len(missing) - _NAMES_SHOWN} more"
            noun = "column" if len(missing) == 1 else "columns"
            raise ValueError(f"the table lacks the kept {noun} {shown}")
        positions = [places[str(name)][0] for name in self.names]
        for name, position in zip(self.names, positions, strict=True):
            if len(places[str(name)]) > 1 or positions.count(position) > 1:
                raise ValueError(f"two columns are named {name!r}, so they cannot be told apart")
        return positions


def as_json_value(value: Any) -> Any:
    """A name or a class as JSON holds it: itself, a list for a tuple, or else its text."""
    if isinstance(value, tuple | list):
        return [as_json_value(part) for part in value]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_number or value is None else str(value)


def from_json_value(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError(f"{value!r} is neither a name nor a class")
    return tuple(map(from_json_value, value)) if isinstance(value, list) else value


def _empty_columns(X: Any) -> np.ndarray:
    """Which columns hold nothing but gaps."""
    if sparse.issparse(X):
        return np.zeros(X.shape[1], bool)
    return np.all(np.asarray(pd.isna(X)), axis=0)


def _is_mixed(X: Any, place: int) -> bool:
    cells = pd.Series(column_values(X, place), dtype=object).dropna()
    return pd.api.types.infer_dtype(cells) != "string"
