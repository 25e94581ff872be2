"""The user's starting subsets, as genomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evosel.data.layout import Subsets
from evosel.data.names import find_columns
from evosel.data.problem import Problem

_AXES = ("features", "instances")


def starting_genomes(start: Any, problem: Problem) -> np.ndarray | None:
    """From one subset or a list: each a `Result`, a `(features, instances)` pair, or such a dict.

    Each axis is a mask, positions or column names; None, or a missing key, keeps all of it.
    """
    if start is None:
        return None
    masks = [_masks(item, problem) for item in (start if isinstance(start, list) else [start])]
    if not masks:
        return None
    features, instances = (np.array(axis) for axis in zip(*masks, strict=True))
    layout = problem.layout
    blank = np.zeros((len(masks), layout.length), bool)
    genomes = layout.encode(Subsets(blank, features, instances))
    decoded = layout.decode(genomes)
    for axis, wanted in zip(_AXES, (features, instances), strict=True):
        if not np.array_equal(getattr(decoded, axis), wanted):
            raise ValueError(f"this search's encoding cannot hold the {axis} of a starting subset")
    return genomes


def _masks(subset: Any, problem: Problem) -> list[np.ndarray]:
    if isinstance(subset, Mapping) and subset.keys() <= set(_AXES):
        subset = [subset.get(axis) for axis in _AXES]
    elif all(hasattr(subset, axis) for axis in _AXES):
        subset = [getattr(subset, axis) for axis in _AXES]
    if not isinstance(subset, tuple | list) or len(subset) != len(_AXES):
        raise ValueError(
            "a starting subset is a Result, a pair (features, instances), or a dict with those keys"
        )
    masks = []
    every_name = problem.feature_names, list(range(problem.n_instances))
    for axis, wanted, names in zip(_AXES, subset, every_name, strict=True):
        mask = np.full(len(names), wanted is None)
        if wanted is not None:
            mask[find_columns(wanted, names, f"a starting subset's {axis}")] = True
        if not mask.any():
            raise ValueError(f"a starting subset has no {axis}")
        masks.append(mask)
    return masks
