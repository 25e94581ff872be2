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
def _is_whole(mask: np.ndarray, members: np.ndarray, starts: np.ndarray, fixed: np.ndarray) -> bool:
    """Whether the mask has every fixed column, and splits no unit."""
    whole = True
    for column in fixed:
        whole &= mask[column]
    for unit in range(len(starts) - 1 if len(starts) <= len(members) else 0):
        for member in range(starts[unit] + 1, starts[unit + 1]):
            whole &= mask[members[member]] == mask[members[member - 1]]
    return whole


@jit
def repair_features(
    masks: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    fixed: np.ndarray,
    recipe: np.ndarray,
    low: int,
    high: int,
    changed: np.ndarray,
) -> None:
    """Make each mask hold the `fixed` columns and whole units, `low` to `high` columns in all.

    Unit u is the free columns `members[starts[u]:starts[u + 1]]`. Taking `recipe[s]` units of
    each size s must fit.
    """
    n_units = len(starts) - 1
    units, sizes = np.empty(n_units, np.int64), count_bits(masks)  # the kept units come first
    for row in range(len(masks)):
        mask = masks[row]
        if low <= sizes[row] <= high and _is_whole(mask, members, starts, fixed):
            continue
        seed, drawn = _seed_of(mask), 0
        kept, total = 0, len(fixed)
        for unit in range(n_units):
            size = starts[unit + 1] - starts[unit]
            # One member speaks for a unit, so that a group flips as often as a lone column.
            speaker = int(uniform(seed, drawn) * size) if size > 1 else 0
            drawn += 1
            units[unit] = unit
            if mask[members[starts[unit] + speaker]]:
                units[unit], units[kept] = units[kept], unit
                kept += 1
                total += size
        # A step may overshoot by a group. Where few choices fit, the walk could take for ever.
        while (total < low or total > high) and drawn < 4 * n_units + _SPARE_STEPS:
            chance = uniform(seed, drawn)
            drawn += 1
            if total > high:
                pick, border, step = int(chance * kept), kept - 1, -1
            else:
                pick, border, step = kept + int(chance * (n_units - kept)), kept, 1
            unit = units[pick]
            units[pick], units[border] = units[border], unit
            kept += step
            total += step * (starts[unit + 1] - starts[unit])
        if total < low or total > high:
            kept = _follow(recipe.copy(), units, starts)
        for place in range(n_units):
            for member in range(starts[units[place]], starts[units[place] + 1]):
                changed[row] |= mask[members[member]] != (place < kept)
                mask[members[member]] = place < kept
        for column in fixed:
            changed[row] |= not mask[column]
            mask[column] = True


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
