"""From the factors that a study varies to its variants, and the contrasts between them."""

import dataclasses
import inspect
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosel.evolution.run import Run
from evosel.fingerprint import fingerprint
from evosel.parameters import signature_of
from evosel.strategy.slots import HALVES
from evosel.strategy.strategy import SLOTS, STOPS, Strategy
from evosel.studies.trial import SEARCH_OPTIONS, Recipe
from evosel.text import suggest

DESIGNS = ("factorial", "one_at_a_time")
BASELINES = ("no_selection", "random_search")
BASE = "base"

_LONGEST_LABEL = 80


@dataclass(frozen=True)
class Variant:
    """One recipe of a study.

    Attributes:
        levels: its label on each factor.
        stops: the stopping rules that are its levels, which the common budget must respect.
    """

    name: str
    levels: dict[str, Any]
    recipe: Recipe
    stops: dict[str, Any]
    is_baseline: bool = False


@dataclass(frozen=True)
class Contrast:
    """A paired difference: the mean, over `terms`, of the signed sum of each term's variants."""

    labels: dict[str, Any]
    terms: list[tuple[str, ...]]
    signs: tuple[int, ...] = (1, -1)


class Design:
    """A study's variants, with the baselines last.

    Attributes:
        base: the recipe that sets the budget and the baselines.
        factors: each factor's labels. The first is the one that the others are compared with.
    """

    def __init__(
        self,
        strategy: Any,
        vary: Mapping[str, Any] | None,
        design: str,
        baselines: Iterable[str] | bool,
        options: Mapping[str, Any],
    ) -> None:
        if design not in DESIGNS:
            raise ValueError(f"unknown design {design!r}.{suggest(design, DESIGNS)}")
        if not isinstance(vary, Mapping | None):
            raise TypeError(f"vary must be a dict from factors to lists of levels, not {vary!r}")
        vary = dict(vary or {})
        if isinstance(strategy, list | tuple):
            if "strategy" in vary:
                raise ValueError("give several strategies as a list or in vary, not both")
            vary = {"strategy": strategy} | vary
        self._levels = {factor: _labelled(factor, levels) for factor, levels in vary.items()}
        if "strategy" in vary:
            strategy = next(iter(self._levels["strategy"].values()))
        self.base = Recipe(Strategy.of(strategy), options)
        self.is_factorial = design == "factorial"
        self.factors = {factor: list(levels) for factor, levels in self._levels.items()}
        self.variants = self._crossed() if self.is_factorial else self._one_at_a_time()
        self.variants += self._baselines(baselines)
        if len({variant.name for variant in self.variants}) < len(self.variants):
            raise ValueError("two variants have one name; give the levels other labels")

    def effects(self) -> list[Contrast]:
        """Each level against its factor's first, with the other factors matched."""
        return [self._contrast({f: level}) for f, ls in self.factors.items() for level in ls[1:]]

    def interactions(self) -> list[Contrast]:
        """How much a level's effect changes with a level of another factor."""
        pairs = itertools.combinations(self.factors, 2) if self.is_factorial else ()
        return [
            self._contrast({first: one, second: other})
            for first, second in pairs
            for one, other in itertools.product(self.factors[first][1:], self.factors[second][1:])
        ]

    def against_baselines(self) -> list[Contrast]:
        """Each variant against the baselines that share its classifier."""
        return [
            _pair(variant, baseline)
            for baseline in self.variants
            for variant in self.variants
            if baseline.is_baseline and not variant.is_baseline
            if baseline.levels.items() <= variant.levels.items()
        ]

    def pairs(self) -> list[Contrast]:
        """Every variant against every earlier one, baselines aside."""
        own = [variant for variant in self.variants if not variant.is_baseline]
        return [_pair(later, earlier) for earlier, later in itertools.combinations(own, 2)]

    def _contrast(self, levels: dict[str, Any]) -> Contrast:
        names = {tuple(v.levels.values()): v.name for v in self.variants if not v.is_baseline}
        firsts = {factor: self.factors[factor][0] for factor in levels}
        corners = list(itertools.product(*((levels[f], firsts[f]) for f in levels)))
        terms = []
        for variant in self.variants:
            if not variant.is_baseline and levels.items() <= variant.levels.items():
                moved = (variant.levels | dict(zip(levels, at, strict=True)) for at in corners)
                terms.append(tuple(names[tuple(each.values())] for each in moved))
        labels = {"factor": [*levels], "level": [*levels.values()], "against": [*firsts.values()]}
        joined = {name: " x ".join(map(str, parts)) for name, parts in labels.items()}
        return Contrast(joined, terms, (1, -1) if len(levels) == 1 else (1, -1, -1, 1))

    def _crossed(self) -> list[Variant]:
        return [
            self._variant(dict(zip(self.factors, labels, strict=True)))
            for labels in itertools.product(*self.factors.values())
        ]

    def _one_at_a_time(self) -> list[Variant]:
        base, others = self._variant({}), []
        own = dict.fromkeys(self.factors, BASE)
        for factor, labels in self.factors.items():
            for label in labels:
                variant = self._variant({factor: label})
                if own[factor] == BASE and fingerprint(variant.recipe) == fingerprint(base.recipe):
                    own[factor] = label
                elif label == BASE:
                    raise ValueError(f"vary.{factor}: the label {BASE!r} is the base strategy's")
                else:
                    others.append(variant)
            self.factors[factor] = [own[factor], *(x for x in labels if x != own[factor])]
        return [dataclasses.replace(v, levels=own | v.levels) for v in (base, *others)]

    def _variant(self, labels: dict[str, Any]) -> Variant:
        changes = {factor: self._levels[factor][label] for factor, label in labels.items()}
        name = ", ".join(
            str(label) if factor == "strategy" else f"{factor}={label}"
            for factor, label in labels.items()
        )
        options = {key: changes.pop(key) for key in SEARCH_OPTIONS if key in changes}
        try:
            strategy = Strategy.of(changes.pop("strategy", self.base.strategy)).replace(**changes)
            recipe = Recipe(strategy, {**self.base.options, **options})
        except (ValueError, TypeError) as error:
            raise ValueError(f"vary ({name}): {error}") from error
        return Variant(name or BASE, labels, recipe, {k: changes[k] for k in STOPS if k in changes})

    def _baselines(self, wanted: Iterable[str] | bool) -> list[Variant]:
        if isinstance(wanted, bool):
            wanted = BASELINES if wanted else ()
        wanted = [wanted] if isinstance(wanted, str) else list(wanted)
        for kind in wanted:
            if kind not in BASELINES:
                raise ValueError(f"unknown baseline {kind!r}.{suggest(kind, BASELINES)}")
        # A baseline is fair only with the same classifier, so each classifier gets its own.
        models = {
            v.levels.get("estimator"): v.recipe.options.get("estimator") for v in self.variants
        }
        blind = self.base.strategy.replace(
            selection="random_pair_truncation", crossover=None, mutation=redraw, improvement=None
        )
        recipes = {
            "no_selection": Recipe(Strategy(scaling=blind.scaling), {}, selects=False),
            "random_search": Recipe(blind, self.base.options),
        }
        baselines = []
        for kind, (label, model) in itertools.product(dict.fromkeys(wanted), models.items()):
            training = {"estimator": model, "fit_params": self.base.options.get("fit_params")}
            recipe = dataclasses.replace(
                recipes[kind], options={**recipes[kind].options, **training}
            )
            levels = {} if label is None else {"estimator": label}
            name = kind.replace("_", " ") + ("" if label is None else f", estimator={label}")
            baselines.append(Variant(name, levels, recipe, self.variants[0].stops, True))
        return baselines


