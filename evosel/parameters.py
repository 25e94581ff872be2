"""Reads and changes the parameters of any component: dataclass, estimator, object or function."""

import dataclasses
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from types import FunctionType
from typing import Any

from evosel.text import suggest

REQUIRED = inspect.Parameter.empty


def signature_of(function: Any) -> dict[str, Any]:
    """The named parameters of a callable, with their defaults or `REQUIRED`."""
    if inspect.ismethod(function):
        return dict(_signature(function.__func__)[1:])
    if type(function) is FunctionType or issubclass(type(function), type):
        return dict(_signature(function))
    if inspect.isfunction(type(function).__call__):
        return dict(_signature(type(function).__call__)[1:])
    return dict(_signature.__wrapped__(function))


@lru_cache(maxsize=256)
def _signature(function: Any) -> list[tuple[str, Any]]:
    # An annotation may name a type that is imported only for type checkers.
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    return [
        (p.name, p.default) for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def takes_any_parameter(factory: Any) -> bool:
    """Whether a class or function written in Python has `**keywords` in its signature."""
    function = factory.__init__ if inspect.isclass(factory) else factory
    return inspect.isfunction(function) and bool(
        function.__code__.co_flags & inspect.CO_VARKEYWORDS
    )


def parameters_of(component: Any) -> dict[str, Any]:
    """The component's own parameters and their values."""
    if inspect.isclass(component):
        return {}
    if hasattr(component, "get_params"):
        return component.get_params(deep=False)
    if dataclasses.is_dataclass(component):
        return {f.name: getattr(component, f.name) for f in dataclasses.fields(component) if f.init}
    if inspect.isfunction(component) or isinstance(component, partial):
        return {
            name: default
            for name, default in signature_of(component).items()
            if default is not REQUIRED and name not in ("problem", "run", "floor")
        }
    if not inspect.isfunction(type(component).__init__) or not _is_part(component):
        return {}
    names = signature_of(type(component))
    return {name: getattr(component, name) for name in names if hasattr(component, name)}


def nested_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters with those of their values, as `outer__inner`."""
    nested = dict(parameters)
    for name, value in parameters.items():
        if hasattr(value, "get_params") and not inspect.isclass(value):
            inner = value.get_params()
        else:
            inner = nested_parameters(parameters_of(value))
        nested.update({f"{name}__{key}": item for key, item in inner.items()})
    return nested


def with_parameters(component: Any, changes: Mapping[str, Any]) -> Any:
    """A new component with these changes, so that its checks run again. Keys may be nested."""
    if not changes:
        return component
    if hasattr(component, "__sklearn_tags__"):
        return component.__sklearn_clone__().set_params(**changes)
    values = parameters_of(component)
    direct, nested = split_changes(changes)
    for name in [*direct, *nested]:
        if name not in values and not takes_any_parameter(type(component)):
            raise ValueError(f"{component!r} has no parameter {name!r}.{suggest(name, values)}")
    if inspect.isfunction(component) or isinstance(component, partial):
        rebuild: Any = partial(partial, component)
    else:
        rebuild = type(component)
    if direct:  # first, so that nested changes reach a part that was given by name
        component = rebuild(**{**values, **direct})
    if not nested:
        return component
    values = parameters_of(component)
    inner = {name: with_parameters(values[name], nested[name]) for name in nested}
    return rebuild(**{**values, **inner})


def split_changes(changes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The changes to own parameters, and those inside each parameter (`outer__inner`)."""
    direct: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in changes.items():
        name, _, inner = key.partition("__")
        if inner:
            nested.setdefault(name, {})[inner] = value
        else:
            direct[name] = value
    return direct, nested


def supply(component: Callable[..., Any], **offered: Any) -> Callable[..., Any]:
    """The component with those of the offered arguments that it asks for by name."""
    signature = signature_of(component)
    wanted = {name: value for name, value in offered.items() if name in signature}
    return partial(component, **wanted) if wanted else component


def _is_part(value: Any) -> bool:
    return callable(value) or hasattr(value, "bind") or hasattr(value, "get_n_splits")
