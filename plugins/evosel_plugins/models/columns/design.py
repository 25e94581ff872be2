"""The table and its target as plain numbers, from which columns can be ranked cheaply."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evosel import Problem
from evosel_plugins.models.columns.units import Units

_MOST_ROWS = 20_000
_MOST_CELLS = 2**24


@dataclass
class Design:
    """Some rows of the table, with text one-hot coded and gaps filled.

    Each coded column is called a term, so a text column has several.

    Attributes:
        terms: (terms, rows), dense or sparse.
        owners: The unit of each term. The terms of fixed columns have -1.
        targets: (outputs, rows). Classes are one-hot coded, and two classes have one output.
        weights: How much each row counts.
        has_classes: Whether the outputs are the classes of one target.
    """

    terms: Any
    owners: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    has_classes: bool

    @classmethod
    def of(cls, problem: Problem, units: Units, weights: np.ndarray | None) -> Design:
        """The design of a whole table."""
        terms, sources = _terms(problem.X)
        usable = units.mask(np.arange(len(units)))[sources]
        if not usable.all():
            terms, sources = terms[usable], sources[usable]
        weights = np.ones(problem.n_instances) if weights is None else weights
        has_classes = problem.labels is not None
        return cls(terms, units.of_column[sources], _targets(problem), weights, has_classes)

    def take(self, rows: np.ndarray) -> Design:
        """The design of these rows, with weights that average 1."""
        weights = self.weights[rows]
        weights = weights / weights.mean() if weights.any() else np.ones(len(rows))
        terms = self.terms[:, rows] if sparse.issparse(self.terms) else self.terms.take(rows, 1)
        return Design(terms, self.owners, self.targets.take(rows, 1), weights, self.has_classes)

    def dense(self, terms: np.ndarray) -> np.ndarray:
        """The values of these terms."""
        values = self.terms[terms]
        return values.toarray() if sparse.issparse(values) else values

    def units_by_relevance(self, n_units: int) -> np.ndarray:
        """The units in the order of their most relevant term."""
        best = np.zeros(n_units + 1)  # the last stands for -1
        np.maximum.at(best, self.owners, self.relevance)
        return np.argsort(-best[:-1], kind="stable")

    def most_relevant(self, most: int) -> np.ndarray:
        """The positions of the fixed terms and of the most relevant others, in their own order."""
        most = min(most, _MOST_CELLS // len(self.weights))
        free = np.flatnonzero(self.owners >= 0)
        best = free[np.argsort(-self.relevance[free], kind="stable")[:most]]
        return np.sort(np.append(best, np.flatnonzero(self.owners < 0)))

    @cached_property
    def relevance(self) -> np.ndarray:
        """How much of the targets' variance each term explains alone. It ranks as F does."""
        shares = self.weights / self.weights.sum()
        targets = self.targets - (self.targets @ shares)[:, None]
        if self.has_classes:
            targets /= np.sqrt(np.maximum(self.targets @ shares, 1e-12))[:, None]
        explained = ((self.terms @ (targets * shares).T) ** 2).sum(axis=1)
        squares = self.terms**2 @ shares
        variance = squares - (self.terms @ shares) ** 2
        return explained / np.where(variance > 1e-10 * squares, variance, np.inf)


def rows_to_rank_by(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """These rows, or a sample of them if there are more than a ranking needs."""
    if len(rows) <= _MOST_ROWS:
        return rows
    return np.sort(rng.choice(rows, _MOST_ROWS, replace=False))


def _terms(X: Any) -> tuple[Any, np.ndarray]:
    """The coded table with a row for each term, and the column that each term comes from."""
    from evosel.estimators import ColumnCoder  # it imports much of scikit-learn

    sources = np.arange(X.shape[1])
    if sparse.issparse(X):
        terms = sparse.csr_array(X.T, dtype=float, copy=True)
        terms.data[~np.isfinite(terms.data)] = 0
        return terms, sources
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    are_numbers = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    if not are_numbers or np.isnan(np.asarray(X, float)).any():
        try:
            coder = ColumnCoder().fit(X)
            X, sources = coder.transform(X), coder.sources_
        except TypeError, ValueError:  # cells that only the user's model understands
            X = np.zeros(X.shape)
    terms = np.array(np.asarray(X, float).T, order="C")
    terms[~(np.abs(terms) < 1e150)] = 0
    terms -= terms.mean(axis=1, keepdims=True)  # or a large offset would drown the variance
    return terms, sources


def _targets(problem: Problem) -> np.ndarray:
    if problem.labels is not None:
        return _one_hot(problem.labels)
    outputs = []
    for target in problem.y.reshape(problem.n_instances, -1).T:
        if problem.regression:
            values = target.astype(float)
            outputs.append((values[None] - values.mean()) / (values.std() or 1))
        else:
            outputs.append(_one_hot(pd.factorize(target)[0]))
    return np.vstack(outputs)


def _one_hot(labels: np.ndarray) -> np.ndarray:
    outputs = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    return outputs[1:] if len(outputs) == 2 else outputs
