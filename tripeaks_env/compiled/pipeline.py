"""How Numba compiles our functions: only the steps that they need, and each of them once."""

from collections.abc import Callable
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager
from numba.cpython import slicing

# Numba's other passes serve closures, `with`, array expressions and the like.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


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
        # No index of ours is negative, and allowing for it would take a sixth of the time.
        usual = slicing.fix_index  # Numba holds its global lock, so no other code sees this
        slicing.fix_index = lambda builder, idx, size: idx
        try:
            return _in_a_roomy_frame(super().compile_extra, func)
        finally:
            slicing.fix_index = usual


class HelperCompiler(KernelCompiler):
    library = _HelperLibrary


# Compiled code never allocates, so it needs no reference counts, which cost as much as the game.
KERNEL_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}
