"""Plain NumPy that defines what the kernels must answer, for one subset at a time."""

import numpy as np


def distances(
    X, features, instances, *, nominal=None, groups=None, queries=None, leave_one_out=True
):
    """Squared distances (queries, rows), summed in column order; NaN where a row is barred."""
    Q = X if queries is None else queries
    total = np.zeros((len(Q), len(X)))
    for column in np.flatnonzero(features):
        gap = Q[:, column, None] - X[:, column]
        total += gap != 0 if nominal is not None and nominal[column] else gap * gap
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
