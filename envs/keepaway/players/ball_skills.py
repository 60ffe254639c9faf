"""The skills of a player who can kick the ball: trap, hold and pass."""

import math

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.players.steering import after, face, pose_of
from stepstones.envs.keepaway.world.constants import (
    BALL_DECAY,
    BALL_TOP_ACCELERATION,
    BALL_TOP_SPEED,
    CONTACT,
    FULL_POWER,
    KICK_MARGIN,
    PITCH_END,
    REACH,
)
from stepstones.envs.keepaway.world.geometry import (
    EAST,
    angle_between,
    capped,
    clipped,
    cross,
    direction,
    dot,
    length,
    scaled,
    unit,
    within,
)
from stepstones.envs.keepaway.world.nearness import nearest_opponent, nearest_taker
from stepstones.envs.keepaway.world.physics import DASH, Command, Footing, footing_of, give, kick
from stepstones.envs.keepaway.world.state import Figure, Scene, ball_of, technique_of

# Where in the kicking margin the ball is put, from 0 (touching) to 1 (the edge of reach).
_KEEPER_HOLD = 0.7
_TAKER_HOLD = 0.3
_TEE_UP = 0.16

_SHIELD_RANGE = 5.0  # The ball is shielded from an opponent nearer than this.
_SHIELD_TURN = complex(math.sqrt(0.5), math.sqrt(0.5))  # It is put 45° off the far side.

_LEAD_DASHES = 4  # A pass is aimed where this many dashes would take the receiver.
_LEAD_ACCELERATION = 1.8
_FAST_ENOUGH = 0.85 * BALL_TOP_ACCELERATION  # Accepted if a pass needs more than top speed.
_HURRY_RANGE = 2.0  # With a taker this near the ball, a weaker pass is accepted.


@inlined
def _hardest_kick(ball: Figure, footing: Footing, wanted: complex) -> complex:
    """Return the direction in which a full-power kick sends the moving ball along `wanted`."""
    course = direction(wanted)
    sine = clipped(cross(course, ball.velocity) / (FULL_POWER * footing.efficiency), -1.0, 1.0)
    return course * complex(math.sqrt(1.0 - sine * sine), -sine)


@helper
def _aim(scene: Scene, footing: Footing, wanted: complex) -> None:
    """Kick the ball to the velocity `wanted`. If that takes too much power, match its direction."""
    ball = ball_of(scene)
    change = wanted - ball.velocity
    if length(change) <= min(FULL_POWER * footing.efficiency, BALL_TOP_ACCELERATION):
        kick(scene, footing, length(change) / footing.efficiency, direction(change))
    else:
        kick(scene, footing, FULL_POWER, _hardest_kick(ball, footing, wanted))


@varying
def trapping_side(player: Figure, offset: complex) -> complex:
    """Return the unit vector from the player to where it traps a ball that is `offset` from it."""
    # The original reads radians as degrees here, so the ball always goes to the east side.
    return unit(math.radians(angle_between(EAST, offset)))


@helper
def trap(scene: Scene, player: Figure) -> None:
    """Kick to stop the ball if it would then be in reach, and otherwise kick it closer."""
    ball = ball_of(scene)
    footing = footing_of(player, ball)
    drift = player.position + player.velocity
    power = min(FULL_POWER, length(ball.velocity) / footing.efficiency)
    against = -direction(ball.velocity)
    # The player imagines the kick in whole degrees and whole units of power.
    degrees = math.trunc(math.degrees(angle_between(player.heading, against)))
    push = scaled(player.heading * unit(math.radians(degrees)), int(power) * footing.efficiency)
    if within(ball.position + capped(ball.velocity + push, BALL_TOP_SPEED) - drift, 0.8 * REACH):
        kick(scene, footing, power, against)
        return
    side = trapping_side(player, ball.position - drift)
    distance = min(0.7 * REACH, length(ball.position - drift) - 0.1)
    _aim(scene, footing, drift + scaled(side, distance) - ball.position)


