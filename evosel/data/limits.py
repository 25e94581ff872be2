"""Hard limits on every subset: checked against each other here, and enforced here alone."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from evosel.checks import check_count, check_weight
from evosel.data.feature_repair import FeatureRepair, is_affordable
from evosel.data.layout import Layout, Subsets
from evosel.data.names import ColumnNames
from evosel.kernels.repair import repair_instances
from evosel.text import suggest

FEATURE_LIMITS = (
    "min_features",
    "max_features",
    "fixed_features",
    "feature_groups",
    "feature_costs",
    "max_cost",
)
INSTANCE_LIMITS = ("max_instances", "min_per_class")
LIMITS = FEATURE_LIMITS + INSTANCE_LIMITS


class LimitedTable(Protocol):
    """What the limits need to know of a `Problem`."""

    n_features: int
    n_instances: int
    feature_names: list[Any]
    identifiers: tuple[int, ...]
    classes: np.ndarray
    labels: Any
    layout: Layout


class Limits:
    """The user's limits for one table, with each absent one at its widest.

    Attributes:
        given: The limits as the user gave them, without those that were None.
        active: Whether any subset could break a limit.
        min_features: The fewest columns to keep, fixed ones included.
        max_features: The most columns to keep.
        fixed_features: The mask of columns that are always kept. A group with a fixed member is
            fixed whole.
        excluded_features: The mask of columns that are never kept, because they are identifiers.
        feature_groups: For each group that is kept or dropped whole, its columns' positions.
        costs: Each column's cost. A cost given for a whole group is divided among its columns.
        max_cost: The most that the kept columns may cost together.
        max_instances: The most rows to keep.
        min_per_class: The fewest rows to keep of each class.
    """

    def __init__(self, problem: LimitedTable, given: Mapping[str, Any], keep_classes: bool) -> None:
        """Check the limits. With `keep_classes`, `min_per_class` is 1 unless it is given."""
        self.given = _without_none(given)
        self._shape = problem.n_features, problem.n_instances
        self._read_columns(problem)
        self._read_feature_counts(problem)
        self._read_costs(problem)
        self._repair_features = self._feature_repair()
        self._read_instance_limits(problem, keep_classes)
        self.restrict_features = self._repair_features is not None
        self.restrict_instances = self._on_instances
        self.active = self.restrict_features or self.restrict_instances

    def enforce(self, subsets: Subsets) -> int:
        """Repair the subsets' masks in place, and return how many needed it."""
        for masks, width in zip((subsets.features, subsets.instances), self._shape, strict=True):
            if masks.dtype != bool or masks.shape != (len(subsets), width):
                raise ValueError(
                    f"the limits need boolean masks of shape {(len(subsets), width)}, not "
                    f"{masks.dtype} of shape {masks.shape}"
                )
        changed = np.zeros(len(subsets), bool)
        if self._repair_features is not None:
            self._repair_features(subsets.features, changed)
        if self._on_instances:
            per_class, high = self.min_per_class, self.max_instances
            repair_instances(subsets.instances, *self._class_rows, per_class, high, changed)
        return int(np.count_nonzero(changed))

    def can_afford(self, features: np.ndarray) -> np.ndarray:
        """Whether a mask of columns, or each of several, is within `max_cost`."""
        return is_affordable(features @ self.costs, self.max_cost)

    def _count(self, name: str, default: int, least: int = 1) -> int:
        value = self.given.get(name, default)
        check_count(name, value, least)
        return int(value)

    def _read_columns(self, problem: LimitedTable) -> None:
        n, columns = problem.n_features, ColumnNames(problem.feature_names)
        self.excluded_features = np.zeros(n, bool)
        if problem.layout.selects_features:
            self.excluded_features[list(problem.identifiers)] = True
        self._groups_by_name = {
            name: group[~self.excluded_features[group]]
            for name, group in _find_groups(self.given, columns).items()
        }
        self.feature_groups = [group for group in self._groups_by_name.values() if len(group)]
        self.fixed_features = np.zeros(n, bool)
        self.fixed_features[fixed_columns(self.given, problem.feature_names)] = True

    def _read_feature_counts(self, problem: LimitedTable) -> None:
        n, n_fixed = problem.n_features, int(self.fixed_features.sum())
        n_usable = n - int(self.excluded_features.sum())
        low, high = self._count("min_features", 1, least=0), self._count("max_features", n)
        self.min_features, self.max_features = max(low, 1), min(high, n_usable)
        if low > n_usable:
            which = "columns" if n_usable == n else "columns that are not identifiers"
            raise ValueError(f"min_features={low} is more than the table's {n_usable} {which}")
        if low > high:
            raise ValueError(f"min_features={low} is above max_features={high}")
        if n_fixed > high:
            whose = "fixed_features"
            if self.feature_groups:
                whose += ", with their feature_groups,"
            raise ValueError(f"{whose} are {n_fixed} columns, above max_features={high}")
        if not problem.layout.selects_features and high < n:
            raise ValueError(f"max_features={high} cannot hold: this search keeps all {n} columns")

    def _read_costs(self, problem: LimitedTable) -> None:
        self.costs = np.zeros(problem.n_features)
        if "feature_costs" in self.given:
            is_named = isinstance(self.given.get("feature_groups"), Mapping)
            groups = self._groups_by_name if is_named else {}
            columns = ColumnNames(problem.feature_names)
            self.costs = _column_costs(self.given["feature_costs"], columns, groups)
        self.max_cost = self.given.get("max_cost", math.inf)
        if self.max_cost == math.inf:
            return
        check_weight("max_cost", self.max_cost)
        if "feature_costs" not in self.given:
            raise ValueError("max_cost needs feature_costs, such as {'mri': 400, 'age': 0}")
        if not (problem.layout.selects_features or is_affordable(self.costs.sum(), self.max_cost)):
            raise ValueError(
                f"max_cost={self.max_cost:g} cannot hold: this search keeps all the columns, which "
                f"cost {self.costs.sum():g}"
            )

    def _feature_repair(self) -> FeatureRepair | None:
        if not (self.given.keys() & set(FEATURE_LIMITS) or self.excluded_features.any()):
            return None
        unit_of = np.arange(len(self.costs))
        for group in self.feature_groups:
            unit_of[group] = group[0]
        fixed, excluded = self.fixed_features, self.excluded_features
        sizes = self.min_features, self.max_features
        return FeatureRepair(unit_of, fixed, excluded, self.costs, sizes, self.max_cost)

    def _read_instance_limits(self, problem: LimitedTable, keep_classes: bool) -> None:
        m, has_classes = problem.n_instances, problem.labels is not None
        high = self.max_instances = min(self._count("max_instances", m), m)
        default = 1 if keep_classes and has_classes else 0
        per_class = self.min_per_class = self._count("min_per_class", default, least=0)
        self._on_instances = problem.layout.selects_instances and (per_class > 0 or high < m)
        if not problem.layout.selects_instances and high < m:
            raise ValueError(f"max_instances={high} cannot hold: this search keeps all {m} rows")
        if per_class and not has_classes:
            raise ValueError(
                "min_per_class needs one target of classes, not a regression or several targets"
            )
        labels = problem.labels if has_classes else np.zeros(m, int)
        sizes = np.bincount(labels)
        self._class_rows = np.argsort(labels, kind="stable"), np.append(0, np.cumsum(sizes))
        if per_class > sizes.min():
            smallest = problem.classes[sizes.argmin()]
            raise ValueError(
                f"min_per_class={per_class} is more than the {sizes.min()} rows of class {smallest}"
            )
        if per_class * len(sizes) > high:
            source = "" if "min_per_class" in self.given else " (the default; 0 lets classes go)"
            raise ValueError(
                f"min_per_class={per_class}{source} needs {per_class * len(sizes)} rows for "
                f"{len(sizes)} classes, above max_instances={high}"
            )


