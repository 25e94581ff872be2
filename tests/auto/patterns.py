"""Tables whose right answer is known by construction."""

import numpy as np


def exclusive_or(rows, noise, seed=0):
    """Neither of the first two columns says anything alone."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(2, size=(rows, 2))
    X = rng.normal(size=(rows, 2 + noise))
    X[:, :2] = bits + 0.15 * X[:, :2]
    return X, bits[:, 0] ^ bits[:, 1]


def overlapping(rows, columns=2, seed=0, one_in=2, apart=1.6):
    """Two Gaussian clouds. One row in `one_in` is of class 1."""
    y = (np.arange(rows) % one_in == 1).astype(int)
    centres = apart * y[:, None] / columns**0.5
    return np.random.default_rng(seed).normal(centres, 1, (rows, columns)), y


def one_useful_column(rows, seed=0):
    """Column 0 separates the classes, and seven others are noise."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, 8)), rng.integers(2, size=rows)
    X[:, 0] += 4 * y
    return X, y
