"""A short strategy, and a study of it on one table."""

import numpy as np
import pandas as pd

import evosel

SHORT = evosel.Strategy.preset("ishibuchi").replace(population_size=10, generations=4)
AWKWARD = ["$x^$", "=1+1", "a|b", "<b>_c_"]


def study_of(table, vary=None, strategy=SHORT, **settings):
    settings = {"repeats": 3, "random_state": 0} | settings
    return evosel.ablate(strategy, vary, datasets={"t": table}, **settings)


def same_rows(one, other):
    return one.runs.drop(columns="seconds").equals(other.runs.drop(columns="seconds"))


def two_classes(seed, rows=60):
    y = np.arange(rows) % 2
    values = np.random.default_rng(seed).normal(y[:, None], 1, (rows, 4))
    return pd.DataFrame(values, columns=AWKWARD), y


def linear_target(seed=0, rows=120):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    return X, 3 * X[:, 1] - 2 * X[:, 3] + rng.normal(size=rows)
