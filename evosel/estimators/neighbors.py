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
        metric: str = "euclidean",
        **rule: Any,
    ) -> CompactNeighbors:
        """Keep those rows of `X`, scaled as all its rows say."""
        kept = take(X, rows)
        space = Space.of(X, scaling, metric).knowing_only(kept)
        return cls(space, space.transform(kept), labels[rows], classes, metric=metric, **rule)

    def predict(self, X: Any) -> np.ndarray:
        """The class that each row's nearest kept rows vote for."""
        return self.classes_[self.predict_labels(X)]

    def predict_labels(self, X: Any) -> np.ndarray:
        """The same, as positions in `classes_`."""
        m, n = self.values.shape
        everything = np.ones((1, n), bool), np.ones((1, m), bool)
        weights = None if self.weights is None else self.weights[None]
        votes, _ = self._neighbors(X).vote(*everything, self.n_neighbors, weights)
        return votes[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of those votes."""
        m, n = self.values.shape
        everything = np.ones(n, bool), np.ones(m, bool)
        votes = self._neighbors(X).tally(*everything, self.n_neighbors, self.weights)
        votes = np.pad(votes, ((0, 0), (0, len(self.classes_) - votes.shape[1])))
        return votes / votes.sum(axis=1, keepdims=True)

    def levels(self) -> dict[int, list[Any]]:
        """The values that it tells apart, in each column that it compares by equality."""
        known = self.space.levels.items()
        return {place: [level for level in levels if level is not None] for place, levels in known}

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
    def from_dict(cls, saved: Mapping[str, Any], n_columns: int) -> CompactNeighbors:
        """The classifier that `to_dict` described. Raises a ValueError if its parts disagree."""
        space = Space.from_dict({"columns": saved["scaling"]})
        values, weights = np.array(saved["rows"], float), np.array(saved["weights"], float)
        labels, classes = np.array(saved["labels"]), _as_classes(saved["classes"])
        if len(space.fill) != n_columns:
            raise ValueError("it needs a rule of scaling for each of its columns")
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


@dataclass(eq=False, repr=False)
class NeighborVote:
    """Several nearest-neighbour classifiers that vote, each from some of the kept columns.

    Attributes:
        voters: the classifiers, which all have the same classes.
        columns: for each, the positions of its columns among the kept ones.
        votes: how much each one's answer counts. A draw goes to the lowest class.
    """

    voters: list[CompactNeighbors]
    columns: list[list[int]]
    votes: list[float]

    def __post_init__(self) -> None:
        if not self.voters or len(self.votes) != len(self.voters):
            raise ValueError("a vote needs at least one voter, and a number of votes for each")
        if not all(0 < votes < np.inf for votes in self.votes):
            raise ValueError("each voter's votes must be a number above 0")
        self.classes_ = self.voters[0].classes_
        if any(voter.classes_.tolist() != self.classes_.tolist() for voter in self.voters):
            raise ValueError("all the voters must have the same classes")

    def predict(self, X: Any) -> np.ndarray:
        """The class that gets the most votes."""
        totals, rows = np.zeros((X.shape[0], len(self.classes_))), np.arange(X.shape[0])
        for voter, columns, votes in zip(self.voters, self.columns, self.votes, strict=True):
            totals[rows, voter.predict_labels(take(X, columns=np.array(columns)))] += votes
        return self.classes_[totals.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the voters' probabilities, weighted by their votes."""
        shares = [
            voter.predict_proba(take(X, columns=np.array(columns)))
            for voter, columns in zip(self.voters, self.columns, strict=True)
        ]
        return np.average(shares, axis=0, weights=self.votes)

    def levels(self) -> dict[int, list[Any]]:
        """The values that any voter tells apart, in each column that is compared by equality."""
        known: dict[int, dict[Any, None]] = {}
        for voter, columns in zip(self.voters, self.columns, strict=True):
            for place, levels in voter.levels().items():
                known.setdefault(columns[place], {}).update(dict.fromkeys(levels))
        return {place: list(levels) for place, levels in known.items()}

    def to_dict(self) -> dict[str, Any]:
        """The classifier as JSON values."""
        parts = zip(self.voters, self.columns, self.votes, strict=True)
        return {"voters": [{"columns": c, "votes": v, **one.to_dict()} for one, c, v in parts]}


def load_classifier(saved: Mapping[str, Any], n_columns: int) -> CompactNeighbors | NeighborVote:
    """The classifier that either `to_dict` described, for a subset of that many columns."""
    if "voters" not in saved:
        return CompactNeighbors.from_dict(saved, n_columns)
    parts = saved["voters"]
    if not all(type(c) is int and 0 <= c < n_columns for part in parts for c in part["columns"]):
        raise ValueError("a voter's columns must be positions among the kept ones")
    voters = [CompactNeighbors.from_dict(part, len(part["columns"])) for part in parts]
    return NeighborVote(voters, [p["columns"] for p in parts], [p["votes"] for p in parts])
