"""Where a player expects the ball to go, and who it expects to get there first."""

import math
from typing import NamedTuple

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.constants import BALL_DECAY, NEVER, NOBODY, PLAYER_TOP_SPEED, REACH
from stepstones.envs.keepaway.geometry import direction, dot, length, scaled, squared, within
from stepstones.envs.keepaway.physics import TURN
from stepstones.envs.keepaway.state import TRAIL_LENGTH, Body, Game, Mind, ball_of
from stepstones.envs.keepaway.steering import after, pose_of, steer

HORIZON = 30  # Cycles that a player plans ahead.
_NEAR_FUTURE = 3  # Forecasts for fewer cycles than this always trust the ball's velocity.
_ROLL = (1.0 - BALL_DECAY ** np.arange(NEVER + 1)) / (1.0 - BALL_DECAY)  # Per unit of speed.
_UNBENT = math.cos(math.radians(7))
_ON_BEARING = math.cos(math.radians(20))


class Forecast(NamedTuple):
    """One player's belief about the ball."""

    position: complex
    velocity: complex
    long_range_velocity: complex


@helper
def watch_ball(game: Game) -> None:
    """Let every player note where the ball is and whether it has changed direction."""
    ball = ball_of(game)
    for age in range(TRAIL_LENGTH - 1, 0, -1):
        game.ball_trail[age] = game.ball_trail[age - 1]
    game.ball_trail[0] = ball.position
    game.trail_length = min(game.trail_length + 1, TRAIL_LENGTH)
    course = direction(ball.velocity)
    bent = dot(course, game.ball_direction) < _UNBENT
    game.ball_direction = course
    for index in range(game.players):
        mind = game.minds[index]
        mind.bends = mind.bends + 1 if bent else 0
        mind.steady = 0 if bent else mind.steady + 1


@inlined
def forecast_of(game: Game, mind: Mind) -> Forecast:
    """Under thesis rules a player expects a freshly kicked ball to end up where it is now."""
    ball = ball_of(game)
    long_range_velocity = 0j
    if game.strict or mind.steady > 3:
        long_range_velocity = ball.velocity
    elif mind.bends > 2:
        steps = game.trail_length - 1
        long_range_velocity = scaled(ball.position - game.ball_trail[steps], 1.0 / steps)
    return Forecast(ball.position, ball.velocity, long_range_velocity)


@inlined
def ball_in(forecast: Forecast, cycles: int) -> complex:
    """Where the ball will be in 0 to `NEVER` cycles."""
    velocity = forecast.velocity if cycles < _NEAR_FUTURE else forecast.long_range_velocity
    return forecast.position + scaled(velocity, _ROLL[cycles])


@helper
def nearest(game: Game, point: complex, start: int, stop: int) -> int:
    """Which of the players in `range(start, stop)` is nearest to `point`. The first wins a tie."""
    found, least = start, math.inf
    for index in range(start, stop):
        distance = squared(game.bodies[index].position - point)
        if distance < least:
            found, least = index, distance
    return found


@inlined
def nearest_keeper(game: Game, point: complex) -> int:
    return nearest(game, point, int(np.int64(0)), game.keepers)


@inlined
def nearest_taker(game: Game, point: complex) -> int:
    return nearest(game, point, game.keepers, game.players)


@helper
def cycles_to_reach(player: Body, target: complex, is_self: bool, limit: int) -> int:
    """Cycles until `target` is within the player's reach, or `limit` if that is fewer.

    A player imagines each of its own commands, but only the opening turns of anybody else.
    """
    pose = pose_of(player)
    bearing = direction(target - pose.position)
    for cycles in range(limit):
        if within(target - pose.position, REACH):
            return cycles
        command = steer(player, pose, target, 1)
        if not is_self and (command.kind != TURN or dot(pose.heading, bearing) >= _ON_BEARING):
            run = math.ceil((length(target - pose.position) - REACH) / PLAYER_TOP_SPEED)
            return min(cycles + run, limit)
        pose = after(pose, command)
    return limit


@helper
def fastest_keeper(game: Game, forecast: Forecast, observer: int) -> int:
    """The keeper whom `observer` expects to reach the ball first, or `NOBODY`."""
    fastest = NOBODY
    for cycles in range(HORIZON + 2):
        target, best = ball_in(forecast, cycles), NEVER
        for index in range(game.keepers):
            keeper = game.bodies[index]
            if within(target - keeper.position, PLAYER_TOP_SPEED * min(best, cycles + 1)):
                needed = cycles_to_reach(keeper, target, index == observer, best)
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
        return ball_in(forecast, cycles_to_reach(keeper, forecast.position, False, NEVER))
    arrival, previous = NEVER, forecast.position
    for cycles in range(1, HORIZON + 1):
        target = ball_in(forecast, cycles)
        if within(target - keeper.position, PLAYER_TOP_SPEED * (cycles + 1)):
            arrival = cycles_to_reach(keeper, target, False, NEVER)
        if cycles > arrival or within(target - previous, 0.01):
            break
        previous = target
    return ball_in(forecast, arrival)
