"""The kernels that Python calls, to step many robots or to play whole episodes with a controller.

In each, `table` is a maze as `simulation.world_table` returns it. `blocks` is the robots' state, of
shape (ceil(robots / 16), BLOCK_SIZE). Robot r is lane r % 16 of block r // 16.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, control
from stepstones.envs.compiled.jit import inlined, kernel
from stepstones.envs.compiled.lanes import WIDTH, load, mask_bits
from stepstones.envs.maze.simulation import (
    BLOCK_SIZE,
    DISTANCE,
    RUNNING,
    SENSORS,
    STEPS,
    Floats,
    World,
    X,
    Y,
    move,
    restart,
    sense,
    world_of,
)

# The columns of a robot's *report*: its sensors, its position, and its last reward and flags.
POSITION = slice(SENSORS, SENSORS + 2)
REWARD, TERMINATED, TRUNCATED = range(SENSORS + 2, SENSORS + 5)
REPORT_SIZE = TRUNCATED + 1


def new_blocks(robots: int) -> Floats:
    """Return zeroed state blocks with room for this many robots."""
    return np.zeros((math.ceil(robots / WIDTH), BLOCK_SIZE), np.float32)


@inlined
def _reward(world: World, distance_before: float, distance: float) -> float:
    """Return the decrease in the distance to the goal, or 0 if the goal does not count."""
    return float(np.float64(distance_before) - distance) if world.goal_radius > 0 else 0.0


@kernel
def step(
    table: Floats,
    blocks: Floats,
    actions: Floats,
    restarts: NDArray[np.bool_],
    reports: NDArray[np.float64],
    moving: bool,
) -> bool:
    """Move the running robots by one step, restart some, and update every robot's report.

    Args:
        table: The maze.
        blocks: The robots' state, updated in place.
        actions: (robots, 2): each robot's turn and thrust.
        restarts: A (robots,) mask of those to put back at the start.
        reports: (robots, REPORT_SIZE), updated in place. A robot whose episode had already ended
            keeps its flags, and gets no reward.
        moving: If False, no robot moves, and only the restarts happen.

    Returns:
        False, with nothing changed, if an action is not finite. Otherwise True.
    """
    for action in actions.flat:
        if not math.isfinite(action):
            return False
    world = world_of(table)
    scratch = np.zeros((SENSORS + 4, WIDTH), np.float32)
    sensors, commands, chosen, before = scratch[:SENSORS], scratch[-4:-2], scratch[-2], scratch[-1]
    for index in range(len(blocks)):
        block, first = blocks[index], index * WIDTH
        lanes = min(WIDTH, len(reports) - first)
        for lane in range(lanes):
            commands[0, lane], commands[1, lane] = (
                actions[first + lane, 0],
                actions[first + lane, 1],
            )
            chosen[lane], before[lane] = restarts[first + lane], block[DISTANCE + lane]
            reports[first + lane, REWARD] = 0.0
        restarting = mask_bits(load(chosen, 0) > 0.5) != 0
        if moving and mask_bits(load(block, RUNNING) > 0.5):
            move(world, block, commands)
        elif not restarting:
            continue
        if restarting:
            restart(world, block, chosen)
        sense(world, block, sensors)
        for lane in range(lanes):
            robot, distance = first + lane, block[DISTANCE + lane]
            for sensor in range(SENSORS):
                reports[robot, sensor] = sensors[sensor, lane]
            reports[robot, SENSORS], reports[robot, SENSORS + 1] = block[X + lane], block[Y + lane]
            ended = block[RUNNING + lane] == 0
            reports[robot, TERMINATED] = ended and distance < world.goal_radius
            reports[robot, TRUNCATED] = ended and distance >= world.goal_radius
            reports[robot, REWARD] = 0.0 if chosen[lane] else _reward(world, before[lane], distance)
            chosen[lane] = 0
    return True


@kernel
def play(
    table: Floats, controller: Controller, steps: NDArray[np.int64], paths: Floats
) -> NDArray[np.float64]:
    """Play one episode for each of a controller's agents.

    Args:
        table: The maze.
        controller: The programs, each of which drives 16 agents.
        steps: Step numbers in rising order, at which to record positions.
        paths: (agents, len(steps), 2), which receives those positions.

    Returns:
        Shape (5, agents): each episode's return, success, length in steps, final x and final y.
    """
    world = world_of(table)
    programs = len(controller.starts)
    results = np.empty((5, programs * WIDTH))
    block = np.zeros(BLOCK_SIZE, np.float32)
    memory = np.empty(controller.memory_size, np.float32)
    sensors, actions = np.empty((SENSORS, WIDTH), np.float32), np.empty((2, WIDTH), np.float32)
    everyone = np.ones(WIDTH, np.float32)
    for program in range(programs):
        memory[:] = 0
        restart(world, block, everyone)
        start_distance = block[DISTANCE]
        sample = 0
        for tick in range(int(world.max_steps) + 1):
            if sample < len(steps) and tick == steps[sample]:
                for lane in range(WIDTH):
                    paths[program * WIDTH + lane, sample, 0] = block[X + lane]
                    paths[program * WIDTH + lane, sample, 1] = block[Y + lane]
                sample += 1
            if mask_bits(load(block, RUNNING) > 0.5):
                sense(world, block, sensors)
                control(controller, program, memory, sensors, actions)
                move(world, block, actions)
        for lane in range(WIDTH):
            agent, distance = program * WIDTH + lane, block[DISTANCE + lane]
            results[0, agent] = _reward(world, start_distance, distance)
            results[1, agent] = distance < world.goal_radius
            results[2, agent] = block[STEPS + lane]
            results[3, agent], results[4, agent] = block[X + lane], block[Y + lane]
    return results
