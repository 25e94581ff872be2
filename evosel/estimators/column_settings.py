"""Rewrites one setting that names or numbers columns, such as `cat_features`, for a subset.

A setting was written for the whole table. Once columns are dropped, its positions point at other
columns, and its names at none.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

# The settings of scikit-learn, XGBoost, LightGBM (with its aliases) and CatBoost, by their form.
CATEGORICAL_LISTS = {
    "cat_features",
    "categorical_feature",
    "categorical_features",
    "cat_feature",
    "categorical_column",
    "cat_column",
}
FREE_TEXT_LISTS = {"text_features", "embedding_features"}
_LISTS = CATEGORICAL_LISTS | FREE_TEXT_LISTS | {"ignored_features"}
_MONOTONE = {"monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"}
_ONE_VALUE_A_COLUMN = _MONOTONE | {
    "categories",
    "cegb_penalty_feature_coupled",
    "cegb_penalty_feature_lazy",
    "feature_contri",
    "feature_contrib",
    "feature_name",
    "feature_penalty",
    "feature_types",
    "feature_weights",
    "first_feature_use_penalties",
    "max_bin_by_feature",
    "min_categories",
    "per_object_feature_penalties",
}
_GROUPS = {"interaction_constraints", "interaction_cst"}
_CANNOT_BE_CUT = {
    "coef_init",
    "column_description",
    "fixed_binary_splits",
    "forcedbins_filename",
    "forcedsplits_filename",
    "init_model",
    "input_borders",
    "per_feature_ctr",
    "per_float_feature_quantization",
    "xgb_model",
}
_KNOWN = _LISTS | _ONE_VALUE_A_COLUMN | _GROUPS | _CANNOT_BE_CUT
# Values of those settings that hold for any columns.
_KEYWORDS = ("", "auto", "from_dtype", "pairwise", "no_interactions")
_SEQUENCES = (list, tuple, set, range, np.ndarray, pd.Index, pd.Series)


@dataclass(frozen=True)
class ColumnMap:
    """The columns that a model gets, beside those that its settings were written for.

    Attributes:
        whole: the names of the columns that the settings were written for.
        sources: for each column that the model gets, the position in `whole` that it comes from.
            A one-hot coded column is the source of several.
        names: the names of the columns that the model gets.
    """

    whole: list[Any]
    sources: list[int]
    names: list[Any]

    @property
    def unchanged(self) -> bool:
        return self.sources == list(range(len(self.whole)))

    def position(self, setting: str, column: Any) -> int:
        """Where a column, given by name or by number, stands in the whole table."""
        if isinstance(column, Integral) and -len(self.whole) <= int(column) < len(self.whole):
            return int(column) % len(self.whole)
        if column not in self.positions:
            raise ValueError(f"{setting} has {column!r}, which is not one of the table's columns")
        return self.positions[column]

    def positions_in(self, setting: str, columns: Any) -> list[int]:
        """The same for a list of columns, or a mask of them."""
        columns = list(columns)
        if columns and all(isinstance(column, bool | np.bool_) for column in columns):
            return np.flatnonzero(_one_a_column(setting, columns, self)).tolist()
        return [self.position(setting, column) for column in columns]

    def made_from(self, positions: list[int]) -> list[int]:
        """The model's columns that come from those of the whole table, in that order."""
        return [new for position in positions for new in self._made_from.get(position, [])]

    def cut_list(self, setting: str, columns: Any) -> list[Any]:
        """Those of the columns that are kept: by name if they came by name, else by number."""
        kept = self.made_from(self.positions_in(setting, columns))
        if all(isinstance(column, str) for column in columns):
            return [self.names[new] for new in kept]
        return kept

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {name: position for position, name in enumerate(self.whole)}

    @cached_property
    def _made_from(self) -> dict[int, list[int]]:
        made: dict[int, list[int]] = {}
        for new, source in enumerate(self.sources):
            made.setdefault(source, []).append(new)
        return made


def is_about_columns(name: str, value: Any) -> bool:
    """Whether this is one of the libraries' settings, with a value that depends on the columns."""
    if name == "metric_params":  # a distance's weights, variances or covariances
        return isinstance(value, Mapping) and any(np.ndim(part) for part in value.values())
    if name == "drop":  # OneHotEncoder's
        return isinstance(value, _SEQUENCES)
    if name not in _KNOWN or value is None or isinstance(value, int | float):
        return False
    return not (isinstance(value, str) and value in _KEYWORDS)


