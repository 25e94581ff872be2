"""What the three estimators share: their parameters, metadata routing, and the call to `select`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from evosel.adapters import as_fitness
from evosel.contract import Run
from evosel.data.limits import FEATURE_LIMITS, INSTANCE_LIMITS
from evosel.data.table import as_table, column_names, match_columns
from evosel.estimators.callbacks import CallbackSupportMixin, FitReport, with_callbacks
from evosel.estimators.training import FOR_SCORER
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
    """An estimator whose `fit` is one call to `select`. Subclasses add `strategy`, `estimator`."""

    scoring: Any = None
    cv: Any = None
    random_state: Any = None
    n_jobs: int | None = None
    progress: bool = False

    _only: ClassVar[str | None] = None
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    @with_callbacks
    def fit(self, X: Any, y: Any, *, groups: Any = None, **fit_params: Any) -> Self:
        """Search for a subset.

        After Ctrl-C the estimator is fitted with the best subset so far, and the interrupt goes on,
        so that a grid search stops too.

        Args:
            X, y: the training table and its target.
            groups: one value a row. Rows of one group never score each other.
            **fit_params: arguments of your model's `fit`, such as `sample_weight` or `eval_set`.
                Give them as you would for the whole table; they are cut to each subset.
        """
        self._check_parameters()
        table = as_table(X)
        self._check_names(table, reset=True)
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        strategy = Strategy.of(self.strategy)
        fit_params, for_callbacks = self._route(fit_params)
        if fit_params and self._model is None and as_fitness(strategy.fitness).estimator is None:
            raise TypeError(
                f"{', '.join(fit_params)} would go to `estimator`, and there is none: "
                "the nearest-neighbour rule takes no fit parameters"
            )
        report = FitReport(self, X, y, for_callbacks)

        def after_generation(run: Run) -> bool:
            if run.generation == 0:
                self._check_search(run, fit_params)
            so_far = partial(self._attributes_so_far, run, table, y, fit_params)
            return report.generation(so_far if run.best else None)

        result = select(
            table,
            y,
            strategy,
            estimator=self._model,
            only=self._only,
            scoring=self.scoring,
            cv=self.cv,
            fit_params=fit_params,
            groups=groups,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            callbacks=after_generation,
            progress=self.progress,
            **{name: getattr(self, name, None) for name in FEATURE_LIMITS + INSTANCE_LIMITS},
        )
        self.__dict__.update(self._attributes(result, table, y, fit_params))
        self.result_ = result
        if result.interrupted:
            raise KeyboardInterrupt
        report.end()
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
        """`groups` is for the search. The rest goes to the model, its scorer and the callbacks."""
        router = super().get_metadata_routing()  # from scikit-learn 1.10, this has the callbacks
        if not isinstance(router, MetadataRouter):
            router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self._model is not None:
            router.add(estimator=self._model, method_mapping=self._fitting_calls("fit"))
        if (scorer := self._routed_scorer()) is not None:
            router.add(scoring=scorer, method_mapping=self._fitting_calls("score"))
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if hasattr(self._model, "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self._model).input_tags.sparse
        return tags

    @property
    def _model(self) -> Any:
        return vars(self)["estimator"]

    def _attributes(self, result: Result, X: Any, y: Any, fit_params: Params) -> Params:
        """The fitted attributes that follow from a result."""
        raise NotImplementedError

    def _attributes_so_far(self, run: Run, X: Any, y: Any, fit_params: Params) -> Params:
        assert run.best is not None
        result = Result.of(run, run.best, "callback")
        return self._attributes(result, X, y, fit_params) | {"result_": result}

    def _check_parameters(self) -> None:
        """Refuse what `select` would take, but this estimator cannot."""

    def _check_search(self, run: Run, fit_params: Params) -> None:
        """Raise now whatever is sure to stop `_attributes` once the search is over."""

    def _fitting_calls(self, callee: str) -> MethodMapping:
        # The Pipeline of scikit-learn 1.7 asks only what `fit_transform` takes.
        calls = MethodMapping().add(caller="fit", callee=callee)
        return calls.add(caller="fit_transform", callee=callee)

    def _routed_scorer(self) -> Any:
        """What says whether the folds' scores get metadata, if the user has told it."""
        if hasattr(self.scoring, "get_metadata_routing"):
            return self.scoring
        if self._model is None or callable(self.scoring):
            return None
        routing = get_routing_for_object(self._model)
        requests = routing.score.requests if hasattr(routing, "score") else {}
        declines = requests.get("sample_weight") is False
        return self._model if declines or routing.consumes("score", ["sample_weight"]) else None

    def _route(self, metadata: Params) -> tuple[Params, Mapping[str, Any]]:
        """`select`'s `fit_params`, and what each hook of the callbacks gets."""
        if not (metadata and get_config()["enable_metadata_routing"]):
            # None means "not given", except where it tells the scorer to do without.
            given = {k: v for k, v in metadata.items() if v is not None or k.startswith(FOR_SCORER)}
            weights = {name: given[name] for name in given.keys() & {"sample_weight"}}
            return given, {"on_fit_task_begin": weights, "on_fit_task_end": weights}
        routed = process_routing(self, "fit", **metadata)
        fit_params = dict(routed.get("estimator", {}).get("fit", {}))
        if "scoring" in routed:
            # The scorer's own request decides, and not the rule that training weights also score.
            for_scorer = {"sample_weight": None, **routed["scoring"]["score"]}
            fit_params |= {FOR_SCORER + name: value for name, value in for_scorer.items()}
        return fit_params, routed.get("callback", {})

    def _new_rows(self, X: Any) -> Any:
        """`X` as a table with the training columns in their order, or with only the kept ones."""
        check_is_fitted(self)
        table, trained_on = as_table(X), self.result_.columns
        names, kept = column_names(table), self.result_.feature_names
        if hasattr(table, "columns") and len(names) == len(kept) < len(trained_on):
            position_of = {name: position for position, name in enumerate(names)}
            if position_of.keys() == set(kept) and len(position_of) == len(kept):
                return table.iloc[:, [position_of[name] for name in kept]]
        # scikit-learn goes over the names one by one, which takes most of a call on a wide table.
        if not hasattr(self, "feature_names_in_") or names != trained_on:
            self._check_names(table, reset=False)
        return match_columns(table, trained_on, "X")

    def _check_names(self, table: Any, reset: bool) -> None:
        """scikit-learn's check of the columns. It knows only text as names, so it sees no other."""
        has_text_names = all(type(name) is str for name in column_names(table))
        seen = table if has_text_names else np.empty((1, table.shape[1]))
        validate_data(self, seen, skip_check_array=True, reset=reset)
