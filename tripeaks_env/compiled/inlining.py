"""Compiles helpers only as far as a kernel needs them, which halves the wait at first use.

Numba would optimise each helper and make machine code of it, and do so again for each caller. But
helpers are always inlined, so once for the whole kernel is enough.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _OnlyToInline(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link in
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),  # so it gets no machine code
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage.name != "internal":
                    function.linkage = linkage


class _HelperCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _OnlyToInline(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


# Compiled code never allocates, so it needs no reference counts, which cost as much as the game.
KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
HELPER_OPTIONS = KERNEL_OPTIONS | {"forceinline": True, "pipeline_class": _HelperCompiler}
