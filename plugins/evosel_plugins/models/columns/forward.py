"""Forward selection for ridge regression, from the terms' correlations alone, compiled."""

import math

import numpy as np

from evosel.kernels import jit


@jit(fastmath=True)
def select_forward(
    gram: np.ndarray,
    covariances: np.ndarray,
    owners: np.ndarray,
    prices: np.ndarray,
    penalty: float,
    n_rows: int,
    discriminates: bool,
    most_terms: int,
) -> np.ndarray:
    """Return units in the order in which each adds most, for its price, to those before it.

    Each step is one of a Cholesky factorisation: it takes the new term's share out of the other
    terms' variances and out of their covariances with the targets.

    Args:
        gram: (terms, terms), the correlations.
        covariances: (outputs, terms), each term's with each target. It is overwritten.
        owners: Each term's unit. Terms that have -1 are taken first.
        prices: What each unit's gain is divided by.
        penalty: The ridge penalty. A large one keeps a term attractive beside its near copy.
        n_rows: The number of rows, which says how much a term gains by chance.
        discriminates: Whether the targets are whitened classes. They are then whitened again after
            each step, so that classes that are already told apart still count (Wilks' lambda).
        most_terms: It stops after this many terms.
    """
    n_outputs, n_terms = covariances.shape
    factors, n_taken = np.empty((min(most_terms, n_terms), n_terms)), 0
    variances, gains = np.empty(n_terms), np.empty(len(prices))
    for term in range(n_terms):
        variances[term] = gram[term, term] + penalty
    is_open = np.zeros(len(prices), np.bool_)
    for unit in owners:
        if unit >= 0:
            is_open[unit] = True
    order, n_ranked = np.empty(len(prices), np.int64), 0
    explained, unit = np.empty(n_outputs), -1
    unexplained = float(n_outputs)
    while True:
        for term in range(n_terms):
            if owners[term] == unit and n_taken < len(factors):
                _take(gram, covariances, variances, factors, n_taken, term, penalty, explained)
                n_taken += 1
                if discriminates:
                    _whiten(covariances, explained)
                else:
                    for share in explained:
                        unexplained -= share**2
        if n_taken == len(factors):
            return order[:n_ranked]
        # Each term gains something by chance, so a unit is not better for having many.
        by_chance = unexplained / n_rows / (1 + penalty)
        for unit in range(len(gains)):
            gains[unit] = by_chance
        for term in range(n_terms):
            if owners[term] >= 0:
                squares = 0.0
                for output in range(n_outputs):
                    squares += covariances[output, term] ** 2
                gains[owners[term]] += squares / variances[term] - by_chance
        unit = -1
        for other in range(len(gains)):
            gains[other] /= prices[other]
            if is_open[other] and (unit < 0 or gains[other] > gains[unit] + 1e-13):
                unit = other
        order[n_ranked], is_open[unit] = unit, False
        n_ranked += 1


@jit(fastmath=True)
def _take(
    gram: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    factors: np.ndarray,
    n_taken: int,
    term: int,
    penalty: float,
    explained: np.ndarray,
) -> None:
    """Add one term. What it explains of each target goes in `explained`."""
    factor, scale = factors[n_taken], 1 / math.sqrt(variances[term])
    for other in range(len(factor)):
        factor[other] = gram[term, other] * scale
    for earlier in factors[:n_taken]:
        overlap = earlier[term] * scale
        for other in range(len(factor)):
            factor[other] -= overlap * earlier[other]
    for output in range(len(explained)):
        share = explained[output] = covariances[output, term] * scale
        for other in range(len(factor)):
            covariances[output, other] -= share * factor[other]
    for other in range(len(factor)):
        variances[other] = max(variances[other] - factor[other] ** 2, penalty)


@jit(fastmath=True)
def _whiten(covariances: np.ndarray, explained: np.ndarray) -> None:
    """Stretch the targets along `explained`, so that their residuals have unit variance again."""
    length = 1e-30
    for share in explained:
        length += share**2
    stretch = (1 / math.sqrt(max(1 - length, 1e-3)) - 1) / length
    along = np.zeros(covariances.shape[1])
    for output in range(len(explained)):
        for term in range(len(along)):
            along[term] += explained[output] * covariances[output, term]
    for output in range(len(explained)):
        for term in range(len(along)):
            covariances[output, term] += stretch * explained[output] * along[term]
