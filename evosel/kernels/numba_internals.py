"""Every use of numba's private names. evosel runs without this module, only more slowly.

docs/kernels.md gives what each part buys. `compiler.py` imports it, and copes if that fails.
"""

import pickle
from contextlib import suppress
from typing import Any

from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

from evosel.kernels.cache import CacheFiles

USER_CACHE_FOLDER = user_cache_dir("numba", appauthor=False)


class _Cache(NullCache):
    """Keeps a function's machine code in `CacheFiles`. Any failure only means compiling again."""

    def __init__(self, files: CacheFiles) -> None:
        self._files = files

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            context.refresh()
            content = self._files.read(repr((signature, context.codegen().magic_tuple())))
            if content is not None:
                stored_signature, code = pickle.loads(content)
                if stored_signature == signature:  # unlike types can have the same name
                    return compiler.CompileResult._rebuild(context, *code)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            if not result.lifted and not result.library.has_dynamic_globals:
                content = serialize.dumps((signature, result._reduce()))
                self._files.write(repr((signature, result.codegen.magic_tuple())), content)


def use_cache(dispatcher: Any, files: CacheFiles) -> None:
    """Make a compiled function keep its code in `files`, in place of numba's own cache."""
    dispatcher._cache = _Cache(files)


class _Unassembled(JITCodeLibrary):
    """Code that is only ever linked into its caller, and optimised and assembled there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def compile_for_inlining(function: Any, argument_types: tuple[Any, ...]) -> tuple[Any, Any]:
    """Translate a function, and leave the rest of the work to the function that calls it.

    Returns the type of its result, and a function of numba's context, an LLVM builder and the
    arguments, which emits a call.
    """
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline, flags.error_model = True, "numpy"
    typing, target = cpu_target.typing_context, cpu_target.target_context
    code = _Unassembled(target.codegen(), function.__name__)
    made = compiler.compile_extra(typing, target, function, argument_types, None, flags, {}, code)

    def emit_call(context: Any, builder: Any, arguments: Any) -> Any:
        context.add_linking_libs([code])
        builder.function.attributes.add("optsize")  # unrolling gains nothing here, and takes time
        _, value = context.call_internal_no_propagate(
            builder, made.fndesc, made.signature, arguments
        )
        return value

    return made.signature.return_type, emit_call
