"""The choices that the limits leave open. A unit is a free column, or one of `feature_groups`."""

import numpy as np

from evosel import Problem

# A free unit still has this share of the budget as its price, so that gain over price is finite.
_LEAST_SHARE_OF_BUDGET = 0.01
_ROUNDING = 1e-12  # costs of 0.1 and 0.2 fit a budget of 0.3


class Units:
    """The table's columns as units that are kept or dropped whole.

    A set of units is an array of their numbers. The fixed columns are in every subset, so they
    are in no unit.

    Attributes:
        of_column: Each column's unit. It is -1 for a column that is fixed or excluded.
        fixed: The mask of the fixed columns.
        widths: How many columns each unit has.
        costs: What each unit costs.
        are_limited: Whether the limits forbid keeping every unit.
    """

    def __init__(self, problem: Problem) -> None:
        limits = problem.limits
        first_of_unit = np.arange(problem.n_features)
        for group in limits.feature_groups:
            first_of_unit[group] = group[:1]
        self.fixed = limits.fixed_features
        free = ~(self.fixed | limits.excluded_features)
        self.of_column = np.full(problem.n_features, -1)
        self.of_column[free] = np.unique(first_of_unit[free], return_inverse=True)[1]
        self.widths = np.bincount(self.of_column[free])
        self._n_fixed = int(self.fixed.sum())
        self._fewest, self._most = limits.min_features, limits.max_features
        self.costs = np.bincount(self.of_column[free], limits.costs[free])
        self._budget = limits.max_cost * (1 + _ROUNDING) - limits.costs[self.fixed].sum()
        self.are_limited = not self.allow(np.arange(len(self)))

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def prices(self) -> list[np.ndarray]:
        """The ways to price each unit's gain: by its columns, and by its cost if that matters."""
        if self.costs.sum() <= self._budget:
            return [self.widths.astype(float)]
        least = _LEAST_SHARE_OF_BUDGET * (self._budget if self._budget > 0 else self.costs.max())
        return [self.widths.astype(float), self.costs + least]

    def size(self, units: np.ndarray) -> int:
        """The number of columns in the subset that these units make."""
        return self._n_fixed + int(self.widths[units].sum())

    def mask(self, units: np.ndarray) -> np.ndarray:
        """The columns of these units, and the fixed ones."""
        kept = np.zeros(len(self) + 1, bool)  # the last stands for -1
        kept[units] = True
        return kept[self.of_column] | self.fixed

    def of_mask(self, mask: np.ndarray) -> np.ndarray:
        """The units that have a column in this mask."""
        return np.unique(self.of_column[mask & (self.of_column >= 0)])

    def allow(self, units: np.ndarray) -> bool:
        """Whether these units are within `max_features` and `max_cost`."""
        return self.size(units) <= self._most and self.costs[units].sum() <= self._budget

    def affordable(self, units: np.ndarray) -> np.ndarray:
        """A mask of the other units whose cost still fits beside these."""
        fitting = self.costs <= self._budget - self.costs[units].sum()
        fitting[units] = False
        return fitting

    def within_limits(self, ranking: np.ndarray) -> np.ndarray:
        """The ranked units, less each that does not fit beside those before it."""
        if not self.are_limited:
            return ranking
        kept, room, budget = [], self._most - self._n_fixed, self._budget
        for unit in ranking:
            if not room:
                break
            if self.widths[unit] <= room and self.costs[unit] <= budget:
                kept.append(unit)
                room, budget = room - int(self.widths[unit]), budget - self.costs[unit]
        return np.array(kept, int)

    def sizes_of_prefixes(self, ranking: np.ndarray) -> np.ndarray:
        """The size of the subset of the first 0, 1, 2, ... ranked units."""
        return self._n_fixed + np.append(0, self.widths[ranking].cumsum())

    def prefixes(self, ranking: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """For each size, the mask of the most leading units that it has room for.

        More are taken where that is needed to reach `min_features`.
        """
        reached = self.sizes_of_prefixes(ranking)
        fewest = min(int(np.searchsorted(reached, self._fewest)), len(ranking))
        counts = np.maximum(np.searchsorted(reached, sizes, side="right") - 1, fewest)
        places = np.full(len(self) + 1, len(self) + 1)
        places[ranking] = np.arange(len(ranking))
        return (places[self.of_column] < counts[:, None]) | self.fixed
