"""Follows a subset's columns through a model's parts, and rewrites each part's settings."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from evosel.estimators.cloning import unfitted_copy
from evosel.estimators.column_settings import (
    ColumnMap,
    cannot_cut,
    cut_setting,
    declared_columns,
    is_about_columns,
    named_columns,
)
from evosel.estimators.validation_sets import VALIDATION_TABLES

# The parameters of scikit-learn's meta-estimators whose models do not get the columns as they are.
_GETS_OTHER_COLUMNS = {"final_estimator", "transformer"}
_CHANGES_ITS_MODELS_COLUMNS = ("Bagging", "RFE", "Sequential", "ClassifierChain", "RegressorChain")
_UNKNOWN_COLUMNS = "an earlier part of the model changes the columns in a way that is not known"


class NoColumnLeft(ValueError):
    """The subset has none of the columns that the model reads."""


class ModelCut:
    """An unfitted copy of a model, and its fit parameters, rewritten for a subset of the columns.

    Where a part's columns cannot be followed, as after a PCA, its `ColumnMap` is None. A setting
    of such a part that is about columns raises a ValueError.

    Attributes:
        model, fit_params: the rewritten copies.
        needed: whether anything depends on the columns. If not, a plain copy does as well.
        categorical, free_text: the table's columns that the settings declare to be such.
        reads_nothing: whether a ColumnTransformer is left with no column to pass on.
    """

    def __init__(
        self, model: Any, fit_params: Mapping[str, Any], columns: ColumnMap, head: Any = None
    ) -> None:
        """`head` is the whole DataFrame without its rows, for selectors that read dtypes."""
        self.model, self.needed, self.reads_nothing = unfitted_copy(model), False, False
        self.categorical: set[int] = set()
        self.free_text: set[int] = set()
        self._table, self._head, self._changed = columns, head, not columns.unchanged
        self._columns_of: dict[str, ColumnMap | None] = {"": columns}
        self._cut(self.model, columns, "")
        self.fit_params = {name: self._cut_fit_param(name, v) for name, v in fit_params.items()}

    def _cut(self, part: Any, columns: ColumnMap | None, path: str) -> ColumnMap | None:
        """Rewrite one part in place, and return the columns that it passes on."""
        if part is None or isinstance(part, str):  # "passthrough"
            return columns
        if isinstance(part, Pipeline):
            for name, step in part.steps:
                # A fit parameter with no step's name goes to the last step.
                self._columns_of[path] = self._columns_of[f"{path}{name}__"] = columns
                columns = self._cut(step, columns, f"{path}{name}__")
            return columns
        if isinstance(part, ColumnTransformer):
            return self._cut_column_transformer(part, columns, path)
        settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        for name, value in settings.items():
            if (cut := self._cut_setting(name, value, columns)) is not value:
                part.set_params(**{name: cut})
            hidden = name in _GETS_OTHER_COLUMNS
            hidden |= type(part).__name__.startswith(_CHANGES_ITS_MODELS_COLUMNS)
            for inner in _models_in(value):
                self._cut(inner, None if hidden else columns, path)
        return columns if _keeps_columns(part) else None

    def _cut_setting(self, name: str, value: Any, columns: ColumnMap | None) -> Any:
        if not is_about_columns(name, value):
            self._refuse_dropped_names(name, value)
            return value
        self.needed = True
        if columns is self._table:
            categorical, free_text = declared_columns(name, value, self._table)
            self.categorical.update(categorical)
            self.free_text.update(free_text)
        if not self._changed:
            return value
        if columns is None:
            raise cannot_cut(name, _UNKNOWN_COLUMNS)
        return cut_setting(name, value, columns)

    def _refuse_dropped_names(self, name: str, value: Any) -> None:
        """A setting that is not known may still list columns by name. Those must all be kept."""
        names = named_columns(value, self._table)
        self.needed |= bool(names)
        if dropped := [column for column in names if column not in self._table.names]:
            raise ValueError(
                f"the model's {name} names the column {dropped[0]!r}, and evosel does not know "
                "how to cut that setting to a subset. Put its columns in fixed_features, or "
                "choose them with a ColumnTransformer"
            )

    def _cut_fit_param(self, full_name: str, value: Any) -> Any:
        name = full_name.rpartition("__")[2]
        columns = self._columns_of.get(full_name.removesuffix(name), self._columns_of[""])
        if name not in VALIDATION_TABLES:
            return self._cut_setting(name, value, columns)
        self.needed = True
        transformed = name in (getattr(self.model, "transform_input", None) or ())
        if self._changed and columns is not self._table and not transformed:
            raise cannot_cut(full_name, _UNKNOWN_COLUMNS)
        return value

    def _cut_column_transformer(
        self, part: ColumnTransformer, columns: ColumnMap | None, path: str
    ) -> ColumnMap | None:
        self.needed = True
        branches: list[tuple[str, Any, list[int] | None]] = []
        rewritten = []
        for name, transformer, selection in part.transformers:
            positions = self._selected(selection, columns)
            branches.append((name, transformer, positions))
            if self._changed and not callable(selection):
                if columns is None or positions is None:
                    raise cannot_cut("the ColumnTransformer's list", _UNKNOWN_COLUMNS)
                selection = _cut_selection(selection, positions, columns)
            rewritten.append((name, transformer, selection))
        part.transformers = rewritten
        branches.append(("remainder", part.remainder, _remainder(branches, columns)))

        inputs, outputs = [], {}
        for name, transformer, positions in branches:
            if transformer != "drop" and positions != []:
                inputs.append(_narrowed(columns, positions))
                outputs[name] = self._cut(transformer, inputs[-1], f"{path}{name}__")
        self.reads_nothing |= all(given is not None and not given.sources for given in inputs)
        return _side_by_side(outputs, part.verbose_feature_names_out)

    def _selected(self, selection: Any, columns: ColumnMap | None) -> list[int] | None:
        """The positions that a ColumnTransformer's selection has with the whole table, if known."""
        if columns is None or not self._changed:
            return None
        if isinstance(selection, make_column_selector):
            if columns is not self._table or self._head is None:
                return None
            selection = selection(self._head)
        if callable(selection):
            return None
        if isinstance(selection, slice):
            if isinstance(selection.start, str) or isinstance(selection.stop, str):
                selection = pd.Index(columns.whole).slice_indexer(selection.start, selection.stop)
            return list(range(len(columns.whole)))[selection]
        listed = [selection] if pd.api.types.is_scalar(selection) else selection
        return columns.positions_in("the ColumnTransformer", listed)


