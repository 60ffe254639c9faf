"""Compiled functions whose body depends on the kind of record that they are given.

The choice is made while compiling, so it costs nothing in play, and a body that is never chosen is
never compiled. A kernel's module must import every module that holds such a body.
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
    """Compile a function into its callers, unless `instead_of` names its first argument's dtype."""
    bodies = _bodies[usual] = {}

    @overload(usual, strict=False, jit_options=_OPTIONS)
    def choose(*types: Any) -> Callable[..., Any]:
        return bodies.get(types[0], usual)

    return usual


def instead_of(
    usual: Body[Others, Result], dtype: np.dtype[Any]
) -> Callable[[Body[Others, Result]], None]:
    """Make the decorated function the body of the `varying` function `usual`, for `dtype`."""

    def register(body: Body[Others, Result]) -> None:
        _bodies[usual][numba.from_dtype(dtype)] = body

    return register