def fixed_columns(limits: Mapping[str, Any], names: list[Any]) -> list[int]:
    """The positions of the columns that these limits always keep, with their whole groups."""
    limits, columns = _without_none(limits), ColumnNames(names)
    if "fixed_features" not in limits:
        return []
    fixed = set(columns.find(limits["fixed_features"], "fixed_features").tolist())
    for group in _find_groups(limits, columns).values():
        if not fixed.isdisjoint(group):
            fixed.update(group.tolist())
    return sorted(fixed)


def _without_none(limits: Mapping[str, Any]) -> dict[str, Any]:
    """The limits that are set. Unknown ones are refused."""
    for name, value in limits.items():
        if name not in LIMITS:
            raise TypeError(f"unknown argument {name!r}, which is no limit.{suggest(name, LIMITS)}")
        _refuse_iterator(value, name)
    return {name: value for name, value in limits.items() if value is not None}


def _refuse_iterator(value: Any, what: str) -> None:
    """Limits are read more than once, and a used-up iterator would silently set none."""
    if isinstance(value, Iterator):
        raise TypeError(f"{what} must be a list, not an iterator that can be read only once")


def _find_groups(limits: Mapping[str, Any], columns: ColumnNames) -> dict[Any, np.ndarray]:
    """The positions of each feature group's columns, under the group's name or its number."""
    given = limits.get("feature_groups", [])
    groups, is_taken = {}, np.zeros(len(columns), bool)
    for name, group in given.items() if isinstance(given, Mapping) else enumerate(given):
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise ValueError(
                f"feature_groups must be lists of columns, like [['a', 'b']]: {group!r}"
            )
        _refuse_iterator(group, "each of feature_groups")
        found = groups[name] = columns.find(group, "feature_groups")
        if len(shared := found[is_taken[found]]):
            raise ValueError(f"feature_groups has {columns.names[shared[0]]!r} in two groups")
        is_taken[found] = True
    return groups


def _column_costs(given: Any, columns: ColumnNames, groups: Mapping[Any, np.ndarray]) -> np.ndarray:
    """Each column's cost, from one cost a column, or from a dict in which the others are free."""
    if not isinstance(given, Mapping | pd.Series):
        if np.shape(given) != (len(columns),):
            raise ValueError(
                "feature_costs must be a dict from columns to costs, or hold one cost for each of "
                f"the {len(columns)} columns"
            )
        given = pd.Series(list(given))
        columns, groups = ColumnNames(list(range(len(columns)))), {}
    costs = np.zeros(len(columns))
    for name, cost in given.items():
        check_weight(f"feature_costs[{name!r}]", cost)
        if name in groups and name not in columns:
            costs[groups[name]] += cost / max(len(groups[name]), 1)
        else:
            costs[columns.position(name, "feature_costs")] += cost
    return costs