@helper
def _place(scene: Scene, player: Figure, side: complex, margin_share: float) -> None:
    """Kick the ball to a spot beside the player, or trap it first if it is too fast for that.

    The spot is along the unit vector `side`. `margin_share` sets its distance, from 0 for touching
    the player to 1 for the edge of its reach.
    """
    ball = ball_of(scene)
    footing = footing_of(player, ball)
    spot = player.position + player.velocity + scaled(side, CONTACT + KICK_MARGIN * margin_share)
    change = spot - ball.position - ball.velocity
    power = length(change) / footing.efficiency
    if power > FULL_POWER and not within(ball.velocity, 0.1):
        trap(scene, player)
    else:
        kick(scene, footing, min(FULL_POWER, power), direction(change))


@helper
def hold(scene: Scene, index: int) -> None:
    """Make player `index` keep the ball on the side away from the nearest opponent.

    If the ball is already in place, the player turns towards a goal of the soccer pitch instead.
    """
    player, ball = scene.bodies[index], ball_of(scene)
    rival = scene.bodies[nearest_opponent(scene, index, ball.position)]
    margin_share, goal = _KEEPER_HOLD, complex(PITCH_END)
    if index >= scene.keepers:
        margin_share, goal = _TAKER_HOLD, complex(technique_of(player).taker_goal)
    side = player.heading
    if within(rival.position - ball.position, _SHIELD_RANGE):
        away = direction(player.position - rival.position)
        side = away * (_SHIELD_TURN if cross(away, rival.heading) < 0 else _SHIELD_TURN.conjugate())
    # The original tests the side relative to the heading as if it were relative to the field.
    tested_spot = player.position + scaled(side * player.heading.conjugate(), margin_share)
    next_gap = ball.position + ball.velocity - player.position - player.velocity
    if within(ball.position - tested_spot, 0.3) and within(next_gap, 0.85 * REACH):
        give(scene, player, face(pose_of(player), goal))
    else:
        _place(scene, player, side, margin_share)


@varying
def pass_target(scene: Scene, receiver: Figure) -> complex:
    """Return the point to aim a pass at: ahead of the receiver, but not off the field."""
    lead = pose_of(receiver)
    for _ in range(_LEAD_DASHES):
        lead = after(lead, Command(DASH, _LEAD_ACCELERATION, lead.heading))
    x, y, edge = lead.position.real, lead.position.imag, scene.half_side
    return complex(clipped(x, -edge, edge), clipped(y, -edge, edge))


@helper
def _pass_velocity(scene: Scene, player: Figure, receiver: Figure) -> complex:
    """Return the ball velocity that reaches the pass's target without hitting the passer."""
    ball, arrival_speed = ball_of(scene), technique_of(player).pass_arrival_speed
    route = pass_target(scene, receiver) - ball.position
    growth = 1.0 + length(route) * (1.0 / BALL_DECAY - 1.0) / arrival_speed
    cycles = round(math.log(growth) / -math.log(BALL_DECAY))
    course = direction(route)
    velocity = scaled(course, arrival_speed / BALL_DECAY**cycles)
    if within(ball.position + velocity - player.position - player.velocity, CONTACT):
        return scaled(course, abs(dot(player.position - ball.position, course)) + CONTACT)
    return velocity


@helper
def pass_to(scene: Scene, player: Figure, receiver: Figure) -> None:
    """Kick a pass to `receiver`. If it would be too weak, set the ball up for the next cycle."""
    ball = ball_of(scene)
    footing = footing_of(player, ball)
    wanted = _pass_velocity(scene, player, receiver)
    if length(wanted) > BALL_TOP_SPEED:
        push = scaled(_hardest_kick(ball, footing, wanted), FULL_POWER * footing.efficiency)
        ready = length(ball.velocity + push) > _FAST_ENOUGH
        if not ready and FULL_POWER * footing.efficiency > _FAST_ENOUGH:
            trap(scene, player)
            return
    else:
        rival = scene.bodies[nearest_taker(scene, ball.position)]
        hurried = within(rival.position - ball.position, _HURRY_RANGE)
        power = length(wanted - ball.velocity) / footing.efficiency
        ready = power <= FULL_POWER * (1.3 if hurried else 1.05)
    if ready:
        _aim(scene, footing, wanted)
    else:
        _place(scene, player, player.heading, _TEE_UP)
