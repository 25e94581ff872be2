"""1-NN hits by a k-d tree, for many rows in few columns, where most pairs need never meet.

There is no screen here. A box's distance is summed like the definition, from gaps that are no
wider than those of any row inside it, and rounding keeps that order, so pruning is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from evosel.kernels._screen.layout import TiledTable
from evosel.kernels._screen.screen import table_tile
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.steps import advance, kernel, least, pointers, step
from evosel.kernels.points import Floats, Integers, Mask

LEAF = 16
ROWS_PER_COLUMN, MOST_COLUMNS = 2500, 12
GAVE_UP = -2


class Tree(NamedTuple):
    """Node 1 is the root. Node i has the children 2i and 2i + 1, which halve its rows."""

    width: int
    n_leaves: int
    columns: Integers
    rows: Integers
    points: Floats  # (rows, width), in the same order
    ranges: Integers  # (nodes, 2): where each node's rows start and stop
    earliest: Integers  # each node's earliest row
    boxes: Floats  # (nodes, 2, width): each node's least and greatest values
    query: Floats
    pending: Integers  # a stack of nodes
    bounds: Floats  # and their boxes' distances


def is_promising(table: TiledTable, features: Mask, instances: Mask) -> Mask:
    """For which subsets a tree may win, and costs little beside the screen if it does not."""
    widths = features.sum(axis=1)
    enough = np.minimum(instances.sum(axis=1), table.n_queries // 2) >= ROWS_PER_COLUMN * widths
    narrow = (widths > 0) & (widths <= MOST_COLUMNS)
    return enough & narrow & ~(features & table.nominal).any(axis=1)


def build(table: TiledTable, features: Mask, instances: Mask) -> Tree:
    """The tree of one subset."""
    columns, rows = np.flatnonzero(features), np.flatnonzero(instances)
    width, n_leaves = len(columns), 1 << (len(rows) // LEAF).bit_length()
    tree = Tree(
        width,
        n_leaves,
        columns,
        rows,
        points=np.ascontiguousarray(table.values[rows[:, None], columns]),
        ranges=np.empty((2 * n_leaves, 2), np.int64),
        earliest=np.empty(2 * n_leaves, np.int64),
        boxes=np.empty((2 * n_leaves, 2, width)),
        query=np.empty(width),
        pending=np.empty(64, np.int64),
        bounds=np.empty(64),
    )
    tree.ranges[1] = 0, len(rows)
    _split_nodes(tree)
    return tree


@kernel
def _split_nodes(tree: Tree) -> None:
    tree, width = pointers(tree), tree.width
    for node in range(1, 2 * tree.n_leaves):
        start, stop = tree.ranges[2 * node], tree.ranges[2 * node + 1]
        earliest = tree.rows[start]
        for slot in range(start, stop):
            earliest = least(earliest, tree.rows[slot])
        tree.earliest[node] = earliest
        axis, widest = 0, 0.0
        for i in range(width):
            low, high = math.inf, -math.inf
            for slot in range(start, stop):
                value = tree.points[slot * width + i]
                low, high = value if value < low else low, value if value > high else high
            tree.boxes[2 * node * width + i], tree.boxes[(2 * node + 1) * width + i] = low, high
            if high - low > widest:
                axis, widest = i, high - low
        if node < tree.n_leaves:
            middle, halves = (start + stop) >> 1, advance(tree.ranges, 4 * node)
            halves[0], halves[1], halves[2], halves[3] = start, middle, middle, stop
            _partition(tree, axis, start, middle, stop - 1)


@step
def _partition(tree: Tree, axis: int, low: int, middle: int, high: int) -> None:
    """Hoare's selection: leave no value before `middle` greater than any from there on."""
    width, points, rows = tree.width, tree.points, tree.rows
    while low < high:
        # A scattered pivot, since tables often come sorted or periodic.
        pivot = points[(low + (low * 40503 + high * 9973) % (high - low + 1)) * width + axis]
        left, right = low, high
        while left <= right:
            while points[left * width + axis] < pivot:
                left += 1
            while points[right * width + axis] > pivot:
                right -= 1
            if left <= right:
                rows[left], rows[right] = rows[right], rows[left]
                one, other = advance(points, left * width), advance(points, right * width)
                for i in range(width):
                    one[i], other[i] = other[i], one[i]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high


@kernel
def count_in_tree(
    table: TiledTable, tree: Tree, start: int, stop: int, needed: int, most_visits: int
) -> int:
    """The hits of the queries in positions `start` to `stop`, or -1 if fewer than `needed`.

    Returns GAVE_UP if they visit more than `most_visits` nodes each on average.
    """
    table, tree = pointers(table), pointers(tree)
    hits, credit = 0, 2 * LANES * most_visits
    for position in range(start, stop):
        marks = advance(table_tile(table, position & -LANES), table.n_columns * LANES)
        label, group = marks[position % LANES], marks[LANES + position % LANES]
        values = advance(table.queries, table.query_order[position] * table.n_columns)
        for i in range(tree.width):
            tree.query[i] = values[tree.columns[i]]
        row, visits = _search(table, tree, group)
        hits += row < table.n_rows and table.labels[row] == label
        credit += most_visits - visits
        if credit < 0:
            return GAVE_UP
        if hits + stop - position - 1 < needed:
            return -1
    return hits


@step
def _search(table: TiledTable, tree: Tree, group: int) -> tuple[int, int]:
    """The row nearest to `tree.query`, or n_rows if there is none, and the nodes visited."""
    best, winner, visits, depth = math.inf, table.n_rows, 0, 1
    tree.pending[0], tree.bounds[0] = 1, 0.0
    while depth:
        depth -= 1
        node = tree.pending[depth]
        if not _precedes(tree.bounds[depth], tree.earliest[node], best, winner):
            continue
        visits += 1
        if node < tree.n_leaves:
            left, right = _to_box(tree, 2 * node), _to_box(tree, 2 * node + 1)
            swap = _precedes(left, tree.earliest[2 * node], right, tree.earliest[2 * node + 1])
            tree.pending[depth + swap], tree.bounds[depth + swap] = 2 * node, left
            tree.pending[depth + 1 - swap], tree.bounds[depth + 1 - swap] = 2 * node + 1, right
            depth += 2
            continue
        for slot in range(tree.ranges[2 * node], tree.ranges[2 * node + 1]):
            distance, row = 0.0, tree.rows[slot]
            for i in range(tree.width):
                gap = tree.query[i] - tree.points[slot * tree.width + i]
                distance += gap * gap
            if _precedes(distance, row, best, winner) and table.groups[row] != group:
                best, winner = distance, row
    return winner, visits


@step
def _precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@step
def _to_box(tree: Tree, node: int) -> float:
    box, distance = advance(tree.boxes, 2 * node * tree.width), 0.0
    for i in range(tree.width):
        value, low, high = tree.query[i], box[i], box[tree.width + i]
        inside = value if value > low else low
        gap = value - (inside if inside < high else high)
        distance += gap * gap
    return distance
