"""Estimators that select on one axis and hold the other whole."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MethodMapping, get_routing_for_object
from sklearn.utils.validation import check_is_fitted

from evosel.data.table import column_names, take
from evosel.estimators.base import FeatureLimits, InstanceLimits, Params, Searcher
from evosel.results.result import Result
from evosel.strategy.registry import registered_as
from evosel.strategy.strategy import Strategy


@dataclass(repr=False, eq=False)
class _Selector(Searcher):
    strategy: Any = "auto"
    _: KW_ONLY
    estimator: Any = None
    scoring: Any = None
    cv: Any = None

    def _strategy(self) -> Strategy:
        strategy = super()._strategy()
        given = {name: getattr(self, name) for name in ("estimator", "scoring", "cv")}
        given = {name: value for name, value in given.items() if value is not None}
        if not given:
            return strategy
        offer = registered_as("fitness", strategy.fitness)
        if offer is not None and offer.name == "wrapper":
            return strategy.replace(**{f"fitness__{name}": value for name, value in given.items()})
        if self.estimator is None:
            raise ValueError(f"{' and '.join(given)} can only be used with an `estimator`")
        return strategy.replace(fitness={"name": "wrapper", **given})

    def _routed_scorer(self) -> Any:
        if self.scoring is None and self.estimator is not None:
            # The model's own `score` is weighted only if it asks to be.
            asks = get_routing_for_object(self.estimator).consumes("score", ["sample_weight"])
            return self.estimator if asks else None
        return self.scoring if hasattr(self.scoring, "get_metadata_routing") else None


@dataclass(repr=False, eq=False)
class FeatureSelector(SelectorMixin, _Selector, FeatureLimits):
    """A transformer that keeps the columns that a search chose, with all rows in play.

    Parameters:
        strategy: a preset's name or a `Strategy`.
        estimator, scoring, cv: with an estimator, the fitness is its cross-validated score.
        min_features, max_features, fixed_features, feature_groups: limits, as in `select`.
        random_state, n_jobs, progress: as in `select`.

    Attributes:
        support_: the mask of kept columns.
        result_: the search's `Result`.
    """

    _only: ClassVar[str] = "features"

    def transform(self, X: Any) -> Any:
        """The kept columns of `X`, with their own values, dtypes and index."""
        X = self._new_rows(X)
        kept = take(X, columns=self.support_)
        # Names that training lacked would puzzle the steps that follow.
        newly_named = self.result_.columns == list(range(X.shape[1])) != column_names(X)
        return np.asarray(kept) if newly_named else kept

    def _attributes(self, result: Result, X: Any, y: Any, fit_params: Params) -> Params:
        return {"support_": result.features}

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(repr=False, eq=False)
class InstanceSelector(_Selector, InstanceLimits):
    """A sampler that keeps the rows that a search chose. It fits imbalanced-learn's Pipeline.

    Parameters:
        strategy: a preset's name or a `Strategy`.
        estimator, scoring, cv: with an estimator, the fitness is its cross-validated score, and
            rows are dropped from the training folds only.
        max_instances, min_per_class: limits, as in `select`.
        random_state, n_jobs, progress: as in `select`.

    Attributes:
        sample_indices_: the positions of the kept rows, in order.
        result_: the search's `Result`.
    """

    _only: ClassVar[str] = "instances"
    __metadata_request__fit_resample: ClassVar[dict[str, bool]] = {"groups": True}

    def fit_resample(
        self, X: Any, y: Any, *, groups: Any = None, **fit_params: Any
    ) -> tuple[Any, Any]:
        """Search, and return the kept rows and their labels, with their own dtypes and index."""
        return self.fit(X, y, groups=groups, **fit_params).result_.apply(X, y)

    def _attributes(self, result: Result, X: Any, y: Any, fit_params: Params) -> Params:
        return {"sample_indices_": np.flatnonzero(result.instances)}

    def _fitting_calls(self, callee: str) -> MethodMapping:
        calls = super()._fitting_calls(callee)
        with suppress(ValueError):  # scikit-learn knows this method once imbalanced-learn is loaded
            calls.add(caller="fit_resample", callee=callee)
        return calls
