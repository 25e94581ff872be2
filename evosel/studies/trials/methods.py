"""What a study can run on a split's training rows: a search, or no selection at all."""

import copy
import dataclasses
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evosel.adapters import as_fitness
from evosel.contract import Fitness
from evosel.data import LIMITS, column_names, take_parameters
from evosel.data.groups import LeakWarning
from evosel.data.problem import Problem
from evosel.estimators.model import SubsetModel
from evosel.results.result import Result
from evosel.search import select
from evosel.strategy.auto import Auto
from evosel.strategy.strategy import Strategy
from evosel.studies.trials.naming import label_of
from evosel.studies.trials.table import LabelledTable
from evosel.text import suggest

SEARCH_OPTIONS = ("estimator", "fit_params", "only", *LIMITS)


@dataclass(frozen=True)
class Training:
    """The training rows of one split, which are all that a method sees.

    Attributes:
        rows: their positions in `table`, by which arguments with a value a row are cut.
        scoring, cv, n_jobs: for the search, as in `select`.
    """

    table: LabelledTable
    rows: np.ndarray
    X: Any
    y: np.ndarray
    seed: int
    scoring: Any
    cv: Any
    n_jobs: int | None

    @property
    def groups(self) -> np.ndarray | None:
        """The user's groups of these rows. A search finds copies and identifiers by itself."""
        if self.table.given_groups is None:
            return None
        groups = self.table.given_groups[self.rows]
        return groups if (groups != groups[0]).any() else None

    def cut(self, fit_params: Mapping[str, Any] | None) -> dict[str, Any] | None:
        """The fit parameters for these rows."""
        if not fit_params:
            return None
        return take_parameters(dict(fit_params), self.rows, self.table.n_rows)


@dataclass(frozen=True)
class Kept:
    """What a score function gets as its `result` from a method that is not a search.

    Attributes:
        features, instances: masks of the kept columns and training rows. Each is None if an
            outside method made new columns or rows.
        n_features, n_instances: how many columns and rows the model was trained on.
    """

    features: np.ndarray | None
    instances: np.ndarray | None
    columns: list[Any]
    n_features: int
    n_instances: int

    @classmethod
    def of(cls, features: np.ndarray, instances: np.ndarray, X: Any) -> Kept:
        """Those columns and rows of the training table `X`."""
        return cls(features, instances, column_names(X), int(features.sum()), int(instances.sum()))

    @property
    def feature_names(self) -> list[Any]:
        """The kept columns' names."""
        if self.features is None:
            return []
        return [self.columns[column] for column in np.flatnonzero(self.features)]


@dataclass(frozen=True)
class Classifier:
    """The model that is trained on a subset, and all that decides its predictions.

    It is the user's `estimator`, or the own model of a `fitness`, or else nearest neighbours.
    """

    estimator: Any = None
    fit_params: Mapping[str, Any] | None = None
    fitness: Any = None
    scaling: str | None = "minmax"
    metric: str = "euclidean"
    n_neighbors: int = 1

    @property
    def labels(self) -> dict[str, str]:
        """Its settings as text."""
        if self.estimator is not None:
            return {"estimator": str(label_of(self.estimator))}
        shown = {"scaling": self.scaling, "metric": self.metric}
        if self.fitness is None:
            shown |= {"estimator": None, "n_neighbors": str(self.n_neighbors)}
        else:
            shown |= {"estimator": self.fitness}
        return {name: str(label_of(value)) for name, value in shown.items()}

    @property
    def is_neighbors(self) -> bool:
        """Whether it is evosel's own nearest-neighbour rule."""
        return self.estimator is None and self.fitness is None

    @property
    def is_regressor(self) -> bool:
        """Whether the target is a quantity."""
        if self.estimator is None:
            return self.fitness is not None and as_fitness(self.fitness).regression
        from sklearn.base import is_regressor

        return hasattr(self.estimator, "__sklearn_tags__") and is_regressor(self.estimator)

    def train(
        self,
        X: Any,
        y: Any,
        features: np.ndarray | None,
        instances: np.ndarray | None,
        fit_params: Mapping[str, Any] | None,
        seed: int,
    ) -> SubsetModel:
        """Train the estimator or nearest neighbours on those cells; None keeps a whole axis."""
        return SubsetModel(
            X,
            y,
            features,
            instances,
            estimator=self.estimator,
            fit_params=None if self.estimator is None else fit_params,
            scaling=self.scaling,
            metric=self.metric,
            n_neighbors=self.n_neighbors,
            seed=seed,
        )


class Method(ABC):
    """A way to choose a subset of the training rows and columns, and to train a model on it."""

    @property
    @abstractmethod
    def classifier(self) -> Classifier:
        """The model that is trained."""

    @abstractmethod
    def fit(self, training: Training) -> tuple[Result | Kept, Any]:
        """Return what was kept, and a model that predicts from all the table's columns."""


