"""Scores Ridge and LinearRegression exactly, from each fold's Gram matrix."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from evosel import FastScorer, Problem
from evosel.kernels import jit
from evosel_plugins.models.fast.folds import (
    can_scale_ahead,
    is_number,
    scaled_fold,
    training_weights,
)

if TYPE_CHECKING:
    from evosel_plugins.models.fitting import FoldModels

# A wider table has no Gram matrix of its own, and a larger subset is left to the model.
_MOST_GRAM_COLUMNS, _MOST_SOLVED_COLUMNS = 1000, 400
# Where other columns explain all but this share of one, rounding may matter: the model decides.
_LEAST_PIVOT = 1e-7


def least_squares(models: FoldModels, problem: Problem) -> FastScorer | None:
    """Ridge and LinearRegression, alone or after scalers, from each fold's Gram matrix."""
    from sklearn.linear_model import LinearRegression, Ridge

    from evosel_plugins.models.fast.predictions import PredictionScores

    model = models.steps[-1]
    if type(model) is Ridge:
        is_direct = model.solver in ("auto", "cholesky", "svd") and is_number(model.alpha, 0)
    else:
        is_direct = type(model) is LinearRegression
    suits = (
        is_direct
        and not model.positive
        and not sparse.issparse(problem.X)  # scikit-learn solves that only approximately
        and can_scale_ahead(models, problem)
        and PredictionScores.suits(models, problem)
    )
    return LeastSquaresScorer(models, problem) if suits else None


class LeastSquaresScorer(FastScorer):
    """Solves the normal equations of each subset, which are a corner of the whole table's."""

    def __init__(self, models: FoldModels, problem: Problem) -> None:
        from evosel_plugins.models.fast.predictions import SQUARED_ERROR_SCORES, PredictionScores

        self._scores = PredictionScores(models, problem)
        self._penalty = float(getattr(models.steps[-1], "alpha", 0))
        self._counts_squares = models.scoring in SQUARED_ERROR_SCORES
        self._folds = []
        for fold in range(len(models.folds)):
            problem.budget.check_time()
            self._folds.append(_CentredFold(models, problem, fold))

    def estimate(
        self, folds: Sequence[int], features: np.ndarray, instances: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = np.full((len(features), len(folds)), np.nan)
        is_exact = np.zeros(scores.shape, bool)
        for place, fold in enumerate(folds):
            masks = features.take(self._folds[fold].sources, 1)
            if masks.shape[1] <= _MOST_GRAM_COLUMNS:
                scores[:, place], is_exact[:, place] = self._score(fold, slice(None), masks)
                continue
            for row, mask in enumerate(masks):
                if len(columns := np.flatnonzero(mask)) <= _MOST_SOLVED_COLUMNS:
                    answer = self._score(fold, columns, mask[None, columns])
                    scores[[row], place], is_exact[[row], place] = answer
        return scores, is_exact

    def _score(
        self, fold: int, columns: np.ndarray | slice, masks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores of masks over these columns, and which are exact."""
        rows = self._folds[fold]
        train, test = rows.grams if isinstance(columns, slice) else rows.grams_of(columns)
        coefficients, errors, is_exact = _solve(train, test, masks, self._penalty)
        if self._counts_squares:
            return self._scores.of_squared_errors(fold, errors), is_exact
        inputs = rows.test[:, columns].T
        predictions = np.array([one @ inputs for one in coefficients]) + rows.offsets[:, None]
        return self._scores.score(fold, predictions), is_exact


class _CentredFold:
    """A fold's columns and targets, less the training means if the model has an intercept."""

    def __init__(self, models: FoldModels, problem: Problem, fold: int) -> None:
        train, self.test, self.sources = scaled_fold(models, fold)
        targets = np.asarray(problem.y[models.folds[fold].train], float).reshape(len(train), -1)
        truth = np.asarray(models.truth(fold), float).reshape(len(self.test), -1)
        weights, self.offsets = training_weights(models, fold), np.zeros(targets.shape[1])
        if models.steps[-1].fit_intercept:
            means, self.offsets = (weights @ part / weights.sum() for part in (train, targets))
            train, self.test = train - means, self.test - means
        test_weights = models.test_weights(fold)
        if test_weights is None:
            test_weights = np.ones(len(truth))
        self._sides = [
            (train, targets - self.offsets, np.sqrt(weights)),
            (self.test, truth - self.offsets, np.sqrt(test_weights / test_weights.sum())),
        ]

    @cached_property
    def grams(self) -> list[np.ndarray]:
        """The Gram matrices of the training rows and of the test rows. The targets come last."""
        return self.grams_of(slice(None))

    def grams_of(self, columns: np.ndarray | slice) -> list[np.ndarray]:
        """The same, for some of the columns."""
        tables = [np.hstack([X[:, columns], y]) * roots[:, None] for X, y, roots in self._sides]
        return [table.T @ table for table in tables]


@jit(fastmath={"reassoc", "contract"})
def _solve(
    train: np.ndarray, test: np.ndarray, masks: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each mask's coefficients, its mean squared test errors, and whether those are exact."""
    n_subsets, n_columns = masks.shape
    n_targets = len(train) - n_columns
    coefficients = np.zeros((n_subsets, n_targets, n_columns))
    errors, is_exact = np.empty((n_subsets, n_targets)), np.ones(n_subsets, np.bool_)
    kept, inverses = np.empty(n_columns, np.int64), np.empty(n_columns)
    factor, solution = np.empty((n_columns, n_columns)), np.empty(n_columns)
    for subset in range(n_subsets):
        size = 0
        for column in range(n_columns):
            kept[size] = column
            size += masks[subset, column]
        is_exact[subset] = _factorise(train, kept[:size], penalty, factor, inverses)
        for target in range(n_targets):
            last = n_columns + target
            for i in range(size):
                total = train[last, kept[i]]
                for j in range(i):
                    total -= factor[i, j] * solution[j]
                solution[i] = total * inverses[i]
            for i in range(size - 1, -1, -1):
                known = solution[i] = solution[i] * inverses[i]
                for j in range(i):
                    solution[j] -= factor[i, j] * known
            error = test[last, last]
            for i in range(size):
                products = test[kept[i]]
                overlap = solution[i] * products[kept[i]] / 2 - products[last]
                for j in range(i):
                    overlap += solution[j] * products[kept[j]]
                error += 2 * solution[i] * overlap
                coefficients[subset, target, kept[i]] = solution[i]
            errors[subset, target] = max(error, 0.0)
    return coefficients, errors, is_exact


@jit(fastmath={"reassoc", "contract"})
def _factorise(
    gram: np.ndarray, kept: np.ndarray, penalty: float, factor: np.ndarray, inverses: np.ndarray
) -> bool:
    """Fill the Cholesky factor of the kept corner, and the inverses of its diagonal.

    A column that the earlier ones explain is left out, and the answer is then False.
    """
    is_exact = True
    for i in range(len(kept)):
        products = gram[kept[i]]
        pivot = products[kept[i]] + penalty
        for j in range(i):
            total = products[kept[j]]
            for earlier in range(j):
                total -= factor[i, earlier] * factor[j, earlier]
            factor[i, j] = total * inverses[j]
            pivot -= factor[i, j] ** 2
        if pivot > _LEAST_PIVOT * products[kept[i]]:
            inverses[i] = 1 / np.sqrt(pivot)
        else:
            inverses[i] = 0.0
            is_exact &= products[kept[i]] == 0  # a constant column gets no weight from anyone
    return is_exact
