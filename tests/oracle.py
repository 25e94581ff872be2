"""Plain NumPy that defines what the kernels must answer, for one subset at a time."""

import numpy as np


def directions(X):
    """Rows of unit length, to 40 binary places, and a last column that marks the rows of zeros."""
    X = np.where((X * X).sum(axis=1, keepdims=True) < 1e-200, 2.0**600, 1) * X
    X = np.c_[X, ~X.any(axis=1)]
    lengths = np.sqrt(np.cumsum(X * X, axis=1)[:, -1:])
    return np.rint(X * (2.0**40 / lengths)) / 2.0**40


def distances(
    X,
    features,
    instances,
    *,
    nominal=None,
    groups=None,
    queries=None,
    leave_one_out=True,
    metric="euclidean",
    weights=None,
):
    """Sums (queries, rows) in column order, of squares unless Manhattan; NaN for a barred row."""
    nominal = np.zeros(len(features), bool) if nominal is None else nominal
    weights = np.ones(len(features)) if weights is None else weights
    Q = X if queries is None else queries
    both, columns = np.r_[Q, X] * np.where(nominal, 1.0, weights), np.flatnonzero(features)
    if metric == "cosine":
        both = np.c_[both, np.zeros(len(both))]
        numeric = np.flatnonzero(features & ~nominal)
        both[:, np.r_[numeric, -1]] = directions(both[:, numeric])
        columns, nominal = np.r_[columns, -1], np.r_[nominal, False]
    total = np.zeros((len(Q), len(X)))
    for column in columns:
        gap = both[: len(Q), column, None] - both[len(Q) :, column]
        if nominal[column]:
            gap = (gap != 0) * weights[column]
        total += np.abs(gap) if metric == "manhattan" else gap * gap
    if queries is None and groups is not None:
        total[groups[:, None] == groups] = np.nan
    elif queries is None and leave_one_out:
        np.fill_diagonal(total, np.nan)
    total[:, ~(instances & features.any())] = np.nan
    return total


def nearest(total, n_neighbors):
    """The nearest rows of each query, ties to the earliest; -1 where they run out."""
    total = np.pad(total, [(0, 0), (0, n_neighbors)], constant_values=np.nan)
    rows = np.argsort(total, axis=1, kind="stable")[:, :n_neighbors]
    return np.where(np.isnan(np.take_along_axis(total, rows, axis=1)), -1, rows)


def vote(total, y, n_neighbors=1):
    """The commonest class among the nearest rows, ties to the lowest; -1 if there are none."""
    voters = [y[rows[rows >= 0]] for rows in nearest(total, n_neighbors)]
    return np.array([np.bincount(labels).argmax() if len(labels) else -1 for labels in voters])


def count(total, y, truth):
    return int(np.sum((vote(total, y) == truth) & (truth >= 0)))


def margins(total, y, truth):
    same = truth[:, None] == y
    return tuple(np.fmin.reduce(total, axis=1, where=w, initial=np.inf) for w in (same, ~same))
