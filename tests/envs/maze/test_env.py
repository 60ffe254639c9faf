"""The mazes as Gymnasium environments."""

import pickle
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal

from stepstones.envs.maze.catalogue import find_maze

CORRIDOR = "2\n0 0\n0\n60 0\n-20 -20 200 -20\n-20 30 200 30\n"
IDS = [name for name in gym.registry if name.startswith("stepstones/Maze")]


def make(name="stepstones/Maze-v0", maker=gym.make, **arguments):
    return maker(name, **({"text": CORRIDOR} if name.endswith("/Maze-v0") else {}), **arguments)


def side(first, second, point):
    along, offset = second - first, point - first
    return along[..., 0] * offset[..., 1] - along[..., 1] * offset[..., 0]


def assert_physical(walls, paths):
    """No move of (..., steps, 2) paths crosses a wall, nears one, or passes the top speed."""
    before, after = paths[..., :-1, None, :], paths[..., 1:, None, :]
    first, second = walls[:, :2], walls[:, 2:]
    crosses = side(first, second, before) * side(first, second, after) < 0
    crosses &= side(before, after, first) * side(before, after, second) < 0
    assert not crosses.any()
    assert np.linalg.norm(after - before, axis=-1).max() < 3.001
    lengths = np.linalg.norm(second - first, axis=1)
    along = ((after - first) * (second - first)).sum(axis=-1) / lengths
    beyond = np.maximum(np.maximum(-along, along - lengths), 0)
    assert np.hypot(side(first, second, after) / lengths, beyond).min() > 7.999


@pytest.mark.parametrize("name", IDS)
@pytest.mark.filterwarnings("error")
def test_gymnasium_conformance(name, monkeypatch):
    monkeypatch.setattr("stepstones.envs.window.Window.show", lambda self, frame: True)
    check_env(make(name).unwrapped)


def test_a_straight_run_by_hand():
    env = make()
    observation, _ = env.reset()
    assert_allclose(observation, [0.2, 0.2 * 2**0.5, 1, 0.3 * 2**0.5, 0.3, 1, 1, 0, 0, 0], 1e-5)
    rewards, terminated = [], False
    while not terminated:
        _, reward, terminated, truncated, info = env.step([0, 1])
        rewards.append(reward)
        assert not truncated
    assert_allclose(rewards, [0.5, 1, 1.5, 2, 2.5] + [3] * 16, 1e-5)
    assert info["is_success"] is True
    assert info["measures"] == pytest.approx({"x": 55.5, "y": 0})


def test_an_idle_robot_is_truncated_at_400_steps():
    env = make("stepstones/MazeHard-v0")
    env.reset()
    steps = [env.step([0, 0]) for _ in range(400)]
    assert [step[2:4] for step in steps] == [(False, False)] * 399 + [(False, True)]
    assert "measures" not in steps[-2][4]
    assert steps[-1][4]["is_success"] is False


@pytest.mark.parametrize("name", [name for name in IDS if gym.spec(name).vector_entry_point])
def test_the_native_vector_env_equals_gymnasiums_own(name):
    native, plain = (
        make(name, gym.make_vec, num_envs=19, max_steps=30, vectorization_mode=mode)
        for mode in ("vector_entry_point", "sync")
    )
    assert_equal(native.reset(seed=3), plain.reset(seed=3))
    rng = np.random.default_rng(0)
    for _ in range(65):
        actions = rng.uniform([-0.3, 0], [0.3, 1], (19, 2)).astype(np.float32)
        assert_equal(native.step(actions), plain.step(actions))


@pytest.mark.parametrize("maker", [gym.make, gym.make_vec])
def test_returned_arrays_are_the_callers_own(maker):
    env, twin = make(maker=maker), make(maker=maker)
    env.reset(), twin.reset()
    action = np.full(env.action_space.shape, 0.5, np.float32)
    kept, _ = env.step(action), twin.step(action)
    copy = pickle.loads(pickle.dumps(kept))
    for _ in range(10):
        observation, *_, info = result = env.step(action)
        assert_equal(result, twin.step(action))
        observation[:], info["position"][:] = -1, -1
    assert_equal(kept, copy)


