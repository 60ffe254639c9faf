"""A numba pipeline that compiles helpers faster. Like the cache, it uses numba's private API."""

import uuid
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from stepstones.envs.compiled.digest import NoDigestError, digest_of


class _Unloaded:
    """A proxy of numba's code generator, for code that is never loaded and so has no address."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        """Do nothing, because unloaded code has no variable to hold numba's environment."""


class _LinkOnly(JITCodeLibrary):
    """A code library that is only linked into its callers, and never assembled by itself.

    It is still optimised by itself, because without that Keep-away runs a third slower.
    """

    @property
    def codegen(self) -> Any:
        return _Unloaded(self._codegen)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class HelperCompiler(Compiler):
    """The numba `pipeline_class` for a function that only compiled code calls."""

    def compile_extra(self, function: Any) -> Any:
        try:
            suffix = digest_of(function)
        except NoDigestError:
            suffix = uuid.uuid4().hex
        # numba names symbols after `__qualname__`, and two versions must not share a symbol.
        function.__qualname__ = f"{function.__name__}_{suffix[:12]}"
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
