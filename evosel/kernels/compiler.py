"""The one way that evosel and its plugins compile a function."""

import importlib
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, overload

import numba
from numba.extending import is_jitted

from evosel.kernels.cache import CacheFiles

try:
    internals: Any = importlib.import_module("evosel.kernels.numba_internals")
except Exception:  # another numba, whose private names have changed in whatever way
    internals = None


_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_KERNEL_FILES = frozenset(Path(__file__).parent.rglob("*.py"))
_COMPILED_TYPE = type(numba.njit(lambda: None))


@overload
def jit[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def jit[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]: ...
def jit(function: Any = None, /, **options: Any) -> Any:
    """Compile a function with numba on its first call: serial, free of the GIL, cached on disk.

    Write `@jit`, or `@jit(boundscheck=True)` to pass on options of `numba.njit`. Division by zero
    follows NumPy, and indices are not checked. Avoid `fastmath`, under which a seed's result can
    depend on the processor.

    The cache is the folder that `NUMBA_CACHE_DIR` names. Without that variable it is beside the
    source or, in a read-only install, in the user's cache folder. Where it cannot be written or is
    damaged, the function is compiled afresh. It is also compiled afresh when its file changes, or
    the file of a compiled helper that its module imports. A function that uses variables of an
    enclosing function is not cached.
    """
    if function is None:
        return partial(jit, **options)
    compiled = numba.njit(**(_OPTIONS | options))(function)
    if not is_jitted(compiled):  # NUMBA_DISABLE_JIT is set
        return compiled
    compiled.compile = _holding_back_interrupts()(compiled.compile)  # type: ignore[method-assign]
    if internals is not None and function.__closure__ is None:
        own_file = Path(function.__code__.co_filename)
        # The kernels share constants, tuples and vector operations, which no search would find.
        sources = _KERNEL_FILES
        if own_file not in sources:
            sources = frozenset(_add_helpers(function.__globals__, {own_file, Path(__file__)}))
        with suppress(OSError):  # it has no source file
            files = CacheFiles(function, sources, internals.USER_CACHE_FOLDER)
            internals.use_cache(compiled, files)
    return compiled


@contextmanager
def _holding_back_interrupts() -> Iterator[None]:
    """Let Ctrl-C wait for the end of the block. In a callback of LLVM it would crash Python."""
    interrupts, caught = [], []
    if threading.current_thread() is threading.main_thread():
        numbers = signal.valid_signals()
        interrupts = [n for n in numbers if signal.getsignal(n) is signal.default_int_handler]
    try:
        for number in interrupts:
            signal.signal(number, lambda number, _: caught.append(number))
        yield
    finally:
        for number in interrupts:
            signal.signal(number, signal.default_int_handler)
    if caught:
        raise KeyboardInterrupt


def _add_helpers(namespace: dict[str, Any], found: set[Path]) -> set[Path]:
    """Add to `found` the files of the compiled functions that a module can reach."""
    for value in list(namespace.values()):
        members = list(vars(value).values()) if type(value) is ModuleType else [value]
        for member in members:
            if type(member) is _COMPILED_TYPE and hasattr(member, "py_func"):
                path = Path(member.py_func.__code__.co_filename)
                if path not in found and path.is_file():
                    found.add(path)
                    _add_helpers(member.py_func.__globals__, found)
    return found
