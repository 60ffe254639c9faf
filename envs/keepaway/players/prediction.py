"""Predicts where the ball will go, and which keeper will reach it first."""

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
# How far the ball rolls in n cycles, per unit of speed.
_ROLL = (1.0 - BALL_DECAY ** np.arange(NEVER + 2)) / (1.0 - BALL_DECAY)
_UNBENT = math.cos(math.radians(7))  # A ball that turns by less than this angle rolls straight.
ON_BEARING = math.cos(math.radians(20))  # A player within this angle of a target is facing it.


class Forecast(NamedTuple):
    """One player's model of the ball's motion, which `ball_in` extrapolates."""

    position: complex
    velocity: complex
    long_range_velocity: complex


@helper
def track_ball(game: Game) -> bool:
    """Add the ball's position to its trail, and return whether it has changed direction."""
    ball = ball_of(game)
    extend_trail(game)
    course = direction(ball.velocity)
    bent = dot(course, game.ball_direction) < _UNBENT
    game.ball_direction = course
    return bent


@inlined
def note_ball(mind: Mind, bent: bool) -> None:
    """Update a player's counts of the cycles in a row in which the ball did or did not turn."""
    mind.bends = mind.bends + 1 if bent else 0
    mind.steady = 0 if bent else mind.steady + 1


@inlined
def forecast_of(game: Game, mind: Mind) -> Forecast:
    """Return a player's forecast of the ball.

    Until the ball has rolled straight for `settling_cycles`, the player does not trust its velocity
    at long range. It expects the ball to stay where it is or, if the ball keeps changing direction,
    to go on at the mean velocity of its trail.
    """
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
    """Return the forecast position of the ball after `cycles` cycles, from 0 to `NEVER` + 1."""
    velocity = forecast.velocity if cycles < _NEAR_FUTURE else forecast.long_range_velocity
    return forecast.position + scaled(velocity, _ROLL[cycles])


@helper
def _cycles_for_self(player: Body, target: complex) -> int:
    """Return the cycles that a player needs to reach `target`, by simulating each command."""
    pose = pose_of(player)
    for cycles in range(NEVER):
        if within(target - pose.position, REACH):
            return cycles
        pose = after(pose, steer(player, pose, target, 1))
    return NEVER


@helper
def _cycles_for_other(player: Body, target: complex) -> int:
    """Return the cycles that another player needs to turn and run to `target` at top speed."""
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
    """Return the keeper whom `observer` expects to reach the ball first, or `NOBODY`."""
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
    """Return where a player expects the ball to be when its teammate `fastest` reaches it."""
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
