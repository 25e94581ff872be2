"""One-to-one selection, which swarms and differential evolution share."""

import numpy as np

from evosel import Population, Run


def challenge(
    holders: Population, challengers: np.ndarray, run: Run
) -> tuple[Population, np.ndarray]:
    """Score the challengers. Each takes the place of its holder, unless it is worse.

    Returns the winners, and a mask of the places that changed hands.
    """
    scored = run.evaluate(challengers, floor=holders.fitness.min())
    # Joined first, because with several objectives fitness is an order within one population.
    pool, size = holders.join(scored), len(holders)
    won = pool.fitness[size:] >= pool.fitness[:size]
    return pool[np.arange(size) + size * won], won
