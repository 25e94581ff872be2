"""Short texts for a study's levels and settings, which are the same in every process."""

import dataclasses
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from evosel.parameters import signature_of
from evosel.strategy.strategy import Strategy

_LONGEST_LABEL = 80


def label_of(level: Any) -> Any:
    """A number or text as it is, and anything else as a short text."""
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
    if isinstance(level, partial):
        return _as_call(label_of(level.func), level.keywords)
    if isinstance(level, Mapping):
        parameters = dict(level)
        return _as_call(parameters.pop("name", None) or parameters.pop("preset", ""), parameters)
    if dataclasses.is_dataclass(level) and not hasattr(level, "get_params"):
        return _as_call(type(level).__name__, _changed_parameters(level))
    text = " ".join(repr(level).split())
    if " at 0x" not in text and len(text) <= _LONGEST_LABEL:
        return text
    if hasattr(level, "named_steps"):
        return " + ".join(str(label_of(step)) for _, step in level.steps)
    if hasattr(level, "get_params"):
        text = _as_call(type(level).__name__, _changed_parameters(level))
        if len(text) <= _LONGEST_LABEL:
            return text
    return type(level).__name__


def settings_of(strategy: Strategy) -> dict[str, str]:
    """The label of each field that the strategy's algorithm reads."""
    fields, unused = strategy.get_params(deep=False), strategy.unused_fields
    return {name: str(label_of(value)) for name, value in fields.items() if name not in unused}


def _as_call(name: str, parameters: Mapping[str, Any]) -> str:
    inside = ", ".join(f"{key}={label_of(value)}" for key, value in parameters.items())
    return f"{name}({inside})" if inside else name


def _changed_parameters(component: Any) -> dict[str, Any]:
    changed = {}
    for name, default in signature_of(type(component)).items():
        value = getattr(component, name, default)
        is_number = isinstance(value, int | float)
        if value != default if is_number else repr(value) != repr(default):
            changed[name] = value
    return changed
