"""The parts of the RoboCup players' skills that differ from the thesis's."""

import math

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import instead_of
from stepstones.envs.keepaway.players.ball_skills import pass_target, trapping_side
from stepstones.envs.keepaway.players.interception import (
    CLOSE_QUARTERS,
    approach,
    is_beyond_plans,
    plan_meeting,
    receive,
)
from stepstones.envs.keepaway.players.positioning import takers_in_lane
from stepstones.envs.keepaway.players.robocup.arrivals import believed_forecast
from stepstones.envs.keepaway.players.steering import (
    Pose,
    backing_heading,
    face,
    pose_of,
    turn_along,
)
from stepstones.envs.keepaway.world.constants import NOBODY, PITCH_END, PITCH_SIDE
from stepstones.envs.keepaway.world.geometry import direction
from stepstones.envs.keepaway.world.physics import NOTHING, Command
from stepstones.envs.keepaway.world.robocup.state import BELIEFS_DTYPE, SIGHTING_DTYPE, Beliefs
from stepstones.envs.keepaway.world.state import Figure, Mind

_SEARCH_TURN = complex(math.cos(math.radians(60)), math.sin(math.radians(60)))
_NOWHERE = -1000 - 1000j  # Where the original puts a player that it cannot name.


@instead_of(backing_heading, SIGHTING_DTYPE)
def _from_the_imagined_pose(player: Figure, pose: Pose, route: complex) -> complex:
    return turn_along(pose, -route).heading


@instead_of(is_beyond_plans, BELIEFS_DTYPE)
def _is_off_the_pitch(scene: Beliefs, point: complex) -> bool:
    return abs(point.real) > PITCH_END or abs(point.imag) > PITCH_SIDE


@instead_of(trapping_side, SIGHTING_DTYPE)
def _where_the_ball_is(player: Figure, offset: complex) -> complex:
    return direction(offset)


@instead_of(pass_target, BELIEFS_DTYPE)
def _to_the_feet(scene: Beliefs, receiver: Figure) -> complex:
    return receiver.position


@inlined
def search(player: Figure) -> Command:
    """Return a turn of 60° to look for the ball."""
    return face(pose_of(player), player.position + player.heading * _SEARCH_TURN)


@helper
def intercept(beliefs: Beliefs, mind: Mind) -> Command:
    """Return the player's next command in its run for the ball, and store its meeting point."""
    player, forecast = beliefs.bodies[beliefs.owner], believed_forecast(beliefs)
    cycles = plan_meeting(beliefs, player, mind, forecast)
    if cycles < CLOSE_QUARTERS:
        command = receive(beliefs, beliefs.owner, forecast)
        if command.kind != NOTHING:
            return command
    return approach(player, mind.meeting_point, cycles)


@inlined
def passers_place(beliefs: Beliefs, passer: int) -> complex:
    """Return where a marking taker expects a pass from, given the next keeper on the ball.

    For `NOBODY` it is a point far off the pitch, as in the original.
    """
    return _NOWHERE if passer == NOBODY else beliefs.bodies[passer].position


@inlined
def keeper_to_mark(beliefs: Beliefs, passer: int) -> int:
    """Return the keeper to whom the fewest takers block a pass from `passer`.

    The highest index wins a tie. The passer is a candidate too, and has no blockers.
    """
    origin = passers_place(beliefs, passer)
    chosen, fewest = NOBODY, beliefs.players
    for keeper in range(beliefs.keepers):
        blockers = takers_in_lane(beliefs, origin, keeper)
        if blockers <= fewest:
            chosen, fewest = keeper, blockers
    return chosen
