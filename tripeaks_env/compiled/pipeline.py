"""How Numba compiles our functions: only the steps that they need, and each of them once."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager
from numba.core.types.functions import BaseFunction
from numba.cpython import slicing

# Numba's other passes serve closures, `with`, array expressions, reference counts and the like.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


@contextmanager
def replaced(*changes: tuple[Any, str, Any]) -> Iterator[None]:
    """Meanwhile, these attributes have these values."""
    with ExitStack() as stack:
        for owner, name, value in changes:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


_call_type = BaseFunction.get_call_type
_call_types: dict[Any, Any] = {}


def _remembered_call_type(function: Any, context: Any, kinds: Any, keywords: Any) -> Any:
    """Numba searches all its templates for each operator, and again for the same types."""
    key = function, tuple(kinds), tuple(dict(keywords).items())
    if key not in _call_types:
        _call_types[key] = _call_type(function, context, kinds, keywords)
    return _call_types[key]


def _in_a_roomy_frame(function: Callable[[Any], Any], argument: Any) -> Any:
    """CPython maps and unmaps its stack in small chunks, 37,000 times in Numba's recursion. A
    frame just over a megabyte gets a chunk of two, and leaves the rest to its callees."""
    return function(argument)


_in_a_roomy_frame.__code__ = _in_a_roomy_frame.__code__.replace(co_stacksize=2**17)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Not one by one: the kernel is optimised when its helpers are part of it."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    def finalize(self) -> None:
        """A helper is only ever inlined, so it needs no machine code."""
        self._finalized = True


class KernelCompiler(CompilerBase):
    library = _Library

    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("tripeaks")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        with replaced(  # Numba holds its global lock, so no other code sees this
            # No index of ours is negative, and allowing for it would take a sixth of the time.
            (slicing, "fix_index", lambda builder, idx, size: idx),
            (BaseFunction, "get_call_type", _remembered_call_type),
        ):
            return _in_a_roomy_frame(super().compile_extra, func)


class HelperCompiler(KernelCompiler):
    library = _HelperLibrary


# Compiled code never allocates, so it needs no reference counts, which cost as much as the game.
KERNEL_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}
