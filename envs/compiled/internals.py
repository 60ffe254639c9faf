"""A pipeline that compiles helpers sooner. It rests on numba's private parts, as the cache does."""

import uuid
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from stepstones.envs.compiled.digest import NoDigestError, digest_of


class _Unloaded:
    """numba's code generator, for code that has no address."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        """There is no variable to write it to, as there is none in code from the cache."""


class _LinkOnly(JITCodeLibrary):
    """Code that is only linked into its callers, and so is assembled only with them.

    It is still optimised by itself: without that, Keep-away runs a third slower.
    """

    @property
    def codegen(self) -> Any:
        return _Unloaded(self._codegen)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class HelperCompiler(Compiler):
    """The `pipeline_class` of a function that Python never calls."""

    def compile_extra(self, function: Any) -> Any:
        try:
            suffix = digest_of(function)
        except NoDigestError:
            suffix = uuid.uuid4().hex
        # Symbols are named after this, and those of two versions must differ in one process.
        function.__qualname__ = f"{function.__name__}_{suffix[:12]}"
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
