"""Turns a subset's rows into points between which the metric is a plain sum over columns."""

import math
from typing import NamedTuple

import numpy as np

from evosel.kernels.checks import find_bounds, joint_bounds
from evosel.kernels.compiler import jit
from evosel.kernels.points import Floats, Integers, Mask, Points, Rows, read_only

METRICS = ("euclidean", "cosine", "manhattan")
"""The names of the distances that `Neighbors` knows."""

# Under cosine, coordinates are rounded to multiples of this. Otherwise a row's length would
# linger in their last bits, and decide ties.
COSINE_GRID = 2.0**-40
# The relative error that one column may add to a distance, in any float64 implementation.
FLOAT_ERROR = 2.0**-51
# A row whose squares sum to less than _TINY is magnified first, so that none of them vanishes.
_TINY, _MAGNIFIER = 1e-200, 2.0**600


class Columns(NamedTuple):
    """A subset's columns, and how they are measured."""

    indices: Integers
    weights: Floats  # one for each of the table's columns, as is `nominal`
    nominal: Mask
    cosine: bool


def error_per_column(metric: str) -> float:
    """How far, relatively, another program's distance may be from ours, for each kept column."""
    return 4 * COSINE_GRID if metric == "cosine" else FLOAT_ERROR


@jit
def transform(values: Floats, rows: Integers, columns: Columns, out: Floats) -> None:
    """Write the weighted values of some rows and columns to the first rows and columns of `out`.

    Nominal codes are doubled too, so that rounding leaves unequal ones at least a weight apart.
    Under cosine each row's numeric part is made one unit long. A row of zeros has no direction,
    so it gets a 1 in an extra last column, which puts it at a right angle to all other rows.
    """
    indices, width = columns.indices, len(columns.indices)
    factors, numeric = np.empty(width), np.empty(width)
    for i in range(width):
        is_nominal = columns.nominal[indices[i]]
        factors[i] = columns.weights[indices[i]] * (2 if is_nominal else 1)
        numeric[i] = 0 if is_nominal else 1
    for slot in range(len(rows)):
        row, squares = rows[slot], 0.0
        for i in range(width):
            out[slot, i] = value = values[row, np.uint64(indices[i])] * factors[i]
            squares += value * value * numeric[i]
        if not columns.cosine:
            continue
        if squares < _TINY:
            squares = 0.0
            for i in range(width):
                if numeric[i]:
                    out[slot, i] *= _MAGNIFIER
                    squares += out[slot, i] * out[slot, i]
        out[slot, width] = 1 if squares == 0 else 0
        if squares > 0:
            to_grid = 1 / COSINE_GRID / math.sqrt(squares)
            for i in range(width):
                value = out[slot, i]
                out[slot, i] = np.rint(value * to_grid) * COSINE_GRID if numeric[i] else value


def as_euclidean(points: Points, columns: Columns) -> Points:
    """A table of the kept columns alone, whose Euclidean distances are the subset's distances.

    Any nominal column among them must have a weight of 1.
    """
    nominal = points.nominal[columns.indices]
    if columns.cosine:
        nominal = np.append(nominal, False)

    def transformed(rows: Rows) -> Rows:
        out = np.empty((len(rows.values), len(nominal)))
        transform(read_only(rows.values), np.arange(len(out)), columns, out)
        if nominal.any():
            out[:, nominal] /= 2
        return rows._replace(values=out)

    rows = transformed(points.rows)
    if points.symmetric:
        queries = points.queries._replace(values=rows.values)
    else:
        queries = transformed(points.queries)
    bounds = find_bounds(rows.values)
    if not points.symmetric:
        bounds = joint_bounds(bounds, find_bounds(queries.values))
    return points._replace(rows=rows, queries=queries, nominal=nominal, bounds=bounds)
