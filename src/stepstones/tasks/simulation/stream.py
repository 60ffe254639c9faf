"""The `rng` that a simulation's `step` gets. It draws alike in compiled code and in Python."""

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
    """One episode's random numbers, under the names that NumPy's generators have."""

    bits: NDArray[np.uint64]  # (1,): the stream's state.

    def random(self) -> float:
        """Return a number from 0 up to 1."""
        self.bits[0] += INCREMENT
        return float(mixed(self.bits[0]) >> np.uint64(11)) * 2.0**-53

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Return a number from `low` up to `high`."""
        return low + (high - low) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """Return a normal number of mean `loc` and deviation `scale`, after Box and Muller."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
        return loc + scale * (radius * math.cos(2.0 * math.pi * self.random()))

    def integers(self, low: int, high: int | None = None) -> int:
        """Return a whole number from `low` to `high` - 1, or with one argument to `low` - 1."""
        first, count = (0, int(low)) if high is None else (int(low), int(high) - int(low))
        if count < 1:
            raise ValueError("rng.integers() was given an empty range")
        return first + int(self.random() * count)


def _offer(name: str) -> None:
    """Make a method of `Stream` callable in compiled code."""
    method = getattr(Stream, name)

    @overload_method(types.BaseNamedTuple, name, jit_options={"forceinline": True})
    @functools.wraps(method)  # numba binds the arguments by this signature.
    def choose(stream: Any, *arguments: Any, **named: Any) -> Any:
        return method if stream.instance_class is Stream else None


for _name in ("random", "uniform", "normal", "integers"):
    _offer(_name)
