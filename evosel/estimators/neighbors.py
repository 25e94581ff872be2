"""The nearest-neighbour classifier that a search scored, holding the kept cells only."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel.checks import check_count
from evosel.data.space import Space
from evosel.data.table import take
from evosel.estimators.kept_columns import as_json_value, from_json_value
from evosel.kernels import Neighbors


@dataclass(eq=False, repr=False)
class CompactNeighbors:
    """Predicts from the kept columns by the nearest kept rows, with the search's rule for ties.

    Attributes:
        space: what scales and fills a row.
        values, labels: the kept rows in that space, and their positions in `classes_`.
        n_neighbors, metric: how many rows vote, and the distance.
        weights: what each scaled column is multiplied by, or None.
    """

    space: Space
    values: np.ndarray
    labels: np.ndarray
    classes_: np.ndarray
    n_neighbors: int = 1
    metric: str = "euclidean"
    weights: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors)

    @classmethod
    def fit(
        cls,
        X: Any,
        classes: np.ndarray,
        labels: np.ndarray,
        rows: np.ndarray,
        scaling: str | None,
        **rule: Any,
    ) -> "CompactNeighbors":
        """Keep those rows of `X`, scaled as all its rows say."""
        kept = take(X, rows)
        space = Space.fit(X, scaling)[0].knowing_only(kept)
        return cls(space, space.transform(kept), labels[rows], classes, **rule)

    def predict(self, X: Any) -> np.ndarray:
        """The class that each row's nearest kept rows vote for."""
        m, n = self.values.shape
        everything = np.ones((1, n), bool), np.ones((1, m), bool)
        weights = None if self.weights is None else self.weights[None]
        votes, _ = self._neighbors(X).vote(*everything, self.n_neighbors, weights)
        return self.classes_[votes[0]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of those votes."""
        m, n = self.values.shape
        everything = np.ones(n, bool), np.ones(m, bool)
        votes = self._neighbors(X).tally(*everything, self.n_neighbors, self.weights)
        votes = np.pad(votes, ((0, 0), (0, len(self.classes_) - votes.shape[1])))
        return votes / votes.sum(axis=1, keepdims=True)

    def to_dict(self) -> dict[str, Any]:
        """The classifier as JSON values."""
        weights = np.ones(self.values.shape[1]) if self.weights is None else self.weights
        return {
            "metric": self.metric,
            "n_neighbors": int(self.n_neighbors),
            "classes": as_json_value(list(self.classes_)),
            "scaling": self.space.to_dict()["columns"],
            "weights": weights.tolist(),
            "labels": self.labels.tolist(),
            "rows": self.values.tolist(),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "CompactNeighbors":
        """The classifier that `to_dict` described. Raises a ValueError if its parts disagree."""
        space = Space.from_dict({"columns": saved["scaling"]})
        values, weights = np.array(saved["rows"], float), np.array(saved["weights"], float)
        labels, classes = np.array(saved["labels"]), _as_classes(saved["classes"])
        if labels.ndim != 1 or values.shape != (len(labels), len(space.fill)):
            raise ValueError("it needs a label for each row, and in each row a number a column")
        if labels.dtype.kind != "i" or labels.min() < 0 or labels.max() >= len(classes):
            raise ValueError("each label must be a position among the classes")
        if weights.shape != (len(space.fill),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("it needs a weight of 0 or more for each column")
        used_weights = None if (weights == 1).all() else weights
        loaded = cls(
            space, values, labels, classes, saved["n_neighbors"], saved["metric"], used_weights
        )
        loaded._neighbors(None)  # the kernel checks the metric and the values
        return loaded

    def _neighbors(self, X: Any) -> Neighbors:
        queries = None if X is None else (self.space.transform(X), None)
        return Neighbors(
            self.values,
            self.labels,
            nominal=self.space.nominal,
            queries=queries,
            metric=self.metric,
        )


def _as_classes(saved: list[Any]) -> np.ndarray:
    """An array of numbers or booleans if the classes are all of one such type, else of objects."""
    if {type(value) for value in saved} in ({int}, {float}, {bool}):
        return np.array(saved)
    return np.fromiter(map(from_json_value, saved), object, len(saved))
