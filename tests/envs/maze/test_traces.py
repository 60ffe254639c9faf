"""The simulation against recordings of Lehman's C++."""

import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import stepstones  # noqa: F401
from stepstones.envs.maze import simulation

TRACES = sorted((Path(__file__).parents[2] / "data" / "maze_traces").glob("*.csv"))
RANGES, RADAR = [f"r{i}" for i in range(6)], [f"g{i}" for i in range(4)]


def read(path):
    rows = np.genfromtxt(path, delimiter=",", names=True, dtype=np.float32)
    end = rows["reached"].argmax() if rows["reached"].any() else 400
    return f"stepstones/Maze{path.stem.split('_')[0].title()}-v0", rows[: end + 1]


def action(row):
    return np.array([2 * row["turn"] - 1, 2 * row["thrust"] - 1], np.float32)


def assert_matches(row, observation, position, tolerance):
    np.testing.assert_allclose(position, [row["x"], row["y"]], rtol=0, atol=tolerance)
    np.testing.assert_allclose(observation[:6], row[RANGES].tolist(), rtol=0, atol=tolerance)
    assert tuple(observation[6:]) == row[RADAR].tolist()


def test_there_are_six_traces():
    assert len(TRACES) == 6


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_free_running_replay_in_both_forms(path):
    env_id, rows = read(path)
    env, vector = gym.make(env_id), gym.make_vec(env_id, num_envs=19)
    observation, info = env.reset()
    vector.reset()
    assert_matches(rows[0], observation, info["position"], 1e-5)
    others = np.random.default_rng(0)
    for row in rows[1:]:
        before = info["position"]
        observation, reward, terminated, truncated, info = env.step(action(row))
        assert_matches(row, observation, info["position"], 2e-3)
        assert terminated == row["reached"]
        assert truncated == (row["t"] == 400)
        assert not row["blocked"] or (before == info["position"]).all()

        actions = others.uniform(-1, 1, (19, 2))
        actions[17] = action(row)
        *batches, infos = vector.step(actions)
        for batch, single in zip(
            batches, (observation, reward, terminated, truncated), strict=True
        ):
            np.testing.assert_array_equal(batch[17], single)
        np.testing.assert_array_equal(infos["position"][17], info["position"])
    assert info["is_success"] == infos["is_success"][17] == rows[-1]["reached"]
    assert info["measures"] == {name: infos["measures"][name][17] for name in "xy"}


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_single_steps_from_recorded_states(path):
    env_id, rows = read(path)
    env = gym.make(env_id)
    env.reset()
    block = env.unwrapped._slots._blocks[0]
    fields = {
        "x": simulation.X,
        "y": simulation.Y,
        "heading": simulation.HEADING,
        "speed": simulation.SPEED,
        "ang_vel": simulation.TURN_RATE,
    }
    for before, row in itertools.pairwise(rows):
        for name, field in fields.items():
            block[field] = before[name]
        radians = np.radians(float(before["heading"]))
        block[simulation.SINE], block[simulation.COSINE] = np.sin(radians), np.cos(radians)
        observation, *_, info = env.step(action(row))
        assert_matches(row, observation, info["position"], 1e-4)
        np.testing.assert_allclose(
            block[list(fields.values())], row[list(fields)].tolist(), atol=1e-4
        )
