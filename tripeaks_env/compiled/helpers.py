"""Lets compiled code call a plain function, which is then inlined."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from tripeaks_env.compiled.pipeline import HelperCompiler

Function = TypeVar("Function", bound=Callable[..., Any])


def define(function: Any, signature_for: Callable[..., Any], generate: Callable[..., Any]) -> None:
    """Say what compiled code's calls of this function mean: their types, and their code."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else signature_for(*map(_widened, kinds))

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(generate)


def helper(function: Function, body: Callable[..., Any] | None = None) -> Function:
    """Let compiled code call this function, without keywords; or call `body` in its place."""

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = _compiled(body or function, signature.args)
        context.add_linking_libs([result.library, *result.library._linking_libraries])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    define(function, lambda *kinds: _compiled(body or function, kinds).signature, call)
    return function


def _widened(kind: Any) -> Any:
    """So that a constant or a byte does not have a function compiled all over again."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


@cache
def _compiled(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt, flags.error_model = False, "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, None, HelperCompiler)