def _cut_selection(selection: Any, positions: list[int], columns: ColumnMap) -> Any:
    """A ColumnTransformer skips a transformer whose selection is empty."""
    kept = columns.made_from(positions)
    # A single column reaches its transformer as a vector, as text vectorizers need.
    return kept[0] if kept and pd.api.types.is_scalar(selection) else kept


def _remainder(
    branches: list[tuple[str, Any, list[int] | None]], columns: ColumnMap | None
) -> list[int] | None:
    used: set[int] = set()
    for _, _, positions in branches:
        if positions is None:
            return None
        used.update(positions)
    return None if columns is None else sorted(set(range(len(columns.whole))) - used)


def _narrowed(columns: ColumnMap | None, positions: list[int] | None) -> ColumnMap | None:
    """The columns of one branch of a ColumnTransformer."""
    if columns is None or positions is None:
        return None
    kept = columns.made_from(positions)
    place = {position: place for place, position in enumerate(positions)}
    return ColumnMap(
        whole=[columns.whole[position] for position in positions],
        sources=[place[columns.sources[new]] for new in kept],
        names=[columns.names[new] for new in kept],
    )


def _side_by_side(outputs: dict[str, ColumnMap | None], prefixed: Any) -> ColumnMap | None:
    """The columns that leave a ColumnTransformer, from those that leave its branches."""
    joined = ColumnMap([], [], [])
    for branch, columns in outputs.items():
        if columns is None:
            return None
        prefix = f"{branch}__" if prefixed else ""
        joined.sources.extend(len(joined.whole) + source for source in columns.sources)
        joined.whole.extend(f"{prefix}{name}" for name in columns.whole)
        joined.names.extend(f"{prefix}{name}" for name in columns.names)
    return joined


def _keeps_columns(part: Any) -> bool:
    """Whether each column that goes in comes out in the same place."""
    if isinstance(part, SimpleImputer | KNNImputer):
        return not part.add_indicator
    if isinstance(part, FunctionTransformer):
        return part.func is None or part.feature_names_out == "one-to-one"
    return isinstance(part, OneToOneFeatureMixin) or hasattr(part, "fit_resample")


def _models_in(value: Any) -> list[Any]:
    """The models that a meta-estimator's setting holds: one, or a list of (name, model) pairs."""
    candidates = [value]
    if isinstance(value, list):
        candidates = [pair[1] for pair in value if isinstance(pair, tuple) and len(pair) == 2]
    return [part for part in candidates if hasattr(part, "fit") and not isinstance(part, type)]
