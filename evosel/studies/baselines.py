"""The baselines of a study. Each variant is compared with those that have its own classifier."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from evosel.contract import Algorithm, Run
from evosel.data.population import Population
from evosel.fingerprint import fingerprint
from evosel.strategy.strategy import STOPS
from evosel.studies.budget import stated_budget
from evosel.studies.design import NO_SELECTION, RANDOM_SEARCH, Design, Variant
from evosel.studies.methods import NoSelection, Search
from evosel.studies.variants import Entrant, Variants
from evosel.text import suggest

BASELINES = ("no_selection", "random_search")

# A baseline, and the variants that are compared with it.
Served = tuple[Entrant, list[Entrant]]


class RandomSearch(Algorithm):
    """Draws every genome afresh, as the first ones were drawn."""

    def __call__(self, population: Population, rng: Generator, run: Run) -> Population:
        return run.evaluate(run.toolbox.initialize_batch(run.strategy.population_size))

    def __repr__(self) -> str:
        return "RandomSearch()"


def with_baselines(
    variants: Variants, wanted: Iterable[str] | bool
) -> tuple[Design, list[Entrant]]:
    """The study's design, and what each of its variants runs, with the baselines last."""
    if isinstance(wanted, bool):
        wanted = BASELINES if wanted else ()
    baselines: list[Served] = []
    for kind in [wanted] if isinstance(wanted, str) else dict.fromkeys(wanted):
        if kind not in BASELINES:
            raise ValueError(f"unknown baseline {kind!r}.{suggest(kind, BASELINES)}")
        make = _without_selection if kind == "no_selection" else _random_searches
        baselines += make(variants.entrants)

    described = []
    for entrant in variants.entrants:
        own = [one.name for one, served in baselines if any(entrant is other for other in served)]
        described.append(Variant(entrant.name, entrant.levels, own))
    described += [Variant(one.name, one.levels, is_baseline=True) for one, _ in baselines]
    design = Design(described, variants.factors, variants.is_factorial)
    if twice := [name for name, count in Counter(design.names).items() if count > 1]:
        raise ValueError(f"two variants are called {twice[0]!r}; give the levels other labels")
    return design, [*variants.entrants, *(baseline for baseline, _ in baselines)]


def _without_selection(entrants: list[Entrant]) -> list[Served]:
    """One for each classifier, named by the settings in which the classifiers differ."""
    groups = _grouped(entrants, lambda entrant: entrant.method.classifier)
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
        baselines.append((Entrant(name, _estimator_level(served), method), served))
    return _with_distinct_names(baselines)


def _random_searches(entrants: list[Entrant]) -> list[Served]:
    """One for each base strategy and classifier, unless two would be the very same search."""
    searches = [entrant for entrant in entrants if entrant.base is not None]
    if not searches:
        return []

    def blind(entrant: Entrant) -> Entrant:
        assert entrant.base is not None and isinstance(entrant.method, Search)
        search = entrant.base
        if fingerprint(search.classifier) != fingerprint(entrant.method.classifier):
            search = entrant.method
        size = entrant.base.strategy.population_size
        strategy = search.strategy.replace(algorithm=RandomSearch(), population_size=size)
        method = replace(search, strategy=strategy)
        return Entrant(RANDOM_SEARCH, {}, method, entrant.base, searches[0].stops)

    def identity(entrant: Entrant) -> Any:
        search: Any = blind(entrant).method
        fields = search.strategy.get_params(deep=False)
        fields = {name: value for name, value in fields.items() if name not in STOPS}
        # A base that states no budget gives its random search what it spends itself.
        spender = None if stated_budget(entrant.base, {}) else entrant.base
        return fields, search.options, spender

    groups, baselines = _grouped(searches, identity), []
    for served in groups:
        name = (
            RANDOM_SEARCH
            if len(groups) == 1
            else f"{RANDOM_SEARCH}, {_what_sets_apart(served, searches)}"
        )
        baseline = replace(blind(served[0]), name=name, levels=_estimator_level(served))
        baselines.append((baseline, served))
    return _with_distinct_names(baselines)


def _grouped(entrants: list[Entrant], identity: Callable[[Entrant], Any]) -> list[list[Entrant]]:
    groups: dict[str, list[Entrant]] = {}
    for entrant in entrants:
        groups.setdefault(fingerprint(identity(entrant)), []).append(entrant)
    return list(groups.values())


def _estimator_level(served: list[Entrant]) -> dict[str, Any]:
    """The user's own label for the estimator, if that is a factor and these variants share it."""
    labels = {entrant.levels.get("estimator") for entrant in served}
    return {"estimator": labels.pop()} if len(labels) == 1 and None not in labels else {}


def _what_sets_apart(served: list[Entrant], everyone: list[Entrant]) -> str:
    """The levels that these variants share and others lack, or else the first of their names."""

    def shared(entrants: list[Entrant]) -> dict[str, Any]:
        levels = entrants[0].levels.items()
        return {f: label for f, label in levels if all(one.levels[f] == label for one in entrants)}

    levels = {f: label for f, label in shared(served).items() if f not in shared(everyone)}
    texts = [str(label) if f == "strategy" else f"{f}={label}" for f, label in levels.items()]
    return ", ".join(texts) or min(entrant.name for entrant in served)


def _with_distinct_names(baselines: list[Served]) -> list[Served]:
    """Where labels cannot tell two baselines apart, each also names a variant that it serves."""
    counts = Counter(baseline.name for baseline, _ in baselines)
    distinct = []
    for baseline, served in baselines:
        if counts[baseline.name] > 1:
            name = f"{baseline.name}, for {min(entrant.name for entrant in served)}"
            baseline = replace(baseline, name=name)
        distinct.append((baseline, served))
    return distinct
