"""Turns players' commands into messages to the soccer server, and applies those messages.

A message is in whole numbers and relative to the player's body. So a player whose beliefs are wrong
does something other than it intended.
"""

import math

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import instead_of
from stepstones.envs.keepaway.world.constants import BALL_TOP_SPEED, REACH
from stepstones.envs.keepaway.world.geometry import angle_between, capped, scaled, unit, within
from stepstones.envs.keepaway.world.physics import (
    DASH,
    KICK,
    TURN,
    Command,
    Footing,
    footing_of,
    give,
    kick,
    turn_inertia,
)
from stepstones.envs.keepaway.world.randomness import uniform
from stepstones.envs.keepaway.world.robocup.state import BELIEFS_DTYPE, Beliefs, RoboCupGame
from stepstones.envs.keepaway.world.rules import ROBOCUP_TECHNIQUE
from stepstones.envs.keepaway.world.state import Figure, ball_of

_DASH_RATE = ROBOCUP_TECHNIQUE.dash_rate
_ROTATIONS = np.exp(1j * np.radians(np.arange(-180, 181)))
_CALLING_RANGE = REACH + 0.2


@inlined
def _whole(value: float) -> int:
    """Truncate toward zero, but keep a value that rounding error left just short of an integer."""
    return int(value + math.copysign(1e-9, value))


@inlined
def _turned(heading: complex, degrees: int) -> complex:
    """Return `heading` rotated by a whole number of degrees, from -180 to 180."""
    return heading * complex(_ROTATIONS[degrees + 180])


@instead_of(give, BELIEFS_DTYPE)
def _send_move(beliefs: Beliefs, player: Figure, command: Command) -> None:
    """Store a dash or a turn as the player's message, in whole units of power or degrees."""
    message = beliefs.message
    message.kind, message.calls_out = command.kind, False
    message.acceleration, message.heading = command.acceleration, command.heading
    message.power, message.degrees = _whole(command.acceleration / _DASH_RATE), 0
    if command.kind == TURN:
        angle = math.degrees(angle_between(player.heading, command.heading))
        message.degrees = _whole(angle * turn_inertia(player.velocity))


@instead_of(kick, BELIEFS_DTYPE)
def _send_kick(beliefs: Beliefs, footing: Footing, power: float, towards: complex) -> None:
    """Store a kick as the player's message, with the ball's motion that the player expects."""
    message, player, ball = beliefs.message, beliefs.bodies[beliefs.owner], ball_of(beliefs)
    message.kind, message.power = KICK, _whole(power)
    message.degrees = _whole(math.degrees(angle_between(player.heading, towards)))
    push = scaled(_turned(player.heading, message.degrees), message.power * footing.efficiency)
    message.ball_velocity = capped(ball.velocity + push, BALL_TOP_SPEED)
    message.ball_position = ball.position + message.ball_velocity
    next_gap = message.ball_position - player.position - player.velocity
    message.calls_out = not within(next_gap, _CALLING_RANGE)


@helper
def obey_messages(game: RoboCupGame) -> None:
    """Apply each player's message to the true bodies. It takes effect at the next `move`."""
    ball = ball_of(game)
    for index in range(game.players):
        player, message = game.bodies[index], game.beliefs[index].message
        message.struck = message.kind == KICK and within(ball.position - player.position, REACH)
        if message.kind == DASH:
            player.acceleration = scaled(player.heading, _DASH_RATE * message.power)
        elif message.kind == TURN and message.degrees != 0:
            slip = uniform(game, 1.0 - game.rules.turn_noise, 1.0 + game.rules.turn_noise)
            angle = slip * math.radians(message.degrees) / turn_inertia(player.velocity)
            player.next_heading = player.heading * unit(angle)
        elif message.struck:
            towards = _turned(player.heading, message.degrees)
            kick(game, footing_of(player, ball), float(message.power), towards)
