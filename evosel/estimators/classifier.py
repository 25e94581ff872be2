"""Select rows and columns, then train on what was kept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.utils.metaestimators import available_if

from evosel.estimators.base import FeatureLimits, InstanceLimits, Params, Searcher
from evosel.estimators.model import SubsetModel
from evosel.results.result import Result
from evosel.strategy.strategy import Strategy


def _estimator_has(method: str, default: bool) -> Callable[[Any], bool]:
    return lambda self: default if self.estimator is None else hasattr(self.estimator, method)


@dataclass(repr=False, eq=False)
class SubsetClassifier(ClassifierMixin, Searcher, FeatureLimits, InstanceLimits):
    """Selects what the strategy's encoding selects, then trains a classifier on what was kept.

    Parameters:
        estimator: the classifier, which gets the user's own values. None is the compact 1-NN that
            the search scored. `auto` keeps what the estimator needs; other presets ignore it.
        strategy: a preset's name or a `Strategy`.
        min_features, max_features, fixed_features, feature_groups, max_instances, min_per_class:
            limits, as in `select`.
        random_state, n_jobs, progress: as in `select`.

    Attributes:
        support_, sample_indices_: the mask of kept columns, and the positions of kept rows.
        estimator_: the classifier as trained on those.
        result_: the search's `Result`.
    """

    estimator: Any = None
    strategy: Any = "auto"

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X`, which has all the training columns."""
        X = self._new_rows(X)
        return self.model_.predict(X)

    @available_if(_estimator_has("predict_proba", default=True))
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        X = self._new_rows(X)
        return self.model_.predict_proba(X)

    @available_if(_estimator_has("decision_function", default=False))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's decision values."""
        X = self._new_rows(X)
        return self.model_.decision_function(X)

    def _strategy(self) -> Strategy:
        if self.estimator is not None and is_regressor(self.estimator):
            raise ValueError(
                "SubsetClassifier needs a classifier; FeatureSelector takes regressors"
            )
        return super()._strategy()

    def _attributes(self, result: Result, X: Any, y: Any, fit_params: Params) -> Params:
        model = SubsetModel.of(result, X, y, self.estimator, fit_params)
        return {
            "model_": model,
            "classes_": model.classes,
            "estimator_": model.classifier,
            "support_": result.features,
            "sample_indices_": np.flatnonzero(result.instances),
        }
