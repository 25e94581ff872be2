"""A guide is a quick model of evosel's own. It suggests subsets, which the user's model judges."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from evosel_plugins.models.columns.design import Design
from evosel_plugins.models.columns.units import Units

# Each round of elimination keeps this share of the units: a smaller one while there are many.
_KEPT_OF_FEW, _KEPT_OF_MANY, _FEW_UNITS = 0.75, 0.6, 25
_CANDIDATES, _MOST_GROWN = 3, 25


class Guide(ABC):
    """A quick model on some training rows. It sees only the terms most relevant to the target.

    Attributes:
        design: The training rows.
        pool: The positions of the terms that it sees.
        owners: Their units.
    """

    def __init__(
        self, design: Design, units: Units, most_terms: int, check_time: Callable[[], None]
    ) -> None:
        self.design, self.units, self.check_time = design, units, check_time
        self.pool = design.most_relevant(most_terms)
        self.owners = design.owners[self.pool]
        self.by_relevance = design.units_by_relevance(len(units))
        self._losses: dict[bytes, float] = {}

    @abstractmethod
    def rankings(self) -> list[np.ndarray]:
        """Orders of all the units, the most useful first."""

    @abstractmethod
    def _loss(self, terms: np.ndarray) -> float:
        """How badly the model does with these terms of the pool."""

    @abstractmethod
    def _importances(self, terms: np.ndarray) -> np.ndarray:
        """How much the model relies on each of these terms."""

    @abstractmethod
    def _gains(self, terms: np.ndarray) -> np.ndarray:
        """How much each term of the pool promises to add to these."""

    def loss(self, units: np.ndarray) -> float:
        """How badly the model does with these units."""
        terms = self.terms_of(units)
        if (key := terms.tobytes()) not in self._losses:
            self.check_time()
            self._losses[key] = self._loss(terms)
        return self._losses[key]

    def importances(self, units: np.ndarray) -> np.ndarray:
        """How much the model relies on each of these units."""
        self.check_time()
        terms = self.terms_of(units)
        return self._by_unit(terms, self._importances(terms))[units]

    def gains(self, units: np.ndarray) -> np.ndarray:
        """How much each of all the units promises to add to these."""
        self.check_time()
        return self._by_unit(slice(None), self._gains(self.terms_of(units)))

    def terms_of(self, units: np.ndarray) -> np.ndarray:
        """The positions in the pool of these units' terms, and of the fixed ones."""
        kept = np.zeros(len(self.units) + 1, bool)
        kept[units] = kept[-1] = True
        return np.flatnonzero(kept[self.owners])

    def eliminate(self, prices: np.ndarray) -> np.ndarray:
        """Rank the units by dropping the least important again and again (Guyon et al., 2002)."""
        left = self.by_relevance[np.isin(self.by_relevance, self.owners)]
        dropped: list[np.ndarray] = []
        while len(left) > 1:
            worth = self.importances(left) / prices[left]
            left = left[np.argsort(-worth, kind="stable")]
            share = _KEPT_OF_FEW if len(left) <= _FEW_UNITS else _KEPT_OF_MANY
            n_kept = max(min(int(share * len(left)), np.count_nonzero(worth)), 1)
            dropped.insert(0, left[n_kept:])
            left = left[:n_kept]
        return self.completed(np.concatenate([left, *dropped]))

    def grow(self, prices: np.ndarray) -> np.ndarray:
        """Rank the units by adding the best of the most promising few, until a limit is reached."""
        chosen = np.empty(0, int)
        while len(chosen) < _MOST_GROWN:
            promise = self.gains(chosen) / prices * self.units.affordable(chosen)
            candidates = np.argsort(-promise, kind="stable")[:_CANDIDATES]
            children = [np.append(chosen, unit) for unit in candidates if promise[unit] > 0]
            if not (children := [child for child in children if self.units.allow(child)]):
                break
            before = self.loss(chosen)
            chosen = min(
                children, key=lambda child: (self.loss(child) - before) / prices[child[-1]]
            )
        return self.completed(chosen)

    def completed(self, ranking: np.ndarray) -> np.ndarray:
        """The ranked units, followed by all the others in order of relevance."""
        is_ranked = np.zeros(len(self.units), bool)
        is_ranked[ranking] = True
        return np.append(ranking, self.by_relevance[~is_ranked[self.by_relevance]])

    def _by_unit(self, terms: np.ndarray | slice, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners[terms] + 1, values, len(self.units) + 1)[1:]
