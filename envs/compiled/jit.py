"""numba's decorators, with a disk cache that cannot go stale.

numba checks only a function's own file, so it misses an edit to a callee or a constant in another
one. Cache entries are named after the function: adding to that name a digest of every module of
ours that the function's module imports, at any depth, makes each such edit count.
"""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (stepstones[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _source(module: str) -> bytes:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).read_bytes() if file else b""


@functools.cache
def _digest(module: str) -> str:
    modules = [module]
    for importer in modules:
        for package, names in _IMPORT.findall(_source(importer).decode()):
            for name in re.findall(r"\w+", names):
                imported = f"{package}.{name}" if f"{package}.{name}" in sys.modules else package
                if imported not in modules:
                    modules.append(imported)
    return hashlib.sha256(b"".join(map(_source, modules))).hexdigest()[:10]


def _cached(decorator: Callable[..., Any], function: Any, **options: Any) -> Any:
    function.__qualname__ = f"{function.__name__}_{_digest(function.__module__)}"
    try:
        return decorator(cache=True, error_model="numpy", **options)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return decorator(error_model="numpy", **options)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, _cached(numba.njit, function, nogil=True))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python wrapper it compiles sooner."""
    # Unless it is given, `forceinline` is inherited from whichever caller compiles this first.
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def c_function(function: Callable[..., None], signature: Any) -> Any:
    """Compile a function with C's calling convention, to be called through its `.address`."""
    return _cached(functools.partial(numba.cfunc, signature), function)
