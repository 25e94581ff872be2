"""Estimators that select on one axis and hold the other whole."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MethodMapping
from sklearn.utils.validation import check_is_fitted

from evosel.data.frames import is_foreign
from evosel.data.table import column_names, take
from evosel.estimators.base import FeatureLimits, InstanceLimits, Params, Searcher
from evosel.results.result import Result


@dataclass(repr=False, eq=False)
class _Selector(Searcher):
    strategy: Any = "auto"
    _: KW_ONLY
    estimator: Any = None


@dataclass(repr=False, eq=False)
class FeatureSelector(SelectorMixin, _Selector, FeatureLimits):
    """A transformer that keeps the columns that `select(..., only="columns")` chooses.

    It also takes `scoring`, `cv`, `random_state`, `n_jobs`, `progress` and the limits on columns,
    such as `max_features` and `max_cost`. They mean what they mean to `select`.

    Args:
        strategy: a preset's name or a `Strategy`.
        estimator: the classifier or regressor that the columns are for. None is 1-NN.

    Attributes:
        support_: the mask of kept columns.
        result_: the search's `Result`.
    """

    _only: ClassVar[str] = "features"

    def transform(self, X: Any) -> Any:
        """The kept columns of `X`, with their own values, dtypes and index.

        `X` has all the training columns, or it is a frame that has only the kept ones.
        """
        table = self._new_rows(X)
        has_all = table.shape[1] == len(self.support_)
        kept = take(table, columns=self.support_ if has_all else None)
        names = column_names(kept)
        had_names = self.result_.columns != list(range(len(self.support_)))
        if hasattr(kept, "columns") and not had_names and names != self.result_.feature_names:
            return np.asarray(kept)  # names that training lacked would puzzle the next steps
        if is_foreign(X):
            position_of = {name: position for position, name in enumerate(X.columns)}
            return take(X, columns=np.array([position_of[name] for name in names]))
        return kept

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
    """A sampler that keeps the rows that `select(..., only="rows")` chooses.

    It fits in imbalanced-learn's Pipeline. It also takes `scoring`, `cv`, `random_state`, `n_jobs`,
    `progress`, `max_instances` and `min_per_class`, which mean what they mean to `select`.

    Args:
        strategy: a preset's name or a `Strategy`.
        estimator: the classifier or regressor that the rows are for. None is 1-NN.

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
