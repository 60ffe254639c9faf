"""The maze robot's motion and sensors, for 16 robots at a time.

The constants and the order of operations are those of Lehman's Novelty Search C++ v1.0.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.functions import clip, sin_cos_degrees
from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.lanes import (
    WIDTH,
    Buffer,
    Lanes,
    Mask,
    load,
    maximum,
    minimum,
    multiply_add,
    spread,
    square_root,
    store,
    where,
)
from stepstones.envs.maze.layout import GOAL_RADIUS, ROBOT_RADIUS, Maze

MAX_SPEED = 3.0  # Units per step.
MAX_TURN_RATE = 3.0  # Degrees per step.
SENSOR_RANGE = 100.0
SENSORS = 10

# A *block* is the state of 16 robots, in a flat float32 array. Each field has 16 values in a row,
# starting at one of these offsets.
X, Y, HEADING, SINE, COSINE, SPEED, TURN_RATE, DISTANCE, STEPS, RUNNING = range(
    0, 10 * WIDTH, WIDTH
)
BLOCK_SIZE = RUNNING + WIDTH

Floats = NDArray[np.float32]


class World(NamedTuple):
    """A maze and an episode's limit, in the form that the kernels read."""

    walls: Floats  # (walls, 7): x1, y1, x2, y2, x2 - x1, y2 - y1, 1 / length².
    start_x: float
    start_y: float
    start_heading: float
    goal_x: float
    goal_y: float
    goal_radius: float  # 0 if the goal does not count.
    max_steps: float
    radar: float  # The reading of the sector that has the goal: 1, or 0 without a radar.


def world_table(maze: Maze, max_steps: int) -> Floats:
    """Return a `World` packed into one array, which a kernel receives much faster than a tuple."""
    along = maze.walls[:, 2:] - maze.walls[:, :2]
    walls = np.column_stack([maze.walls, along, 1 / (along**2).sum(axis=1)])
    header = [*maze.start, maze.heading, *maze.goal, GOAL_RADIUS * maze.goal_counts, max_steps]
    return np.vstack([header, np.full(len(header), maze.radar), walls]).astype(np.float32)


@inlined
def world_of(table: Floats) -> World:
    """Return the `World` that `world_table` packed."""
    row = table[0]
    return World(table[2:], row[0], row[1], row[2], row[3], row[4], row[5], row[6], table[1, 0])


@inlined
def _update(block: Floats, field: int, robots: Mask, value: Lanes) -> None:
    """Set one field of a block to `value`, in the lanes that the mask `robots` marks."""
    store(block, field, where(robots, value, load(block, field)))


@inlined
def _place(world: World, block: Floats, robots: Mask, x: Lanes, y: Lanes, heading: Lanes) -> Lanes:
    """Set the position and heading of the marked robots, and return their distance to the goal."""
    sine, cosine = sin_cos_degrees(heading)
    to_goal_x, to_goal_y = world.goal_x - x, world.goal_y - y
    distance = square_root(to_goal_x * to_goal_x + to_goal_y * to_goal_y)
    _update(block, X, robots, x)
    _update(block, Y, robots, y)
    _update(block, HEADING, robots, heading)
    _update(block, SINE, robots, sine)
    _update(block, COSINE, robots, cosine)
    _update(block, DISTANCE, robots, distance)
    return distance


@helper
def restart(world: World, block: Floats, chosen: Floats) -> None:
    """Put each robot whose entry in the (16,) array `chosen` is 1 back at the start."""
    robots = load(chosen, 0) > 0.5
    x, y = spread(world.start_x), spread(world.start_y)
    _place(world, block, robots, x, y, spread(world.start_heading))
    for field in (SPEED, TURN_RATE, STEPS):
        _update(block, field, robots, spread(0.0))
    _update(block, RUNNING, robots, spread(1.0))


@inlined
def _touches_a_wall(walls: Floats, x: Lanes, y: Lanes) -> Mask:
    """Return a mask of the lanes in which a robot at (x, y) would overlap a wall."""
    least_square = spread(math.inf)
    for wall in range(len(walls)):
        offset_x, offset_y = x - walls[wall, 0], y - walls[wall, 1]
        along_x, along_y = walls[wall, 4], walls[wall, 5]
        share = multiply_add(offset_x, along_x, offset_y * along_y) * walls[wall, 6]
        share = clip(share, 0.0, 1.0)
        gap_x = multiply_add(share, -along_x, offset_x)
        gap_y = multiply_add(share, -along_y, offset_y)
        least_square = minimum(multiply_add(gap_x, gap_x, gap_y * gap_y), least_square)
    return least_square < ROBOT_RADIUS**2


