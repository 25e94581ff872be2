"""One honest trial: search and train on a split's training rows, then predict its test rows."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evosel.data.limits import FEATURE_LIMITS, INSTANCE_LIMITS
from evosel.data.problem import Problem
from evosel.data.table import as_column, as_table, encode_classes, take, take_parameters
from evosel.estimators.model import SubsetModel
from evosel.results.result import Result
from evosel.search import select
from evosel.strategy.strategy import Strategy
from evosel.studies.splits import Split
from evosel.text import suggest

_LIMITS = FEATURE_LIMITS + INSTANCE_LIMITS
SEARCH_OPTIONS = ("estimator", "fit_params", "only", *_LIMITS)


class Labelled:
    """A checked table, with a code for each row's class and group."""

    def __init__(self, X: Any, y: Any, groups: Any = None) -> None:
        self.X = as_table(X)
        self.y = as_column(y, self.X.shape[0])
        self.labels = encode_classes(self.y)[1]
        self.groups = None
        if groups is not None:
            self.groups = pd.factorize(as_column(groups, len(self.y), "groups"), sort=True)[0]


@dataclass(frozen=True)
class Recipe:
    """A strategy and `select`'s options. Without `selects`, it trains on all the data."""

    strategy: Strategy
    options: Mapping[str, Any]
    selects: bool = True

    def __post_init__(self) -> None:
        for name in self.options:
            if name not in SEARCH_OPTIONS:
                raise TypeError(f"unknown argument {name!r}.{suggest(name, SEARCH_OPTIONS)}")
        if (estimator := self.options.get("estimator")) is not None:
            from sklearn.base import is_regressor

            if not hasattr(estimator, "predict") or is_regressor(estimator):
                raise ValueError(f"estimator must be a scikit-learn classifier, not {estimator!r}")

    def check_limits(self, table: Labelled) -> None:
        """Refuse limits that the table cannot meet."""
        if limits := {name: value for name, value in self.options.items() if name in _LIMITS}:
            only, settings = self.options.get("only"), self.strategy.table_settings()
            Problem(table.X, table.y, only=only, limits=limits, **settings)

    def arguments(self, table: Labelled, split: Split) -> dict[str, Any]:
        """`select`'s arguments for the training rows."""
        options = dict(self.options)
        if options.get("fit_params"):
            rows = np.flatnonzero(split.train)
            options["fit_params"] = take_parameters(options["fit_params"], rows, len(table.y))
        # A minimum that the whole table can meet must not fail because some rows are held out.
        if 0 < (options.get("min_per_class") or 0) <= np.bincount(table.labels).min():
            sizes = np.bincount(table.labels[split.train])
            options["min_per_class"] = min(options["min_per_class"], int(sizes[sizes > 0].min()))
        groups = None if table.groups is None else table.groups[split.train]
        return options | {
            "X": take(table.X, split.train),
            "y": table.y[split.train],
            # A component may keep state, which must not pass from one trial to the next.
            "strategy": copy.deepcopy(self.strategy),
            "groups": groups if groups is not None and np.ptp(groups) else None,
            "random_state": split.seed,
        }


@dataclass(frozen=True)
class Trial:
    """Which test rows were classified correctly, and the search, if there was one."""

    correct: np.ndarray
    result: Result | None = None
    search_accuracy: float = np.nan


def run_trial(table: Labelled, split: Split, recipe: Recipe, n_jobs: int | None = 1) -> Trial:
    """Follow the recipe on the training rows; the test rows are seen only by `predict`."""
    arguments = recipe.arguments(table, split)
    X, y = arguments["X"], arguments["y"]
    training: dict[str, Any] = {name: arguments.get(name) for name in ("estimator", "fit_params")}
    if recipe.selects:
        result = select(**arguments, n_jobs=n_jobs)
        if result.interrupted:
            raise KeyboardInterrupt
        model = SubsetModel.of(result, X, y, **training)
    else:
        model = SubsetModel(X, y, scaling=recipe.strategy.scaling, seed=split.seed, **training)
    correct = np.asarray(model.predict(take(table.X, split.test))) == table.y[split.test]
    if not recipe.selects:
        return Trial(correct)
    seen = result.search_accuracy
    if np.isnan(seen):  # a fitness that reports no accuracy of its own
        problem = Problem(X, y, scaling=result.strategy.scaling, groups=arguments["groups"])
        seen = problem.neighbors().count(result.features[None], result.instances[None])[0] / len(y)
    return Trial(correct, result, float(seen))


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> float:
    """The mean of the accuracies within each class that has a row."""
    sizes = np.bincount(labels)
    return float(np.mean(np.bincount(labels, correct)[sizes > 0] / sizes[sizes > 0]))