@settings(max_examples=15)
@given(st.sampled_from(["Medium", "Hard", "Large"]), st.integers(0, 2**32))
def test_random_drivers_obey_the_physics(name, seed):
    env, rng = gym.make(f"stepstones/Maze{name}-v0").unwrapped, np.random.default_rng(seed)
    path, total = [env.reset()[1]["position"]], 0
    for action in rng.uniform([-2, -1], [2, 3], (20, 2)).repeat(10, axis=0):
        observation, reward, *_, info = env.step(action)
        path.append(info["position"])
        total += reward
        assert observation in env.observation_space and observation[6:].sum() == 1
    assert_physical(env.maze.walls, np.array(path))
    distances = np.linalg.norm(np.array(path) - env.maze.goal, axis=1)
    assert total == pytest.approx(distances[0] - distances[-1], abs=1e-3)


def test_evolved_robots_obey_the_physics(searched):
    search = searched(30, env="maze_hard", variant="ns", population=96)
    paths = search.settings.env.make_vector(1).paths(
        search.algorithm.policy(search.latest.genomes).controller(16)
    )
    assert np.ptp(paths[:, -1], axis=0).min() > 100
    assert_physical(find_maze(name="hard").walls, paths.astype(float))


@pytest.mark.parametrize("action", [[0, np.nan], [0, 0, 0], "left", None])
def test_a_bad_action_is_named_and_changes_nothing(action):
    env = make().unwrapped
    with pytest.raises(ResetNeeded):
        env.step([0, 0])
    env.reset()
    with pytest.raises(ValueError, match="an action must"):
        env.step(action)
    assert env.step([0, 1])[4]["position"].tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Maze", {}, "path="),
        ("MazeLarge", {"goal": "Z"}, "goal must be one of 'A'"),
        ("MazeHard", {"goal": "A"}, "only the Large Maze"),
        ("MazeHard", {"max_steps": 0}, "max_steps"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(f"stepstones/{name}-v0", **arguments)


def test_the_hard_maze_is_drawn_with_its_start_at_the_bottom_left():
    env = make("stepstones/MazeHard-v0", render_mode="rgb_array")
    env.reset()
    before = env.render()
    for _ in range(5):
        env.step([0, 1])
    rows, columns = np.nonzero((env.render() != before).any(axis=2))
    assert rows.min() > 0.75 * before.shape[0] and columns.max() < 0.35 * before.shape[1]


def test_the_page_has_every_id_and_the_real_spaces():
    page = (Path(__file__).parents[3] / "docs" / "mazes.md").read_text("utf-8")
    assert set(re.findall(r"^\| `(stepstones/\S+)`", page, re.MULTILINE)) == set(IDS)
    rows = re.findall(r"^\| (\d)(?:–(\d))? \|.*\| (-?\d) \| (\d) \|$", page, re.MULTILINE)
    bounds = [(int(lo), int(hi)) for a, b, lo, hi in rows for _ in range(int(a), int(b or a) + 1)]
    env = make()
    spaces = (env.observation_space, env.action_space)
    assert bounds == [pair for space in spaces for pair in zip(space.low, space.high, strict=True)]


@pytest.mark.parametrize("name", IDS)
def test_without_the_radar_its_sectors_are_blank_and_nothing_else_changes(name):
    seeing, blind = make(name), make(name, radar=False)
    options = {"maze_seed": 3} if "Random" in name else None
    pairs = [(seeing.reset(options=options), blind.reset(options=options))]
    pairs += [(seeing.step([0.7, 0.4]), blind.step([0.7, 0.4])) for _ in range(130)]
    for (seen, *rest), (unseen, *same) in pairs:
        assert_equal(unseen, [*seen[:6], 0, 0, 0, 0])
        assert_equal(rest, same)
    assert np.any([seen[6:] for (seen, *_), _ in pairs], axis=0).all()
    with pytest.raises(ValueError, match="radar"):
        make(name, radar="no")
