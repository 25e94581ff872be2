"""Compiled repair of masks that break a limit.

Each repair changes few bits, at random, from a stream seeded by the mask itself. So a genome
always decodes to the same subset, whichever loop, batch or process it is in.
"""

import numpy as np

from evosel.kernels.bits import count_bits, uniform
from evosel.kernels.compiler import jit

_SPARE_STEPS = 200


@jit
def _seed_of(mask: np.ndarray) -> int:
    seed = 0
    for position in range(len(mask)):
        if mask[position]:
            seed = (seed * 1_000_003 + position + 1) & 0xFFFFFFFFFFF
    return seed


@jit
def _follow(recipe: np.ndarray, units: np.ndarray, starts: np.ndarray) -> int:
    """Move the first units that the recipe has room for to the front, and count them."""
    kept = 0
    for place in range(len(units)):
        unit = units[place]
        size = starts[unit + 1] - starts[unit]
        if recipe[size]:
            recipe[size] -= 1
            units[place], units[kept] = units[kept], unit
            kept += 1
    return kept


@jit
def _is_whole(mask: np.ndarray, members: np.ndarray, starts: np.ndarray) -> bool:
    """Whether the mask splits no unit."""
    n_units = len(starts) - 1
    if n_units == len(members):
        return True
    whole = True
    for unit in range(n_units):
        for member in range(starts[unit] + 1, starts[unit + 1]):
            whole &= mask[members[member]] == mask[members[member - 1]]
    return whole


@jit
def _cost_of(mask: np.ndarray, members: np.ndarray, starts: np.ndarray, costs: np.ndarray) -> float:
    """The cost of the units that a mask holds whole."""
    cost = 0.0
    for unit in range(len(costs)):
        if mask[members[starts[unit]]]:
            cost += costs[unit]
    return cost


@jit
def _next_costing(
    units: np.ndarray, costs: np.ndarray, place: int, above: float, at_most: float
) -> int:
    """The first place from `place` on, going round, whose unit's cost is in that range."""
    for step in range(len(units)):
        later = (place + step) % len(units)
        if above < costs[units[later]] <= at_most:
            return later
    return place


@jit
def repair_features(
    masks: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    costs: np.ndarray,
    fixed: np.ndarray,
    excluded: np.ndarray,
    recipe: np.ndarray,
    low: int,
    high: int,
    max_cost: float,
    changed: np.ndarray,
) -> None:
    """Make each mask hold the `fixed` columns and whole units, and none of the `excluded` columns.

    Unit u is the columns `members[starts[u]:starts[u + 1]]`, and costs `costs[u]`; the cheapest
    come first. A mask ends with `low` to `high` columns, whose units cost `max_cost` at most.
    Taking the cheapest `recipe[s]` units of each size s must meet those limits.
    """
    n_units = len(starts) - 1
    for row in range(len(masks)):
        for column in fixed:
            changed[row] |= not masks[row, column]
            masks[row, column] = True
        for column in excluded:
            changed[row] |= masks[row, column]
            masks[row, column] = False
    units, sizes = np.empty(n_units, np.int64), count_bits(masks)  # the kept units come first
    for row in range(len(masks)):
        mask = masks[row]
        is_valid = low <= sizes[row] <= high and _is_whole(mask, members, starts)
        if is_valid and (max_cost == np.inf or _cost_of(mask, members, starts, costs) <= max_cost):
            continue
        seed, drawn = _seed_of(mask), 0
        kept, total, cost = 0, len(fixed), 0.0
        for unit in range(n_units):
            size = starts[unit + 1] - starts[unit]
            # One random member decides for a unit, so that a group flips as often as a column.
            decider = int(uniform(seed, drawn) * size) if size > 1 else 0
            drawn += 1
            units[unit] = unit
            if mask[members[starts[unit] + decider]]:
                units[unit], units[kept] = units[kept], unit
                kept, total, cost = kept + 1, total + size, cost + costs[unit]

        # A step may overshoot by a group. Where few choices fit, the walk could take for ever.
        while not (low <= total <= high and cost <= max_cost):
            if drawn >= 4 * n_units + _SPARE_STEPS:
                if max_cost < np.inf:
                    for unit in range(n_units):
                        units[unit] = unit
                kept = _follow(recipe.copy(), units, starts)
                break
            chance = uniform(seed, drawn)
            drawn += 1
            if total > high or cost > max_cost:
                pick, end, step = int(chance * kept), kept - 1, -1
                if cost > max_cost:  # dropping a free column would not help
                    pick = _next_costing(units[:kept], costs, pick, 0.0, np.inf)
            else:
                pick, end, step = int(chance * (n_units - kept)), kept, 1
                pick = kept + _next_costing(units[kept:], costs, pick, -1.0, max_cost - cost)
            unit = units[pick]
            units[pick], units[end] = units[end], unit
            kept += step
            total += step * (starts[unit + 1] - starts[unit])
            cost += step * costs[unit]

        for place in range(n_units):
            for member in range(starts[units[place]], starts[units[place] + 1]):
                changed[row] |= mask[members[member]] != (place < kept)
                mask[members[member]] = place < kept


@jit
def repair_instances(
    masks: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    per_class: int,
    high: int,
    changed: np.ndarray,
) -> None:
    """Make each mask hold at least `per_class` rows of each class, and 1 to `high` rows in all.

    Class c is the rows `members[starts[c]:starts[c + 1]]`.
    """
    n_classes = len(starts) - 1
    counts = np.empty(n_classes, np.int64)
    places = np.empty(len(members), np.int64)
    classes = np.empty(len(members), np.int64)
    for row in range(len(masks)):
        mask = masks[row]
        total, lacking = 0, False
        for label in range(n_classes):
            count = 0
            for member in range(starts[label], starts[label + 1]):
                count += mask[members[member]]
            counts[label] = count
            total += count
            lacking |= count < per_class
        if not lacking and 0 < total <= high:
            continue
        changed[row] = True
        seed, drawn, kept = _seed_of(mask), 0, 0
        for label in range(n_classes):
            size = starts[label + 1] - starts[label]
            while counts[label] < per_class:
                pick = members[starts[label] + int(uniform(seed, drawn) * size)]
                drawn += 1
                counts[label] += not mask[pick]
                mask[pick] = True
            for member in range(starts[label], starts[label + 1]):
                places[kept], classes[kept] = members[member], label
                kept += mask[members[member]]
        if kept == 0:
            mask[int(uniform(seed, drawn) * len(mask))] = True
        excess = kept - high
        while excess > 0:
            pick = int(uniform(seed, drawn) * kept)
            drawn += 1
            if counts[classes[pick]] > per_class:
                counts[classes[pick]] -= 1
                mask[places[pick]] = False
                excess -= 1
            kept -= 1
            places[pick], classes[pick] = places[kept], classes[kept]
