"""The baselines of a study. Each variant is compared with those that have its own classifier."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from numpy.random import Generator

from evosel.contract import Algorithm, Run
from evosel.data.population import Population
from evosel.data.problem import Problem
from evosel.fingerprint import fingerprint
from evosel.strategy.strategy import STOPS, Strategy
from evosel.studies.design import BASE, NO_SELECTION, RANDOM_SEARCH, Design, Variant
from evosel.studies.planning.budget import stated_budget
from evosel.studies.planning.variants import PlannedVariant, Variants
from evosel.studies.trials.methods import NoSelection, Search
from evosel.text import suggest

BASELINES = ("no_selection", "random_search")

# A baseline, and the variants that are compared with it.
Served = tuple[PlannedVariant, list[PlannedVariant]]


class RandomSearch(Algorithm):
    """Draws every genome afresh, as the first ones were drawn."""

    def __call__(self, population: Population, rng: Generator, run: Run) -> Population:
        # A smaller last batch spends the whole budget.
        count = int(min(run.strategy.population_size, run.evaluations_left))
        return run.evaluate(run.toolbox.initialize_batch(count))

    def __repr__(self) -> str:
        return "RandomSearch()"


@dataclass
class ChoicesOf:
    """An adaptation that gives a random search the fitness and the start that `strategy` gets.

    Left to itself, `auto` would take the random search for a stranger's algorithm and start it
    from random bits, and the baseline would then lack more than the evolution.
    """

    strategy: Strategy

    def __call__(self, random_search: Strategy, problem: Problem) -> dict[str, Any]:
        adapted = self.strategy.adapted_to(problem)
        names = "encoding", "fitness", "initialization", "population_size"
        return {name: getattr(adapted, name) for name in names}


def with_baselines(
    variants: Variants, wanted: Iterable[str] | bool, has_budget: bool
) -> tuple[Design, list[PlannedVariant]]:
    """The study's design, and what each of its variants runs, with the baselines last.

    `has_budget` says whether the user gave one budget for every search.
    """
    if isinstance(wanted, bool):
        wanted = BASELINES if wanted else ()
    baselines: list[Served] = []
    for kind in [wanted] if isinstance(wanted, str) else dict.fromkeys(wanted):
        if kind not in BASELINES:
            raise ValueError(f"unknown baseline {kind!r}.{suggest(kind, BASELINES)}")
        if kind == "no_selection":
            baselines += _without_selection(variants.planned)
        else:
            baselines += _random_searches(variants.planned, has_budget)

    described = []
    for variant in variants.planned:
        own = [one.name for one, served in baselines if any(variant is other for other in served)]
        described.append(Variant(variant.name, variant.levels, own))
    described += [Variant(one.name, one.levels, is_baseline=True) for one, _ in baselines]
    design = Design(described, variants.factors, variants.is_factorial)
    if twice := [name for name, count in Counter(design.names).items() if count > 1]:
        raise ValueError(f"two variants are called {twice[0]!r}; give the levels other labels")
    return design, [*variants.planned, *(baseline for baseline, _ in baselines)]


def _without_selection(variants: list[PlannedVariant]) -> list[Served]:
    """One for each classifier, named by the settings in which the classifiers differ."""
    groups = _grouped(variants, lambda variant: variant.method.classifier)
    settings = [served[0].method.classifier.labels | _estimator_level(served) for served in groups]
    differing = [
        name
        for name in ("estimator", "scaling", "metric", "n_neighbors")
        if len({own[name] for own in settings if name in own}) > 1
    ]
    baselines = []
    for served, own in zip(groups, settings, strict=True):
        if served[0].method.classifier.is_neighbors and not _estimator_level(served):
            del own["estimator"]  # it goes without saying
        name = ", ".join([NO_SELECTION, *(f"{key}={own[key]}" for key in differing if key in own)])
        method = NoSelection.beside(served[0].method)
        baselines.append((PlannedVariant(name, _estimator_level(served), method), served))
    return _with_distinct_names(baselines)


def _random_searches(variants: list[PlannedVariant], has_budget: bool) -> list[Served]:
    """One for each base strategy and classifier, unless two would be the very same search."""
    searches = [variant for variant in variants if variant.base is not None]

    def identity(variant: PlannedVariant) -> Any:
        search = _random_search_for(variant)
        fields = search.strategy.get_params(deep=False)
        fields = {name: value for name, value in fields.items() if name not in STOPS}
        if has_budget:  # on one budget, the size of a random batch makes no difference
            return fields | {"population_size": None}, search.options
        # A base that states no budget gives its random search what it spends itself.
        return fields, search.options, None if stated_budget(variant.base, {}) else variant.base

    groups, baselines = _grouped(searches, identity), []
    for served in groups:
        name = RANDOM_SEARCH
        if len(groups) > 1:
            name += _what_sets_apart(served, searches)
        first = min(served, key=lambda variant: variant.name)
        method, levels = _random_search_for(first), _estimator_level(served)
        baseline = PlannedVariant(name, levels, method, first.base, searches[0].stops)
        baselines.append((baseline, served))
    return _with_distinct_names(baselines)


def _random_search_for(variant: PlannedVariant) -> Search:
    """The variant's base with no evolution, or the variant so if it has another classifier."""
    assert variant.base is not None and isinstance(variant.method, Search)
    search = variant.base
    if fingerprint(search.classifier) != fingerprint(variant.method.classifier):
        search = variant.method
    size = variant.base.strategy.population_size
    strategy = search.strategy.replace(algorithm=RandomSearch(), population_size=size)
    if strategy.adaptation is not None:
        strategy = strategy.replace(adaptation=ChoicesOf(search.strategy))
    return replace(search, strategy=strategy)


