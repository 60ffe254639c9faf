"""Chooses single dashes and turns towards a target, and predicts where they lead.

A player's predictions ignore noise, collisions and its own tiredness.
"""

import math
from typing import NamedTuple

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.world.constants import NEVER, PLAYER_DECAY, PLAYER_TOP_SPEED, REACH
from stepstones.envs.keepaway.world.geometry import (
    angle_between,
    capped,
    clipped,
    cross,
    direction,
    dot,
    scaled,
    unit,
    within,
)
from stepstones.envs.keepaway.world.physics import DASH, TURN, Command, turn_inertia
from stepstones.envs.keepaway.world.state import Figure, technique_of

# How far a player coasts in n cycles, per unit of speed; and the speed that coasts a unit distance.
COAST = (1.0 - PLAYER_DECAY ** np.arange(NEVER + 1)) / (1.0 - PLAYER_DECAY)
_SPEED_TO_COAST = 1.0 / np.maximum(COAST, 1.0)

COAST_HORIZON = 4  # Steering looks no further ahead than this many cycles.
_BACKING_RANGE = 2.5  # A target nearer than this may be reached backwards.
# A player slower than `_TURNABLE_SPEED` can always turn by 50° in one cycle. Only in another
# player's beliefs is it ever faster than that.
_TURNABLE = math.cos(math.radians(50))
_TURNABLE_SPEED = 0.5


class Pose(NamedTuple):
    """A player's state of motion, either now or as predicted for a later cycle."""

    position: complex
    velocity: complex
    heading: complex
    top_dash: float  # The largest acceleration that it can ask for.


@inlined
def pose_of(player: Figure) -> Pose:
    return Pose(player.position, player.velocity, player.heading, technique_of(player).top_dash)


@inlined
def coasted(pose: Pose, cycles: int) -> complex:
    """Return the position after `cycles` cycles without a command, from 0 to `NEVER`."""
    return pose.position + scaled(pose.velocity, COAST[cycles])


@inlined
def after(pose: Pose, command: Command) -> Pose:
    """Return the predicted pose one cycle after `command`."""
    velocity = capped(pose.velocity + scaled(pose.heading, command.acceleration), PLAYER_TOP_SPEED)
    position = pose.position + velocity
    return Pose(position, scaled(velocity, PLAYER_DECAY), command.heading, pose.top_dash)


@varying
def may_reach(player: Figure, pose: Pose, target: complex, cycles: int) -> bool:
    """Return False if `target` cannot be reached in `cycles` cycles. This only prunes searches."""
    return within(target - pose.position, PLAYER_TOP_SPEED * cycles + REACH)


@helper
def turn_along(pose: Pose, wanted: complex) -> Command:
    """Return a turn to the direction of `wanted`, or as far as the player's speed allows."""
    heading = direction(wanted)
    agreement = dot(pose.heading, heading)
    if agreement < _TURNABLE or not within(pose.velocity, _TURNABLE_SPEED):
        widest = math.pi / turn_inertia(pose.velocity)
        # This parabola is an upper bound on cos(widest), so most turns need no trigonometry.
        if agreement < (math.pi - widest) ** 2 / 2.0 - 1.0:
            rotation = unit(math.copysign(widest, cross(pose.heading, heading)))
            if agreement < rotation.real:
                heading = pose.heading * rotation
    return Command(TURN, 0.0, heading)


@inlined
def face(pose: Pose, target: complex) -> Command:
    """Return a turn that leaves the player facing `target` in the next cycle."""
    return turn_along(pose, target - (pose.position + pose.velocity))


@inlined
def _dash_at(pose: Pose, speed: float) -> Command:
    """Return the dash that comes closest to `speed`, in metres a cycle, along the heading."""
    change = min(PLAYER_TOP_SPEED, speed) - dot(pose.velocity, pose.heading)
    return Command(DASH, clipped(change, -pose.top_dash, pose.top_dash), pose.heading)


@inlined
def dash_to(pose: Pose, target: complex) -> Command:
    """Return a dash to be level with `target` in the next cycle.

    If `target` is the player's own position, the dash brakes.
    """
    return _dash_at(pose, dot(target - pose.position, pose.heading))


@inlined
def _off_course(heading: complex, route: complex, leeway: float) -> bool:
    """Return whether the player must turn to get within `leeway` of the end of `route`.

    It need not if it can run along `heading`, or back up by less than `_BACKING_RANGE`.
    """
    if abs(cross(heading, route)) > leeway:
        return True
    return dot(heading, route) < 0.0 and not within(route, _BACKING_RANGE)


@varying
def backing_heading(player: Figure, pose: Pose, route: complex) -> complex:
    """Return the heading after one turn that aims to put the player's back to `route`."""
    # The original takes this moment from the real player, even for an imagined pose.
    moment = angle_between(player.heading, -route) * turn_inertia(player.velocity)
    moment = clipped(moment, -math.pi, math.pi)
    return pose.heading * unit(moment / turn_inertia(pose.velocity))


@helper
def _turn_to_course(
    player: Figure, pose: Pose, route: complex, leeway: float, soon: bool
) -> Command:
    """Return a turn along `route`, or one to run it backwards if a full turn would be too slow."""
    turn = turn_along(pose, route)
    if soon and within(route, _BACKING_RANGE) and _off_course(turn.heading, route, leeway):
        heading = backing_heading(player, pose, route)
        if abs(cross(heading, route)) < 0.9 * REACH:
            return Command(TURN, 0.0, heading)
    return turn


@inlined
def steer(player: Figure, pose: Pose, target: complex, cycles: int) -> Command:
    """Return the next command that takes `player`, from `pose`, to `target` in `cycles` cycles."""
    gap = target - pose.position
    route = target - coasted(pose, min(cycles, COAST_HORIZON))
    leeway = REACH * (0.9 if within(gap, 10.0) else 2.0 if within(gap, 20.0) else 3.0)
    if _off_course(pose.heading, route, leeway) and (
        abs(cross(pose.heading, route))
        > technique_of(player).straight_slope * dot(pose.heading, route)
    ):
        return _turn_to_course(player, pose, route, leeway, cycles < COAST_HORIZON)
    return _dash_at(pose, dot(gap, pose.heading) * _SPEED_TO_COAST[cycles])


@helper
def go_to(pose: Pose, target: complex, tolerance: float, backing_range: float) -> Command:
    """Return a dash to `target` if it is within `tolerance` radians of ahead, and else a turn.

    A target nearer than `backing_range` metres may also be run to backwards. A player who is too
    fast to face the target in two turns brakes instead.
    """
    route = target - (pose.position + scaled(pose.velocity, 1.0 / (1.0 - PLAYER_DECAY)))
    ahead = dot(pose.heading, direction(route))
    least = math.cos(tolerance)
    if ahead > least or (-ahead > least and within(target - pose.position, backing_range)):
        return dash_to(pose, target)
    if ahead < 0.0:  # Two turns always cover 90°, so only a target behind can need more.
        two_turns = math.pi / turn_inertia(pose.velocity)
        two_turns += math.pi / turn_inertia(scaled(pose.velocity, PLAYER_DECAY))
        if abs(angle_between(pose.heading, route)) - two_turns > tolerance:
            return dash_to(pose, pose.position)
    return turn_along(pose, target - (pose.position + scaled(pose.velocity, COAST[2])))
