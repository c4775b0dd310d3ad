"""Changes to how Numba compiles our functions, for their speed and for its own."""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.cpython import slicing


def _in_a_roomy_frame(function: Callable[[Any], Any], argument: Any) -> Any:
    """CPython maps and unmaps its stack in small chunks, 37,000 times in Numba's recursion. A
    frame just over a megabyte gets a chunk of two, and leaves the rest to its callees."""
    return function(argument)


_in_a_roomy_frame.__code__ = _in_a_roomy_frame.__code__.replace(co_stacksize=2**17)


class _KernelCompiler(Compiler):
    """No index of ours is negative, and allowing for it would take a sixth of the time."""

    def compile_extra(self, func: Any) -> Any:
        usual = slicing.fix_index  # Numba holds its global lock, so no other code sees this
        slicing.fix_index = lambda builder, idx, size: idx
        try:
            return _in_a_roomy_frame(super().compile_extra, func)
        finally:
            slicing.fix_index = usual


class _OnlyToInline(JITCodeLibrary):
    """Numba would optimise a helper and make machine code of it, and again for each caller. But
    helpers are always inlined, so once for the whole kernel is enough, and takes half as long."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link in
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),  # so it gets no machine code
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage.name != "internal":
                    function.linkage = linkage


class _HelperCompiler(_KernelCompiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _OnlyToInline(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


# Compiled code never allocates, so it needs no reference counts, which cost as much as the game.
KERNEL_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": _KernelCompiler,
}
HELPER_OPTIONS = KERNEL_OPTIONS | {"forceinline": True, "pipeline_class": _HelperCompiler}
