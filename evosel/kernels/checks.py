"""Checks and conversions of the kernels' arguments. Compiled code checks nothing itself."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosel.kernels.compiler import jit
from evosel.kernels.points import Floats, Integers, Mask, Words, read_only
from evosel.memory import check_memory

LARGEST = 1e150  # beyond it, a sum of squared differences can overflow


def as_numbers(values: ArrayLike, name: str) -> Floats:
    advice = f"{name} must be a dense table of real numbers"
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{advice}: {error}") from error
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{advice}: its type is {array.dtype}")
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        check_memory(8 * array.size, f"a float64 copy of {name}", "use fewer rows or columns")
    try:
        array = np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{advice}: {error}") from error
    if array.ndim != 2:
        raise ValueError(f"{name} must have two dimensions, but its shape is {array.shape}")
    return array


def checked_values(values: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """The values, and each column's least and greatest."""
    array = as_numbers(values, name)
    bounds = find_bounds(array)
    if bounds.size and np.isnan(bounds[0, 0]):
        row, column = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        raise ValueError(
            f"row {row}, column {column} of {name} is {array[row, column]}: distances need "
            f"finite values (no NaN or infinity) of at most {LARGEST:g}"
        )
    return array, bounds


def find_bounds(values: Floats) -> Floats:
    """Each column's least and greatest value, (2, n); all NaN if any value is out of range."""
    bounds = np.empty((2, values.shape[1]))
    if not _fill_bounds(read_only(values), bounds[0], bounds[1]):
        bounds[:] = np.nan
    return bounds


def joint_bounds(one: Floats, other: Floats) -> Floats:
    return np.array([np.minimum(one[0], other[0]), np.maximum(one[1], other[1])])


@jit
def _fill_bounds(values: Floats, low: Floats, high: Floats) -> bool:
    m, n = values.shape
    n_in_range = 0
    for i in range(n):
        low[i], high[i] = LARGEST, -LARGEST
    for row in range(m):
        for i in range(n):
            value = values[row, i]
            low[i] = value if value < low[i] else low[i]
            high[i] = value if value > high[i] else high[i]
            n_in_range += abs(value) <= LARGEST
    return n_in_range == m * n


def _one_per_row(array: NDArray[Any], length: int, name: str) -> NDArray[Any]:
    if array.shape != (length,):
        raise ValueError(f"{name} must have one value for each of {length} rows, not {array.shape}")
    return array


def checked_labels(labels: ArrayLike, length: int, lowest: int, name: str) -> Words:
    array = _one_per_row(np.asarray(labels), length, name)
    if length and (array.dtype.kind not in "biu" or array.min() < lowest or array.max() >= 2**31):
        raise ValueError(f"{name} must be integer class codes from {lowest}")
    return array.astype(np.int32)


def codes(items: ArrayLike, length: int, name: str) -> Words:
    """Give each distinct item a code below `length`. They need not have an order."""
    # From a list, NumPy would turn 1 and "1" into the same text.
    array = np.asarray(items, dtype=None if hasattr(items, "dtype") else object)
    array = _one_per_row(array, length, name)
    if array.dtype.kind in "biu" and length and array.min() >= 0 and array.max() < length:
        return array.astype(np.int32)
    try:
        missing = (array != array).any() or (array.dtype == object and None in array.tolist())
    except TypeError:  # pandas' NA is neither equal nor unequal to itself
        missing = True
    if missing:
        raise ValueError(f"{name} has missing values")
    if array.dtype != object:
        return np.unique(array, return_inverse=True)[1].astype(np.int32)
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in array], np.int32)


def checked_indices(indices: ArrayLike, length: int, name: str) -> Integers:
    array = np.asarray(indices)
    if array.ndim != 1 or (
        array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= length)
    ):
        raise ValueError(f"{name} must be a list of indices from 0 to {length - 1}")
    return array.astype(np.int64)


def checked_mask(masks: ArrayLike, width: int, name: str) -> Mask:
    array = np.asarray(masks, order="C")
    if array.dtype != bool:
        raise ValueError(f"{name} must be boolean masks, not {array.dtype}")
    if array.ndim != 2 or array.shape[1] != width:
        raise ValueError(f"{name} must have the shape (subsets, {width}), not {array.shape}")
    return array


def checked_needed(needed: ArrayLike, n_subsets: int) -> Integers:
    array = np.asarray(needed)
    if array.shape != (n_subsets,) or array.dtype.kind not in "iu":
        raise ValueError(f"needed must be {n_subsets} integers, one for each subset")
    return array.astype(np.int64)


def checked_weights(weights: ArrayLike, features: Mask, bounds: Floats) -> Floats:
    """A weight for each column of each subset, which keeps the weighted values in range."""
    array = as_numbers(weights, "weights")
    if array.shape != features.shape:
        raise ValueError(f"weights must have the shape {features.shape}, not {array.shape}")
    if not ((array >= 0) & (array <= LARGEST / np.abs(bounds).max(axis=0).clip(1))).all():
        raise ValueError(
            f"weights must be finite and not negative, and leave no value above {LARGEST:g}"
        )
    return array
