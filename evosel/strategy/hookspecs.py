"""The hooks through which every component is registered. They run once, at set-up.

Each returns a dict from names to factories: a class, or a function whose parameters all have
defaults. A ready component (an object, or a plain function) will do in a factory's place.

A component may add parameters named `problem` (an `evosel.Problem`) and `run` (an `evosel.Run`)
to the signatures below, and gets them by name.
"""

# mypy: disable-error-code="empty-body"
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("evosel")
hookimpl = pluggy.HookimplMarker("evosel")


@hookspec
def evosel_encodings() -> dict[str, Any]:
    """`encoding(problem) -> Layout`: what a genome's bits mean."""


@hookspec
def evosel_initializations() -> dict[str, Any]:
    """`initialization(shape, rng) -> genomes`: a boolean matrix of that shape."""


@hookspec
def evosel_selections() -> dict[str, Any]:
    """A `Scheme`: a mating and a survival under one name."""


@hookspec
def evosel_matings() -> dict[str, Any]:
    """`mating(population, count, rng) -> rows`: up to `count` parents; neighbours pair up."""


@hookspec
def evosel_survivals() -> dict[str, Any]:
    """`survival(pool, count, rng) -> rows`: `count` of the pool, which is parents then children."""


@hookspec
def evosel_crossovers() -> dict[str, Any]:
    """`crossover(first, second, rng) -> (first, second)`: two children for each pair of rows."""


@hookspec
def evosel_mutations() -> dict[str, Any]:
    """`mutation(genomes, rng) -> genomes`."""


@hookspec
def evosel_improvements() -> dict[str, Any]:
    """`improvement(genomes, rng) -> genomes`: local search on every new genome."""


@hookspec
def evosel_fitnesses() -> dict[str, Any]:
    """`fitness(subsets) -> scores`, or an object whose `bind(problem)` returns such a scorer."""


@hookspec
def evosel_adaptations() -> dict[str, Any]:
    """`adaptation(strategy, problem) -> changes`: the parts and sizes that suit one table."""


@hookspec
def evosel_presets() -> dict[str, Any]:
    """A `Strategy`."""


@hookspec
def evosel_datasets() -> dict[str, Any]:
    """A pair `(X, y)`."""


HOOKS = {
    "encoding": "evosel_encodings",
    "initialization": "evosel_initializations",
    "selection": "evosel_selections",
    "mating": "evosel_matings",
    "survival": "evosel_survivals",
    "crossover": "evosel_crossovers",
    "mutation": "evosel_mutations",
    "improvement": "evosel_improvements",
    "fitness": "evosel_fitnesses",
    "adaptation": "evosel_adaptations",
    "preset": "evosel_presets",
    "dataset": "evosel_datasets",
}
