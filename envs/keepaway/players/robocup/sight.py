"""Updates each player's beliefs from what it sees, feels and hears.

A player sees all round every 150 ms, so it is blind in one cycle in three. The server rounds what
it sees, and in a blind cycle the player extrapolates. This is a reduced form of the original's
world model: a player always knows its own velocity, and whenever it sees, it also knows its own
position and every heading.
"""

import math

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.players.robocup.arrivals import fastest_opponent
from stepstones.envs.keepaway.players.steering import Pose, after, pose_of
from stepstones.envs.keepaway.world.constants import BALL_DECAY, CONTACT, PLAYER_DECAY, REACH
from stepstones.envs.keepaway.world.geometry import (
    EAST,
    cross,
    direction,
    dot,
    length,
    scaled,
    squared,
    within,
)
from stepstones.envs.keepaway.world.nearness import nearest_opponent
from stepstones.envs.keepaway.world.physics import KICK, NOTHING, REBOUND, Command
from stepstones.envs.keepaway.world.randomness import uniform
from stepstones.envs.keepaway.world.robocup.state import (
    UNKNOWN,
    Beliefs,
    RoboCupGame,
    Sighting,
    opponents_of,
    teammates_of,
)
from stepstones.envs.keepaway.world.state import Figure, ball_of

_SIGHT_PERIOD = 3

# The server rounds a distance's logarithm to tenths, and then the distance to tenths of a metre.
_LOG_STEPS = 80  # The table has this many steps below 1 m, and as many above.
_SEEN_DISTANCES = np.round(np.exp(np.arange(-_LOG_STEPS, _LOG_STEPS + 1) / 10), 1)
_DIRECTION_ERROR = math.radians(0.5)
_RECEDING_STEP = 0.02  # A distance's change in a cycle is rounded to this share of the distance.
_PASSING_STEP = math.radians(0.1)  # A direction's change in a cycle is rounded to this.
_AGREEMENT = 0.1  # A seen ball velocity is averaged with an expected one that is this close.

_BUMPED_BALL = 0.2  # A player who has run into the ball believes it to be this far away.
_CHASE_STEP = 0.3
_DRIFT_STEP = 0.25
# A player believes a teammate's call if the ball seems farther away than `_HEARING_RANGE`, and the
# called velocity differs from the believed one by more than `_NEWS`.
_HEARING_RANGE = 3.0
_NEWS = 0.3


@inlined
def open_eyes(game: RoboCupGame, index: int) -> None:
    """Clear a player's beliefs for a new episode, and draw which cycles it will be blind in."""
    beliefs = game.beliefs[index]
    beliefs.phase = int(uniform(game, 0.0, float(_SIGHT_PERIOD)))
    beliefs.message.kind = NOTHING
    beliefs.message.struck = beliefs.message.calls_out = False
    for other in range(game.players + 1):
        figure = beliefs.bodies[other]
        figure.position = figure.velocity = figure.seen_position = figure.seen_velocity = 0j
        figure.heading = EAST


@inlined
def is_lost(beliefs: Beliefs) -> bool:
    """Return whether the player has not yet seen the ball, as its first cycle is a blind one."""
    return beliefs.blind and beliefs.cycles == 0


@inlined
def _note(
    figure: Sighting, position: complex, velocity: complex, body: Figure, sign: float
) -> None:
    """Store a seen position and velocity, and the true heading of `body`, in `figure`.

    `sign` converts from the field's coordinates to the player's: 1 for a keeper, -1 for a taker.
    """
    figure.position = figure.seen_position = scaled(position, sign)
    figure.velocity = figure.seen_velocity = scaled(velocity, sign)
    figure.heading = scaled(body.heading, sign)


@inlined
def _rounded(value: float, step: float) -> float:
    return float(np.rint(value * (1.0 / step))) * step


