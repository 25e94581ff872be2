"""The guide for ensembles of trees: a gradient booster with few, coarse trees."""

from collections.abc import Callable

import numpy as np

from evosel.data import Fold
from evosel_plugins.models.columns.design import Design
from evosel_plugins.models.columns.guide import Guide
from evosel_plugins.models.columns.trees import add_tree, bin_edges, to_bins
from evosel_plugins.models.columns.units import Units
from evosel_plugins.models.fast.lbfgs import probabilities

# Few rows cannot tell more terms apart, so the pool grows with the rows.
_TERMS_A_ROW, _FEWEST_TERMS, _MOST_TERMS = 4, 1000, 5000
_ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS = 20, 16, 48
_LEAVES = 15
_ROUNDS, _RATE = 12, 0.35
_ROUNDS_FOR_MANY_OUTPUTS, _RATE_FOR_MANY_OUTPUTS = 8, 0.45  # each round has a tree an output
_PROBING_ROUNDS, _PROBING_LEAVES = 2, 8
_LARGEST_NEWTON_STEP = 4.0
_INNER_FOLDS = 3


class TreeGuide(Guide):
    """A small booster. Trees can fit any training rows, so its loss is cross-validated.

    Args:
        inner_folds: Splits the design's rows into the given number of folds for that loss.
    """

    def __init__(
        self,
        design: Design,
        units: Units,
        check_time: Callable[[], None],
        inner_folds: Callable[[int], list[Fold]],
    ) -> None:
        n_rows = len(design.weights)
        most_terms = min(max(_TERMS_A_ROW * n_rows, _FEWEST_TERMS), _MOST_TERMS)
        super().__init__(design, units, most_terms, check_time)
        self._n_bins = min(max(n_rows // _ROWS_A_BIN, _FEWEST_BINS), _MOST_BINS)
        values = design.dense(self.pool)
        self._edges = bin_edges(np.sort(values), self._n_bins)
        self._bins = to_bins(values, self._edges)
        self._rows = np.arange(n_rows)
        self._inner_folds = inner_folds
        self._folds: list[Fold] | None = None

    def rankings(self) -> list[np.ndarray]:
        rankings = [self.eliminate(prices) for prices in self.units.prices]
        if self.units.are_limited:
            rankings += [self.grow(prices) for prices in self.units.prices]
        return rankings

    def predict(self, masks: np.ndarray, new_rows: Design) -> np.ndarray:
        """For each mask of columns, the (outputs, rows) margins of the model for new rows."""
        bins = np.vstack([self._bins, to_bins(new_rows.dense(self.pool), self._edges)])
        margins = []
        for mask in masks:
            terms = self.terms_of(self.units.of_mask(mask))
            margins.append(self._boost(bins.take(terms, 1), self._rows)[0])
        return np.array(margins)

    def _loss(self, terms: np.ndarray) -> float:
        margins, targets = self._out_of_fold(terms), self.design.targets
        if not self.design.has_classes:
            return float(((margins - targets) ** 2 @ self.design.weights).sum())
        predicted = probabilities(margins)
        if len(targets) == 1:
            likelihoods = np.where(targets[0] > 0, predicted[0], 1 - predicted[0])
        else:
            likelihoods = (predicted * targets).sum(axis=0)
        return float(-np.log(np.maximum(likelihoods, 1e-9)) @ self.design.weights)

    def _importances(self, terms: np.ndarray) -> np.ndarray:
        return self._boost(self._bins.take(terms, 1), self._rows)[1]

    def _gains(self, terms: np.ndarray) -> np.ndarray:
        """The gains of a few more trees that may use any term, on the out-of-fold residuals."""
        margins, gains = self._out_of_fold(terms), np.zeros(len(self.pool))
        for _ in range(_PROBING_ROUNDS):
            self._add_round(self._bins, self._rows, _PROBING_LEAVES, _RATE, margins, gains)
        return gains

    def _out_of_fold(self, terms: np.ndarray) -> np.ndarray:
        """Each row's margins from a model that was not trained on it."""
        if self._folds is None:
            self._folds = self._inner_folds(_INNER_FOLDS)
        bins, margins = self._bins.take(terms, 1), self._prior(self._rows, len(self._rows))
        for train, test in self._folds:
            margins[:, test] = self._boost(bins.take(np.append(train, test), 0), train)[0]
        return margins

    def _boost(self, bins: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Train on the first rows of `bins`, which are `train`.

        Returns the margins of the other rows, and each term's gain.
        """
        margins, gains = self._prior(train, len(bins)), np.zeros(bins.shape[1])
        rounds, rate = _ROUNDS, _RATE
        if len(margins) > 1:
            rounds, rate = _ROUNDS_FOR_MANY_OUTPUTS, _RATE_FOR_MANY_OUTPUTS
        for _ in range(rounds if len(gains) else 0):
            self._add_round(bins, train, _LEAVES, rate, margins, gains)
        return margins[:, len(train) :], gains

    def _add_round(
        self,
        bins: np.ndarray,
        train: np.ndarray,
        n_leaves: int,
        rate: float,
        margins: np.ndarray,
        gains: np.ndarray,
    ) -> None:
        targets, weights = self.design.targets.take(train, 1), self.design.weights[train]
        predicted = margins[:, : len(train)]
        if self.design.has_classes:
            predicted = probabilities(predicted)
            least = np.abs(targets - predicted) / _LARGEST_NEWTON_STEP
            curvatures = np.maximum(predicted * (1 - predicted), least) * weights
        else:
            curvatures = np.tile(weights, (len(targets), 1))
        residuals = (targets - predicted) * weights
        for output, margin in enumerate(margins):
            self.check_time()
            add_tree(
                bins,
                self._n_bins,
                residuals[output],
                curvatures[output],
                n_leaves,
                rate,
                margin,
                gains,
            )

    def _prior(self, train: np.ndarray, n_rows: int) -> np.ndarray:
        """The margins of a model without columns."""
        weights = self.design.weights[train]
        means = self.design.targets[:, train] @ weights / max(weights.sum(), 1e-12)
        if self.design.has_classes:
            means = means.clip(1e-4, 1 - 1e-4)
            means = np.log(means / (1 - means) if len(means) == 1 else means)
        return np.repeat(means[:, None], n_rows, axis=1)
