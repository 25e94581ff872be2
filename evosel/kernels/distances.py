"""The screen's distances themselves, for searches that keep their own neighbour lists."""

import numpy as np
from numpy.typing import NDArray

from evosel.kernels import lanes, screen
from evosel.kernels.compiler import jit
from evosel.kernels.lanes import BLOCK, LANES
from evosel.kernels.screen import Subset
from evosel.kernels.table import Indices, Mask, Table

ROWS_AT_ONCE = 8 * BLOCK  # each row of the result is a stream of writes, and a core follows few


@jit
def fill_distances(table: Table, features: Mask, rows: Indices, out: NDArray[np.float32]) -> None:
    """Write (rows, queries) to the flat `out`, which has LANES to spare, for a table in row order."""
    work = screen.make_work(ROWS_AT_ONCE, len(table.nominal))
    n_numeric, n_features = screen.keep_features(table, work, features, 0)
    q, unit = len(table.queries), min(max(1 / table.scale, 1e-37), 1e37)
    for first in range(0, len(rows), ROWS_AT_ONCE):
        subset = Subset(n_numeric, n_features, min(ROWS_AT_ONCE, len(rows) - first), 0.0)
        for slot in range(subset.n_instances):
            work.instances[slot] = rows[first + slot]
        screen.pack_rows(table, work, subset)
        # The last tile spills into the next row, so it goes first and is written over.
        for tile in range(len(table.tiles) - 1, -1, -1):
            screen.pack_tile(table, work, subset, table.tiles, tile)
            for block in range(screen.count_blocks(subset)):
                h = screen.fine_block(table, work, subset, block)
                for i in range(BLOCK):
                    slot = block * BLOCK + i
                    if slot < subset.n_instances:
                        d = screen.bar_group(work, slot * screen.row_size(subset), h[i])
                        d = lanes.multiply_add(lanes.greater(d, 0), unit, 0.0)
                        d = lanes.multiply_add(d, 2 * unit, 0.0)
                        lanes.store(out, (first + slot) * q + tile * LANES, d)
