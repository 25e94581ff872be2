"""The guide for linear models: ridge regression, or logistic regression for classes."""

from collections.abc import Callable

import numpy as np

from evosel_plugins.models.columns.design import Design
from evosel_plugins.models.columns.forward import select_forward
from evosel_plugins.models.columns.guide import Guide
from evosel_plugins.models.columns.units import Units
from evosel_plugins.models.fast.lbfgs import fit_logistic, probabilities

_MOST_TERMS = 1000
_MOST_FORWARD_STEPS = 300
# Ridge penalties, as shares of a term's variance. The large one gives rankings that change little
# with the rows, which suits wide tables. The small one makes the most of plentiful rows.
_STEADY_PENALTY, _GREEDY_PENALTY = 2.0, 0.005
# Added to the classes' covariance, as a share of their variance, so that it can be inverted.
_CLASS_SHRINKAGE = 0.02
_PENALTY = 1.0  # of the guide's own fits, as `alpha` or `1 / C`
_TOLERANCE, _ROUGH_TOLERANCE, _MOST_ITERATIONS = 5e-4, 2e-3, 100


class LinearGuide(Guide):
    """A linear model on standardised terms. Its loss is the penalised one of its training rows."""

    def __init__(self, design: Design, units: Units, check_time: Callable[[], None]) -> None:
        super().__init__(design, units, _MOST_TERMS, check_time)
        self._shares = shares = design.weights / len(design.weights)
        self._penalty = _PENALTY / len(shares)
        values = design.dense(self.pool)
        values -= (values @ shares)[:, None]
        spreads = np.sqrt(values**2 @ shares)
        varies = np.ptp(values, axis=1) > 0
        values /= np.where(varies & (spreads > 0), spreads, np.inf)[:, None]
        self._values, weighted = values, values * np.sqrt(shares)
        self._gram = weighted @ weighted.T
        self._centred = design.targets - (design.targets @ shares)[:, None]
        self._covariances = (self._centred * shares) @ values.T

    def rankings(self) -> list[np.ndarray]:
        prices = self.units.prices
        rankings = [self._forward(_STEADY_PENALTY, prices[0])]
        rankings += [self._forward(_GREEDY_PENALTY, one) for one in prices]
        if self.design.has_classes and self.units.are_limited:
            rankings += [self.grow(one) for one in prices]
        return [*rankings, self.eliminate(prices[0])]

    def _forward(self, penalty: float, prices: np.ndarray) -> np.ndarray:
        """Rank the units by forward selection for ridge regression on the targets."""
        self.check_time()
        spread = (self._centred * self._shares) @ self._centred.T
        variance = max(spread.diagonal().mean(), 1e-12)
        discriminates = self.design.has_classes and len(spread) > 1
        if discriminates:
            spread += _CLASS_SHRINKAGE * variance * np.eye(len(spread))
            covariances = np.linalg.solve(np.linalg.cholesky(spread), self._covariances)
        else:
            covariances = self._covariances / np.sqrt(variance)
        order = select_forward(
            self._gram,
            np.ascontiguousarray(covariances),
            self.owners,
            prices,
            penalty,
            len(self._shares),
            discriminates,
            min(_MOST_FORWARD_STEPS, len(self._shares)),
        )
        return self.completed(order)

    def _loss(self, terms: np.ndarray) -> float:
        if self.design.has_classes:
            return self._logistic(terms, _TOLERANCE)[0]
        covariances = self._covariances[:, terms]
        explained = (np.linalg.solve(self._penalised(terms), covariances.T).T * covariances).sum()
        return float((self._centred**2 @ self._shares).sum() - explained)

    def _importances(self, terms: np.ndarray) -> np.ndarray:
        if self.design.has_classes:
            return (self._logistic(terms, _ROUGH_TOLERANCE)[1][:, :-1] ** 2).sum(axis=0)
        inverse = np.linalg.inv(self._penalised(terms))
        return ((self._covariances[:, terms] @ inverse) ** 2).sum(axis=0) / inverse.diagonal()

    def _gains(self, terms: np.ndarray) -> np.ndarray:
        if self.design.has_classes:
            return self._score_test(terms)
        overlaps = self._gram[terms]
        fits = np.linalg.solve(self._penalised(terms), overlaps)
        left = self._gram.diagonal() + self._penalty - (overlaps * fits).sum(axis=0)
        covariances = self._covariances - self._covariances[:, terms] @ fits
        return (covariances**2).sum(axis=0) / np.maximum(left, self._penalty)

    def _score_test(self, terms: np.ndarray) -> np.ndarray:
        """Rao's score statistic for adding each term, summed over the classes."""
        _, coefficients, inputs = self._logistic(terms, _ROUGH_TOLERANCE)
        predicted = probabilities(coefficients @ inputs)
        curvatures = predicted * (1 - predicted) * self._shares
        weighted = inputs * curvatures.mean(axis=0)
        hessian = weighted @ inputs.T + self._penalty * np.eye(len(inputs))
        fits = np.linalg.solve(hessian, weighted @ self._values.T)
        novel = self._values - fits.T @ inputs
        slopes = novel @ ((self.design.targets - predicted) * self._shares).T
        novel *= novel
        penalties = self._penalty * (1 + (fits[:-1] ** 2).sum(axis=0))
        return (slopes**2 / (novel @ curvatures.T + penalties[:, None])).sum(axis=1)

    def _penalised(self, terms: np.ndarray) -> np.ndarray:
        return self._gram[terms][:, terms] + self._penalty * np.eye(len(terms))

    def _logistic(
        self, terms: np.ndarray, tolerance: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, the coefficients and the inputs, of which the last is the intercept's."""
        targets = self.design.targets
        inputs = np.ones((len(terms) + 1, len(self._shares)))
        inputs[:-1] = self._values[terms]
        penalties = np.full(len(inputs), self._penalty)
        penalties[-1] = 0
        coefficients = np.zeros((len(targets), len(inputs)))
        loss, _ = fit_logistic(
            inputs, targets, self._shares, penalties, coefficients, tolerance, _MOST_ITERATIONS
        )
        return loss, coefficients, inputs
