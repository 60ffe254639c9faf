"""The Large Maze against the constraints that Velez & Clune's text gives, and shortest paths."""

import math

import gymnasium as gym
import numpy as np
import pytest

import stepstones  # noqa: F401
from stepstones.envs.maze.catalogue import LARGE_GOALS, find_maze
from stepstones.envs.maze.files import parse_maze
from stepstones.envs.maze.routes import Routes

MAZE = find_maze(name="large")


def drive(env, route):
    """Follow a route by dead reckoning, slowing down to turn. Returns the last info."""
    _, info = env.reset()
    heading = turn_rate = speed = 0.0
    while "is_success" not in info:
        nearest = np.linalg.norm(route - info["position"], axis=1).argmin()
        aim = route[min(nearest + 4, len(route) - 1)] - info["position"]
        error = (math.degrees(math.atan2(aim[1], aim[0])) - heading + 180) % 360 - 180
        wanted_speed = np.clip(3 - abs(error) / 10, 0, 3)
        change = np.clip([np.clip(error / 3, -3, 3) - turn_rate, wanted_speed - speed], -0.5, 0.5)
        turn_rate, speed = turn_rate + change[0], speed + change[1]
        heading += turn_rate
        *_, info = env.step(2 * change)
    return info


@pytest.mark.parametrize("goal", LARGE_GOALS)
def test_every_goal_can_be_reached_in_time(goal):
    route = np.vstack([Routes(MAZE, clearance=16).path(LARGE_GOALS[goal]), LARGE_GOALS[goal]])
    assert drive(gym.make("stepstones/MazeLarge-v0", goal=goal), route)["is_success"]


def test_the_goals_lie_as_the_paper_says():
    assert MAZE.bounds.tolist() == [[0, 0], [450, 450]]
    assert MAZE.start == (225, 225)
    assert sorted(LARGE_GOALS) == list("ABCDEFGHIJKLMN")
    assert {(450 - x, 450 - y) for x, y in LARGE_GOALS.values()} == set(LARGE_GOALS.values())
    outward = sorted(LARGE_GOALS, key=lambda goal: math.dist(LARGE_GOALS[goal], MAZE.start))
    assert set(outward[:2]) == set("AE")
    assert set(outward[-4:]) == set("DLMN")
    assert MAZE.goal == LARGE_GOALS["L"]


def test_going_right_or_up_meets_a_wall():
    observation, _ = gym.make("stepstones/MazeLarge-v0").reset()
    np.testing.assert_allclose(observation[[0, 2]], 0.5, atol=1e-6)


def test_without_a_goal_nothing_is_rewarded_but_the_radar_points_at_l():
    with_goal, without = (gym.make("stepstones/MazeLarge-v0", goal=goal) for goal in ("L", None))
    np.testing.assert_array_equal(with_goal.reset()[0], without.reset()[0])
    assert without.step([0, 1])[1] == 0 != with_goal.step([0, 1])[1]
    route = np.vstack([Routes(MAZE, clearance=16).path(MAZE.goal), MAZE.goal])
    assert not drive(without, route)["is_success"]


@pytest.mark.parametrize("tilt", np.linspace(-40, 40, 17))
def test_no_path_leaks_through_a_wall(tilt):
    box = "0 0 100 0\n100 0 100 100\n100 100 0 100\n0 100 0 0\n"
    routes = Routes(parse_maze(f"5\n12 50\n0\n88 50\n{box}{50 + tilt} 0 {50 - tilt} 100"))
    assert routes.lengths([88, 50]) == math.inf
    assert routes.lengths([27, 50]) == 15


def test_a_path_goes_round_a_wall():
    box = "0 0 100 0\n100 0 100 100\n100 100 0 100\n0 100 0 0\n"
    routes = Routes(parse_maze(f"5\n22 22\n0\n77 22\n{box}50 0 50 70"))
    # Cells within 3.5 of the wall are closed, so the path passes y = 77.5: 11 rows down, 11 across
    # and 11 up, of which 10 steps can be diagonal.
    assert routes.lengths([77, 22]) == pytest.approx(5 * (13 + 10 * math.sqrt(2)))
