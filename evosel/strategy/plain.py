"""Components and models as names, numbers and text, for TOML and JSON files.

TOML has no null, so None is the text "none". A scikit-learn estimator or splitter is a table whose
`model` is its class name; a file can name no other code, and can set nothing that reads or
writes the disk.
"""

import json
import os
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from evosel.atomic import write_atomically
from evosel.parameters import parameters_of, signature_of
from evosel.strategy.auto import Auto
from evosel.strategy.registry import registered_as
from evosel.strategy.slots import HALVES, Scheme
from evosel.text import suggest

FORMAT = 2

# The one text value of each such parameter that leaves the disk alone.
_HARMLESS = {"memory": "none", "input": "content"}


def component_to_plain(kind: str, component: Any) -> Any:
    """A registered component as its name, or as a dict of `name` and parameters."""
    if component is None:
        return "none"
    if isinstance(component, Auto):
        parameters = {
            key: component_to_plain(key, value) if key in HALVES else to_plain(value)
            for key, value in component.parameters.items()
        }
        return {"name": "auto", **parameters} if parameters else "auto"
    offer = registered_as(kind, component)
    if isinstance(component, Scheme):
        halves = {half: component_to_plain(half, getattr(component, half)) for half in HALVES}
        named = offer is not None and parameters_of(component).keys() == halves.keys()
        return {"name": offer.name, **halves} if offer and named else halves
    if offer is None:
        raise ValueError(
            f"the {kind} {component!r} has no registered name, so it cannot be written as text; "
            "register it first, with evosel.register"
        )
    parameters = {
        # A component may hold another of its kind, as `islands` holds an algorithm.
        key: component_to_plain(kind, value) if key == kind else to_plain(value)
        for key, value in parameters_of(component).items()
    }
    return {"name": offer.name, **parameters} if parameters else offer.name


def to_plain(value: Any) -> Any:
    """A parameter's value in plain types."""
    if value is None:
        return "none"
    if isinstance(value, np.ndarray | np.generic):
        return to_plain(value.tolist())
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if type(value).__module__.startswith("sklearn.") and known_models().get(type(value).__name__):
        defaults = signature_of(type(value))
        changed = {
            name: item
            for name, item in parameters_of(value).items()
            if repr(item) != repr(defaults.get(name))
        }
        return {"model": type(value).__name__, **to_plain(changed)}
    raise ValueError(f"{value!r} cannot be written as plain text")


def from_plain(value: Any) -> Any:
    """The inverse of `to_plain`. Anything that is not plain passes through."""
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if not isinstance(value, dict):
        return None if isinstance(value, str) and value == "none" else value
    is_model = "name" not in value and isinstance(value.get("model"), str)
    _refuse_disk_access({k: item for k, item in value.items() if is_model or "__" in str(k)})
    items = {key: from_plain(item) for key, item in value.items()}
    if not is_model:
        return items
    name = items.pop("model")
    if (model := known_models().get(name)) is None:
        raise ValueError(f"scikit-learn has no model {name!r}.{suggest(name, known_models())}")
    known = signature_of(model)
    for key, item in items.items():
        if key not in known:
            raise ValueError(f"{name} has no parameter {key!r}.{suggest(key, known)}")
        if isinstance(item, list) and isinstance(known[key], tuple):
            items[key] = tuple(item)
    return model(**items)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The table in a .toml or .json file."""
    parse: Any = json.loads if _is_json(path) else tomllib.loads
    try:
        data = parse(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    if not isinstance(data, dict):
        raise ValueError(f"{path} must hold one object with named settings")
    return data


def write(data: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a .toml or .json file."""
    text = json.dumps(data, indent=2) + "\n" if _is_json(path) else tomli_w.dumps(data)
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _refuse_disk_access(value: Any, parameter: str = "") -> None:
    """Refuse, at any depth, the parameters with which scikit-learn's models use the disk.

    `memory` writes and loads pickles in a folder, and a vectorizer's `input` opens the files that
    the table's cells name.
    """
    if isinstance(value, dict):
        for key, item in value.items():
            # The keys under `memory` can be labels of its levels, in a study.
            _refuse_disk_access(
                item, parameter if parameter in _HARMLESS else str(key).rpartition("__")[2]
            )
    elif isinstance(value, list):
        for item in value:
            _refuse_disk_access(item, parameter)
    elif parameter in _HARMLESS and isinstance(value, str) and value != _HARMLESS[parameter]:
        raise ValueError(
            f"{parameter}={value!r} would make a model use the disk, which a strategy or study "
            "file may not do; build that model in Python"
        )


def _is_json(path: str | os.PathLike[str]) -> bool:
    if (suffix := Path(path).suffix.lower()) not in (".toml", ".json"):
        raise ValueError(f"{path} must end in .toml or .json")
    return suffix == ".json"


@cache
def known_models() -> dict[str, Any]:
    """The scikit-learn estimators and splitters that a file may name."""
    from sklearn import model_selection
    from sklearn.utils import all_estimators

    splitters = {n: c for n, c in vars(model_selection).items() if hasattr(c, "get_n_splits")}
    return dict(all_estimators()) | splitters
