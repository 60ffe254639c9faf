"""Generated mazes."""

import hashlib
import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

import stepstones  # noqa: F401
from stepstones.envs.maze.files import format_maze, parse_maze
from stepstones.envs.maze.generator import deception, generate
from stepstones.envs.maze.layout import wall_distances
from stepstones.envs.maze.routes import Routes

ID = "stepstones/MazeRandom-v0"


def corners_to_goal(maze, side, width):
    """A search of our own over cell centres, which passes where no wall is near the way."""
    start, goal = (tuple(int(v // width) for v in point) for point in (maze.start, maze.goal))
    routes, queue = {start: []}, [start]
    for x, y in queue:
        for cell in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            way = width * (np.linspace((x, y), cell, 9) + 0.5)
            if cell not in routes and wall_distances(maze.walls, way).min() > 8.5:
                routes[cell] = [*routes[x, y], way[-1]]
                queue.append(cell)
    assert len(routes) == side**2
    points = np.array([width * (np.array(start) + 0.5), *routes[goal]])
    bends = np.abs(np.diff(points, 2, axis=0)).sum(axis=1) > 1
    return [*points[1:-1][bends], points[-1]]


def exact_rates(total, top):
    """Rates that start and end at rest, change by at most 0.5 a step, and add up to `total`."""
    for steps in range(1, 400):
        ramp = 0.5 * np.arange(1, steps + 1)
        rates = np.minimum(np.minimum(ramp, ramp[::-1]), top)
        if rates.sum() >= abs(total):
            return rates * total / rates.sum()


@given(
    maze_seed=st.integers(0, 2**63 - 1),
    side=st.integers(2, 6),
    corridor=st.sampled_from([30, 33.3, 50, 160]),
    curvature=st.sampled_from([0, 0.5, 1]),
)
def test_a_robot_can_reach_the_goal_in_time(maze_seed, side, corridor, curvature):
    size = round(side * corridor + 1)
    env = gym.make(ID, maze_seed=maze_seed, size=size, corridor=corridor, curvature=curvature)
    maze = env.unwrapped.maze
    assert maze.bounds.tolist() == [[0, 0], [size, size]]
    rates, heading, place = [(0, 0)], 0, np.array(maze.start)
    for corner in corners_to_goal(maze, side, size / side):
        turn = (math.degrees(math.atan2(*(corner - place)[::-1])) - heading + 180) % 360 - 180
        rates += [(rate, 0) for rate in exact_rates(turn, 3)]
        rates += [(0, rate) for rate in exact_rates(math.dist(corner, place), 3)]
        heading, place = heading + turn, corner
    env.reset()
    for action in 2 * np.diff(rates, axis=0):
        if "is_success" in (info := env.step(action)[4]):
            break
    assert info["is_success"]


def test_a_seed_keeps_its_maze():
    texts = format_maze(generate(0)) + format_maze(generate(7, 450, 55, 0.8))
    assert hashlib.sha256(texts.encode()).hexdigest()[:12] == "f8e8aaa6bbf9"
    assert len({format_maze(generate(seed)) for seed in range(50)}) == 50


def test_curvature_bows_the_same_maze():
    straight, curved = generate(3), generate(3, curvature=1)
    assert (straight.start, straight.goal) == (curved.start, curved.goal)
    assert wall_distances(straight.walls, curved.walls[:, :2]).min(axis=1).max() == 10


def test_deception_is_path_length_over_straight_distance():
    box = "0 0 100 0\n100 0 100 100\n100 100 0 100\n0 100 0 0\n"
    assert deception(parse_maze(f"4\n22 22\n0\n77 22\n{box}")) == 1
    around = parse_maze(f"5\n22 22\n0\n77 22\n{box}50 0 50 70")
    assert deception(around) == pytest.approx(5 * (13 + 10 * math.sqrt(2)) / 55)
    maze, info = generate(4), gym.make(ID, maze_seed=4).reset()[1]
    assert info["deception"] == Routes(maze).lengths(maze.goal) / math.dist(maze.start, maze.goal)


def test_each_reset_can_draw_a_new_maze():
    env = gym.make(ID, maze_seed=None, render_mode="rgb_array")
    check_env(gym.make(ID, maze_seed=None).unwrapped, skip_render_check=True)
    drawn = [env.reset(seed=seed)[1]["maze_seed"] for seed in (1, None, None, 1, None)]
    assert len(set(drawn)) == 3 and drawn[3:] == drawn[:2]
    fixed = gym.make(ID, maze_seed=drawn[-1], render_mode="rgb_array")
    fixed.reset(seed=9)
    for _ in range(30):
        assert_equal(env.step([0.2, 1]), fixed.step([0.2, 1]))
    assert_equal(env.render(), fixed.render())
    assert fixed.reset(options={"maze_seed": 5})[1]["maze_seed"] == 5
    assert fixed.reset()[1]["maze_seed"] == drawn[-1]
    assert len(set(gym.make_vec(ID, 3, maze_seed=None).reset(seed=0)[1]["maze_seed"])) == 3


def test_a_search_runs_in_the_same_maze(searched):
    search = searched(1, env="maze_random", population=8, **{"env.random.maze_seed": 5})
    assert format_maze(search.settings.env.make_vector(1).maze) == format_maze(generate(5))
    assert search.settings.env.random.size == generate(5).bounds.max()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"maze_seed": -1}, "maze_seed must be a whole number"),
        ({"size": 1e9}, "size must be a number from 60 to 1,000"),
        ({"corridor": math.nan}, "corridor must be a number"),
        ({"curvature": "yes"}, "curvature must be a number from 0 to 1"),
        ({"size": 90}, "at least twice corridor=50"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **arguments)
