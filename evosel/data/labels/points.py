"""Any table as a dense matrix in which distances between rows mean something."""

import numpy as np
from scipy import sparse

from evosel.data.space import Space
from evosel.data.table import Table
from evosel.data.threads import Threads

_MOST_LEVELS = 20
_MOST_DENSIFIED_COLUMNS = 300
_COMPONENTS = 100
_MOST_DEVIATIONS = 5.0
_ROWS_AT_ONCE = 128


def as_points(X: Table, seed: int = 0) -> np.ndarray:
    """Return a point for each row, with finite coordinates on a common scale.

    Numbers are scaled, gaps are filled, and a text column gives a coordinate for each of its
    commonest values. A wide sparse table gives its leading singular vectors.
    """
    if sparse.issparse(X) and X.shape[1] > _MOST_DENSIFIED_COLUMNS:
        return _leading_components(X, seed)
    space, values = Space.fit(X.toarray() if sparse.issparse(X) else X, "robust")
    blocks = [values[:, ~space.nominal]]
    for codes in values.T[space.nominal]:
        commonest = np.argsort(-np.bincount(codes.astype(int)), kind="stable")[:_MOST_LEVELS]
        blocks.append(codes[:, None] == commonest)
    points = np.hstack(blocks, dtype=np.float32)
    points -= points.mean(axis=0)
    points /= np.maximum(points.std(axis=0), 1e-6)
    return points.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=points)


def square_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the matrix of squared Euclidean distances, with a row for each of the `points`."""
    squares = points @ (-2 * others.T)
    squares += (others**2).sum(axis=1)
    squares += (points**2).sum(axis=1)[:, None]
    return squares.clip(0, out=squares)


def nearest_rows(
    points: np.ndarray, among: np.ndarray, count: int, threads: Threads | None = None
) -> np.ndarray:
    """Return the positions in `among` of each point's `count` nearest rows, the nearest first."""
    # scikit-learn's search changes the process's thread limits, so threads cannot share it.
    count = min(count, len(among))
    factors, offsets = np.ascontiguousarray(-2 * among.T), (among**2).sum(axis=1)

    def search(start: int) -> np.ndarray:
        remoteness = points[start : start + _ROWS_AT_ONCE] @ factors
        remoteness += offsets
        nearest = remoteness.argpartition(count - 1, axis=1)[:, :count]
        order = np.take_along_axis(remoteness, nearest, 1).argsort(axis=1, kind="stable")
        return np.take_along_axis(nearest, order, 1)

    return np.vstack((threads or Threads()).map(search, range(0, len(points), _ROWS_AT_ONCE)))


def _leading_components(X: Table, seed: int) -> np.ndarray:
    from sklearn.preprocessing import maxabs_scale, normalize
    from sklearn.utils.extmath import randomized_svd

    X = sparse.csr_array(X, dtype=np.float32, copy=True)
    X.data[~np.isfinite(X.data)] = 0
    count = min(_COMPONENTS, *X.shape)
    left, strengths, _ = randomized_svd(
        normalize(maxabs_scale(X)), count, n_iter=2, random_state=seed % 2**32
    )
    return normalize(left * strengths).astype(np.float32)
