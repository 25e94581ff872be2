"""From the factors that a study varies to the method that each variant runs."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evosel.adapters import as_fitness
from evosel.fingerprint import fingerprint
from evosel.parameters import parameters_of, signature_of
from evosel.strategy.slots import HALVES
from evosel.strategy.strategy import SLOTS, STOPS, Strategy
from evosel.studies.design import BASE
from evosel.studies.trials.methods import SEARCH_OPTIONS, Classifier, Method, Search, check_options
from evosel.studies.trials.naming import label_of
from evosel.studies.trials.outside import Outside, final_estimator, is_outside_method
from evosel.text import suggest

DESIGNS = ("factorial", "one_at_a_time")
_FACTORS_OF_OUTSIDE_METHODS = ("estimator", "fit_params", "scaling", "metric")


@dataclass(frozen=True)
class PlannedVariant:
    """A variant with what it runs.

    Attributes:
        levels: its label on each factor.
        base: for a search, the same job with its strategy as it was before any factor changed it.
        stops: the stopping rules among its levels, which the common budget must respect.
    """

    name: str
    levels: dict[str, Any]
    method: Method
    base: Search | None = None
    stops: dict[str, Any] = field(default_factory=dict)


class Variants:
    """The variants that `ablate`'s arguments describe, without the baselines.

    Attributes:
        factors: each factor's labels. The first is the one that the others are compared with.
        planned: the variants.
    """

    def __init__(
        self,
        strategy: Any,
        vary: Mapping[str, Any] | None,
        design: str,
        options: Mapping[str, Any],
        has_scoring: bool,
    ) -> None:
        if design not in DESIGNS:
            raise ValueError(f"unknown design {design!r}.{suggest(design, DESIGNS)}")
        if not isinstance(vary, Mapping | None):
            raise TypeError(f"vary must be a dict from factors to lists of levels, not {vary!r}")
        check_options(options)
        vary = dict(vary or {})
        if is_outside_method(strategy):
            strategy = [strategy]
        if isinstance(strategy, list | tuple) or _is_dict_of_methods(strategy):
            if "strategy" in vary:
                raise ValueError("give several strategies as a list or in vary, not both")
            vary = {"strategy": strategy} | vary
        self._levels = {factor: _labelled(factor, levels) for factor, levels in vary.items()}
        self._methods = list(self._levels.get("strategy", {BASE: strategy}).values())
        if "strategy" not in vary:
            Strategy.of(strategy)  # its own faults should not be blamed on a factor
        self._options, self._has_scoring = options, has_scoring
        self.is_factorial = design == "factorial"
        self.factors = {factor: list(levels) for factor, levels in self._levels.items()}
        self.planned = self._crossed() if self.is_factorial else self._one_at_a_time()

    @property
    def is_regression(self) -> bool:
        """Whether the variants predict a quantity. They must all agree."""
        kinds = {variant.method.classifier.is_regressor for variant in self.planned}
        if len(kinds) > 1:
            raise ValueError("a study cannot mix regressors and classifiers; give one `estimator`")
        return kinds.pop()

    @property
    def prevents_leaks(self) -> bool:
        """Whether the splits keep copies together, as they do unless every strategy says not to."""
        searches = [one.method for one in self.planned if isinstance(one.method, Search)]
        return not searches or any(search.strategy.prevent_leaks for search in searches)

    def _crossed(self) -> list[PlannedVariant]:
        return [
            self._plan(dict(zip(self.factors, labels, strict=True)))
            for labels in itertools.product(*self.factors.values())
        ]

    def _one_at_a_time(self) -> list[PlannedVariant]:
        """The base, and a variant for each level that differs from it."""
        base, others = self._plan({}), []
        own = dict.fromkeys(self.factors, BASE)
        for factor, labels in self.factors.items():
            for label in labels:
                variant = self._plan({factor: label})
                if own[factor] == BASE and fingerprint(variant.method) == fingerprint(base.method):
                    own[factor] = label
                elif label == BASE:
                    raise ValueError(f"vary.{factor}: the label {BASE!r} is the base strategy's")
                else:
                    others.append(variant)
            self.factors[factor] = [own[factor], *(one for one in labels if one != own[factor])]
        return [replace(variant, levels=own | variant.levels) for variant in (base, *others)]

    def _plan(self, labels: dict[str, Any]) -> PlannedVariant:
        changes = {factor: self._levels[factor][label] for factor, label in labels.items()}
        name = ", ".join(
            str(label) if factor == "strategy" else f"{factor}={label}"
            for factor, label in labels.items()
        )
        method = changes.pop("strategy", self._methods[0])
        try:
            if is_outside_method(method):
                return PlannedVariant(name or BASE, labels, self._outside(method, changes))
            options = dict(self._options)
            options |= {key: changes.pop(key) for key in SEARCH_OPTIONS if key in changes}
            strategy, stops = Strategy.of(method), {k: changes[k] for k in STOPS if k in changes}
            search = self._search(strategy.replace(**changes), options)
            return PlannedVariant(
                name or BASE, labels, search, self._search(strategy, options), stops
            )
        except (ValueError, TypeError) as error:
            raise ValueError(f"vary ({name}): {error}") from error

    def _search(self, strategy: Strategy, options: Mapping[str, Any]) -> Search:
        """The search, with the study's `scoring` and `cv` unless they overrule its fitness."""
        search, fitness = Search(strategy, options), strategy.fitness
        receives = {name for name in ("scoring", "cv") if not self._sets_own(fitness, name)}
        # Given folds, a nearest-neighbour fitness would hand its work to the estimator.
        is_for_model = self._has_scoring or options.get("only") or search.classifier.is_regressor
        if not (is_for_model or as_fitness(fitness).uses_estimator):
            receives.discard("cv")
        return replace(search, receives=tuple(sorted(receives)))

    def _sets_own(self, fitness: Any, name: str) -> bool:
        parameters = parameters_of(fitness)
        if name not in parameters:
            return False
        is_default = repr(parameters[name]) == repr(signature_of(type(fitness)).get(name))
        return f"fitness__{name}" in self._levels or not is_default

    def _outside(self, method: Any, changes: dict[str, Any]) -> Outside:
        if unusable := changes.keys() - set(_FACTORS_OF_OUTSIDE_METHODS):
            raise ValueError(
                f"{min(unusable)} is a setting of strategies, not of this method; to compare it "
                "with several variants, list each of them as a whole strategy"
            )
        settings = {**self._options, **self._shared_rule(), **changes}
        estimator = final_estimator(method)
        if estimator is None:
            estimator = settings.get("estimator")
        if estimator is not None:
            return Outside(method, Classifier(estimator, settings.get("fit_params")))
        rule = Strategy(scaling=settings["scaling"], metric=settings["metric"])
        return Outside(method, Classifier(scaling=rule.scaling, metric=rule.metric))

    def _shared_rule(self) -> dict[str, Any]:
        """Outside methods get the strategies' scaling and metric if those agree, else the usual."""
        strategies = [Strategy.of(one) for one in self._methods if not is_outside_method(one)]
        rule = {}
        for name in "scaling", "metric":
            used = {strategy.table_settings()[name] for strategy in strategies}
            rule[name] = used.pop() if len(used) == 1 else getattr(Classifier(), name)
        return rule


