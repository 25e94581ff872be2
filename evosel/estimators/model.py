"""A model trained on the cells that a search kept, which can be saved and loaded."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evosel.adapters import as_fitness
from evosel.data.frames import as_given
from evosel.data.table import (
    as_column,
    as_table,
    as_target,
    check_same_columns,
    column_names,
    encode_classes,
    match_columns,
    take,
)
from evosel.estimators.kept_columns import KeptColumns, as_json_value
from evosel.estimators.neighbors import CompactNeighbors, NeighborVote, load_classifier
from evosel.estimators.saved import read_saved, write_saved

if TYPE_CHECKING:
    from evosel.results.result import Result


class _IfTheModelHasIt:
    """Hides a method that the trained model lacks, since scikit-learn's scorers look for it."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, subset: Any, owner: type | None = None) -> Any:
        if subset is None:
            return self._method
        if not hasattr(subset.classifier, self._method.__name__):
            raise AttributeError(f"the model has no {self._method.__name__}")
        return MethodType(self._method, subset)


class SubsetModel:
    """A model trained on the kept cells of a table. It holds those cells, and no others.

    It predicts from any table that has the kept columns. If training had column names, they are
    found by name, in any order. An array needs all the training columns, or only the kept ones.
    `SubsetModel.of` makes one from a search's result, and `SubsetModel.load` from a saved file.

    Args:
        X, y: the training table and its target.
        features, instances: masks of the kept columns and rows; None keeps all.
        estimator: your own classifier or regressor. Text and gaps that it cannot read are coded
            and filled. None is the nearest-neighbour classifier.
        fit_params: for the estimator's `fit`, as for the whole table. They are cut to the subset.
        scaling, metric, n_neighbors: the nearest-neighbour classifier's rule.
        weights: a number for each column of `X`, by which that rule multiplies its scaled values.
        seed: for any `random_state` that is unset in the estimator.

    Attributes:
        classifier: the fitted estimator, or the nearest-neighbour classifier. It is None if only
            the columns are known.
        classes: all the training classes, whether or not a row of each was kept; None for a
            regression or several targets.
        target_name: the name that `y` had, or None.
        reading: options for reading a new file, which the command line saves with the subset.
    """

    classifier: Any
    classes: Any
    _predictor: Any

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
        metric: str = "euclidean",
        n_neighbors: int = 1,
        weights: Any = None,
        seed: int = 0,
    ) -> None:
        X = as_table(X)
        m, n = X.shape
        columns, rows = _positions(features, n, "features"), _positions(instances, m, "instances")
        self._begin(KeptColumns.of(X, columns), _target_name(y))
        if estimator is not None:
            self._train(estimator, X, y, columns, rows, fit_params or {}, seed)
            return
        if fit_params:
            raise TypeError(f"{', '.join(fit_params)} would go to `estimator`, and there is none")
        if weights is not None and np.shape(weights) != (n,):
            raise ValueError(f"weights needs a number for each of the {n} columns")
        self.classes, labels = encode_classes(as_column(y, m))
        self.classifier = self._predictor = CompactNeighbors.fit(
            take(X, columns=columns),
            self.classes,
            labels,
            rows,
            scaling,
            n_neighbors=n_neighbors,
            metric=metric,
            weights=None if weights is None else np.asarray(weights, float)[columns],
        )

    @classmethod
    def of(
        cls,
        result: Result,
        X: Any,
        y: Any,
        estimator: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        *,
        train: bool = True,
    ) -> SubsetModel:
        """Train on a result's subset of the table that was searched.

        Args:
            result, X, y: what `select` returned, and the table and target that it was given.
            estimator, fit_params: your own model, and the parameters of its `fit`. Without one,
                this is the very classifier that the search scored.
            train: if false, nothing is trained, and the answer can only `transform` and `save`.
        """
        table = as_table(X)
        check_same_columns(table, result.columns, "X")
        if table.shape[0] != len(result.instances):
            raise ValueError(
                f"X has {table.shape[0]} rows, but the search had {len(result.instances)}"
            )
        # A search of the rows keeps the columns that identify them, but nothing may train on those.
        features = result.features.copy()
        features[list(result.identifiers)] = False
        if not train:
            return cls._untrained(table, y, features)
        fitness, space = as_fitness(result.strategy.fitness), result.strategy.table_settings()
        if estimator is None and (own := fitness.model(result, as_given(X), y)) is not None:
            return own if isinstance(own, cls) else cls._around(own, table, y, result.features)
        return cls(
            X,
            y,
            features,
            result.instances,
            estimator=fitness.estimator if estimator is None else estimator,
            fit_params=fit_params,
            scaling=space["scaling"],
            metric=space["metric"],
            n_neighbors=result.settings.get("n_neighbors", fitness.n_neighbors),
            weights=result.settings.get("weights"),
            seed=result.seed,
        )

    @classmethod
    def voting(cls, voters: Sequence[SubsetModel], votes: Sequence[float]) -> SubsetModel:
        """One model that answers by a vote of several, and can be saved like any of them.

        Args:
            voters: nearest-neighbour models of one training table.
            votes: how much each one's answer counts. A draw goes to the lowest class.
        """
        if not all(isinstance(voter.classifier, CompactNeighbors) for voter in voters):
            raise ValueError("only nearest-neighbour models can be voters")
        used = {column.position: column for voter in voters for column in voter._columns.columns}
        place_of = {position: place for place, position in enumerate(sorted(used))}
        columns = [[place_of[c.position] for c in voter._columns.columns] for voter in voters]
        vote = NeighborVote([voter.classifier for voter in voters], columns, [*map(float, votes)])
        subset = cls.__new__(cls)
        kept = replace(voters[0]._columns, columns=[used[position] for position in place_of])
        subset._begin(kept, voters[0].target_name)
        subset._hold(vote)
        return subset

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> SubsetModel:
        """Read a file that `save` wrote. Nothing in it is run as code."""
        fields = read_saved(path)
        subset = cls.__new__(cls)
        try:
            subset._begin(KeptColumns.from_dict(fields), fields["target"])
            subset.reading = dict(fields.get("reading", {}))
            if fields["classifier"] is not None:
                subset._hold(load_classifier(fields["classifier"], len(subset.feature_names)))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"the saved subset {path} is damaged: {cause}") from error
        return subset

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a small JSON file with the kept columns' names and types.

        For the nearest-neighbour classifier it also holds all that `predict` needs. Any other
        model is left out, since it could only be stored as a pickle.
        """
        fields = {"target": as_json_value(self.target_name), **self._columns.to_dict()}
        if self.reading:
            fields["reading"] = self.reading
        fields["classifier"] = self.classifier.to_dict() if _can_be_saved(self.classifier) else None
        write_saved(path, fields)

    @property
    def feature_names(self) -> list[Any]:
        """The kept columns' names, or their positions if the table had no names."""
        return self._columns.names

    @property
    def column_types(self) -> dict[Any, str]:
        """What each kept column held: "number", "boolean", "date", "duration" or "text"."""
        return {column.name: column.type for column in self._columns.columns}

    @property
    def levels(self) -> dict[Any, list[Any]]:
        """The values of each text column that the nearest-neighbour classifier tells apart."""
        levels: dict[Any, list[Any]] = {n: [] for n, t in self.column_types.items() if t == "text"}
        known = self.classifier.levels() if _can_be_saved(self.classifier) else {}
        for place, values in known.items():
            if (name := self.feature_names[place]) in levels:
                levels[name] = values
        return levels

    @property
    def predicts(self) -> bool:
        """Whether there is a trained model here, and not only the kept columns."""
        return self.classifier is not None

    @property
    def classes_(self) -> np.ndarray:
        """`classes`, under the name that scikit-learn's scorers read."""
        return self.classifier.classes_ if self.classes is None else self.classes

    def transform(self, X: Any) -> Any:
        """The kept columns of `X`, in training's order, with their own values and types."""
        table = as_table(X)
        return take(X if hasattr(X, "columns") else table, columns=self._columns.find(table))

    def predict(self, X: Any) -> np.ndarray:
        """The class or value of each row."""
        return self._call("predict", X)

    @_IfTheModelHasIt
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes`; one with no kept row gets zeros."""
        return self._call("predict_proba", X)

    @_IfTheModelHasIt
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's decision values."""
        return self._call("decision_function", X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags, get_tags

        if hasattr(self.classifier, "__sklearn_tags__"):
            return get_tags(self.classifier)
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        model = type(self.classifier).__name__ if self.predicts else "no model"
        columns = f"{len(self.feature_names):,} of {self._columns.n_training_columns:,} columns"
        return f"<evosel.SubsetModel: {model} on {columns}>"

    def _begin(self, columns: KeptColumns, target_name: Any) -> None:
        self._columns, self.target_name = columns, target_name
        self.classifier = self.classes = self._predictor = None
        self.reading: dict[str, Any] = {}
        # A fitness's own model predicts from all the training columns, which are then named here.
        self._all_columns: list[Any] | None = None

    def _hold(self, classifier: CompactNeighbors | NeighborVote) -> None:
        self.classifier = self._predictor = classifier
        self.classes = classifier.classes_

    @classmethod
    def _untrained(cls, X: Any, y: Any, features: np.ndarray) -> SubsetModel:
        subset = cls.__new__(cls)
        subset._begin(KeptColumns.of(X, np.flatnonzero(features)), _target_name(y))
        return subset

    @classmethod
    def _around(cls, model: Any, X: Any, y: Any, features: np.ndarray) -> SubsetModel:
        """Hold the classifier that a fitness made."""
        subset = cls._untrained(X, y, features)
        subset.classifier = subset._predictor = model
        subset._all_columns = column_names(X)
        subset.classes = _classes_for(model, as_target(y, X.shape[0]))
        return subset

    def _train(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        columns: np.ndarray,
        rows: np.ndarray,
        fit_params: Mapping[str, Any],
        seed: int,
    ) -> None:
        from evosel.estimators.users_model import UsersModel  # imports much of scikit-learn

        target: Any = as_target(y, X.shape[0])
        self.classes = _classes_for(estimator, target)
        if isinstance(y, pd.Series):
            # In NumPy's dtype: scikit-learn would turn nullable labels into floats.
            target = pd.Series(target, y.index, name=y.name)
        trained = UsersModel(estimator, X, target, self.classes, columns, rows, fit_params, seed)
        self.classifier, self._predictor = trained.model, trained

    def _call(self, method: str, X: Any) -> Any:
        if not self.predicts:
            raise ValueError(
                "this subset holds only the kept columns, since a file cannot hold the model that "
                "it was selected for. Train that model on `transform(X)`"
            )
        table = as_table(X)
        if self._all_columns is not None:
            table = match_columns(table, self._all_columns, "X")
            return getattr(self._predictor, method)(as_given(table))
        return getattr(self._predictor, method)(take(table, columns=self._columns.find(table)))


def _can_be_saved(classifier: Any) -> bool:
    return isinstance(classifier, CompactNeighbors | NeighborVote)


def _positions(mask: Any, size: int, name: str) -> np.ndarray:
    if mask is None:
        return np.arange(size)
    if np.shape(mask) != (size,) or not np.any(mask):
        raise ValueError(f"{name} must be a mask of {size} values, of which at least one is true")
    return np.flatnonzero(mask)


def _target_name(y: Any) -> Any:
    if not hasattr(y, "columns"):
        return getattr(y, "name", None)
    names = list(y.columns)
    return names if len(names) > 1 else names[0]


def _classes_for(model: Any, target: np.ndarray) -> np.ndarray | None:
    """The sorted classes; None for a regressor or for several targets."""
    return None if target.ndim == 2 or is_regressor(model) else encode_classes(target)[0]


def is_regressor(model: Any) -> bool:
    """scikit-learn's test, which also takes a model that has no tags."""
    has_tags = hasattr(model, "__sklearn_tags__")
    return has_tags and model.__sklearn_tags__().estimator_type == "regressor"
