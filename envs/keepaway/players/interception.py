"""The skill of running to meet the ball."""

import math

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.players.prediction import (
    HORIZON,
    Forecast,
    ball_in,
)
from stepstones.envs.keepaway.players.steering import (
    COAST_HORIZON,
    Pose,
    after,
    coasted,
    dash_to,
    face,
    go_to,
    may_reach,
    pose_of,
    steer,
    turn_along,
)
from stepstones.envs.keepaway.world.constants import CONTACT, NEVER, PLAYER_TOP_SPEED, REACH
from stepstones.envs.keepaway.world.geometry import EAST, cross, dot, length, scaled, within
from stepstones.envs.keepaway.world.nearness import nearest_opponent
from stepstones.envs.keepaway.world.physics import DASH, NOTHING, TURN, Command
from stepstones.envs.keepaway.world.state import Figure, Game, Mind, Scene, technique_of

_NO_COMMAND = Command(NOTHING, 0.0, EAST)
_SQUARE = math.cos(math.radians(25))  # Players like to receive facing this close to east.
_SAFE_REACH = 0.8 * REACH
CLOSE_QUARTERS = 3  # A meeting fewer cycles away than this is left to `receive`.
_PRESSURE_RANGE = 3.0  # With an opponent this near, a player takes the ball as soon as it can.
# A player keeps its last plan only if the ball is faster than `_FAST_BALL`, the meeting point has
# moved less than `_PLAN_DRIFT`, and the plan is at most `_PLAN_LIFETIME` cycles old.
_FAST_BALL = 0.6
_PLAN_DRIFT = 1.0
_PLAN_LIFETIME = 2
_UNSET = -NEVER
_SPIN_LIMIT = 2  # After this many turns in a row, a player runs to where the ball was before them.
_SPIN_TOLERANCE = math.radians(7)


@helper
def _ends_within(pose: Pose, command: Command, target: complex, radius: float) -> bool:
    """Return whether `command` leaves the player within `radius` of `target` after one cycle."""
    return within(after(pose, command).position - target, radius)


@helper
def _lunge(player: Figure, ball_next: complex) -> Command:
    """Return a dash that brings the ball within reach in the next cycle, or `_NO_COMMAND`."""
    pose, technique = pose_of(player), technique_of(player)
    drift = pose.position + pose.velocity
    half_chord_squared = technique.lunge_radius**2 - cross(pose.heading, ball_next - drift) ** 2
    if half_chord_squared > 0.0:
        level = dot(pose.heading, ball_next - drift)
        eastwards = math.copysign(math.sqrt(half_chord_squared), pose.heading.real)
        for run in (level + eastwards, level - eastwards):
            dash = dash_to(pose, drift + scaled(pose.heading, run))
            whole_power = math.trunc(dash.acceleration / technique.dash_rate)
            imagined = Command(DASH, whole_power * technique.dash_rate, pose.heading)
            if _ends_within(pose, imagined, ball_next, 0.95 * REACH):
                return dash
    dash = dash_to(pose, ball_next)
    return dash if _ends_within(pose, dash, ball_next, 0.95 * REACH) else _NO_COMMAND


@helper
def receive(scene: Scene, index: int, forecast: Forecast) -> Command:
    """Return a command that meets the ball within two cycles, or one of kind `NOTHING`.

    If there is time, the player turns to face east first.
    """
    pose = pose_of(scene.bodies[index])
    ball_next, ball_later = ball_in(forecast, 1), ball_in(forecast, 2)
    lunge = _lunge(scene.bodies[index], ball_next)
    if lunge.kind != NOTHING:
        rival = nearest_opponent(scene, index, pose.position)
        if within(scene.bodies[rival].position - pose.position, _PRESSURE_RANGE):
            return lunge

    square_up = turn_along(pose, EAST)
    safe_next = within(coasted(pose, 1) - ball_next, _SAFE_REACH)
    safe_later = within(coasted(pose, 2) - ball_later, _SAFE_REACH)
    if safe_next and square_up.heading.real > _SQUARE:
        return square_up
    if safe_later and turn_along(after(pose, square_up), EAST).heading.real > _SQUARE:
        return square_up

    if pose.heading.real < _SQUARE:
        # Running into the ball stops it, and so does waiting in its way.
        if within(forecast.position - pose.position, length(forecast.velocity) + PLAYER_TOP_SPEED):
            for bump in (face(pose, pose.position + EAST), dash_to(pose, ball_next)):
                if _ends_within(pose, bump, ball_next, CONTACT):
                    return bump
        brake = dash_to(pose, pose.position)
        if _ends_within(pose, brake, ball_later, _SAFE_REACH):
            return brake
    return square_up if safe_next or safe_later else lunge


@helper
def _miss(player: Figure, target: complex, cycles: int) -> float:
    """Return the distance left to `target` after steering for `cycles` cycles.

    The result is infinite if the target is sure to stay out of reach.
    """
    pose = pose_of(player)
    for left in range(cycles, 0, -1):
        # Stopping once even a sprint would fall short saves most of the work of a failed attempt.
        if not may_reach(player, pose, target, left):
            return math.inf
        pose = after(pose, steer(player, pose, target, left))
    return length(target - pose.position)


