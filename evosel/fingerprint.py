"""Digests of data and settings, so that stored work is reused only for the very same job."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_SCALARS = (str, bytes, int, float, complex, type(None), range, slice, type(...))


def fingerprint(value: Any) -> str:
    """A digest of tables, components, models and containers of them, the same in any process.

    Code in an installed package counts by its name. The user's own scripts and notebooks change
    from run to run, so their code counts by its bytecode, and by the global values that it reads.
    That does not catch every edit, so studies ask for more before they reuse a run.

    Checkpoints hold these digests: a change to what is digested would orphan them.
    """
    digest = hashlib.sha256()
    for part in _parts(value, ()):
        digest.update(part.encode(errors="backslashreplace") if isinstance(part, str) else part)
        digest.update(b"\0")
    return digest.hexdigest()[:32]


def definitions(value: Any) -> list[Any]:
    """The classes and functions that the value is made of, without looking inside them."""
    found, waiting = [], [value]
    seen = {}  # holding each item keeps its id from being used again
    while waiting:
        item = waiting.pop()
        if isinstance(item, (*_SCALARS, np.generic, np.ndarray)) or id(item) in seen:
            continue
        seen[id(item)] = item
        if hasattr(item, "__qualname__") and not inspect.ismethod(item):
            found.append(item)
        else:
            waiting += _contents(item)
    return found


def counts_by_bytecode(value: Any) -> bool:
    """Whether the value holds code whose digest changes with the version of Python."""
    return not all(map(_counts_by_name, definitions(value)))


def is_installed(definition: Any) -> bool:
    """Whether a class, function or module belongs to Python, evosel or an installed package."""
    name = definition.__name__ if inspect.ismodule(definition) else _module_of(definition)
    package = name.partition(".")[0]
    source = getattr(sys.modules.get(name), "__file__", None) or ""
    is_known = package in ("evosel", "evosel_plugins", *sys.stdlib_module_names)
    return (is_known or "-packages" in source) and name != "__main__"


def _counts_by_name(definition: Any) -> bool:
    return is_installed(definition) and "<" not in definition.__qualname__


def _module_of(definition: Any) -> str:
    return getattr(definition, "__module__", None) or ""


def _parts(value: Any, outer: tuple[int, ...]) -> Iterator[Any]:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _SCALARS):
        yield repr(value)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield f"{value.dtype.name}{value.shape}"
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif id(value) not in outer:
        yield "("
        for item in _contents(value):
            yield from _parts(item, (*outer, id(value)))
        yield ")"


def _contents(value: Any) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        is_number = np.array([isinstance(d, np.dtype) and d.kind in "iuf" for d in value.dtypes])
        others = [value.iloc[:, at] for at in np.flatnonzero(~is_number)]
        return [value.columns, is_number, value.iloc[:, is_number].to_numpy(), *others]
    if isinstance(value, pd.Series | pd.Index):
        return [np.asarray(value), isinstance(value.dtype, pd.CategoricalDtype)]
    if sparse.issparse(value):
        value = value.tocsr()
        return [value.shape, value.data, value.indices, value.indptr]
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if inspect.ismodule(value):
        return [value.__name__]
    if inspect.isclass(value) or hasattr(value, "__qualname__"):
        return _definition(value)
    if hasattr(value, "get_params"):
        return [type(value), value.get_params(deep=False)]
    if isinstance(value, np.random.RandomState):
        return [value.get_state()]
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if hasattr(value, "__dataclass_fields__"):
        return [
            type(value),
            {name: getattr(value, name, None) for name in value.__dataclass_fields__},
        ]
    return [type(value), vars(value) if hasattr(value, "__dict__") else repr(value)]


def _definition(value: Any) -> list[Any]:
    # A built-in may move between the modules of its package.
    contents: list[Any] = [_module_of(value).partition(".")[0], value.__qualname__]
    if _counts_by_name(value):
        return contents
    if inspect.isclass(value):
        members = {name: item for name, item in vars(value).items() if _is_written(name, item)}
        return [*contents, value.__bases__, members]
    value = getattr(value, "py_func", value)  # the source of a compiled function
    if not inspect.isfunction(value):
        return contents
    scope = inspect.getclosurevars(value)
    # A list that the function appends to is a record that it keeps, not a setting.
    records = (list, set) if {"append", "extend", "add"} & {*value.__code__.co_names} else ()
    read = {**scope.globals, **scope.nonlocals}
    settings = {name: item for name, item in read.items() if not isinstance(item, records)}
    return [*contents, value.__code__, value.__defaults__, value.__kwdefaults__, settings]


def _is_written(name: str, member: Any) -> bool:
    if name.startswith("__"):
        return name == "__call__"
    return not name.startswith("_abc") and not inspect.ismemberdescriptor(member)
