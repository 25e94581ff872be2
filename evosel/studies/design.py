"""A study's variants, and the differences between them that are worth testing."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

BASE = "base"
NO_SELECTION, RANDOM_SEARCH = "no selection", "random search"


@dataclass(frozen=True)
class Variant:
    """One of the methods that a study compares.

    Attributes:
        levels: its label on each factor.
        baselines: the names of the baselines that share its classifier.
    """

    name: str
    levels: dict[str, Any]
    baselines: Sequence[str] = ()
    is_baseline: bool = False


@dataclass(frozen=True)
class Contrast:
    """A paired difference: the mean, over `terms`, of the signed sum of each term's variants."""

    labels: dict[str, Any]
    terms: list[tuple[str, ...]]
    signs: tuple[int, ...] = (1, -1)


@dataclass(frozen=True)
class Design:
    """What a study compares. It holds names only, so it can be stored and read again.

    Attributes:
        variants: every variant, with the baselines last.
        factors: each factor's labels. The first is the one that the others are compared with.
        is_factorial: whether the factors are crossed, and not changed one at a time.
    """

    variants: list[Variant]
    factors: dict[str, list[Any]]
    is_factorial: bool

    @property
    def names(self) -> list[str]:
        """The names of all the variants, baselines included."""
        return [variant.name for variant in self.variants]

    @property
    def contenders(self) -> list[Variant]:
        """The variants that are not baselines."""
        return [variant for variant in self.variants if not variant.is_baseline]

    @property
    def compares_methods(self) -> bool:
        """Whether the study sets whole methods side by side, and varies nothing inside them."""
        return list(self.factors) == ["strategy"]

    @property
    def ranked(self) -> list[str]:
        """The variants that the report ranks.

        If whole methods each have their own random search, those are left out. They are controls
        and not rivals, and so many of them would widen the critical difference.
        """
        random = [
            variant.name
            for variant in self.variants
            if variant.is_baseline and variant.name.startswith(RANDOM_SEARCH)
        ]
        if self.compares_methods and len(random) > 1:
            return [name for name in self.names if name not in random]
        return self.names

    def effects(self) -> list[Contrast]:
        """Each level against its factor's first, with the other factors matched."""
        return [
            self._contrast({factor: level})
            for factor, levels in self.factors.items()
            for level in levels[1:]
        ]

    def interactions(self) -> list[Contrast]:
        """How much a level's effect changes with a level of another factor."""
        if not self.is_factorial:
            return []
        return [
            self._contrast({first: one, second: other})
            for first, second in itertools.combinations(self.factors, 2)
            for one, other in itertools.product(self.factors[first][1:], self.factors[second][1:])
        ]

    def against_baselines(self) -> list[Contrast]:
        """Each variant against the baselines that share its classifier."""
        return [
            _pair(variant.name, baseline)
            for baseline in self.names
            for variant in self.variants
            if baseline in variant.baselines
        ]

    def against(self, control: str) -> list[Contrast]:
        """Every other variant, baselines included, against this one."""
        return [_pair(name, control) for name in self.names if name != control]

    def pairs(self) -> list[Contrast]:
        """Every variant against every earlier one, baselines aside."""
        pairs = itertools.combinations(self.contenders, 2)
        return [_pair(later.name, earlier.name) for earlier, later in pairs]

    def _contrast(self, levels: dict[str, Any]) -> Contrast:
        """The effect of one factor's level, or the interaction of two factors' levels."""
        name_at = {self._place(variant.levels): variant.name for variant in self.contenders}
        firsts = {factor: self.factors[factor][0] for factor in levels}
        corners = [
            dict(zip(levels, labels, strict=True))
            for labels in itertools.product(*zip(levels.values(), firsts.values(), strict=True))
        ]
        terms = [
            tuple(name_at[self._place(variant.levels | corner)] for corner in corners)
            for variant in self.contenders
            if levels.items() <= variant.levels.items()
        ]
        labels = {
            "factor": " x ".join(levels),
            "level": " x ".join(map(str, levels.values())),
            "against": " x ".join(map(str, firsts.values())),
        }
        return Contrast(labels, terms, (1, -1) if len(levels) == 1 else (1, -1, -1, 1))

    def _place(self, levels: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(levels[factor] for factor in self.factors)


def _pair(variant: str, against: str) -> Contrast:
    return Contrast({"variant": variant, "against": against}, [(variant, against)])
