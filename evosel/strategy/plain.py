"""Components and models as names, numbers and text, for TOML and JSON files.

TOML has no null, so None is the text "none". A scikit-learn estimator or splitter is a table whose
`model` is its class name; a file can name no other code.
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
from evosel.strategy.registry import registered_as
from evosel.strategy.slots import HALVES, Scheme
from evosel.text import suggest

FORMAT = 1


def component_to_plain(kind: str, component: Any) -> Any:
    """A registered component as its name, or as a dict of `name` and parameters."""
    if component is None:
        return "none"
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
    parameters = to_plain(parameters_of(component))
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
    if type(value).__module__.startswith("sklearn.") and _models().get(type(value).__name__):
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
    items = {key: from_plain(item) for key, item in value.items()}
    if "name" in items or not isinstance(name := items.get("model"), str):
        return items
    del items["model"]
    if (model := _models().get(name)) is None:
        raise ValueError(f"scikit-learn has no model {name!r}.{suggest(name, _models())}")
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


def _is_json(path: str | os.PathLike[str]) -> bool:
    if (suffix := Path(path).suffix.lower()) not in (".toml", ".json"):
        raise ValueError(f"{path} must end in .toml or .json")
    return suffix == ".json"


@cache
def _models() -> dict[str, Any]:
    from sklearn import model_selection
    from sklearn.utils import all_estimators

    splitters = {n: c for n, c in vars(model_selection).items() if hasattr(c, "get_n_splits")}
    return dict(all_estimators()) | splitters
