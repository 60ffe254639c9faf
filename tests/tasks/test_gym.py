"""Other people's environments."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from numpy.testing import assert_allclose

from stepstones.contracts.player import Player


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        ("CartPole-v1", "hyperneat"),
        ("Pendulum-v1", "neat"),
        ("FrozenLake-v1", "cma_es"),
        ("Blackjack-v1", "neat"),
    ],
)
def test_a_batch_equals_stepping_the_env(name, algorithm, searched):
    env = {"name": "gym", "id": name, "max_steps": 30}
    search = searched(2, env=env, algorithm=algorithm, population=6, episodes=1)
    batch = search.evaluator.evaluate(search.algorithm, search.latest.genomes, np.array([5]))
    public = gym.make(name, max_episode_steps=30)
    for genome, objective in zip(batch.genomes, batch.objectives, strict=True):
        player = Player(search.algorithm.policy([genome]), search.task.interface)
        (observation, _), total, ended = public.reset(seed=5), 0, []
        while not any(ended):
            action = player(observation)
            assert action in public.action_space
            observation, reward, *ended, _ = public.step(action)
            total += reward
        assert objective == pytest.approx(total)


def test_measures_come_from_the_observation_or_the_info(searched):
    env = {"name": "gym", "id": "stepstones/MazeHard-v0", "max_steps": 40}
    env |= {"kwargs": {"max_steps": 40}, "measures": ["x", "observation_2"]}
    search = searched(1, env=env | {"axes.x": {"low": 0, "high": 200}}, population=9, variant="ns")
    native = searched(0, env={"name": "maze_hard", "max_steps": 40})
    assert (search.task.axes["observation_2"].high, len(native.task.axes)) == (1, 2)
    assert_allclose(search.latest.behaviours, search.latest.measures / [200, 1])
    assert np.ptp(search.latest.measures, axis=0).min() > 0
    with pytest.raises(ValueError, match=r"has no 'z', only .*'position'"):
        searched(1, env=env | {"measures": ["z"], "axes.z": {"low": 0, "high": 1}}, population=2)


@pytest.mark.parametrize("name", ["stepstones/Keepaway-3v2-v0", "stepstones.envs.keepaway_v0"])
def test_a_pettingzoo_team_shares_one_policy(name, searched):
    env = {"name": "pettingzoo", "id": name, "kwargs": {"max_seconds": 10}, "measures": ["passes"]}
    search = searched(1, env=env | {"axes.passes": {"low": 0, "high": 9}}, population=6, episodes=1)
    batch = search.evaluator.evaluate(search.algorithm, search.latest.genomes, np.array([5]))
    public = pettingzoo.make("parallel", "stepstones/Keepaway-3v2-v0", max_seconds=10)
    for genome, objective, measures in zip(
        batch.genomes, batch.objectives, batch.measures, strict=True
    ):
        player = Player(search.algorithm.policy([genome]), search.task.interface, agents=3)
        observations, infos = public.reset(seed=5)
        while public.agents:
            observations, *_, infos = public.step(player(observations, infos))
        assert objective == pytest.approx(infos["keeper_0"]["cycles"] / 10)
        assert measures[0] == infos["keeper_0"]["measures"]["passes"]


def _turns():
    return pettingzoo.make("aec", "classic/tictactoe-v3")


@pytest.mark.parametrize(
    "env",
    [
        {"name": "pettingzoo", "id": "pettingzoo.classic.tictactoe_v3"},
        {"name": "pettingzoo", "id": "classic/tictactoe-v3"},
        {"name": "pettingzoo", "id": "classic/tictactoe"},
        {"name": "gym", "id": "pettingzoo.classic.tictactoe_v3:raw_env"},
        _turns,
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_turn_based_game_is_refused_for_what_it_is(env, settings_for):
    with pytest.raises(ValueError, match=r"^env.id=\S+ is a turn-based \(AEC\) environment"):
        settings_for(env=env)
