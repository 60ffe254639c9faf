"""The skills of players away from the ball: keepers get open, and spare takers mark them."""

import math

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.players.steering import face, go_to, pose_of
from stepstones.envs.keepaway.world.constants import NOBODY
from stepstones.envs.keepaway.world.geometry import EAST, cross, direction, scaled, within
from stepstones.envs.keepaway.world.nearness import nearest_keeper
from stepstones.envs.keepaway.world.physics import Command
from stepstones.envs.keepaway.world.state import SPOT_SLOTS, Scene, ball_of, technique_of

# Keepers run to the points of a 5 × 5 lattice, given in halves of the field's side.
_LATTICE = np.linspace(-0.7, 0.7, 5)
_SPOTS = np.resize(_LATTICE[:, None] + 1j * _LATTICE, SPOT_SLOTS)
SPOT_COUNT, CENTRE_SPOT = 25, 12
SPOT_X = _SPOTS.real.astype(np.float32)
SPOT_Y = _SPOTS.imag.astype(np.float32)
_ALL_BLOCKED = int(np.float32(math.inf).view(np.int32)) * SPOT_SLOTS

_LANE_SLOPE = np.float32(0.3)  # The tangent of half the angle of the cone that a taker can block.
_AT_SPOT = 1.5  # A player this near to its spot has arrived.

_WORTH_MARKING = 3.0  # A keeper nearer to the ball than this is not marked.
_MARKING_DISTANCE = 4.0
_AT_POST = 2.0
_MARK_TOLERANCE = math.radians(25)
_MARK_BACKING_RANGE = 3.0
_SIDE_ON = complex(math.cos(math.radians(80)), math.sin(math.radians(80)))


@inlined
def _in_lane(x: np.float32, y: np.float32, end_x: np.float32, end_y: np.float32) -> np.bool_:
    """Return whether (x, y) is in the *lane*: the cone from the origin to (end_x, end_y)."""
    in_cone = abs(x * end_y - y * end_x) < _LANE_SLOPE * (x * end_x + y * end_y)
    return in_cone & (x * x + y * y < end_x * end_x + end_y * end_y)


@inlined
def single(vector: complex) -> tuple[np.float32, np.float32]:
    """Return a vector's x and y in single precision."""
    return np.float32(vector.real), np.float32(vector.imag)


@helper
def open_spot(scene: Scene, index: int, pass_origin: complex) -> int:
    """Return the least crowded of the 25 spots that a pass can reach, or else the centre spot.

    A spot's crowding is the sum of 1 / distance over all players but `index`. It is infinite if a
    taker blocks a pass from `pass_origin`. Every spot's crowding is left in `scene.crowding`.
    """
    # The loops over spots are branch-free and in float32, so that they compile to SIMD.
    crowding = scene.crowding
    shrink = 1.0 / scene.half_side
    origin_x, origin_y = single(scaled(pass_origin, shrink))
    for spot in range(SPOT_SLOTS):
        crowding[spot] = 0.0
    for other in range(scene.players):
        if other == index:
            continue
        x, y = single(scaled(scene.bodies[other].position, shrink))
        lane_cost = np.float32(0.0 if other < scene.keepers else math.inf)
        for spot in range(SPOT_SLOTS):
            spot_x, spot_y = SPOT_X[spot], SPOT_Y[spot]
            distance = np.sqrt((spot_x - x) * (spot_x - x) + (spot_y - y) * (spot_y - y))
            blocks = _in_lane(x - origin_x, y - origin_y, spot_x - origin_x, spot_y - origin_y)
            crowding[spot] += np.float32(1.0) / distance + (lane_cost if blocks else np.float32(0))
    # Positive floats sort as their bits do, so one integer minimum finds the least and its place.
    least = _ALL_BLOCKED
    for spot in range(scene.spot_slots):
        least = min(least, int(np.float32(crowding[spot]).view(np.int32)) * SPOT_SLOTS + spot)
    return CENTRE_SPOT if least == _ALL_BLOCKED else least % SPOT_SLOTS


@helper
def get_open(scene: Scene, index: int, spot: int) -> Command:
    """Return a command to run to a spot or, once there, to face the ball.

    Spots are numbered from 0 to 24, by x and then by y.
    """
    player, target = scene.bodies[index], scaled(_SPOTS[spot], scene.half_side)
    if within(target - player.position, _AT_SPOT):
        return face(pose_of(player), ball_of(scene).position)
    return go_to(pose_of(player), target, technique_of(player).open_tolerance, 0.0)


@inlined
def takers_in_lane(scene: Scene, origin: complex, keeper: int) -> int:
    """Return how many takers are in the way of a pass from `origin` to `keeper`."""
    end_x, end_y = single(scene.bodies[keeper].position - origin)
    blockers = 0
    for taker in range(scene.keepers, scene.players):
        x, y = single(scene.bodies[taker].position - origin)
        blockers += int(_in_lane(x, y, end_x, end_y))
    return blockers


@helper
def most_open_keeper(scene: Scene, fastest: int) -> int:
    """Return the keeper away from the ball whose pass the fewest takers would block.

    The pass is from the keeper `fastest`, or from the ball if that is `NOBODY`.
    """
    ball = ball_of(scene).position
    origin = ball if fastest == NOBODY else scene.bodies[fastest].position
    chosen = nearest_keeper(scene, ball) if fastest == NOBODY else fastest
    fewest = scene.players - scene.keepers
    for keeper in range(scene.keepers):
        if within(scene.bodies[keeper].position - ball, _WORTH_MARKING):
            continue
        blockers = takers_in_lane(scene, origin, keeper)
        if blockers < fewest:
            chosen, fewest = keeper, blockers
    return chosen


@helper
def mark(scene: Scene, index: int, marked: int) -> Command:
    """Return a command to get between the ball and keeper `marked`, and then to stand side-on."""
    pose = pose_of(scene.bodies[index])
    ball = ball_of(scene).position
    keeper = scene.bodies[marked].position
    guarded = keeper - EAST
    post = guarded + scaled(direction(ball - guarded), _MARKING_DISTANCE)
    if not within(post - pose.position, _AT_POST):
        return go_to(pose, post, _MARK_TOLERANCE, _MARK_BACKING_RANGE)
    bearing = direction(keeper - pose.position)
    ball_on_left = cross(bearing, ball - pose.position) > 0.0
    return face(
        pose, pose.position + bearing * (_SIDE_ON if ball_on_left else _SIDE_ON.conjugate())
    )
