"""The three kinds of function that the screen is built from: kernels, steps and operations.

Python calls a kernel, a kernel calls steps, and an operation is a few LLVM instructions. Steps
take bare pointers, because an array is seven words and a reference count to pass and to compile.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numba
import numpy as np
from numba import from_dtype, typeof, types
from numba.extending import intrinsic

from evosel.kernels._vectors.instructions import pack, unpack
from evosel.kernels.compiler import internals, jit


class CannotCompileError(RuntimeError):
    """This numba or llvmlite cannot compile the screen."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that Python calls.

    It is compiled for its first call's types and never looks at types again, since that takes as
    long as scoring a few small subsets. So arrays must be C-contiguous and of the same type each
    time; they may be read-only.
    """
    dispatcher: Any = jit(function)
    entry: Any = None

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            try:
                entry = dispatcher.compile(tuple(map(_type_of, arguments)))
            except Exception as error:
                entry = error
        if isinstance(entry, Exception):
            raise CannotCompileError(f"{type(entry).__name__} in {function.__name__}") from entry
        return entry(*arguments)

    return cast(Function, run)


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(member) for member in value], type(value))
    if isinstance(value, np.ndarray):
        return types.Array(from_dtype(value.dtype), value.ndim, "C")
    return typeof(value)


def _intrinsic(name: str, define: Callable[..., Any]) -> Any:
    """Make a function that compiled code can call.

    `define` takes the arguments' types. It returns the type of the result, and a function of
    numba's context, an LLVM builder and the arguments, which emits the instructions.
    """

    def typed(_: Any, *kinds: Any) -> Any:
        result, emit = define(*map(types.unliteral, kinds))

        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            return emit(context, builder, unpack(builder, packed[0]))

        return result(types.StarArgTuple.from_types(kinds)), generate

    typed.__name__ = name
    return intrinsic(typed)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a part of a kernel. It allocates nothing, and only compiled code can call it.

    numba would optimise and assemble each part by itself and then again inside its caller, which
    doubles the time that the screen takes to compile.
    """
    if internals is None:
        return cast(Function, numba.njit(error_model="numpy", forceinline=True)(function))
    define = cache(lambda *kinds: internals.compile_for_inlining(function, kinds))
    return cast(Function, _intrinsic(function.__name__, define))


def operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Mark a function that emits LLVM instructions, given a builder and its arguments.

    `result` is the numba type of what it returns, or None for the type of its first argument.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: Any, arguments: Any) -> Any:
            value = function(builder, *arguments)
            if result is types.none:
                return context.get_dummy_value()
            return pack(builder, value) if isinstance(value, list) else value

        return _intrinsic(function.__name__, lambda *kinds: (result or kinds[0], emit))

    return decorate


def _define_pointers(kind: Any) -> Any:
    if isinstance(kind, types.Array):

        def emit_address(context: Any, builder: Any, arguments: Any) -> Any:
            return context.make_array(kind)(context, builder, arguments[0]).data

        item = types.uint8 if kind.dtype == types.boolean else kind.dtype
        return types.CPointer(item), emit_address
    if not hasattr(kind, "instance_class"):  # a number, and not a named tuple
        return kind, lambda context, builder, arguments: arguments[0]
    members, emitters = zip(*map(_define_pointers, kind), strict=True)
    result = types.BaseTuple.from_types(members, kind.instance_class)

    def emit_tuple(context: Any, builder: Any, arguments: Any) -> Any:
        pairs = zip(emitters, unpack(builder, arguments[0]), strict=True)
        values = [emit(context, builder, [member]) for emit, member in pairs]
        return context.make_tuple(builder, result, values)

    return result, emit_tuple


# A contiguous array as a pointer to its flat data, or a named tuple with its arrays made so.
pointers = _intrinsic("pointers", _define_pointers)


@operation(None)
def advance(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


@operation(None)
def least(builder: Any, x: Any, y: Any) -> Any:
    """`min` of two integers of one type. numba compiles the built-in as a function of its own."""
    return builder.select(builder.icmp_signed("<", x, y), x, y)


@operation(None)
def most(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.icmp_signed(">", x, y), x, y)
