"""Plane geometry on complex numbers. Multiplying by a unit vector rotates by its angle."""

import math

from stepstones.envs.compiled.jit import inlined

EAST = 1 + 0j
_TINY = 1e-300  # The least squared length that is safe to divide by.


@inlined
def scaled(vector: complex, factor: float) -> complex:
    """`vector * factor`, which numba would work out as a full complex product."""
    return complex(vector.real * factor, vector.imag * factor)


@inlined
def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@inlined
def cross(first: complex, second: complex) -> float:
    """Positive if `second` points to the left of `first`."""
    return first.real * second.imag - first.imag * second.real


@inlined
def squared(vector: complex) -> float:
    return vector.real * vector.real + vector.imag * vector.imag


@inlined
def length(vector: complex) -> float:
    """`abs(vector)` without its slow guard against overflow."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@inlined
def within(vector: complex, radius: float) -> bool:
    """Whether the vector is shorter than `radius`."""
    return vector.real * vector.real + vector.imag * vector.imag < radius * radius


@inlined
def direction(vector: complex) -> complex:
    """The unit vector along `vector`. That of the zero vector is east."""
    size = squared(vector)
    # Written so that the root and the division, both slow, need not wait for each other.
    return scaled(vector, math.sqrt(size) * (1.0 / size)) if size > _TINY else EAST


@inlined
def capped(vector: complex, limit: float) -> complex:
    size = squared(vector)
    return scaled(vector, math.sqrt(size) * (limit / size)) if size > limit * limit else vector


@inlined
def clipped(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@inlined
def unit(radians: float) -> complex:
    return complex(math.cos(radians), math.sin(radians))


@inlined
def angle_between(first: complex, second: complex) -> float:
    """The rotation from `first` to `second`, in radians from -π to π."""
    return math.atan2(cross(first, second), dot(first, second))