@inlined
def _glimpse(game: RoboCupGame, viewer: Figure, body: Figure) -> tuple[complex, complex]:
    """Return the position and velocity of `body` as `viewer` sees them, rounded by the server."""
    offset, motion = body.position - viewer.position, body.velocity - viewer.velocity
    size = max(squared(offset), 1e-6)
    step = min(int(5.0 * math.log(size) + (_LOG_STEPS + 0.5)), 2 * _LOG_STEPS)
    error = uniform(game, -_DIRECTION_ERROR, _DIRECTION_ERROR)
    # For so small an angle, these series are the cosine and the sine to within 1e-9.
    rotation = complex(1.0 - 0.5 * error * error, error - error * error * error * (1.0 / 6.0))
    inverse = 1.0 / size
    seen = scaled(offset * rotation, _SEEN_DISTANCES[step] * math.sqrt(size) * inverse)
    receding = _rounded(dot(offset, motion) * inverse, _RECEDING_STEP)
    passing = _rounded(cross(offset, motion) * inverse, _PASSING_STEP)
    return viewer.position + seen, viewer.velocity + seen * complex(receding, passing)


@inlined
def _opponent_near(beliefs: Beliefs, nearest_to: complex, point: complex) -> bool:
    """Return whether the opponent nearest to `nearest_to` has `point` within its reach."""
    opponent = beliefs.bodies[nearest_opponent(beliefs, beliefs.owner, nearest_to)]
    return within(opponent.position - point, REACH)


@inlined
def _roll_ball(beliefs: Beliefs) -> None:
    """Advance the believed ball by one cycle. An opponent in its way is assumed to stop it."""
    ball, message = ball_of(beliefs), beliefs.message
    velocity = message.ball_velocity if message.struck else ball.velocity
    stopped = not message.struck and _opponent_near(
        beliefs, ball.position, ball.position + velocity
    )
    ball.position += velocity
    ball.velocity = 0j if stopped else scaled(velocity, BALL_DECAY)


@inlined
def _look(game: RoboCupGame, beliefs: Beliefs, sign: float) -> None:
    """Replace a player's beliefs about every body with what it sees in this cycle."""
    viewer, ball = game.bodies[beliefs.owner], ball_of(beliefs)
    expected = ball.velocity
    for index in range(game.players + 1):
        body = game.bodies[index]
        position, velocity = body.position, body.velocity
        if game.sight and index != beliefs.owner:
            position, velocity = _glimpse(game, viewer, body)
        _note(beliefs.bodies[index], position, velocity, body, sign)
    if game.sight:
        surprise = ball.velocity - expected
        if max(abs(surprise.real), abs(surprise.imag)) < _AGREEMENT * length(expected):
            ball.velocity = scaled(ball.velocity + expected, 0.5)
        # A ball in an opponent's reach is believed still. So takers run at a held ball, and not to
        # where the holder's small kicks seem to send it.
        own_ball = within(ball.position - beliefs.bodies[beliefs.owner].position, REACH)
        if not own_ball and _opponent_near(beliefs, ball.position, ball.position):
            ball.velocity = 0j


@inlined
def _reversed_or_slow(actual: float, expected: float) -> bool:
    """Return whether a velocity component has the unexpected sign, or was expected to be small."""
    return (actual > 0.0) != (expected > 0.0) or abs(expected) < 0.08


@inlined
def _feels_bump(expected: Pose, velocity: complex, ball_distance: float) -> bool:
    """Return whether a player infers a collision, from its true `velocity` and the expected one."""
    speed = _rounded(length(velocity), 0.01)
    if speed == 0.0:
        return ball_distance < CONTACT or (ball_distance < 0.8 and length(expected.velocity) > 0.01)
    return (
        ball_distance < REACH + 0.5
        and speed < length(expected.velocity) / 4.0
        and _reversed_or_slow(velocity.real, expected.velocity.real)
        and _reversed_or_slow(velocity.imag, expected.velocity.imag)
    )


