"""What commands do, and how bodies move and collide."""

import math
from typing import Any, NamedTuple

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.world.constants import (
    BALL_DECAY,
    BALL_TOP_ACCELERATION,
    BALL_TOP_SPEED,
    CONTACT,
    KICK_MARGIN,
    PLAYER_DECAY,
    PLAYER_RADIUS,
    PLAYER_TOP_SPEED,
)
from stepstones.envs.keepaway.world.geometry import (
    angle_between,
    capped,
    clipped,
    direction,
    length,
    scaled,
    unit,
    within,
)
from stepstones.envs.keepaway.world.randomness import jolt, uniform
from stepstones.envs.keepaway.world.state import Body, Figure, Game, ball_of

# The original's players spend their stamina early in a run and never regain it, so they are tired.
_TIRED_EFFORT = 0.6
_TIRED_BACKWARD_LIMIT = -0.9
_PLAYER_TOP_ACCELERATION = 1.0

_TURN_INERTIA = 5.0
_KICK_RATE = 0.027  # Acceleration per unit of power, for a ball that touches the player's front.
_KICK_NOISE_SPEED = 2 * BALL_TOP_SPEED * BALL_DECAY  # A ball this fast adds as much noise again.
_COLLISION_ROUNDS = 10
REBOUND = -0.1
_CLEARANCE = 1e-9  # Ours: parted bodies end this much further out, so that they no longer overlap.

# Kinds of command.
NOTHING, DASH, TURN, KICK = range(4)


class Command(NamedTuple):
    """A dash or a turn."""

    kind: int
    acceleration: float  # Asked for along the heading; zero in a turn.
    heading: complex  # Once the command is carried out, noise aside.


class Footing(NamedTuple):
    """How well a player is placed to kick."""

    efficiency: float  # The ball's acceleration per unit of power.
    wildness: float  # The kick's noise, as a multiple of the easiest kick's.


@inlined
def turn_inertia(velocity: complex) -> float:
    """What a turn's moment, at most half a circle, is divided by at this velocity."""
    return 1.0 + _TURN_INERTIA * length(velocity)


@varying
def give(game: Game, player: Any, command: Command) -> None:
    """Give a command, which takes effect at the next move."""
    delivered = clipped(
        _TIRED_EFFORT * command.acceleration, _TIRED_BACKWARD_LIMIT, _PLAYER_TOP_ACCELERATION
    )
    player.acceleration = scaled(player.heading, delivered)
    player.next_heading = command.heading
    if game.rules.turn_noise and command.kind == TURN:
        slip = uniform(game, -game.rules.turn_noise, game.rules.turn_noise)
        player.next_heading *= unit(slip * angle_between(player.heading, command.heading))


@helper
def footing_of(player: Figure, ball: Figure) -> Footing:
    """A ball behind the player, or at the edge of its reach, is kicked weakly and wildly."""
    offset = ball.position - player.position
    behind = abs(angle_between(player.heading, offset)) / math.pi
    awkwardness = (behind + (length(offset) - CONTACT) / KICK_MARGIN) / 4.0
    wildness = 1.0 + awkwardness + length(ball.velocity) / _KICK_NOISE_SPEED
    return Footing(_KICK_RATE * (1.0 - awkwardness), wildness)


@varying
def kick(game: Game, footing: Footing, power: float, towards: complex) -> None:
    """Kick along a unit vector. Kicks in one cycle add up."""
    ball = ball_of(game)
    ball.acceleration += scaled(towards, power * footing.efficiency)
    ball.acceleration += jolt(game, power * (game.rules.kick_noise * footing.wildness))


@inlined
def _travel(body: Body, velocity: complex, decay: float) -> None:
    body.position += velocity
    body.velocity = scaled(velocity, decay)
    body.acceleration = 0j


@helper
def move(game: Game) -> None:
    """Carry out everybody's commands. Collisions are left to `collide`."""
    for index in range(game.players):
        player = game.bodies[index]
        velocity = capped(player.velocity + player.acceleration, PLAYER_TOP_SPEED)
        if game.rules.run_noise:
            velocity += jolt(game, game.rules.run_noise * length(velocity))
        player.heading = player.next_heading
        _travel(player, velocity, PLAYER_DECAY)
    ball = ball_of(game)
    velocity = ball.velocity + capped(ball.acceleration, BALL_TOP_ACCELERATION)
    velocity = capped(velocity, BALL_TOP_SPEED)
    _travel(ball, velocity + jolt(game, game.rules.ball_noise * length(velocity)), BALL_DECAY)


@helper
def _propose_parting(game: Game, first: Body, second: Body, gap: float) -> None:
    axis = first.position - second.position
    if axis == 0j:
        axis = jolt(game, 1.0)
    half_gap = scaled(direction(axis), gap / 2.0 + _CLEARANCE)
    midpoint = scaled(first.position + second.position, 0.5)
    first.proposal_sum += midpoint + half_gap
    second.proposal_sum += midpoint - half_gap
    first.proposals += 1
    second.proposals += 1


@helper
def collide(game: Game) -> None:
    """Part bodies that overlap where they stand, and make each of them rebound once."""
    for _ in range(_COLLISION_ROUNDS):
        overlap = False
        for index in range(1, game.players + 1):
            body = game.bodies[index]
            gap = CONTACT if index == game.players else 2.0 * PLAYER_RADIUS
            for other in range(index):
                if within(body.position - game.bodies[other].position, gap):
                    _propose_parting(game, body, game.bodies[other], gap)
                    overlap = True
        if not overlap:
            break
        for index in range(game.players + 1):
            body = game.bodies[index]
            if body.proposals > 0:
                body.position = scaled(body.proposal_sum, 1.0 / body.proposals)
                body.proposal_sum = 0j
                body.proposals = 0
                body.collided = True
    for index in range(game.players + 1):
        body = game.bodies[index]
        if body.collided:
            body.velocity = scaled(body.velocity, REBOUND)
            body.collided = False
