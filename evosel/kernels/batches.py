"""Sends each subset of a batch to the kernel that suits it, in calls short enough for Ctrl-C."""

from collections.abc import Iterator

import numpy as np

from evosel.kernels import tree
from evosel.kernels.screen import Work
from evosel.kernels.sides import Sides, compare_sides
from evosel.kernels.table import Integers, Mask, Table
from evosel.kernels.vectors import LANES

TERMS_PER_CALL = 10**10  # about 0.3 s; a term is one column of one pair of rows
PAIR_TERMS = 8  # what a pair costs besides its columns
VISIT_TERMS = 4000  # what a visit to a tree's node costs

_NO_MARGINS = np.empty((0, 2, 0))


def pieces(table: Table, features: Mask, instances: Mask) -> Iterator[tuple[slice, int, int]]:
    """Split a batch into some subsets at a time, or some of the queries of one."""
    m, n, q = table[:3]
    size = max(1, TERMS_PER_CALL // (m * max(q, 1) * (n + PAIR_TERMS)))
    for index in range(0, len(features), size):
        terms = _terms_per_query(features[index], instances[index])
        stride = LANES * (1 + TERMS_PER_CALL // (LANES * max(terms, 1)))
        for start in range(0, max(q, 1), stride):
            yield slice(index, index + size), start, min(start + stride, q)


def count_hits(
    table: Table, room: tuple[Work, Sides], features: Mask, instances: Mask, counts: Integers
) -> Integers:
    """Replace the hits that each subset needs, in `counts`, by those it has or by -1."""
    m, n, q = table[:3]
    if m < tree.ROWS_PER_COLUMN and len(counts) * m * q * (n + PAIR_TERMS) <= TERMS_PER_CALL:
        compare_sides(table, *room, features, instances, 0, q, counts, _NO_MARGINS)
        return counts
    hits = np.full(len(counts), tree.GAVE_UP)
    for index in np.flatnonzero(tree.is_promising(table, features, instances)):
        hits[index] = _by_tree(table, features[index], instances[index], max(counts[index], 0))
    rest = hits == tree.GAVE_UP
    hits[rest] = _by_screen(table, room, features[rest], instances[rest], counts[rest].clip(0))
    return hits


def _terms_per_query(features: Mask, instances: Mask) -> int:
    return int(np.count_nonzero(instances) * (np.count_nonzero(features) + PAIR_TERMS))


def _by_screen(
    table: Table, room: tuple[Work, Sides], features: Mask, instances: Mask, needed: Integers
) -> Integers:
    hits = np.zeros_like(needed)
    for part, start, stop in pieces(table, features, instances):
        if start == 0 or hits[part] >= 0:
            found = needed[part] - hits[part] - (table.n_queries - stop)  # if all the rest hit
            masks = features[part], instances[part]
            compare_sides(table, *room, *masks, start, stop, found, _NO_MARGINS)
            hits[part] = np.where(found < 0, -1, hits[part] + found)
    return hits


def _by_tree(table: Table, features: Mask, instances: Mask, needed: int) -> int:
    planted, hits = tree.plant(table, features, instances), 0
    patience = _terms_per_query(features, instances) // VISIT_TERMS
    if table.symmetric and instances.all():
        patience //= 2  # the screen would meet each pair once
    for _, start, stop in pieces(table, features[None], instances[None]):
        missing = needed - hits - (table.n_queries - stop)
        found = tree.count_in_tree(table, planted, start, stop, missing, patience)
        if found < 0:
            return found
        hits += found
    return hits