@inlined
def _feel_own_move(beliefs: Beliefs, velocity: complex) -> None:
    """Update a blind player's own position from its velocity, and the ball's if it hit the ball."""
    player, ball, message = beliefs.bodies[beliefs.owner], ball_of(beliefs), beliefs.message
    expected = pose_of(player)
    if message.kind != KICK:
        expected = after(expected, Command(message.kind, message.acceleration, message.heading))
    ball_distance = length(ball.position - expected.position)
    if _feels_bump(expected, velocity, ball_distance):
        hit_ball = True
        for other in range(beliefs.players):
            gap = beliefs.bodies[other].position - player.position
            if other != beliefs.owner and within(gap, ball_distance):
                hit_ball = False
        if hit_ball:
            side = direction(ball.position - expected.position)
            ball.position = expected.position + scaled(side, _BUMPED_BALL)
            ball.velocity = scaled(ball.velocity, REBOUND)
        player.position = expected.position
    else:
        player.position += scaled(velocity, 1.0 / PLAYER_DECAY)
    player.velocity, player.heading = velocity, expected.heading


@inlined
def _guess_others(beliefs: Beliefs) -> None:
    """Extrapolate the other players in a blind cycle.

    Teammates coast, except that the team's first player stays put. The fastest opponent steps
    towards the ball, and the other opponents drift along x in the ball's direction.
    """
    ball, chaser = ball_of(beliefs), fastest_opponent(beliefs)
    start, stop = teammates_of(beliefs)
    for index in range(start + 1, stop):
        if index != beliefs.owner:
            teammate = beliefs.bodies[index]
            teammate.position += teammate.velocity
            teammate.velocity = scaled(teammate.velocity, PLAYER_DECAY)
    drift = _DRIFT_STEP if ball.velocity.real > 0.0 else -_DRIFT_STEP
    if abs(ball.velocity.real) > 1.0:
        drift *= 2.0
    start, stop = opponents_of(beliefs)
    for index in range(start, stop):
        opponent = beliefs.bodies[index]
        if index == chaser:
            opponent.position += scaled(direction(ball.position - opponent.position), _CHASE_STEP)
        else:
            opponent.position += drift


@inlined
def _hear_call(game: RoboCupGame, beliefs: Beliefs) -> bool:
    """Listen to one random teammate, and return whether its call changed the believed ball."""
    caller = int(uniform(game, 0.0, game.keepers - 1.0))
    call, ball = game.beliefs[caller + int(caller >= beliefs.owner)].message, ball_of(beliefs)
    velocity = scaled(call.ball_velocity, BALL_DECAY)
    is_far = not within(ball.position - beliefs.bodies[beliefs.owner].position, _HEARING_RANGE)
    if call.calls_out and is_far and not within(velocity - ball.velocity, _NEWS):
        ball.position, ball.velocity = call.ball_position, velocity
        return True
    return False


@helper
def perceive(game: RoboCupGame) -> None:
    """Update every player's beliefs to the current cycle. Call it before any player chooses."""
    for index in range(game.players):
        beliefs, body = game.beliefs[index], game.bodies[index]
        sign = 1.0 if index < game.keepers else -1.0
        beliefs.cycles = game.cycles
        beliefs.blind = game.sight and (game.cycles + beliefs.phase) % _SIGHT_PERIOD == 0
        thinks_anew = True
        _roll_ball(beliefs)
        if is_lost(beliefs):
            _note(beliefs.bodies[index], body.position, body.velocity, body, sign)
        elif beliefs.blind:
            _feel_own_move(beliefs, scaled(body.velocity, sign))
            _guess_others(beliefs)
            has_news = index < game.keepers and _hear_call(game, beliefs)
            thinks_anew = has_news or beliefs.message.struck
        else:
            _look(game, beliefs, sign)
        if thinks_anew:
            beliefs.fastest_teammate = beliefs.fastest_opponent = UNKNOWN
