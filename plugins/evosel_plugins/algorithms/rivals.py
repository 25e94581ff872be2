"""One-to-one selection, which swarms and differential evolution share."""

import numpy as np

from evosel import Population


def challenge(holders: Population, challengers: Population) -> tuple[Population, np.ndarray]:
    """Let each challenger take the place of its holder, unless it is worse.

    Returns the winners, and a mask of the places that changed hands.
    """
    # Joined first, because with several objectives fitness is an order within one population.
    pool, size = holders.join(challengers), len(holders)
    won = pool.fitness[size:] >= pool.fitness[:size]
    return pool[np.arange(size) + size * won], won
