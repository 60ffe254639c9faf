"""Speeds up the compiling of numba's versions of `np.zeros`, `max` and the like, in our kernels.

numba compiles each of them as a separate function: it adds a C wrapper, optimises it and assembles
it. A kernel then links in its LLVM code, and optimises and assembles that again. Leaving out the
first round saves a fifth of a first compile.
"""

from typing import Any

from numba.core.compiler import Compiler

from stepstones.envs.compiled import internals


class _Unoptimised(internals._LinkOnly):
    """A code library that is optimised only as part of its callers."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Do nothing, because the callers' modules are optimised after linking."""


class _OverloadCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def link_only(compiling: dict[str, Any]) -> None:
    """Make one of numba's own implementations compile without a wrapper, optimising or assembly.

    This is a listener for the "numba:compile" event, and `compiling` is the event's data. Any other
    function that is being compiled is left alone.
    """
    dispatcher = compiling["dispatcher"]
    is_numbas = (dispatcher.py_func.__module__ or "").startswith("numba.")
    if is_numbas and dispatcher.targetoptions.get("no_cpython_wrapper"):
        dispatcher.targetoptions["no_cfunc_wrapper"] = True
        dispatcher._compiler.pipeline_class = _OverloadCompiler
