"""Regression trees on binned columns, compiled: the parts of a small gradient booster.

A tree grows leaf by leaf from histograms, as in LightGBM (Ke et al., 2017). It is never stored:
held-out rows are sent down it while it grows, and each row just gets its leaf's value.
"""

import numpy as np

from evosel.kernels import jit

_FEWEST_ROWS_A_LEAF = 8
_LEAF_PENALTY = 0.5


@jit
def bin_edges(ordered: np.ndarray, n_bins: int) -> np.ndarray:
    """For each row of sorted values, the upper edge of each bin; infinite for unused bins.

    The bins are about equally full. A value that would fill one gets it to itself.
    """
    edges = np.full((len(ordered), n_bins - 1), np.inf)
    for column, values in enumerate(ordered):
        n_gaps = 0
        for place in range(1, len(values)):
            n_gaps += values[place] > values[place - 1]
        start, n_edges = 0, 0
        for place in range(1, len(values)):
            if values[place] > values[place - 1] and n_edges < n_bins - 1:
                share = (len(values) - start) // (n_bins - n_edges)
                is_common = values[min(place + share, len(values) - 1)] == values[place]
                if n_gaps < n_bins - n_edges or place - start >= share or is_common:
                    edges[column, n_edges] = (values[place - 1] + values[place]) / 2
                    start, n_edges = place, n_edges + 1
                n_gaps -= 1
    return edges


@jit
def to_bins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The (rows, columns) bins of (columns, rows) values."""
    bins = np.empty((values.shape[1], len(values)), np.uint8)
    codes = np.empty(values.shape[1], np.int64)
    for column in range(len(values)):
        for row in range(len(codes)):
            codes[row] = 0
        for edge in edges[column]:
            if edge < np.inf:
                for row in range(len(codes)):
                    codes[row] += values[column, row] > edge
        for row in range(len(codes)):
            bins[row, column] = codes[row]
    return bins


@jit
def add_tree(
    bins: np.ndarray,
    n_bins: int,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    n_leaves: int,
    rate: float,
    margins: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fit a tree to the residuals, add its predictions to `margins` and its splits' to `gains`.

    Args:
        bins: (m, k) codes below `n_bins`. The training rows come first, then any held-out ones.
        residuals, curvatures: the loss's negative gradient and its Hessian, a training row each.
        margins: (m,), the model's output so far.
        gains: (k,), how much each column's splits have lowered the loss so far.
    """
    n_trained = len(residuals)
    rows = np.arange(len(bins))
    # A leaf's training rows are rows[spans[leaf, 0, 0] : spans[leaf, 0, 1]]; held-out ones, at 1.
    spans = np.empty((n_leaves, 2, 2), np.int64)
    spans[0, 0, 0], spans[0, 0, 1] = 0, n_trained
    spans[0, 1, 0], spans[0, 1, 1] = n_trained, len(bins)
    histograms = np.empty((n_leaves, bins.shape[1], n_bins), np.complex64)
    _count(bins, rows[:n_trained], residuals, curvatures, histograms[0])
    splits = [_best_split(histograms[0], n_trained)]
    while len(splits) < n_leaves:
        leaf, new = 0, len(splits)
        for other in range(new):
            if splits[other][0] > splits[leaf][0]:
                leaf = other
        gain, column, threshold = splits[leaf]
        if gain <= 0:
            break
        gains[column] += gain
        # The smaller side becomes the new leaf: only it is counted, and the other is the rest.
        new_is_left = False
        for side in range(2):
            start, stop = spans[leaf, side, 0], spans[leaf, side, 1]
            middle = start + _partition(rows[start:stop], bins, column, threshold)
            if side == 0:
                new_is_left = middle - start < stop - middle
            left, right = (new, leaf) if new_is_left else (leaf, new)
            spans[left, side, 0], spans[left, side, 1] = start, middle
            spans[right, side, 0], spans[right, side, 1] = middle, stop
        fewer = rows[spans[new, 0, 0] : spans[new, 0, 1]]
        _count(bins, fewer, residuals, curvatures, histograms[new])
        rest, counted = histograms[leaf].reshape(-1), histograms[new].reshape(-1)
        for cell in range(len(rest)):
            rest[cell] -= counted[cell]
        splits[leaf] = _best_split(histograms[leaf], spans[leaf, 0, 1] - spans[leaf, 0, 0])
        splits.append(_best_split(histograms[new], len(fewer)))
    for leaf in range(len(splits)):
        residual, curvature = _totals(histograms[leaf])
        value = rate * residual / (curvature + _LEAF_PENALTY)
        for side in range(2):
            for place in range(spans[leaf, side, 0], spans[leaf, side, 1]):
                margins[rows[place]] += value


@jit
def _count(
    bins: np.ndarray,
    rows: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Sum the residuals (real part) and the curvatures (imaginary part) in each column's bins."""
    cells = histogram.reshape(-1)
    for cell in range(len(cells)):
        cells[cell] = 0
    for row in rows:
        pair, codes = np.complex64(complex(residuals[row], curvatures[row])), bins[row]
        for column in range(len(codes)):
            histogram[column, codes[column]] += pair


@jit
def _totals(histogram: np.ndarray) -> tuple[float, float]:
    total = 0j
    for pair in histogram[0]:
        total += pair
    return total.real, total.imag


@jit(fastmath=True)
def _best_split(histogram: np.ndarray, n_rows: int) -> tuple[float, int, int]:
    """The gain, the column and the last bin on the left. The gain is 0 if nothing splits."""
    residual, curvature = _totals(histogram)
    unsplit = residual**2 / (curvature + _LEAF_PENALTY)
    best, best_column, best_bin = unsplit + 1e-6, -1, 0
    if n_rows >= 2 * _FEWEST_ROWS_A_LEAF:
        least = curvature * _FEWEST_ROWS_A_LEAF / n_rows  # a side's rows are not counted
        for column in range(histogram.shape[0]):
            left, left_curvature = 0.0, 0.0
            for code in range(histogram.shape[1] - 1):
                left += histogram[column, code].real
                left_curvature += histogram[column, code].imag
                if left_curvature > curvature - least:
                    break
                below = left_curvature + _LEAF_PENALTY
                above = curvature - left_curvature + _LEAF_PENALTY
                numerator = left**2 * above + (residual - left) ** 2 * below
                if numerator > best * below * above and left_curvature >= least:
                    best, best_column, best_bin = numerator / (below * above), column, code
    return best - unsplit if best_column >= 0 else 0.0, best_column, best_bin


@jit
def _partition(rows: np.ndarray, bins: np.ndarray, column: int, threshold: int) -> int:
    """Put the rows that go left first, and return how many they are."""
    n_left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[n_left] = rows[n_left], row
        n_left += bins[row, column] <= threshold
    return n_left
