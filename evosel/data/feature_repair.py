"""Prepares the limits on columns for the compiled repair, and checks that some subset meets them.

A unit is what is kept or dropped as one: a feature group, or a column that is in none.
"""

import numpy as np

from evosel.kernels.repair import repair_features

# Costs of 0.1 and 0.2 must fit a `max_cost` of 0.3, though their sum as floats is above it.
_ROUNDING = 1e-9


def is_affordable(cost: np.ndarray | float, max_cost: float) -> np.ndarray:
    """Whether a total cost is within the limit, but for rounding."""
    return np.asarray(cost) <= max_cost * (1 + _ROUNDING)


class FeatureRepair:
    """Makes masks of columns obey the limits. It raises ValueError if no mask can.

    Args:
        unit_of: a code for each column, which the columns of a group share.
        fixed: the mask of columns that are always kept.
        excluded: the mask of columns that are never kept.
        costs: each column's cost.
        sizes: the fewest and the most columns to keep.
        max_cost: the most that they may cost together.
    """

    def __init__(
        self,
        unit_of: np.ndarray,
        fixed: np.ndarray,
        excluded: np.ndarray,
        costs: np.ndarray,
        sizes: tuple[int, int],
        max_cost: float,
    ) -> None:
        fixed_cost = costs[fixed].sum()
        if not is_affordable(fixed_cost, max_cost):
            raise ValueError(f"fixed_features cost {fixed_cost:g}, above max_cost={max_cost:g}")
        free = np.flatnonzero(~fixed & ~excluded)
        _, units = np.unique(unit_of[free], return_inverse=True)
        unit_sizes, unit_costs = np.bincount(units), np.bincount(units, costs[free]).astype(float)

        low, high = (size - int(fixed.sum()) for size in sizes)
        recipe, least_cost = _cheapest_recipe(unit_sizes, unit_costs, low, high)
        if recipe is None:
            raise ValueError(
                f"no choice of whole feature_groups has between min_features={sizes[0]} and "
                f"max_features={sizes[1]} columns"
            )
        if not is_affordable(fixed_cost + least_cost, max_cost):
            raise ValueError(
                f"the cheapest subset that the other limits allow costs "
                f"{fixed_cost + least_cost:g}, above max_cost={max_cost:g}"
            )

        # The repair wants the cheapest units first, and none that could never be paid for.
        order = np.argsort(unit_costs, kind="stable")
        order = order[is_affordable(fixed_cost + unit_costs[order], max_cost)]
        starts = np.append(0, np.cumsum(unit_sizes[order]))
        by_cost = np.lexsort((units, unit_costs[units]))
        members = free[by_cost[: starts[-1]]]
        never = np.setdiff1d(np.flatnonzero(~fixed), members)
        spare_cost = float(max_cost * (1 + _ROUNDING) - fixed_cost)
        units_by_cost = members, starts, unit_costs[order]
        self._rules = *units_by_cost, np.flatnonzero(fixed), never, recipe, *sizes, spare_cost

    def __call__(self, masks: np.ndarray, changed: np.ndarray) -> None:
        """Repair the masks in place, and mark in `changed` those that needed it."""
        repair_features(masks, *self._rules, changed)


def _cheapest_recipe(
    sizes: np.ndarray, costs: np.ndarray, low: int, high: int
) -> tuple[np.ndarray | None, float]:
    """How many units of each size make `low` to `high` columns most cheaply, and at what cost.

    This is the knapsack problem. The recipe is None if no choice of units fits.
    """
    recipe = np.zeros(sizes.max(initial=0) + 1, np.int64)
    if low <= 0:
        return recipe, 0.0
    most = min(high, low + len(recipe))  # any larger choice could spare a unit
    least_cost = np.append(0.0, np.full(most, np.inf))  # for each total number of columns
    counts = {}
    for size in np.unique(sizes).tolist():
        before, counts[size] = least_cost.copy(), np.zeros(most + 1, int)
        cheapest = np.sort(costs[sizes == size])[: most // size]
        for count, cost in enumerate(np.cumsum(cheapest), start=1):
            added = count * size
            with_these = before[:-added] + cost
            is_better = with_these < least_cost[added:]
            least_cost[added:][is_better] = with_these[is_better]
            counts[size][added:][is_better] = count
    if np.isinf(least_cost[low:]).all():
        return None, np.inf
    total = low + int(least_cost[low:].argmin())
    cost = float(least_cost[total])
    for size in reversed(counts):
        recipe[size] = counts[size][total]
        total -= size * recipe[size]
    return recipe, cost
