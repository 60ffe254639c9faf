"""Who a player expects to get to the ball first, and when.

Times are whole cycles, so ties are common. The player with the highest index wins them.
"""

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.players.prediction import HORIZON, ON_BEARING, Forecast, ball_in
from stepstones.envs.keepaway.players.steering import COAST, Pose, after, steer
from stepstones.envs.keepaway.world.constants import (
    NEVER,
    NOBODY,
    PLAYER_DECAY,
    PLAYER_TOP_SPEED,
    REACH,
)
from stepstones.envs.keepaway.world.geometry import dot, length, within
from stepstones.envs.keepaway.world.physics import TURN
from stepstones.envs.keepaway.world.robocup.state import Beliefs, opponents_of, teammates_of
from stepstones.envs.keepaway.world.rules import ROBOCUP_TECHNIQUE
from stepstones.envs.keepaway.world.state import ball_of

_TOP_DASH = ROBOCUP_TECHNIQUE.top_dash
_SPRINT = _TOP_DASH * np.cumsum(COAST)  # How far n full dashes take a player from rest.
_OUT_OF_PLAY = 40.0  # A teammate this far from the ball is not expected to get it.
_STILL_BALL = 0.01


@inlined
def believed_forecast(beliefs: Beliefs) -> Forecast:
    """These players always trust the ball's velocity."""
    ball = ball_of(beliefs)
    return Forecast(ball.position, ball.velocity, ball.velocity)


@helper
def _cycles_to(beliefs: Beliefs, index: int, target: complex, limit: int) -> int:
    """Cycles until a player has `target` within reach, or `NEVER` if that is more than `limit`.

    The owner imagines every command of its own. Anybody else is taken to turn and then run
    straight, from where it was last seen. `limit` is less than `NEVER`.
    """
    player, is_owner = beliefs.bodies[index], index == beliefs.owner
    bearing = target - player.seen_position
    if within(bearing, REACH):
        return 0
    pose = Pose(player.position, player.velocity, player.heading, _TOP_DASH)
    cycles = 0
    if not is_owner:
        pose = Pose(player.seen_position, player.seen_velocity, player.heading, _TOP_DASH)
        cycles = -int(beliefs.blind)
    on_bearing = ON_BEARING * length(bearing)
    lined_up = False
    while True:
        # Giving up as soon as a sprint would not do spares most of each failed attempt.
        left = limit - cycles
        sprint = length(pose.velocity) * COAST[left] + _SPRINT[left] + REACH
        if not within(target - pose.position, sprint):
            return NEVER
        command = steer(player, pose, target, 1)
        backs_up = command.acceleration < 0.0 and dot(pose.heading, bearing) < on_bearing
        lined_up = lined_up or not (command.kind == TURN or backs_up)
        if lined_up and not is_owner:
            break
        if lined_up and within(target - pose.position, REACH):
            return cycles
        if left == 0:
            return NEVER
        pose, cycles = after(pose, command), cycles + 1
        if within(target - pose.position, REACH):
            return cycles
    distance, speed = length(target - pose.position), dot(pose.velocity, pose.heading)
    while distance > REACH:
        if cycles == limit:
            return NEVER
        speed = min(speed + _TOP_DASH, PLAYER_TOP_SPEED)
        distance, speed, cycles = distance - speed, speed * PLAYER_DECAY, cycles + 1
    return cycles


@inlined
def _could_run(beliefs: Beliefs, index: int, target: complex, cycles: int) -> bool:
    return within(target - beliefs.bodies[index].position, PLAYER_TOP_SPEED * cycles)


@inlined
def _leader(beliefs: Beliefs, team: tuple[int, int], target: complex, due: int, limit: int) -> int:
    """The quickest to `target` of those who might be there when it is `due`.

    It is `NOBODY` if they all need more than `limit` cycles.
    """
    leader = NOBODY
    for index in range(team[1] - 1, team[0] - 1, -1):
        if limit >= 0 and _could_run(beliefs, index, target, due + 1):
            cycles = _cycles_to(beliefs, index, target, limit)
            if cycles <= limit:
                leader, limit = index, cycles - 1
    return leader


@helper
def _last_leader(beliefs: Beliefs, team: tuple[int, int]) -> int:
    """For a team that does not arrive in time: its leader as late as it has one."""
    forecast = believed_forecast(beliefs)
    for cycles in range(HORIZON, -1, -1):
        leader = _leader(beliefs, team, ball_in(forecast, cycles), cycles, NEVER - 1)
        if leader != NOBODY:
            return leader
    return NOBODY


@helper
def fastest_opponent(beliefs: Beliefs) -> int:
    """The opponent who is expected to reach the ball first, or `NOBODY`."""
    forecast, opponents = believed_forecast(beliefs), opponents_of(beliefs)
    for cycles in range(HORIZON + 1):
        leader = _leader(beliefs, opponents, ball_in(forecast, cycles), cycles, cycles)
        if leader != NOBODY:
            return leader
    return _last_leader(beliefs, opponents)


@inlined
def _quickest(beliefs: Beliefs, team: tuple[int, int], target: complex) -> int:
    quickest, best = NOBODY, NEVER
    for index in range(team[1] - 1, team[0] - 1, -1):
        if _could_run(beliefs, index, target, best):
            cycles = _cycles_to(beliefs, index, target, best - 1)
            if cycles < best:
                quickest, best = index, cycles
    return quickest


@helper
def fastest_teammate(beliefs: Beliefs) -> int:
    """The same for the own team. If an opponent comes first, it is the quickest to that place."""
    forecast = believed_forecast(beliefs)
    teammates, opponents = teammates_of(beliefs), opponents_of(beliefs)
    for cycles in range(HORIZON + 1):
        target = ball_in(forecast, cycles)
        leader = _leader(beliefs, teammates, target, cycles, cycles)
        if leader != NOBODY:
            return leader
        if cycles < HORIZON and _leader(beliefs, opponents, target, cycles, cycles) != NOBODY:
            return _quickest(beliefs, teammates, target)
    return _last_leader(beliefs, teammates)


@helper
def next_pass_origin(beliefs: Beliefs, fastest: int) -> complex:
    """Where a player expects the ball to be once its teammate `fastest` has it."""
    forecast = believed_forecast(beliefs)
    if fastest == NOBODY or not within(
        beliefs.bodies[fastest].position - forecast.position, _OUT_OF_PLAY
    ):
        return ball_in(forecast, NEVER + 1)
    limit = int(np.int64(NEVER - 1))  # numba would compile `_cycles_to` again for a constant.
    if within(forecast.velocity, _STILL_BALL):
        return ball_in(forecast, _cycles_to(beliefs, fastest, forecast.position, limit))
    arrival = NEVER
    for cycles in range(1, HORIZON + 1):
        target = ball_in(forecast, cycles)
        if _could_run(beliefs, fastest, target, cycles + 1):
            arrival = _cycles_to(beliefs, fastest, target, limit)
        if arrival < cycles:
            break
    return ball_in(forecast, arrival)
