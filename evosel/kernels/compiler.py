"""The one way that evosel and its plugins compile a function."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@overload
def jit(function: Function, /) -> Function: ...
@overload
def jit(**options: Any) -> Callable[[Function], Function]: ...
def jit(function: Any = None, /, **options: Any) -> Any:
    """Compile a function with numba on its first call: serial, free of the GIL, cached on disk.

    Write `@jit`, or `@jit(fastmath=True)` to pass on options of `numba.njit`. Division by zero
    follows NumPy, and indices are not checked.

    The cache lives beside the source or, in a read-only install, in the user's cache folder.
    Where neither can be written, each process compiles afresh. It is dropped when the function's
    file changes, or that of a compiled helper which its module imports.
    """
    if function is None:
        return partial(jit, **options)
    compiled: Any = numba.njit(**(_OPTIONS | options))(function)
    if compiled is not function:  # not so under NUMBA_DISABLE_JIT
        with suppress(RuntimeError, OSError):  # no folder to write to, or no source file
            disk = FunctionCache(function)
            # numba stamps only the function's own file, though helpers are compiled into it.
            sources = _sources(function.__globals__, set(Path(__file__).parent.glob("*.py")))
            index = disk._cache_file
            index._source_stamp = (index._source_stamp, sorted(map(_digest, sources)))
            compiled._cache = disk
    return compiled


def _sources(namespace: dict[str, Any], found: set[Path]) -> set[Path]:
    """Add to `found` the files of the compiled functions that a module can reach."""
    for value in list(namespace.values()):
        members = list(vars(value).values()) if type(value) is ModuleType else [value]
        for member in members:
            if issubclass(type(member), Dispatcher):
                path = Path(member.py_func.__code__.co_filename)
                if path not in found and path.is_file():
                    found.add(path)
                    _sources(member.py_func.__globals__, found)
    return found


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
