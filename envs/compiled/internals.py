"""All that rests on numba's private parts: sooner compiles, and a cache that processes share."""

import contextlib
import functools
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from numba.core.caching import Cache, FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

_PATIENCE = 300  # Seconds to wait for another process's compile.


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
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


@functools.cache
def cache_folder() -> Path | None:
    """A folder of the disk cache, for what processes must agree on. None if none is writable."""
    with contextlib.suppress(RuntimeError):
        return Path(FunctionCache(_load_or_forget).cache_path)
    return None


@contextlib.contextmanager
def turn_to_compile(name: str) -> Iterator[None]:
    """Lets one process compile a function, while the others wait and then find it in the cache."""
    with global_compiler_lock, contextlib.ExitStack() as stack:
        if gc.isenabled():  # Compiling makes many objects and little garbage.
            gc.disable()
            stack.callback(gc.enable)
        cpu_target.target_context.refresh()  # It is slow the first time, so nobody waits for it.
        with contextlib.suppress(OSError, NotImplementedError):  # Not every disk has locks.
            if folder := cache_folder():
                stack.enter_context(filelock.FileLock(folder / f"{name}.lock", _PATIENCE))
        yield


def _load_or_forget(cache: Any, *key: Any) -> Any:
    """numba lets a damaged cache file, as a power cut leaves, end every later run."""
    try:
        return _load_overload(cache, *key)
    except Exception:
        with contextlib.suppress(OSError):
            cache.flush()
        return None


_load_overload, Cache.load_overload = Cache.load_overload, _load_or_forget
