"""The hooks through which every component is registered. They run once, at set-up.

Each returns a dict from names to factories: a class, or a function whose parameters all have
defaults. A ready component (an object, or a plain function) will do in a factory's place.
`evosel.contract` says what each kind of component takes and returns.
"""

# mypy: disable-error-code="empty-body"
from collections.abc import Mapping
from typing import Any

import pluggy

from evosel import contract
from evosel.contract import Offers

hookspec = pluggy.HookspecMarker("evosel")
hookimpl = pluggy.HookimplMarker("evosel")


@hookspec
def evosel_algorithms() -> Offers[contract.AlgorithmFunction]:
    """Algorithms, each of which makes one generation from the last."""


@hookspec
def evosel_encodings() -> Offers[contract.Encoding]:
    """Encodings, which say what a genome's bits mean."""


@hookspec
def evosel_initializations() -> Offers[contract.Initialization]:
    """Initializations, which make the first generation."""


@hookspec
def evosel_selections() -> Offers[Any]:
    """Selection schemes: each is a `Scheme`, a mating and a survival under one name."""


@hookspec
def evosel_matings() -> Offers[contract.Mating]:
    """Matings, which choose the parents."""


@hookspec
def evosel_survivals() -> Offers[contract.Survival]:
    """Survivals, which choose the next generation from the parents and their children."""


@hookspec
def evosel_crossovers() -> Offers[contract.Crossover]:
    """Crossovers, which make two children from two parents."""


@hookspec
def evosel_mutations() -> Offers[contract.Mutation]:
    """Mutations, which change each child."""


@hookspec
def evosel_improvements() -> Offers[contract.Improvement]:
    """Improvements, which run a local search on each new genome."""


@hookspec
def evosel_fitnesses() -> Offers[contract.Fitness | contract.FitnessFunction]:
    """Fitnesses, which score subsets."""


@hookspec
def evosel_fast_scorers() -> Mapping[str, contract.FastScorerMaker]:
    """Fast scorers: each is a function that is asked whether it can score the user's model."""


@hookspec
def evosel_adaptations() -> Offers[contract.Adaptation]:
    """Adaptations, which fill a strategy's open fields once the table is known."""


@hookspec
def evosel_presets() -> Offers[Any]:
    """Presets: each is a `Strategy`."""


@hookspec
def evosel_datasets() -> Offers[tuple[Any, Any]]:
    """Data sets: each is a pair `(X, y)`."""


@hookspec
def evosel_upgrade_strategy(data: dict[str, Any], version: int) -> None:
    """Rewrite, in place, what a strategy file of an earlier format says about your components."""


# The hook that offers each kind of component.
HOOKS = {
    "algorithm": "evosel_algorithms",
    "encoding": "evosel_encodings",
    "initialization": "evosel_initializations",
    "selection": "evosel_selections",
    "mating": "evosel_matings",
    "survival": "evosel_survivals",
    "crossover": "evosel_crossovers",
    "mutation": "evosel_mutations",
    "improvement": "evosel_improvements",
    "fitness": "evosel_fitnesses",
    "fast_scorer": "evosel_fast_scorers",
    "adaptation": "evosel_adaptations",
    "preset": "evosel_presets",
    "dataset": "evosel_datasets",
}
HOOK_NAMES = (*HOOKS.values(), "evosel_upgrade_strategy")
