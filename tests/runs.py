"""Short runs, and ways to compare them."""

import numpy as np

import evosel


def short(name="ishibuchi", **changes):
    return evosel.Strategy.preset(name).replace(
        **{"population_size": 12, "generations": 6, **changes}
    )


def outcome(result):
    masks = result.features.tolist(), result.instances.tolist()
    return *masks, result.fitness, result.evaluations, repr(list(result.logbook))


def scaled(X):
    return (X - X.min(axis=0)) / np.ptp(X, axis=0)
