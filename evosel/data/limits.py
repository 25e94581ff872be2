"""Hard limits on every subset: checked against each other here, and enforced here alone."""

import difflib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, Protocol

import numpy as np
import pandas as pd

from evosel.checks import check_count
from evosel.data.layout import Layout, Subsets
from evosel.kernels.repair import repair_features, repair_instances

FEATURE_LIMITS = ("min_features", "max_features", "fixed_features", "feature_groups")
INSTANCE_LIMITS = ("max_instances", "min_per_class")

Places = dict[Any, list[int]]  # the positions of the columns of each name


class LimitedTable(Protocol):
    """What the limits need to know of a `Problem`."""

    n_features: int
    n_instances: int
    feature_names: list[Any]
    classes: np.ndarray
    labels: Any
    layout: Layout


class Limits:
    """The user's limits for one table, with each absent one at its widest.

    `fixed_features` is a mask, and `feature_groups` a list of arrays of column positions. A group
    with a fixed member is fixed whole. With `keep_classes`, `min_per_class` is 1 unless given.
    """

    def __init__(self, problem: LimitedTable, given: Mapping[str, Any], keep_classes: bool) -> None:
        for name in given:
            if name not in FEATURE_LIMITS + INSTANCE_LIMITS:
                known = ", ".join(FEATURE_LIMITS + INSTANCE_LIMITS)
                raise TypeError(f"unknown argument {name!r}; the limits are {known}")
            _refuse_iterator(given[name], name)
        self.given = {name: value for name, value in given.items() if value is not None}
        self._on_features = any(name in self.given for name in FEATURE_LIMITS)
        self._shape = problem.n_features, problem.n_instances
        self._read_feature_limits(problem)
        self._read_instance_limits(problem, keep_classes)
        self.active = self._on_features or self._on_instances

    def enforce(self, subsets: Subsets) -> int:
        """Repair the subsets' masks in place, and return how many needed it."""
        for masks, width in zip((subsets.features, subsets.instances), self._shape, strict=True):
            if masks.dtype != bool or masks.shape != (len(subsets), width):
                raise ValueError(
                    f"the limits need boolean masks of shape {(len(subsets), width)}, not "
                    f"{masks.dtype} of shape {masks.shape}"
                )
        changed = np.zeros(len(subsets), bool)
        if self._on_features:
            low, high = self.min_features, self.max_features
            rules = *self._units, self._fixed, self._recipe
            repair_features(subsets.features, *rules, low, high, changed)
        if self._on_instances:
            per_class, high = self.min_per_class, self.max_instances
            repair_instances(subsets.instances, *self._classes, per_class, high, changed)
        return int(np.count_nonzero(changed))

    def _count(self, name: str, default: int, least: int = 1) -> int:
        check_count(name, value := self.given.get(name, default), least)
        return int(value)

    def _read_feature_limits(self, problem: LimitedTable) -> None:
        n, names = problem.n_features, problem.feature_names
        places = _places(names) if self._on_features else {}
        low, high = self._count("min_features", 1, least=0), self._count("max_features", n)
        self.min_features, self.max_features = max(low, 1), min(high, n)
        self.fixed_features = np.zeros(n, bool)
        fixed = self.given.get("fixed_features", [])
        self.fixed_features[_find_columns(fixed, places, n, "fixed_features")] = True
        groups = self.given.get("feature_groups", [])
        groups = groups.values() if isinstance(groups, Mapping) else groups
        self.feature_groups = [_find_group(group, places, n) for group in groups]
        if not self._on_features:
            return
        unit_of = np.arange(n)
        for number, group in enumerate(self.feature_groups, start=n):
            if (shared := group[unit_of[group] >= n]).size:
                raise ValueError(f"feature_groups has {names[shared[0]]!r} in two groups")
            unit_of[group] = number
            self.fixed_features[group] = self.fixed_features[group].any()
        self._fixed = np.flatnonzero(self.fixed_features)
        self._units = _partition(np.flatnonzero(~self.fixed_features), unit_of)

        if low > n:
            raise ValueError(f"min_features={low} is more than the table's {n} columns")
        if low > high:
            raise ValueError(f"min_features={low} is above max_features={high}")
        if len(self._fixed) > high:
            whose = "fixed_features" + (", with their feature_groups," * bool(self.feature_groups))
            raise ValueError(f"{whose} are {len(self._fixed)} columns, above max_features={high}")
        if not problem.layout.selects_features and high < n:
            raise ValueError(f"max_features={high} cannot hold: this search keeps all {n} columns")
        room = self.min_features - len(self._fixed), self.max_features - len(self._fixed)
        self._recipe = _recipe(np.diff(self._units[1]), *room)
        if self._recipe is None:
            raise ValueError(
                f"no choice of whole feature_groups has between min_features={self.min_features} "
                f"and max_features={self.max_features} columns"
            )

    def _read_instance_limits(self, problem: LimitedTable, keep_classes: bool) -> None:
        m = problem.n_instances
        high = self.max_instances = min(self._count("max_instances", m), m)
        default = int(keep_classes and problem.labels is not None)
        per_class = self.min_per_class = self._count("min_per_class", default, least=0)
        self._on_instances = problem.layout.selects_instances and bool(per_class or high < m)
        if not problem.layout.selects_instances and high < m:
            raise ValueError(f"max_instances={high} cannot hold: this search keeps all {m} rows")
        if problem.labels is None and per_class:
            raise ValueError("min_per_class needs classes, and the estimator is a regressor")
        labels = np.zeros(m, int) if problem.labels is None else problem.labels
        self._classes = _partition(np.arange(m), labels)
        sizes = np.diff(self._classes[1])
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