@inlined
def _is_fast(forecast: Forecast, cycles: int) -> bool:
    """Return whether the ball will still be faster than `_FAST_BALL` in `cycles` cycles."""
    step = ball_in(forecast, max(cycles, 1)) - ball_in(forecast, max(cycles, 1) - 1)
    return not within(step, _FAST_BALL)


@helper
def _last_chance_to_keep(scene: Scene, mind: Mind, forecast: Forecast) -> int:
    """Return the most cycles ahead at which the ball is fast and near the planned meeting point.

    The result is `_UNSET` if there is no such cycle, or the plan is too old.
    """
    last = _UNSET
    if scene.cycles - mind.planned_at <= _PLAN_LIFETIME:
        for cycles in range(HORIZON + 1):
            if _is_fast(forecast, cycles):
                if within(ball_in(forecast, cycles) - mind.meeting_point, _PLAN_DRIFT):
                    last = cycles
            elif cycles >= COAST_HORIZON:
                break
    return last


@varying
def is_beyond_plans(scene: Scene, point: complex) -> bool:
    """Return whether a player gives up on a ball at `point`. The thesis's do if it is out."""
    return max(abs(point.real), abs(point.imag)) >= scene.half_side


@helper
def _meeting_time(scene: Scene, player: Figure, mind: Mind, forecast: Forecast) -> int:
    """Return in how many cycles to meet the ball, or `NEVER` if the player cannot.

    That is the earliest possible time, unless the last planned meeting point is nearly as good.
    """
    pose = pose_of(player)
    last_chance = _last_chance_to_keep(scene, mind, forecast)
    first = closest = NEVER
    kept = _UNSET
    closest_miss, drift = math.inf, _PLAN_DRIFT
    for cycles in range(HORIZON + 1):
        target = ball_in(forecast, cycles)
        if is_beyond_plans(scene, target):
            break
        if not may_reach(player, pose, target, cycles):
            continue
        improvable = closest_miss > REACH / 2.0 and cycles <= max(closest, kept) + 3
        if cycles > first + 20 or (cycles > last_chance and not improvable):
            break
        keepable = (
            cycles <= last_chance
            and within(target - mind.meeting_point, drift)
            and _is_fast(forecast, cycles)
        )
        run = target - coasted(pose, min(cycles, COAST_HORIZON))
        if not (keepable or improvable) or not within(run, PLAYER_TOP_SPEED * (cycles + REACH)):
            continue
        miss = _miss(player, target, cycles)
        if miss >= REACH:
            continue
        if first == NEVER:
            first = closest = cycles
        if keepable and miss < 0.7 * REACH:
            kept, closest_miss, drift = cycles, miss, length(target - mind.meeting_point)
        elif improvable and miss < closest_miss:
            closest, closest_miss = cycles, miss
            if kept == cycles - 1:
                kept = cycles
        if cycles >= last_chance and kept == _UNSET:
            break  # After the first meeting, a later one matters only through a plan that is kept.
    return kept if closest <= kept + 2 else first


@inlined
def plan_meeting(scene: Scene, player: Figure, mind: Mind, forecast: Forecast) -> int:
    """Store in `mind` where to meet the ball, and return in how many cycles, or `NEVER`."""
    cycles = _meeting_time(scene, player, mind, forecast)
    mind.meeting_point = ball_in(forecast, cycles)
    mind.planned_at = scene.cycles
    return cycles


@inlined
def approach(player: Figure, target: complex, cycles: int) -> Command:
    """Return a command to be at `target` in `cycles` cycles.

    If coasting will get the player there, the command turns it to face east instead.
    """
    pose = pose_of(player)
    if within(coasted(pose, min(cycles, COAST_HORIZON)) - target, 0.5):
        return face(pose, pose.position + EAST)
    return steer(player, pose, target, cycles)


@helper
def intercept(game: Game, index: int, forecast: Forecast) -> Command:
    """Return the player's next command in its run for the ball, and update its stored plan."""
    player, mind = game.bodies[index], game.minds[index]
    cycles = plan_meeting(game, player, mind, forecast)
    spinning = mind.spins >= _SPIN_LIMIT
    at_close_quarters = mind.spins == _SPIN_LIMIT if spinning else cycles < CLOSE_QUARTERS
    command = receive(game, index, forecast) if at_close_quarters else _NO_COMMAND
    if command.kind == NOTHING:
        if spinning:
            command = go_to(pose_of(player), mind.ball_before_spins, _SPIN_TOLERANCE, 0.0)
        else:
            command = approach(player, mind.meeting_point, cycles)

    mind.spins = mind.spins + 1 if command.kind == TURN else 0
    if mind.spins < _SPIN_LIMIT:
        mind.ball_before_spins = forecast.position
    return command
