"""What the three estimators share: their parameters, metadata routing, and the call to `select`."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from evosel.data.limits import FEATURE_LIMITS, INSTANCE_LIMITS
from evosel.data.table import as_table, column_names
from evosel.evolution.run import Run
from evosel.parameters import split_changes
from evosel.results.result import Result
from evosel.search import select
from evosel.strategy.strategy import Strategy

Params = dict[str, Any]

# scikit-learn reads parameters from __init__, which dataclass writes; repr and eq stay its own.


@dataclass(repr=False, eq=False, kw_only=True)
class FeatureLimits:
    min_features: int | None = None
    max_features: int | None = None
    fixed_features: Any = None
    feature_groups: Any = None
    feature_costs: Any = None
    max_cost: float | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class InstanceLimits:
    max_instances: int | None = None
    min_per_class: int | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class Searcher(CallbackSupportMixin, BaseEstimator):
    """An estimator whose `fit` is one call to `select`."""

    random_state: Any = None
    n_jobs: int | None = None
    progress: bool = False

    _only: ClassVar[str | None] = None
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    @with_callbacks
    def fit(self, X: Any, y: Any, *, groups: Any = None, **fit_params: Any) -> Self:
        """Search for a subset.

        Rows of one of `groups` never score each other. `fit_params`, such as `sample_weight`, go
        to the estimator's `fit`, cut to its rows. After Ctrl-C the estimator is fitted with the
        best subset so far, and the interrupt goes on, so that a grid search stops too.
        """
        context = self._init_callback_context(max_subtasks=None)
        X = as_table(X)
        validate_data(self, X, skip_check_array=True)
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        strategy, estimator = self._strategy(), self._model
        fit_params = self._route(fit_params)
        if (
            fit_params
            and estimator is None
            and getattr(strategy.fitness, "estimator", None) is None
        ):
            raise TypeError(
                f"{', '.join(fit_params)} would go to `estimator`, and there is none: "
                "the nearest-neighbour rule takes no fit parameters"
            )

        def report(run: Run) -> bool:
            task = context.subcontext(task_name="generation")
            task.call_on_fit_task_begin(estimator=self, X=X, y=y)
            # Called only for a callback that asks for the estimator as fitted so far.
            so_far = partial(self._attributes_so_far, run, X, y, fit_params) if run.best else None
            return task.call_on_fit_task_end(
                estimator=self, X=X, y=y, reconstruction_attributes=so_far
            )

        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        result = select(
            X,
            y,
            strategy,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            groups=groups,
            estimator=estimator,
            fit_params=fit_params,
            only=self._only,
            callbacks=[report] if getattr(self, "_skl_callbacks", None) else [],
            progress=self.progress,
            **{name: getattr(self, name, None) for name in FEATURE_LIMITS + INSTANCE_LIMITS},
        )
        self.__dict__.update(self._attributes(result, X, y, fit_params))
        self.result_ = result
        if result.interrupted:
            raise KeyboardInterrupt
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `strategy__...` also works where the strategy is a preset's name."""
        inside = split_changes(params)[1].get("strategy")
        super().set_params(**{k: v for k, v in params.items() if not k.startswith("strategy__")})
        if inside:
            # A copy: the caller's Strategy may be another estimator's too.
            self.strategy: Any = Strategy.of(self.strategy).replace(**inside)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """`groups` is for the search; all else goes to the estimator's `fit` and to a scorer."""
        router = MetadataRouter(owner=self).add_self_request(self)
        if self._model is not None:
            router.add(estimator=self._model, method_mapping=self._fitting_calls("fit"))
        if (scorer := self._routed_scorer()) is not None:
            router.add(scoring=scorer, method_mapping=self._fitting_calls("score"))
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if self._model is not None:
            inner = get_tags(self._model).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags

    @property
    def _model(self) -> Any:
        return vars(self)["estimator"]

    def _strategy(self) -> Strategy:
        return Strategy.of(self.strategy)

    def _attributes(self, result: Result, X: Any, y: Any, fit_params: Params) -> Params:
        """The fitted attributes that follow from a result."""
        raise NotImplementedError

    def _attributes_so_far(self, run: Run, X: Any, y: Any, fit_params: Params) -> Params:
        assert run.best is not None
        result = Result.of(run, run.best, "callback")
        return self._attributes(result, X, y, fit_params) | {"result_": result}

    def _fitting_calls(self, callee: str) -> MethodMapping:
        return MethodMapping().add(caller="fit", callee=callee)

    def _routed_scorer(self) -> Any:
        """What scores the folds, if it may ask for metadata."""
        return None

    def _route(self, metadata: Params) -> Params:
        if not (metadata and get_config()["enable_metadata_routing"]):
            return {name: value for name, value in metadata.items() if value is not None}
        routed = process_routing(self, "fit", **metadata)
        for_scorer = routed.get("scoring", {}).get("score", {})
        for_model = routed.get("estimator", {}).get("fit", {})
        return {**for_model, **{f"scoring__{name}": value for name, value in for_scorer.items()}}

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_table(X)
        # scikit-learn goes over the names one by one, which takes most of a call on a wide table.
        known = getattr(self, "feature_names_in_", None)
        if known is None or column_names(X) != known.tolist():
            validate_data(self, X, skip_check_array=True, reset=False)
        return X
