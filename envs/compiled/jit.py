"""The decorators that compile a function with numba, and keep it in our disk cache."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import sigutils
from numba.core.ccallback import CFunc

from stepstones.envs.compiled import internals, lanes
from stepstones.envs.compiled.cache import KernelCache
from stepstones.envs.compiled.internals import HelperCompiler
from stepstones.envs.compiled.sources import source_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Read these sources now, so that a later edit of the files is not mistaken for the running code.
source_of(internals.__name__)
source_of(lanes.__name__)


def import_compiled(name: str) -> ModuleType:
    """Import a library that uses numba's `cache=True`, even if no cache folder can be written.

    In that case numba is given a temporary folder, which is deleted when the process exits.

    Args:
        name: The module's full name, such as "ribs.emitters".

    Returns:
        The imported module.
    """
    try:
        return import_module(name)
    except RuntimeError as error:
        if "cannot cache" not in str(error):
            raise
    numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="numba")
    atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
    return import_module(name)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk.

    Args:
        function: A function that numba can compile in nopython mode.

    Returns:
        The compiled function. It compiles, or loads from the cache, at its first call with each
        combination of argument types. Division by zero follows NumPy's rules, and does not raise.
    """
    dispatcher = numba.njit(error_model="numpy", nogil=True)(function)
    if not hasattr(dispatcher, "compile"):  # With NUMBA_DISABLE_JIT it is the function itself.
        return function
    cache = dispatcher._cache = KernelCache(function, dispatcher.targetoptions)
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        if isinstance(signature, tuple) and signature in dispatcher.overloads:
            return load_or_compile(signature)
        with cache.turn_to_compile(signature):
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only other compiled functions call.

    It has no Python wrapper, so it compiles faster than a `kernel`.

    Args:
        function: A function that numba can compile in nopython mode.

    Returns:
        The compiled function, which must not be called from Python.
    """
    return _linked(function, forceinline=False)


def inlined(function: Function) -> Function:
    """Compile a small function as `helper` does, and inline it into each of its callers.

    Args:
        function: A function that numba can compile in nopython mode.

    Returns:
        The compiled function, which must not be called from Python.
    """
    return _linked(function, forceinline=True)


def _linked(function: Function, *, forceinline: bool) -> Function:
    """Compile a function without Python or C wrappers, to be linked into its callers.

    `forceinline` is always passed, or numba would take it from whichever caller compiles first.
    """
    source_of(function.__module__ or "")
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    decorator = numba.njit(error_model="numpy", pipeline_class=HelperCompiler, **options)
    return cast(Function, decorator(function))


def c_function(function: Callable[..., None], signature: Any) -> Any:
    """Compile a function with C's calling convention, to be called through its `.address`."""
    options = {"error_model": "numpy"}
    compiled: Any = CFunc(function, sigutils.normalize_signature(signature), {}, options)
    compiled._cache = KernelCache(function, options)
    with compiled._cache.turn_to_compile(signature):
        compiled.compile()
    return compiled