def named_columns(value: Any, columns: ColumnMap) -> list[str]:
    """The names in any other setting, if it is a list of the table's column names."""
    if not isinstance(value, _SEQUENCES) or getattr(value, "ndim", 1) != 1:
        return []
    if all(isinstance(name, str) and name in columns.positions for name in value):
        return [str(name) for name in value]
    return []


def declared_columns(name: str, value: Any, columns: ColumnMap) -> tuple[list[int], list[int]]:
    """The whole table's columns that a setting calls categorical, and those it calls free text."""
    if name == "feature_types":
        return [position for position, kind in enumerate(value) if kind == "c"], []
    if name in CATEGORICAL_LISTS:
        return columns.positions_in(name, _parse_list(value)), []
    if name in FREE_TEXT_LISTS:
        return [], columns.positions_in(name, value)
    return [], []


def cut_setting(name: str, value: Any, columns: ColumnMap) -> Any:
    """The value that means for the subset what `value` meant for the whole table."""
    if name in _LISTS and isinstance(value, str):
        return ",".join(map(str, columns.made_from(columns.positions_in(name, _parse_list(value)))))
    if name in _LISTS:
        return columns.cut_list(name, value)
    if name in _GROUPS:
        return _cut_groups(name, value, columns)
    if name == "feature_name":
        return columns.names
    if name in _ONE_VALUE_A_COLUMN or name == "drop":
        return _cut_values(name, value, columns)
    raise cannot_cut(name, "it depends on all the columns")


def cannot_cut(name: str, reason: str) -> ValueError:
    return ValueError(
        f"{name} cannot be cut to a subset of the columns: {reason}. Leave it out, or select rows "
        "only"
    )


def _parse_list(value: Any) -> Any:
    """LightGBM also takes a list as text: "0,2" or "name:age,city"."""
    if not isinstance(value, str):
        return value
    if value.startswith("name:"):
        return value.removeprefix("name:").split(",")
    return [_number_or_name(column) for column in value.split(",")]


def _number_or_name(text: str) -> int | str:
    return int(text) if text.strip().isdigit() else text.strip()


def _cut_values(name: str, value: Any, columns: ColumnMap) -> Any:
    if isinstance(value, str):
        return _cut_values_as_text(name, value, columns)
    if isinstance(value, Mapping):
        return {new: value[old] for old in value for new in columns.cut_list(name, [old])} or None
    values = _one_a_column(name, list(value), columns)
    kept = [values[source] for source in columns.sources]
    if isinstance(value, np.ndarray):
        return np.array(kept, dtype=value.dtype)
    return tuple(kept) if isinstance(value, tuple) else kept


def _cut_values_as_text(name: str, text: str, columns: ColumnMap) -> str | None:
    """The forms are "(1,0,-1)", "1,0,-1" and CatBoost's "0:1,age:-1"."""
    parts = [part.strip() for part in text.strip("()[] ").split(",") if part.strip()]
    if ":" in text:
        pairs = (part.rsplit(":", 1) for part in parts)
        kept = _cut_values(name, {_number_or_name(key): value for key, value in pairs}, columns)
        return ",".join(f"{key}:{value}" for key, value in kept.items()) if kept else None
    joined = ",".join(map(str, _cut_values(name, parts, columns)))
    return f"({joined})" if text.lstrip().startswith("(") else joined


def _one_a_column(name: str, values: list[Any], columns: ColumnMap) -> list[Any]:
    if name in _MONOTONE:  # XGBoost and CatBoost leave the last columns free if the list is short
        values = values + [0] * (len(columns.whole) - len(values))
    if len(values) != len(columns.whole):
        raise ValueError(
            f"{name} has {len(values)} values, but the table has {len(columns.whole)} columns"
        )
    return values


def _cut_groups(name: str, value: Any, columns: ColumnMap) -> Any:
    """Groups of columns that may interact. As text they are "[[0,1],[2]]" or "[0,1],[2]"."""
    is_text = isinstance(value, str)
    bracketed = is_text and value.replace(" ", "").startswith("[[")
    groups = json.loads(value if bracketed else f"[{value}]") if is_text else value
    kept = [cut for group in groups if (cut := columns.cut_list(name, group))]
    if not kept and name == "interaction_cst":
        return None  # in scikit-learn, the columns of no group form one of their own
    if not kept:
        by_name = any(isinstance(column, str) for group in groups for column in group)
        kept = [[column] for column in (columns.names if by_name else range(len(columns.names)))]
    if not is_text:
        return kept
    text = json.dumps(kept, separators=(",", ":"))
    return text if bracketed else text[1:-1]
