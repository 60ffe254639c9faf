"""Elementary functions on `Lanes`, as Taylor polynomials good to float32's precision."""

import math

from stepstones.envs.compiled.jit import inlined
from stepstones.envs.compiled.lanes import (
    Lanes,
    absolute,
    maximum,
    minimum,
    multiply_add,
    nearest_integer,
    power_of_two,
    where,
)

# Each constant is split in two so that a whole multiple of the first part is exact in float32.
_LN_2 = (0.693359375, math.log(2) - 0.693359375)
_HALF_PI = (1.5703125, math.pi / 2 - 1.5703125)


@inlined
def clip(value: Lanes, low: float, high: float) -> Lanes:
    """Return each lane clipped to the range from `low` to `high`."""
    return minimum(maximum(value, low), high)


@inlined
def exp(value: Lanes) -> Lanes:
    """Return e ** value, after clipping `value` to ±60 as neat-python's activations do."""
    value = clip(value, -60.0, 60.0)
    doublings = nearest_integer(value * (1 / math.log(2)))
    rest = multiply_add(doublings, -_LN_2[1], multiply_add(doublings, -_LN_2[0], value))
    total = multiply_add(rest, 1 / 720, 1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        total = multiply_add(total, rest, coefficient)
    return total * power_of_two(doublings)


@inlined
def _sin_cos(quarter_turns: Lanes, rest: Lanes) -> tuple[Lanes, Lanes]:
    """Return the sine and cosine of whole `quarter_turns` plus `rest`, at most π / 4 radians."""
    square = rest * rest
    sine = multiply_add(square, 1 / 362880, -1 / 5040)
    for coefficient in (1 / 120, -1 / 6, 1.0):
        sine = multiply_add(sine, square, coefficient)
    sine = sine * rest
    cosine = multiply_add(square, 1 / 40320, -1 / 720)
    for coefficient in (1 / 24, -1 / 2, 1.0):
        cosine = multiply_add(cosine, square, coefficient)
    quadrant = multiply_add(nearest_integer(quarter_turns * 0.25), -4.0, quarter_turns)  # -2 to 2
    half_turn = absolute(quadrant) > 1.5
    quarter_sine = where(half_turn, 0.0, quadrant)
    quarter_cosine = 1.0 - absolute(quadrant)
    return (
        multiply_add(sine, quarter_cosine, cosine * quarter_sine),
        cosine * quarter_cosine - sine * quarter_sine,
    )


@inlined
def sin_cos_degrees(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Return the sine and the cosine of an angle in degrees."""
    quarter_turns = nearest_integer(angle * (1 / 90))
    return _sin_cos(quarter_turns, multiply_add(quarter_turns, -90.0, angle) * (math.pi / 180))


@inlined
def sin(angle: Lanes) -> Lanes:
    """Return the sine of an angle in radians, after clipping the angle to ±10,000."""
    angle = clip(angle, -1e4, 1e4)
    quarter_turns = nearest_integer(angle * (2 / math.pi))
    rest = multiply_add(quarter_turns, -_HALF_PI[0], angle)
    return _sin_cos(quarter_turns, multiply_add(quarter_turns, -_HALF_PI[1], rest))[0]
