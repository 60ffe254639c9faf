"""Predicts, from one player's beliefs, who will reach the ball first, and when.

Times are whole cycles, so ties are common. The player with the highest index wins them.
"""

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import instead_of
from stepstones.envs.keepaway.players.prediction import HORIZON, ON_BEARING, Forecast, ball_in
from stepstones.envs.keepaway.players.steering import (
    COAST,
    Pose,
    after,
    coasted,
    may_reach,
    pose_of,
    steer,
)
from stepstones.envs.keepaway.world.constants import (
    NEVER,
    NOBODY,
    PLAYER_DECAY,
    PLAYER_TOP_SPEED,
    REACH,
)
from stepstones.envs.keepaway.world.geometry import dot, length, within
from stepstones.envs.keepaway.world.physics import TURN, Command
from stepstones.envs.keepaway.world.robocup.state import (
    SIGHTING_DTYPE,
    Beliefs,
    Sighting,
    opponents_of,
    teammates_of,
)
from stepstones.envs.keepaway.world.rules import ROBOCUP_TECHNIQUE
from stepstones.envs.keepaway.world.state import Figure, ball_of

_TOP_DASH = ROBOCUP_TECHNIQUE.top_dash
_SPRINT = _TOP_DASH * np.cumsum(COAST)  # How far n full dashes take a player from rest.
_OUT_OF_PLAY = 40.0  # A teammate this far from the ball is not expected to get it.
_STILL_BALL = 0.01


@inlined
def believed_forecast(beliefs: Beliefs) -> Forecast:
    """Return a player's forecast of the ball. RoboCup players always trust its velocity."""
    ball = ball_of(beliefs)
    return Forecast(ball.position, ball.velocity, ball.velocity)


@instead_of(may_reach, SIGHTING_DTYPE)
def _is_within_a_sprint(player: Figure, pose: Pose, target: complex, cycles: int) -> bool:
    """Return whether coasting plus `cycles` full dashes could bring `target` within reach."""
    return within(target - coasted(pose, cycles), _SPRINT[cycles] + REACH)


@inlined
def _lines_up(pose: Pose, command: Command, bearing: complex) -> bool:
    """Return whether a command only lines the player up, rather than running to the target.

    That is a turn, or a backward dash while it faces well away from `bearing`.
    """
    is_off_bearing = dot(pose.heading, bearing) < ON_BEARING * length(bearing)
    return command.kind == TURN or (command.acceleration < 0.0 and is_off_bearing)


@helper
def _cycles_for_self(player: Sighting, target: complex, limit: int) -> int:
    """Return the cycles that a player needs to reach `target`, by simulating each command.

    The result is `NEVER` if it needs more than `limit`.
    """
    pose = pose_of(player)
    if within(target - pose.position, REACH):  # It has come within reach since it last saw.
        command = steer(player, pose, target, 1)
        if not _lines_up(pose, command, target - player.seen_position):
            return 0
    for cycles in range(limit):
        if not may_reach(player, pose, target, limit - cycles):
            break
        pose = after(pose, steer(player, pose, target, 1))
        if within(target - pose.position, REACH):
            return cycles + 1
    return NEVER


@helper
def _cycles_for_other(player: Sighting, target: complex, limit: int) -> int:
    """Return the cycles that another player needs to reach `target` from where it was last seen.

    It is assumed to line up and then run straight. The result is `NEVER` + 1 if it needs more than
    `limit`.
    """
    pose = Pose(player.seen_position, player.seen_velocity, player.heading, _TOP_DASH)
    bearing = target - pose.position
    for cycles in range(limit):
        left, distance = limit - cycles, length(target - pose.position)
        if distance > length(pose.velocity) * COAST[left] + _SPRINT[left] + REACH:
            break
        command = steer(player, pose, target, 1)
        if not _lines_up(pose, command, bearing):
            speed = dot(pose.velocity, pose.heading)
            for dashes in range(1, left + 1):
                speed = min(speed + _TOP_DASH, PLAYER_TOP_SPEED)
                distance, speed = distance - speed, speed * PLAYER_DECAY
                if distance <= REACH:
                    return cycles + dashes
            break
        pose = after(pose, command)
        if within(target - pose.position, REACH):
            return cycles + 1
    return NEVER + 1


@inlined
def _cycles_to(beliefs: Beliefs, index: int, target: complex, limit: int) -> int:
    """Return the cycles until player `index` reaches `target`, or `NEVER` if more than `limit`.

    `limit` must be less than `NEVER`. A low one saves most of the work.
    """
    player = beliefs.bodies[index]
    if within(target - player.seen_position, REACH):
        return 0
    if index == beliefs.owner:
        return _cycles_for_self(player, target, limit)
    head_start = int(beliefs.blind)
    return min(_cycles_for_other(player, target, limit + head_start) - head_start, NEVER)


@inlined
def _could_run(beliefs: Beliefs, index: int, target: complex, cycles: int) -> bool:
    """Return whether player `index` could cover the distance to `target` at top speed in time."""
    return within(target - beliefs.bodies[index].position, PLAYER_TOP_SPEED * cycles)


@inlined
def _leader(beliefs: Beliefs, team: tuple[int, int], target: complex, due: int, limit: int) -> int:
    """Return the player of `team` who is quickest to `target`, where the ball is in `due` cycles.

    `team` is a start and a stop of indices. Players too far away to arrive by then are skipped. The
    result is `NOBODY` if all the others need more than `limit` cycles.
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
    """Return a team's `_leader` for the latest forecast cycle that has one, or `NOBODY`.

    This is the fallback when none of the team reaches the ball within `HORIZON`.
    """
    forecast = believed_forecast(beliefs)
    for cycles in range(HORIZON, -1, -1):
        leader = _leader(beliefs, team, ball_in(forecast, cycles), cycles, NEVER - 1)
        if leader != NOBODY:
            return leader
    return NOBODY


@helper
def fastest_opponent(beliefs: Beliefs) -> int:
    """Return the opponent who is expected to reach the ball first, or `NOBODY`."""
    forecast, opponents = believed_forecast(beliefs), opponents_of(beliefs)
    for cycles in range(HORIZON + 1):
        leader = _leader(beliefs, opponents, ball_in(forecast, cycles), cycles, cycles)
        if leader != NOBODY:
            return leader
    return _last_leader(beliefs, opponents)


@inlined
def _quickest(beliefs: Beliefs, team: tuple[int, int], target: complex) -> int:
    """Return the player of `team` who is quickest to `target` with no deadline, or `NOBODY`."""
    quickest, best = NOBODY, NEVER
    for index in range(team[1] - 1, team[0] - 1, -1):
        if _could_run(beliefs, index, target, best):
            cycles = _cycles_to(beliefs, index, target, best - 1)
            if cycles < best:
                quickest, best = index, cycles
    return quickest


@helper
def fastest_teammate(beliefs: Beliefs) -> int:
    """Return the teammate, or the player itself, expected to reach the ball first, or `NOBODY`.

    If an opponent gets there sooner, return whichever of them is quickest to that same place.
    """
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
    """Return where a player expects the ball to be when its teammate `fastest` reaches it."""
    forecast = believed_forecast(beliefs)
    if fastest == NOBODY or not within(
        beliefs.bodies[fastest].position - forecast.position, _OUT_OF_PLAY
    ):
        return ball_in(forecast, NEVER + 1)
    limit = int(np.int64(NEVER - 1))  # For a literal, numba would compile the callees twice.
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
