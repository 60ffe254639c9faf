"""The effects of commands, and the motion and collisions of the players and the ball."""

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
_KICK_NOISE_SPEED = 2 * BALL_TOP_SPEED * BALL_DECAY  # A ball this fast doubles the base noise.
_COLLISION_ROUNDS = 10
REBOUND = -0.1  # A collision multiplies a body's velocity by this.
_CLEARANCE = 1e-9  # Ours: an extra gap, so that separated bodies do not overlap by rounding.

# Kinds of command.
NOTHING, DASH, TURN, KICK = range(4)


class Command(NamedTuple):
    """A player's command to dash or turn in one cycle."""

    kind: int
    acceleration: float  # The acceleration asked for, along the heading. It is 0 in a turn.
    heading: complex  # The heading after the command, without noise.


class Footing(NamedTuple):
    """The strength and the noise of a kick, which depend on where the ball is from the player."""

    efficiency: float  # The ball's acceleration per unit of power.
    wildness: float  # The kick's noise, as a multiple of the easiest kick's.


@inlined
def turn_inertia(velocity: complex) -> float:
    """Return the factor by which moving at `velocity` divides the angle of a commanded turn.

    A player can command at most half a circle. The server calls that angle the turn's *moment*.
    """
    return 1.0 + _TURN_INERTIA * length(velocity)


@varying
def give(game: Game, player: Any, command: Command) -> None:
    """Give `player` a command, which takes effect at the next `move`."""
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
    """Return the `Footing` of a player's kick.

    The kick is weaker and noisier if the ball is behind the player or at the edge of its reach.
    """
    offset = ball.position - player.position
    behind = abs(angle_between(player.heading, offset)) / math.pi
    awkwardness = (behind + (length(offset) - CONTACT) / KICK_MARGIN) / 4.0
    wildness = 1.0 + awkwardness + length(ball.velocity) / _KICK_NOISE_SPEED
    return Footing(_KICK_RATE * (1.0 - awkwardness), wildness)


@varying
def kick(game: Game, footing: Footing, power: float, towards: complex) -> None:
    """Accelerate the ball along the unit vector `towards`, with noise. Kicks in a cycle add up."""
    ball = ball_of(game)
    ball.acceleration += scaled(towards, power * footing.efficiency)
    ball.acceleration += jolt(game, power * (game.rules.kick_noise * footing.wildness))


@inlined
def _travel(body: Body, velocity: complex, decay: float) -> None:
    """Move a body by `velocity`, keep the share `decay` of that, and clear its acceleration."""
    body.position += velocity
    body.velocity = scaled(velocity, decay)
    body.acceleration = 0j


@helper
def move(game: Game) -> None:
    """Move every player and the ball by one cycle. `collide` resolves any overlaps afterwards."""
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
    """Propose new positions for two overlapping bodies, `gap` apart around their midpoint."""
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
    """Push overlapping bodies apart, and then reverse and damp the velocity of each one moved."""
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
