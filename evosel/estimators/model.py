"""A classifier trained on the cells that a search kept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evosel.data.space import Space
from evosel.data.table import (
    as_column,
    as_table,
    check_same_columns,
    encode_classes,
    take,
    take_parameters,
)
from evosel.kernels import Neighbors
from evosel.results.result import Result


class SubsetModel:
    """Predicts from whole rows, with the kept columns only. It holds the kept cells, no more.

    Attributes:
        classes: all the training classes, whether or not a row of each was kept.
        classifier: the fitted estimator, or the compact nearest-neighbour rule.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        features: np.ndarray | None = None,
        instances: np.ndarray | None = None,
        *,
        estimator: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        scaling: str | None = "minmax",
        n_neighbors: int = 1,
        seed: int = 0,
    ) -> None:
        """Train `estimator`, or nearest neighbours, on the masked cells; no mask keeps all."""
        X = as_table(X)
        m, n = X.shape
        target = as_column(y, m)
        self.classes, labels = encode_classes(target)
        self._columns = X.columns.tolist() if isinstance(X, pd.DataFrame) else range(n)
        self._features = np.arange(n) if features is None else np.flatnonzero(features)
        rows = np.arange(m) if instances is None else np.flatnonzero(instances)
        X = self._cut(X)
        if estimator is None:
            self.classifier: Any = CompactNeighbors(
                X, self.classes, labels, rows, scaling, n_neighbors
            )
        else:
            parameters = take_parameters(dict(fit_params or {}), rows, m)
            self.classifier = seeded_clone(estimator, seed)
            # In NumPy's dtype: scikit-learn would turn nullable labels into floats.
            kept = pd.Series(target, y.index, name=y.name) if isinstance(y, pd.Series) else target
            self.classifier.fit(take(X, rows), take(kept, rows), **parameters)

    @classmethod
    def of(
        cls,
        result: Result,
        X: Any,
        y: Any,
        estimator: Any = None,
        fit_params: Mapping[str, Any] | None = None,
    ) -> "SubsetModel":
        """Train on a result's subset of `X`: by default, the very rule that the search scored."""
        X = as_table(X)
        check_same_columns(X, result.columns, "X")
        if X.shape[0] != len(result.instances):
            raise ValueError(f"X has {X.shape[0]} rows, but the search had {len(result.instances)}")
        searched_with = getattr(result.strategy.fitness, "n_neighbors", 1)
        return cls(
            X,
            y,
            result.features,
            result.instances,
            estimator=estimator,
            fit_params=fit_params,
            scaling=result.strategy.scaling,
            n_neighbors=result.settings.get("n_neighbors", searched_with),
            seed=result.seed,
        )

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        return self.classifier.predict(self._cut(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes`; one with no kept row gets zeros."""
        known = self.classifier.predict_proba(self._cut(X))
        probabilities = np.zeros((len(known), len(self.classes)))
        probabilities[:, pd.Index(self.classes).get_indexer(self.classifier.classes_)] = known
        return probabilities

    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's decision values."""
        if len(self.classifier.classes_) != len(self.classes):
            raise ValueError(
                "a class has no kept row, so it has no decision value; set min_per_class=1"
            )
        return self.classifier.decision_function(self._cut(X))

    def _cut(self, X: Any) -> Any:
        X = as_table(X)
        check_same_columns(X, list(self._columns), "X")
        return take(X, columns=self._features)


class CompactNeighbors:
    """The search's nearest-neighbour rule on the kept rows: its scaling, and its tie rule."""

    def __init__(
        self,
        X: Any,
        classes: np.ndarray,
        labels: np.ndarray,
        rows: np.ndarray,
        scaling: str | None,
        n_neighbors: int,
    ) -> None:
        kept = take(X, rows)
        self.space = Space.fit(X, scaling)[0].knowing_only(kept)
        self.values, self.labels = self.space.transform(kept), labels[rows]
        self.classes_, self.n_neighbors = classes, n_neighbors

    def predict(self, X: Any) -> np.ndarray:
        """The class that each row's nearest kept rows vote for."""
        neighbors, everything = self._neighbors(X)
        return self.classes_[neighbors.vote(*everything, self.n_neighbors)[0][0]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of those votes."""
        neighbors, (features, instances) = self._neighbors(X)
        votes = neighbors.tally(features[0], instances[0], self.n_neighbors)
        votes = np.pad(votes, ((0, 0), (0, len(self.classes_) - votes.shape[1])))
        return votes / votes.sum(axis=1, keepdims=True)

    def _neighbors(self, X: Any) -> tuple[Neighbors, tuple[np.ndarray, np.ndarray]]:
        queries = self.space.transform(X), None
        neighbors = Neighbors(self.values, self.labels, nominal=self.space.nominal, queries=queries)
        m, n = self.values.shape
        return neighbors, (np.ones((1, n), bool), np.ones((1, m), bool))


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy of a model or a splitter, with `seed` for each unset `random_state` in it.

    It then leaves NumPy's global generator alone, and gives the same result each time.
    """
    from sklearn.base import clone

    copy = clone(estimator, safe=not hasattr(estimator, "get_n_splits"))
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    for part in copy, *parameters.values():
        shuffles = hasattr(part, "get_n_splits") and getattr(part, "shuffle", True)
        if shuffles and getattr(part, "random_state", 0) is None:
            part.random_state = seed % 2**32
    unset = [k for k, v in parameters.items() if k.split("__")[-1] == "random_state" and v is None]
    return copy.set_params(**dict.fromkeys(unset, seed % 2**32)) if unset else copy
