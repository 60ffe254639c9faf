"""numba's decorators, with a disk cache that cannot go stale.

numba checks only a function's own file, so it misses an edit to a callee or a constant in another
one. Cache entries are named after the function: adding to that name a digest of every module that
the function's module imports, at any depth and libraries aside, makes each such edit count.
"""

import atexit
import contextlib
import functools
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np

from stepstones.envs.compiled.internals import HelperCompiler, turn_to_compile
from stepstones.envs.compiled.sources import Source, dependencies, source_of

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _source_digest(module: str, load: int) -> bytes:
    """`load` differs after a reload."""
    own = {"stepstones", module.partition(".")[0]}

    def counts(name: str, imported: Source) -> bool:
        is_library = imported.is_installed and imported.spec and imported.spec.parent
        return not is_library or name.partition(".")[0] in own

    texts = (each.text for each in dependencies(module, counts).values())
    return hashlib.sha256(b"".join(texts)).digest()


def _constants(function: Any) -> bytes:
    """The numbers in a plugin's module, which need not come from any source file."""
    if function.__module__.startswith("stepstones."):
        return b""
    numbers = (int, float, complex, np.number, np.ndarray)
    values = [value for value in function.__globals__.values() if isinstance(value, numbers)]
    return b"".join(v.tobytes() if isinstance(v, np.ndarray) else repr(v).encode() for v in values)


def _cached(decorator: Callable[..., Any], function: Any, **options: Any) -> Any:
    """Without a file to go by, as in a notebook, or a folder to write to, nothing is cached."""
    if source := source_of(function.__module__):
        sources = _source_digest(function.__module__, id(source.spec))
        digest = hashlib.sha256(sources + _constants(function))
        function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:10]}"
        with contextlib.suppress(RuntimeError):
            return decorator(cache=True, error_model="numpy", **options)(function)
    return decorator(error_model="numpy", **options)(function)


def import_compiled(name: str) -> ModuleType:
    """Import a library that asks numba for a cache, even where none can be written."""
    try:
        return import_module(name)
    except RuntimeError as error:
        if "cannot cache" not in str(error):
            raise
    numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="numba")
    atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
    return import_module(name)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = _cached(numba.njit, function, nogil=True)
    if hasattr(dispatcher, "compile"):  # With NUMBA_DISABLE_JIT it is the function itself.
        dispatcher.compile = turn_to_compile(function.__name__)(dispatcher.compile)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python wrapper it compiles sooner."""
    return _linked(function, forceinline=False)


def inlined(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    return _linked(function, forceinline=True)


def _linked(function: Function, *, forceinline: bool) -> Function:
    """Unless it is given, `forceinline` is inherited from whichever caller compiles this first."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    decorator = numba.njit(error_model="numpy", pipeline_class=HelperCompiler, **options)
    return cast(Function, decorator(function))


def c_function(function: Callable[..., None], signature: Any) -> Any:
    """Compile a function with C's calling convention, to be called through its `.address`."""
    with turn_to_compile(function.__name__):
        return _cached(functools.partial(numba.cfunc, signature), function)
