"""The `rng` argument of a simulation's `step`. It draws the same numbers compiled and in Python."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method, register_jitable
from numpy.typing import NDArray

from stepstones.envs.splitmix import INCREMENT, mixed

register_jitable(mixed)


class Stream(NamedTuple):
    """One episode's random number generator (SplitMix64), with NumPy's method names."""

    bits: NDArray[np.uint64]  # The generator's state, of shape (1,).

    def random(self) -> float:
        """Return a uniform random number in [0, 1)."""
        self.bits[0] += INCREMENT
        return float(mixed(self.bits[0]) >> np.uint64(11)) * 2.0**-53

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Return a uniform random number in [low, high)."""
        return low + (high - low) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """Return a normal random number with mean `loc` and standard deviation `scale`.

        It uses the Box-Muller transform.
        """
        radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
        return loc + scale * (radius * math.cos(2.0 * math.pi * self.random()))

    def integers(self, low: int, high: int | None = None) -> int:
        """Return a random integer in [low, high), or in [0, low) if `high` is None."""
        first, count = (0, int(low)) if high is None else (int(low), int(high) - int(low))
        if count < 1:
            raise ValueError("rng.integers() was given an empty range")
        return first + int(self.random() * count)


def _register_method(name: str) -> None:
    """Make a method of `Stream` callable in compiled code."""
    method = getattr(Stream, name)

    @overload_method(types.BaseNamedTuple, name, jit_options={"forceinline": True})
    @functools.wraps(method)  # numba binds the arguments by this signature.
    def choose(stream: Any, *arguments: Any, **named: Any) -> Any:
        return method if stream.instance_class is Stream else None


for _name in ("random", "uniform", "normal", "integers"):
    _register_method(_name)
