"""Evolves the best subset of each size under a guide's loss.

Keeping one subset a size follows Qian, Yu and Zhou's POSS (2015). Here the guide also says which
changes are worth trying.
"""

from collections.abc import Sequence

import numpy as np

from evosel_plugins.models.columns.guide import Guide

_ADDITIONS, _REMOVALS = 3, 2  # tried on each parent
_MOST_SWAPS = 5
# A guide's advice is multiplied by log-normal noise, so that each generation tries something new.
_NOISE = 0.3
# A child has to lower the loss by this many rows' worth. Less than that is chance.
_ROWS_OF_EVIDENCE = 2.0


class Elite:
    """The best set of units of each size that a guide has seen.

    Attributes:
        n_tried: How many subsets the guide was asked about.
    """

    def __init__(
        self, guide: Guide, parents: Sequence[np.ndarray], rng: np.random.Generator
    ) -> None:
        self._guide, self._units, self._rng = guide, guide.units, rng
        self._best = {self._units.size(parent): parent for parent in parents}
        self._share_to_beat = 1 - _ROWS_OF_EVIDENCE / len(guide.design.weights)
        self.n_tried = 0

    def at_most(self, size: int) -> np.ndarray:
        """The largest subset that is no larger than that, or else the smallest."""
        fitting = [known for known in self._best if known <= size]
        return self._best[max(fitting, default=min(self._best))]

    def evolve(self, smallest: int, largest: int, mates: Sequence[np.ndarray]) -> None:
        """Breed one generation of the sizes in this range.

        Each parent gains a unit, from the smallest up, and then loses one, from the largest down.
        A child that wins is a parent at once. The largest also swaps units, and is crossed with
        each of the `mates`.
        """
        for size in range(smallest - 1, largest + 1):
            if size in self._best:
                self._grow(self._best[size])
        for mate in mates:
            self._cross(self.at_most(largest), mate, largest)
        for _ in range(min(largest - smallest + 1, _MOST_SWAPS)):
            parent = self.at_most(largest)
            if len(parent):
                self._grow(np.delete(parent, self._rng.integers(len(parent))))
        for size in range(max(self._best), smallest, -1):
            if size in self._best:
                self._shrink(self._best[size])

    def _grow(self, parent: np.ndarray) -> None:
        prices = self._units.prices
        gains = self._guide.gains(parent) / prices[self._rng.integers(len(prices))]
        gains = self._noisy(gains) * self._units.affordable(parent)
        for unit in np.argsort(-gains, kind="stable")[:_ADDITIONS]:
            if gains[unit] > 0:
                self._offer(np.sort(np.append(parent, unit)))

    def _shrink(self, parent: np.ndarray) -> None:
        if len(parent) > 1:
            importances = self._noisy(self._guide.importances(parent))
            for place in np.argsort(importances, kind="stable")[:_REMOVALS]:
                self._offer(np.delete(parent, place))

    def _cross(self, first: np.ndarray, second: np.ndarray, size: int) -> None:
        """The child has both parents' units, less the least important until it fits."""
        child = np.union1d(first, second)
        while len(child) > 1 and (self._units.size(child) > size or not self._units.allow(child)):
            importances = self._guide.importances(child)
            n_dropped = max((self._units.size(child) - size) // (2 * self._units.widths.max()), 1)
            child = np.delete(child, np.argsort(importances, kind="stable")[:n_dropped])
        if len(child) and self._units.allow(child):
            self._offer(child)

    def _offer(self, child: np.ndarray) -> None:
        self.n_tried += 1
        size, loss = self._units.size(child), self._guide.loss
        if size not in self._best or loss(child) < self._share_to_beat * loss(self._best[size]):
            self._best[size] = child

    def _noisy(self, advice: np.ndarray) -> np.ndarray:
        return advice * self._rng.lognormal(0, _NOISE, len(advice))
