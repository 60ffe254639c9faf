"""Compiled functions whose body depends on the record type of their first argument.

The body is chosen at compile time, so the choice costs nothing at run time, and a body that is
never chosen is never compiled. A kernel's module must import every module that registers a body.
"""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import numba
import numpy as np
from numba.extending import overload

from stepstones.envs.compiled.internals import HelperCompiler

Others = ParamSpec("Others")
Result = TypeVar("Result")
Body = Callable[Concatenate[Any, Others], Result]

_OPTIONS = {"error_model": "numpy", "forceinline": True, "pipeline_class": HelperCompiler}
_bodies: dict[Callable[..., Any], dict[Any, Callable[..., Any]]] = {}


def varying(usual: Body[Others, Result]) -> Body[Others, Result]:
    """Mark a function whose body `instead_of` may replace for some dtypes of its first argument.

    For any other dtype, the decorated body is used. Either is inlined into its compiled callers.
    """
    bodies = _bodies[usual] = {}

    @overload(usual, strict=False, jit_options=_OPTIONS)
    def choose(*types: Any) -> Callable[..., Any]:
        return bodies.get(types[0], usual)

    return usual


def instead_of(
    usual: Body[Others, Result], dtype: np.dtype[Any]
) -> Callable[[Body[Others, Result]], None]:
    """Return a decorator that registers a body of the `varying` function `usual` for `dtype`."""

    def register(body: Body[Others, Result]) -> None:
        _bodies[usual][numba.from_dtype(dtype)] = body

    return register