@dataclass(frozen=True)
class Search(Method):
    """`select` with a strategy and its other options.

    Attributes:
        receives: which of the job's "scoring" and "cv" it is given, if it has an estimator.
    """

    strategy: Strategy
    options: Mapping[str, Any]
    receives: tuple[str, ...] = ("scoring", "cv")

    def __post_init__(self) -> None:
        check_options(self.options)

    @property
    def classifier(self) -> Classifier:
        fitness, fit_params = self.strategy.fitness, self.options.get("fit_params")
        if (estimator := self.options.get("estimator")) is not None:
            return Classifier(estimator, fit_params)
        settings = self.strategy.table_settings()
        rule = Classifier(None, fit_params, scaling=settings["scaling"], metric=settings["metric"])
        if isinstance(fitness, Auto):
            return dataclasses.replace(rule, n_neighbors=fitness.parameters.get("n_neighbors", 1))
        abilities = as_fitness(fitness)
        if abilities.estimator is not None:
            return Classifier(abilities.estimator, fit_params)
        if _has_own_model(abilities):
            return dataclasses.replace(rule, fitness=fitness)
        return dataclasses.replace(rule, n_neighbors=abilities.n_neighbors)

    def check_limits(self, table: LabelledTable) -> None:
        """Refuse limits that the table cannot meet."""
        if limits := {name: value for name, value in self.options.items() if name in LIMITS}:
            settings = self.strategy.table_settings(self.options.get("estimator"))
            settings["only"] = self.options.get("only")
            Problem(table.X, table.y, limits=limits, regression=table.regression, **settings)

    def fit(self, training: Training) -> tuple[Result, SubsetModel]:
        result = self.search(training)
        return result, self.train(result, training)

    def search(self, training: Training) -> Result:
        """Run `select` on the training rows."""
        options = {**self.options, "fit_params": training.cut(self.options.get("fit_params"))}
        if self.classifier.estimator is not None:
            options |= {name: getattr(training, name) for name in self.receives}
        if (least := options.get("min_per_class")) and training.table.labels is not None:
            options["min_per_class"] = _within_reach(least, training.table.labels, training.rows)
        # The whole table's copies and identifiers have been reported once already.
        with warnings.catch_warnings(action="ignore", category=LeakWarning):
            result = select(
                training.X,
                training.y,
                copy.deepcopy(self.strategy),  # a component's state must not reach the next split
                groups=training.groups,
                random_state=training.seed,
                n_jobs=training.n_jobs,
                **options,
            )
        if result.interrupted:
            raise KeyboardInterrupt
        return result

    def train(self, result: Result, training: Training) -> SubsetModel:
        """Train the model that a result's subset is for."""
        estimator = self.options.get("estimator")
        if estimator is None and not _has_own_model(as_fitness(result.strategy.fitness)):
            estimator = self.classifier.estimator
        fit_params = None if estimator is None else training.cut(self.options.get("fit_params"))
        return SubsetModel.of(result, training.X, training.y, estimator, fit_params)


@dataclass(frozen=True)
class NoSelection(Method):
    """A classifier on all the training rows, and on all the columns that are not identifiers.

    Attributes:
        search: a search that uses this classifier. It is needed if that is a fitness's own model.
    """

    model: Classifier
    search: Search | None = field(default=None, repr=False)

    @classmethod
    def beside(cls, method: Method) -> NoSelection:
        """The baseline that has that method's classifier."""
        if isinstance(method, Search) and method.classifier.fitness is not None:
            return cls(method.classifier, method)
        return cls(method.classifier)

    @property
    def classifier(self) -> Classifier:
        return self.model

    def fit(self, training: Training) -> tuple[Kept, SubsetModel]:
        X, y = training.X, training.y
        features, instances = training.table.usable_columns, np.ones(len(y), bool)
        kept = Kept.of(features, instances, X)
        if self.search is None:
            fit_params = training.cut(self.model.fit_params)
            return kept, self.model.train(X, y, features, None, fit_params, training.seed)
        # A fitness's model is made from a `Result`, and a search with no time gives one at once.
        no_time = self.search.strategy.replace(max_seconds=0)
        result = dataclasses.replace(self.search, strategy=no_time).search(training)
        neutral = {
            "n_neighbors": as_fitness(no_time.fitness).n_neighbors,
            "weights": np.ones(len(features)),
        }
        settings = {name: neutral.get(name, value) for name, value in result.settings.items()}
        result = dataclasses.replace(
            result, features=features, instances=instances, settings=settings
        )
        return kept, self.search.train(result, training)


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse anything but `select`'s estimator, fit parameters, `only` and limits."""
    for name in options:
        if name not in SEARCH_OPTIONS:
            raise TypeError(f"unknown argument {name!r}.{suggest(name, SEARCH_OPTIONS)}")
    estimator = options.get("estimator")
    if estimator is not None and not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise ValueError(
            f"estimator must be a scikit-learn classifier or regressor, not {estimator!r}"
        )


def _has_own_model(fitness: Fitness) -> bool:
    return getattr(fitness.model, "__func__", None) is not Fitness.model


def _within_reach(min_per_class: int, labels: np.ndarray, rows: np.ndarray) -> int:
    """A minimum that the whole table can meet must not fail because some rows are held out."""
    if min_per_class > np.bincount(labels).min():
        return min_per_class
    sizes = np.bincount(labels[rows])
    return min(min_per_class, int(sizes[sizes > 0].min()))
