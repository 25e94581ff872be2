"""What keeps the kernels' compilation short: steps, bare pointers and single instructions.

numba optimizes and assembles each function by itself, and again inside every caller, and an
array is seven words with a reference count. Built that way the kernels take twice as long to
compile, and small subsets take twice as long to score.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numpy as np
from numba import from_dtype, typeof, types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from evosel.kernels.compiler import Function, jit


def kernel(function: Function) -> Function:
    """Mark an entry point from Python, which allocates nothing.

    It is compiled for its first call's types and never looks at types again, since that takes
    6 microseconds. So arrays must be C-contiguous and of the same type each time; they may be
    read-only.
    """
    dispatcher: Any = jit(_nrt=False)(function)
    entry = None

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or dispatcher.compile(tuple(map(_type_of, arguments)))
        return entry(*arguments)

    return cast(Function, run)


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(member) for member in value], type(value))
    if isinstance(value, np.ndarray):
        return types.Array(from_dtype(value.dtype), value.ndim, "C")
    return typeof(value)


class _Unassembled(JITCodeLibrary):
    """Code that is only ever linked into a kernel, and optimized there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _builtin(name: str, define: Callable[..., Any]) -> Any:
    """Make a function for compiled code. `define` maps its arguments' types to the type of its
    result and a function of the context, the LLVM builder and the arguments, which emits it."""

    def typed(_: Any, *kinds: Any) -> Any:
        result, emit = define(*map(types.unliteral, kinds))

        def generate(context: Any, b: Any, _: Any, packed: Any) -> Any:
            return emit(context, b, cgutils.unpack_tuple(b, packed[0]))

        return result(types.StarArgTuple.from_types(kinds)), generate

    typed.__name__ = name
    return intrinsic(typed)


def step(function: Function) -> Function:
    """Mark a part of a kernel. It allocates nothing, and only compiled code can call it."""

    @cache
    def define(*kinds: Any) -> Any:
        flags: Any = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.no_rewrites = flags.forceinline = True
        flags.error_model = "numpy"
        typing, target = cpu_target.typing_context, cpu_target.target_context
        code = _Unassembled(target.codegen(), function.__name__)
        made = compiler.compile_extra(typing, target, function, kinds, None, flags, {}, code)

        def emit(context: Any, b: Any, arguments: Any) -> Any:
            context.add_linking_libs([code])
            b.function.attributes.add("optsize")  # unrolling gains nothing here, and takes time
            return context.call_internal_no_propagate(b, made.fndesc, made.signature, arguments)[1]

        return made.signature.return_type, emit

    return cast(Function, _builtin(function.__name__, define))


def operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Mark a function that emits LLVM instructions. If `result` is None, that has the type of
    the first argument."""

    def decorate(function: Callable[..., Any]) -> Any:
        def emit(context: Any, b: Any, arguments: Any) -> Any:
            value = function(b, *arguments)
            if result is types.none:
                return context.get_dummy_value()
            return cgutils.pack_array(b, value) if isinstance(value, list) else value

        return _builtin(function.__name__, lambda *kinds: (result or kinds[0], emit))

    return decorate


def _define_pointers(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        item = types.uint8 if kind.dtype == types.boolean else kind.dtype
        return types.CPointer(item), lambda c, b, x: c.make_array(kind)(c, b, x[0]).data
    if not hasattr(kind, "instance_class"):  # a scalar, not a named tuple
        return kind, lambda c, b, x: x[0]
    members, emitters = zip(*map(_define_pointers, kind), strict=True)
    result = types.BaseTuple.from_types(members, kind.instance_class)

    def emit(context: Any, b: Any, arguments: Any) -> Any:
        pairs = zip(emitters, cgutils.unpack_tuple(b, arguments[0]), strict=True)
        return context.make_tuple(b, result, [each(context, b, [x]) for each, x in pairs])

    return result, emit


# A contiguous array, or each in a named tuple, as a pointer to its flat data. Steps take these.
pointers = _builtin("pointers", _define_pointers)


@operation(None)
def advance(b: Any, pointer: Any, count: Any) -> Any:
    return b.gep(pointer, [count])


@operation(None)
def least(b: Any, x: Any, y: Any) -> Any:
    """`min` of two integers of one type; numba compiles the built-in as a function."""
    return b.select(b.icmp_signed("<", x, y), x, y)


@operation(None)
def most(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.icmp_signed(">", x, y), x, y)