def _grouped(
    variants: list[PlannedVariant], identity: Callable[[PlannedVariant], Any]
) -> list[list[PlannedVariant]]:
    groups: dict[str, list[PlannedVariant]] = {}
    for variant in variants:
        groups.setdefault(fingerprint(identity(variant)), []).append(variant)
    return list(groups.values())


def _estimator_level(served: list[PlannedVariant]) -> dict[str, Any]:
    """The user's own label for the estimator, if that is a factor and these variants share it."""
    labels = {variant.levels.get("estimator") for variant in served}
    return {"estimator": labels.pop()} if len(labels) == 1 and None not in labels else {}


def _what_sets_apart(served: list[PlannedVariant], everyone: list[PlannedVariant]) -> str:
    """The end of a baseline's name: the levels that only its variants share, or their names."""
    if any(variant.name == BASE for variant in served) and not _estimator_level(served):
        return ""
    common = _shared_levels(everyone)
    levels = {
        factor: label
        for factor, label in _shared_levels(served).items()
        if factor not in common and (label != BASE or factor == "estimator")
    }
    if not levels:
        return f" for {min(variant.name for variant in served)} and {len(served) - 1} more"
    strategy = f" for {levels.pop('strategy')}" if "strategy" in levels else ""
    return strategy + "".join(f", {factor}={label}" for factor, label in levels.items())


def _shared_levels(variants: list[PlannedVariant]) -> dict[str, Any]:
    return {
        factor: label
        for factor, label in variants[0].levels.items()
        if all(variant.levels[factor] == label for variant in variants)
    }


def _with_distinct_names(baselines: list[Served]) -> list[Served]:
    """Where labels cannot tell two baselines apart, each also names a variant that it serves."""
    counts = Counter(baseline.name for baseline, _ in baselines)
    distinct = []
    for baseline, served in baselines:
        if counts[baseline.name] > 1:
            name = f"{baseline.name}, for {min(variant.name for variant in served)}"
            baseline = replace(baseline, name=name)
        distinct.append((baseline, served))
    return distinct
