"""Plane geometry on complex numbers. Multiplying by a unit vector rotates by its angle."""

import math

from stepstones.envs.compiled.jit import inlined

EAST = 1 + 0j
_TINY = 1e-300  # The least squared length that is safe to divide by.


@inlined
def scaled(vector: complex, factor: float) -> complex:
    """Return `vector * factor`, without the full complex product that numba would compute."""
    return complex(vector.real * factor, vector.imag * factor)


@inlined
def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@inlined
def cross(first: complex, second: complex) -> float:
    """Return the cross product, which is positive if `second` points to the left of `first`."""
    return first.real * second.imag - first.imag * second.real


@inlined
def squared(vector: complex) -> float:
    """Return the squared length of `vector`."""
    return vector.real * vector.real + vector.imag * vector.imag


@inlined
def length(vector: complex) -> float:
    """Return `abs(vector)`, without its slow guard against overflow."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@inlined
def within(vector: complex, radius: float) -> bool:
    """Return whether `vector` is shorter than `radius`."""
    return vector.real * vector.real + vector.imag * vector.imag < radius * radius


@inlined
def direction(vector: complex) -> complex:
    """Return the unit vector along `vector`, or `EAST` for the zero vector."""
    size = squared(vector)
    # Written so that the root and the division, both slow, need not wait for each other.
    return scaled(vector, math.sqrt(size) * (1.0 / size)) if size > _TINY else EAST


@inlined
def capped(vector: complex, limit: float) -> complex:
    """Return `vector`, shortened to the length `limit` if it is longer."""
    size = squared(vector)
    return scaled(vector, math.sqrt(size) * (limit / size)) if size > limit * limit else vector


@inlined
def clipped(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@inlined
def unit(radians: float) -> complex:
    """Return the unit vector at an angle from the x axis."""
    return complex(math.cos(radians), math.sin(radians))


@inlined
def angle_between(first: complex, second: complex) -> float:
    """Return the rotation from `first` to `second`, in radians from -π to π."""
    return math.atan2(cross(first, second), dot(first, second))