def _is_dict_of_methods(strategy: Any) -> bool:
    """Whether this labels several methods, and is not one strategy's plain form."""
    if not isinstance(strategy, Mapping) or not strategy:
        return False
    keys_of_a_strategy = {*Strategy().get_params(deep=False), *HALVES, "preset", "format"}
    return not any(str(key).partition("__")[0] in keys_of_a_strategy for key in strategy)


def _labelled(factor: str, levels: Any) -> dict[Any, Any]:
    """A factor's levels by their labels. Levels that would share a label are numbered."""
    known = [*Strategy().get_params(deep=False), *HALVES, "strategy", *SEARCH_OPTIONS]
    root, inner, _ = str(factor).partition("__")
    if root not in known or (inner and root not in (*SLOTS, *HALVES)):
        raise ValueError(f"vary has the unknown factor {factor!r}.{suggest(factor, known)}")
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise ValueError(f"vary.{factor} must be a list of levels, or a dict of labelled ones")
    if isinstance(levels, set | frozenset):
        levels = sorted(levels, key=repr)
    pairs = levels.items() if isinstance(levels, Mapping) else ((one, one) for one in levels)
    labelled: dict[Any, Any] = {}
    for name, level in pairs:
        label = first = label_of(name)
        for number in itertools.count(2):
            if label not in labelled:
                break
            label = f"{first} #{number}"
        labelled[label] = level
    if not labelled:
        raise ValueError(f"vary.{factor} has no levels")
    return labelled
