"""The screen's distances themselves, for searches that keep their own neighbour lists."""

import numpy as np
from numpy.typing import NDArray

from evosel.kernels._screen import screen
from evosel.kernels._screen.layout import TiledTable
from evosel.kernels._screen.screen import POINT, Packed, SubsetShape
from evosel.kernels._vectors import lanes
from evosel.kernels._vectors.blocks import BLOCK
from evosel.kernels._vectors.instructions import LANES
from evosel.kernels._vectors.steps import advance, kernel, least, pointers
from evosel.kernels.points import Integers, Mask, Words

ROWS_AT_ONCE = 16 * BLOCK  # each row of the result is a stream of writes, and a core follows few


@kernel
def fill_distances(
    table: TiledTable,
    packed: Packed,
    screened: Words,
    features: Mask,
    chosen: Integers,
    unit: float,
    out: NDArray[np.float32],
) -> None:
    """Write 2 h unit^2 to `out`, (chosen, queries) with LANES to spare, for queries in order."""
    n_chosen, q = chosen.size, table.n_queries
    table, packed, screened = pointers(table), pointers(packed), pointers(screened)
    n_numeric, n_features = screen.keep_features(table, packed, pointers(features))
    size = POINT + n_features
    for done in range(0, n_chosen, ROWS_AT_ONCE):
        n_rows = least(ROWS_AT_ONCE, n_chosen - done)
        subset = SubsetShape(n_numeric, n_features, n_rows, size, 0.0, True)
        for slot in range(subset.n_instances):
            packed.instances[slot] = pointers(chosen)[done + slot]
        screen.pack_rows(table, packed, subset)
        # The last tile spills into the next row, so it goes first and is written over.
        for first in range((q - 1) & -LANES, -1, -LANES):
            screen.pack_tile(table, packed, subset, screen.table_tile(table, first))
            for slot in range(0, subset.n_instances, BLOCK):
                screen.measure(table, packed, subset, slot, advance(screened, slot * LANES))
            for slot in range(subset.n_instances):
                h = lanes.greater(lanes.load(screened, slot * LANES), 0)
                distance = lanes.multiply_add(lanes.multiply_add(h, unit, 0.0), 2 * unit, 0.0)
                lanes.store(pointers(out), (done + slot) * q + first, distance)
