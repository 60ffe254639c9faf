"""Where a player expects the ball to go, and who it expects to get there first."""

import math
from typing import NamedTuple

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.players.steering import after, pose_of, steer
from stepstones.envs.keepaway.world.constants import (
    BALL_DECAY,
    NEVER,
    NOBODY,
    PLAYER_TOP_SPEED,
    REACH,
)
from stepstones.envs.keepaway.world.geometry import direction, dot, length, scaled, within
from stepstones.envs.keepaway.world.physics import TURN
from stepstones.envs.keepaway.world.state import Body, Game, Mind, ball_of, extend_trail

HORIZON = 30  # Cycles that a player plans ahead.
_NEAR_FUTURE = 3  # Forecasts for fewer cycles than this always trust the ball's velocity.
_ROLL = (1.0 - BALL_DECAY ** np.arange(NEVER + 2)) / (1.0 - BALL_DECAY)  # Per unit of speed.
_UNBENT = math.cos(math.radians(7))
ON_BEARING = math.cos(math.radians(20))


class Forecast(NamedTuple):
    """One player's belief about the ball."""

    position: complex
    velocity: complex
    long_range_velocity: complex


@helper
def track_ball(game: Game) -> bool:
    """Add the ball's position to its trail, and say whether it has changed direction."""
    ball = ball_of(game)
    extend_trail(game)
    course = direction(ball.velocity)
    bent = dot(course, game.ball_direction) < _UNBENT
    game.ball_direction = course
    return bent


@inlined
def note_ball(mind: Mind, bent: bool) -> None:
    mind.bends = mind.bends + 1 if bent else 0
    mind.steady = 0 if bent else mind.steady + 1


@inlined
def forecast_of(game: Game, mind: Mind) -> Forecast:
    """Until the ball's course has settled, a player expects it to end up where it is now."""
    ball = ball_of(game)
    long_range_velocity = 0j
    if mind.steady >= game.rules.settling_cycles:
        long_range_velocity = ball.velocity
    elif mind.bends > 2:
        steps = game.trail_length - 1
        long_range_velocity = scaled(ball.position - game.ball_trail[steps], 1.0 / steps)
    return Forecast(ball.position, ball.velocity, long_range_velocity)


@inlined
def ball_in(forecast: Forecast, cycles: int) -> complex:
    """Where the ball will be in 0 to `NEVER` + 1 cycles."""
    velocity = forecast.velocity if cycles < _NEAR_FUTURE else forecast.long_range_velocity
    return forecast.position + scaled(velocity, _ROLL[cycles])


@helper
def _cycles_for_self(player: Body, target: complex) -> int:
    """Cycles until `target` is within reach, found by imagining every command."""
    pose = pose_of(player)
    for cycles in range(NEVER):
        if within(target - pose.position, REACH):
            return cycles
        pose = after(pose, steer(player, pose, target, 1))
    return NEVER


@helper
def _cycles_for_other(player: Body, target: complex) -> int:
    """The same for somebody else, who is taken to turn and then run at top speed."""
    pose = pose_of(player)
    start = target - pose.position
    for turns in range(NEVER):
        gap = target - pose.position
        if within(gap, REACH):
            return turns
        if dot(pose.heading, start) < ON_BEARING * length(start):
            command = steer(player, pose, target, 1)
            if command.kind == TURN:
                pose = after(pose, command)
                continue
        return min(turns + math.ceil((length(gap) - REACH) / PLAYER_TOP_SPEED), NEVER)
    return NEVER


@helper
def fastest_keeper(game: Game, forecast: Forecast, observer: int) -> int:
    """The keeper whom `observer` expects to reach the ball first, or `NOBODY`."""
    fastest = NOBODY
    for cycles in range(HORIZON + 2):
        target, best = ball_in(forecast, cycles), NEVER
        for index in range(game.keepers):
            keeper = game.bodies[index]
            if within(target - keeper.position, PLAYER_TOP_SPEED * min(best, cycles + 1)):
                if index == observer:
                    needed = _cycles_for_self(keeper, target)
                else:
                    needed = _cycles_for_other(keeper, target)
                if needed < best:
                    fastest, best = index, needed
        if best <= cycles:
            break
    return fastest


@helper
def next_pass_origin(game: Game, mind: Mind, forecast: Forecast, fastest: int) -> complex:
    """Where a player expects the ball to be once its teammate `fastest` has it."""
    if fastest == NOBODY:
        return ball_in(forecast, HORIZON + 1)
    keeper = game.bodies[fastest]
    if within(forecast.velocity, 0.01) or mind.bends > 1:
        return ball_in(forecast, _cycles_for_other(keeper, forecast.position))
    arrival, previous = NEVER, forecast.position
    for cycles in range(1, HORIZON + 1):
        target = ball_in(forecast, cycles)
        if within(target - keeper.position, PLAYER_TOP_SPEED * (cycles + 1)):
            arrival = _cycles_for_other(keeper, target)
        if cycles > arrival or within(target - previous, 0.01):
            break
        previous = target
    return ball_in(forecast, arrival)
