"""Turns what a user puts in a slot, a name or an object, into a component."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evosel.adapters import SurvivalAbilities
from evosel.parameters import REQUIRED, signature_of, takes_any_parameter, with_parameters
from evosel.strategy.registry import lookup
from evosel.text import suggest

HALVES = ("mating", "survival")
OPTIONAL_SLOTS = ("crossover", "mutation", "improvement", "adaptation")


@dataclass
class Scheme:
    """A selection scheme: who mates, and who survives. Each half is a name or an object."""

    mating: Any = "random_pairs"
    survival: Any = "truncation"

    def __post_init__(self) -> None:
        self.mating = make_component("mating", self.mating)
        self.survival = make_component("survival", self.survival)


def make_component(kind: str, spec: Any) -> Any:
    """Return a component for its name, a dict of `name` and parameters, its class or itself."""
    if kind in OPTIONAL_SLOTS and (spec is None or (isinstance(spec, str) and spec == "none")):
        return None
    if isinstance(spec, str):
        spec = {"name": spec}
    if isinstance(spec, Mapping):
        parameters = dict(spec)
        if "name" in parameters:
            spec = _build(kind, lookup(kind, parameters.pop("name")).factory, parameters)
        elif kind == "selection":
            spec = _build(kind, Scheme, parameters)
        else:
            raise ValueError(f"the {kind} {parameters} needs a 'name'")
    elif inspect.isclass(spec):
        spec = spec()
    if kind == "preset" or (kind == "selection" and isinstance(spec, Scheme)):
        return spec
    if not (callable(spec) or (kind == "fitness" and hasattr(spec, "bind"))):
        raise TypeError(f"{kind} must be a registered name or a component, not {spec!r}")
    if kind == "selection":  # one half alone gets the partner that leaves the pressure to it
        ranks = SurvivalAbilities.of(spec).ranks
        return Scheme("random_pairs", spec) if ranks else Scheme(spec, "elitism")
    return spec


def _build(kind: str, factory: Any, parameters: dict[str, Any]) -> Any:
    if not (inspect.isclass(factory) or inspect.isfunction(factory)):
        return with_parameters(factory, parameters)
    known = signature_of(factory)
    if inspect.isfunction(factory) and any(default is REQUIRED for default in known.values()):
        return with_parameters(factory, parameters)
    for name in parameters:
        if name not in known and not takes_any_parameter(factory):
            raise ValueError(
                f"the {kind} {factory.__name__} has no parameter {name!r}.{suggest(name, known)}"
            )
    return factory(**parameters)
