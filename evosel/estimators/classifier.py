"""Select rows and columns, then train on what was kept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from evosel.contract import Run
from evosel.estimators.base import FeatureLimits, InstanceLimits, Params, Searcher
from evosel.estimators.model import SubsetModel, is_regressor
from evosel.estimators.training import Trainer, split_fit_params
from evosel.results.result import Result


def _model_has(method: str, default: bool) -> Callable[[Any], bool]:
    """Whether the fitted model has that method; before `fit`, whether the estimator has."""

    def check(self: Any) -> bool:
        if hasattr(self, "model_"):
            return hasattr(self.model_, method)
        return default if self.estimator is None else hasattr(self.estimator, method)

    return check


@dataclass(repr=False, eq=False)
class SubsetClassifier(ClassifierMixin, Searcher, FeatureLimits, InstanceLimits):
    """A classifier that selects columns and rows, and then trains on what was kept.

    It also takes `scoring`, `cv`, `random_state`, `n_jobs`, `progress` and all the limits, such as
    `max_features`. They mean what they mean to `select`.

    Args:
        estimator: your own classifier. None is the one that the search scored, which by default
            predicts by the nearest kept row.
        strategy: a preset's name or a `Strategy`. Its encoding says which axes are selected.

    Attributes:
        support_: the mask of kept columns.
        sample_indices_: the positions of the kept rows.
        estimator_: the classifier as trained on those.
        model_: the `SubsetModel` that predicts, which can be saved.
        result_: the search's `Result`.
    """

    estimator: Any = None
    strategy: Any = "auto"

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. `X` has all the training columns, or by name only the kept."""
        X = self._new_rows(X)
        return self.model_.predict(X)

    @available_if(_model_has("predict_proba", default=True))
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        X = self._new_rows(X)
        return self.model_.predict_proba(X)

    @available_if(_model_has("decision_function", default=False))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's decision values."""
        X = self._new_rows(X)
        return self.model_.decision_function(X)

    def _check_parameters(self) -> None:
        if is_regressor(self.estimator):
            raise ValueError(
                "SubsetClassifier needs a classifier; FeatureSelector takes regressors"
            )

    def _check_search(self, run: Run, fit_params: Params) -> None:
        problem = run.problem
        # A search by nearest neighbours never asks the estimator whether it can take a subset.
        if self.estimator is not None and problem.layout.selects_features:
            for_model = split_fit_params(fit_params)[0]
            trainer = Trainer(self.estimator, problem.X, problem.y, None, for_model)
            trainer.check(problem.limits.fixed_features)

    def _attributes(self, result: Result, X: Any, y: Any, fit_params: Params) -> Params:
        model = SubsetModel.of(result, X, y, self.estimator, fit_params)
        return {
            "model_": model,
            "classes_": model.classes_,
            "estimator_": model.classifier,
            "support_": result.features,
            "sample_indices_": np.flatnonzero(result.instances),
        }