@helper
def move(world: World, block: Floats, actions: Buffer) -> None:
    """Move the running robots by one step. `actions` is (2, 16): turn and thrust, clipped to ±1."""
    running = load(block, RUNNING) > 0.5
    turn, thrust = clip(load(actions, 0), -1.0, 1.0), clip(load(actions, WIDTH), -1.0, 1.0)
    turn_rate = clip(load(block, TURN_RATE) + turn * 0.5, -MAX_TURN_RATE, MAX_TURN_RATE)
    speed = clip(load(block, SPEED) + thrust * 0.5, -MAX_SPEED, MAX_SPEED)

    # A robot moves along its old heading, then turns. A move into a wall is cancelled.
    x, y = load(block, X), load(block, Y)
    next_x, next_y = x + speed * load(block, COSINE), y + speed * load(block, SINE)
    blocked = _touches_a_wall(world.walls, next_x, next_y)
    heading = load(block, HEADING) + turn_rate
    heading = heading + where(heading > 360.0, -360.0, where(heading < 0.0, 360.0, 0.0))
    x, y = where(blocked, x, next_x), where(blocked, y, next_y)
    distance = _place(world, block, running, x, y, heading)

    steps = load(block, STEPS) + 1.0
    ended = (distance < world.goal_radius) | (steps >= world.max_steps)
    _update(block, SPEED, running, speed)
    _update(block, TURN_RATE, running, turn_rate)
    _update(block, STEPS, running, steps)
    _update(block, RUNNING, running, where(ended, 0.0, 1.0))


@inlined
def _nearness(first_side: Lanes, second_side: Lanes, scale: Lanes) -> Lanes:
    """Return 1 / the signed distance along a ray's line to a wall, or 0 if the line misses it.

    `first_side` and `second_side` are the signed distances of the wall's ends from that line.
    `scale` is 1 / the cross product of those ends, as seen from the robot.
    """
    return where(first_side * second_side < 0.0, (second_side - first_side) * scale, 0.0)


@inlined
def _reading(nearness: Lanes) -> Lanes:
    """Return a rangefinder's reading, the distance over `SENSOR_RANGE`, from 1 / the distance."""
    return clip((1 / SENSOR_RANGE) / maximum(nearness, 1e-6), ROBOT_RADIUS / SENSOR_RANGE, 1.0)


@helper
def sense(world: World, block: Floats, sensors: Buffer) -> None:
    """Write the six rangefinders and the four radar sectors into `sensors`, (10, 16)."""
    x, y, sine, cosine = load(block, X), load(block, Y), load(block, SINE), load(block, COSINE)
    walls = world.walls
    minus_90 = minus_45 = ahead = plus_45 = plus_90 = behind = spread(0.0)
    # In the robot's frame the rays lie on the axes and diagonals, and comparing 1 / distance
    # lets all six share one division a wall.
    for wall in range(len(walls)):
        x1, y1 = walls[wall, 0] - x, walls[wall, 1] - y
        x2, y2 = walls[wall, 2] - x, walls[wall, 3] - y
        scale = 1.0 / (x1 * walls[wall, 5] - y1 * walls[wall, 4])
        front1, side1 = multiply_add(x1, cosine, y1 * sine), y1 * cosine - x1 * sine
        front2, side2 = multiply_add(x2, cosine, y2 * sine), y2 * cosine - x2 * sine
        lengthwise = _nearness(side1, side2, scale)
        crosswise = _nearness(front2, front1, scale)
        ahead, behind = maximum(lengthwise, ahead), minimum(lengthwise, behind)
        plus_90, minus_90 = maximum(crosswise, plus_90), minimum(crosswise, minus_90)
        plus_45 = maximum(_nearness(side1 - front1, side2 - front2, scale), plus_45)
        minus_45 = maximum(_nearness(side1 + front1, side2 + front2, scale), minus_45)
    store(sensors, 0 * WIDTH, _reading(0.0 - minus_90))
    store(sensors, 1 * WIDTH, _reading(minus_45 * math.sqrt(0.5)))
    store(sensors, 2 * WIDTH, _reading(ahead))
    store(sensors, 3 * WIDTH, _reading(plus_45 * math.sqrt(0.5)))
    store(sensors, 4 * WIDTH, _reading(plus_90))
    store(sensors, 5 * WIDTH, _reading(0.0 - behind))

    goal_x, goal_y = world.goal_x - x, world.goal_y - y
    front, side = goal_x * cosine + goal_y * sine, goal_y * cosine - goal_x * sine
    in_front = where((side < front) & (side + front >= 0.0), world.radar, 0.0)
    at_plus_90 = where((side >= front) & (side + front > 0.0), world.radar, 0.0)
    at_back = where((side > front) & (side + front <= 0.0), world.radar, 0.0)
    store(sensors, 6 * WIDTH, in_front)
    store(sensors, 7 * WIDTH, at_plus_90)
    store(sensors, 8 * WIDTH, at_back)
    store(sensors, 9 * WIDTH, world.radar - in_front - at_plus_90 - at_back)