def redraw(genomes: np.ndarray, rng: np.random.Generator, run: Run) -> np.ndarray:
    """The mutation of random search: each genome is drawn afresh, as the first ones were."""
    return run.toolbox.initialize_batch(len(genomes))


def label_of(level: Any) -> Any:
    """A number or text as it is; anything else as a short text that is the same in every run."""
    if isinstance(level, np.generic):
        level = level.item()
    if isinstance(level, str | int | float):
        return level
    if level is None:
        return "none"
    if isinstance(level, Strategy):
        return "strategy"
    if inspect.isroutine(level) or inspect.isclass(level):
        return level.__name__.strip("<>")
    if isinstance(level, Mapping):
        shown = dict(level)
        name = shown.pop("name", None) or shown.pop("preset", "")
    elif dataclasses.is_dataclass(level) and not hasattr(level, "get_params"):
        name, defaults = type(level).__name__, signature_of(type(level))
        values = {key: getattr(level, key, None) for key in defaults}
        shown = {key: item for key, item in values.items() if not _is_same(item, defaults[key])}
    else:
        text = " ".join(repr(level).split())
        return type(level).__name__ if " at 0x" in text or len(text) > _LONGEST_LABEL else text
    inside = ", ".join(f"{key}={label_of(item)}" for key, item in shown.items())
    return f"{name}({inside})" if inside else name


def _is_same(value: Any, default: Any) -> bool:
    return value == default if isinstance(value, int | float) else repr(value) == repr(default)


def _labelled(factor: str, levels: Any) -> dict[Any, Any]:
    known = [*Strategy().get_params(deep=False), *HALVES, "strategy", *SEARCH_OPTIONS]
    root, inner, _ = str(factor).partition("__")
    if root not in known or (inner and root not in (*SLOTS, *HALVES)):
        raise ValueError(f"vary has the unknown factor {factor!r}.{suggest(factor, known)}")
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise ValueError(f"vary.{factor} must be a list of levels, or a dict of labelled ones")
    if isinstance(levels, set | frozenset):
        levels = sorted(levels, key=repr)
    labelled: dict[Any, Any] = dict(levels) if isinstance(levels, Mapping) else {}
    for level in () if isinstance(levels, Mapping) else levels:
        first = label_of(level)
        numbered = (first, *(f"{first} #{n}" for n in range(2, len(labelled) + 2)))
        labelled[next(label for label in numbered if label not in labelled)] = level
    if not labelled:
        raise ValueError(f"vary.{factor} has no levels")
    return labelled


def _pair(variant: Variant, against: Variant) -> Contrast:
    labels = {"variant": variant.name, "against": against.name}
    return Contrast(labels, [(variant.name, against.name)])