def find_columns(wanted: Any, names: list[Any], what: str) -> np.ndarray:
    """The positions of columns given by name, by position or as a boolean mask."""
    return _find_columns(wanted, _places(names), len(names), what)


def _places(names: list[Any]) -> Places:
    places: Places = {}
    for position, name in enumerate(names):
        places.setdefault(name, []).append(position)
    return places


def _find_columns(wanted: Any, places: Places, n: int, what: str) -> np.ndarray:
    wanted = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if not wanted:
        return np.empty(0, np.int64)
    if all(isinstance(item, bool | np.bool_) for item in wanted):
        if len(wanted) != n:
            raise ValueError(f"{what} is a mask of {len(wanted)} values, not of {n}")
        return np.flatnonzero(wanted)
    positions = []
    for item in wanted:
        if not isinstance(item, Hashable):
            raise ValueError(f"{what} must hold columns' names or positions, not {item!r}")
        found = places.get(
            item, [int(item)] if isinstance(item, Integral) and 0 <= int(item) < n else []
        )
        if len(found) > 1:
            raise ValueError(f"{what} names {item!r}, which {len(found)} columns are called")
        if not found:
            near = difflib.get_close_matches(str(item), [str(name) for name in places])
            hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise ValueError(f"{what} names {item!r}, which the table does not have{hint}")
        positions += found
    return np.unique(positions)


def _find_group(group: Any, places: Places, n: int) -> np.ndarray:
    if isinstance(group, str) or not isinstance(group, Iterable):
        raise ValueError(f"feature_groups must be lists of columns, like [['a', 'b']]: {group!r}")
    _refuse_iterator(group, "each of feature_groups")
    return _find_columns(group, places, n, "feature_groups")


def _refuse_iterator(value: Any, what: str) -> None:
    """Limits are read more than once, and a used-up iterator would silently set none."""
    if isinstance(value, Iterator):
        raise TypeError(f"{what} must be a list, not an iterator that can be read only once")


def _recipe(sizes: np.ndarray, low: int, high: int) -> Any:
    """How many units of each size make `low` to `high` columns in all; None if none do."""
    counts = np.bincount(sizes, minlength=1)
    reachable, before = 1, {}  # bit t: some choice of the units so far has t columns
    for size in np.flatnonzero(counts).tolist():
        before[size] = reachable
        for _ in range(min(counts[size], high // size)):
            reachable |= reachable << size
    total = (reachable % (2 << high)).bit_length() - 1
    if total < low:
        return None
    recipe = np.zeros_like(counts)
    for size in reversed(before):
        while not before[size] >> total & 1:
            total -= size
            recipe[size] += 1
    return recipe


def _partition(items: np.ndarray, part_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items ordered by part, and where each part starts."""
    parts = part_of[items]
    sizes = np.unique(parts, return_counts=True)[1]
    return items[np.argsort(parts, kind="stable")], np.concatenate([[0], np.cumsum(sizes)])
