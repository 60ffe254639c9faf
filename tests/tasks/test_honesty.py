"""An outside environment that would give a wrong number gets an error or a warning."""

import sys
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import stepstones

HELD_OUT = 2**30  # The first seed of the held-out test's range.


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            {"observe": lambda s: np.float32([np.nan if s.steps == 2 else 0, 0])},
            r"observation.*NaN.*Toy, at step 2 .* seed \d",
        ),
        ({"observe": lambda s: np.float32([np.inf, 0])}, "NaN or infinity.*at the reset"),
        ({"observe": lambda s: np.zeros(3)}, r"observation of shape \(2,\), not \(3,\)"),
        (
            {"reward": lambda s, a: np.nan if s.seed >= HELD_OUT else 0},
            r"Toy gave a reward .* seed \d{10}",
        ),
        ({"reward": lambda s, a: np.ones(2)}, "a reward must be one number"),
        ({"reward": lambda s, a: None}, "a reward must be one number, not None"),
        (
            {"action_space": spaces.Discrete(3), "info": lambda s: {"action_mask": [1]}},
            "action_mask of 3 entries, not 1",
        ),
    ],
)
def test_what_does_not_fit_is_named(members, message, toy, evolve):
    with pytest.raises(stepstones.UserError, match=message):
        evolve(toy(**members))


def test_a_reward_may_be_any_one_number(toy, evolve):
    rewards = [np.ones(1), np.array(1.0), np.float32(1), 1, True]
    env = toy(
        length=5,
        reward=lambda self, action: rewards[self.steps - 1],
        info=lambda self: {"measures": np.zeros(2)},
    )
    with warnings.catch_warnings(action="error"):
        assert evolve(env).summary["holdout_objective"] == 5


@pytest.mark.parametrize(
    ("members", "settings", "message"),
    [
        ({"reward": lambda s, a: np.random.rand()}, {}, "two results for one seed"),
        ({"reward": lambda s, a: s.np_random.random()}, {"noisy": False}, "noisy=false, but"),
        ({"reward": lambda s, a: -1}, {"measures": ["observation_0"]}, "Set env.floor"),
    ],
)
def test_a_doubt_is_warned_of_and_logged(members, settings, message, toy, evolve):
    with pytest.warns(UserWarning, match=message):
        run = evolve({"id": toy(**members)} | settings)
    assert (run.folder / "run.log").read_text().count(message) == 1


def test_the_qd_score_never_falls(toy, evolve):
    env = toy(reward=lambda self, action: float(action[0]))
    with pytest.warns(UserWarning, match="floor"):
        run = evolve({"id": env, "measures": ["observation_0"]}, population=4, generations=9)
    assert run.generations["qd_score"].is_monotonic_increasing and run.elites["objective"].min() < 0


def test_our_default_limit_on_steps_is_named_if_it_cuts(toy, evolve, searched, monkeypatch):
    monkeypatch.setitem(
        gym.registry,
        "Long-v0",
        gym.envs.registration.EnvSpec("Long-v0", toy(), max_episode_steps=27_000),
    )
    with pytest.warns(UserWarning, match="own limit is 27,000. Set env.max_steps"):
        evolve({"id": "Long-v0"})
    search = searched(0, env=toy(length=np.inf, observe=lambda self: np.zeros(2)), population=2)
    genomes = searched(1, env=toy(), population=2).latest.genomes[:1]
    played = search.evaluator.play(search.algorithm, genomes, np.arange(1))
    assert played.ticks == 10_000 and "cut at 10,000 steps. Set env.max_steps" in played.cautions[0]
    with warnings.catch_warnings(action="error"):
        assert evolve({"id": "Long-v0", "max_steps": 3}).summary["ticks"] == 3 * 12 * 3


@pytest.mark.parametrize(("chance", "solved_at"), [(0.1, None), (0.5, None), (1, 1)])
def test_a_noisy_task_is_solved_only_if_fresh_episodes_agree(chance, solved_at, toy, evolve):
    def info(self):
        return {"is_success": self.np_random.random() < chance}

    run = evolve(toy(info=info, length=1), generations=12, holdout={"candidates": 1})
    assert run.summary["solved_at"] == solved_at
    assert run.summary["generations"] == (1 if solved_at else 12)


def test_without_noise_one_episode_is_enough(toy, tmp_path):
    env = {"id": toy(observe=lambda self: np.zeros(2, np.float32)), "noisy": False}
    run = stepstones.run(env=env, population=4, generations=1, output=tmp_path)
    assert (run.config["episodes"], run.summary["holdout_episodes"]) == (1, 1)


@pytest.mark.parametrize("kind", ["exclusive", "shared"])
def test_an_environment_of_one_instance_a_process(kind, toy, evolve):
    live = []

    def start(self):
        assert not live, "one instance at a time"
        live.append(self)

    rewarded = {"reward": lambda self, action: float(action[0] * self.np_random.random())}
    instance = toy(**rewarded)()
    alone = toy(__init__=start, close=lambda self: live.clear(), **rewarded)
    with pytest.warns(UserWarning, match="env.instances=1"):
        run = evolve(alone if kind == "exclusive" else lambda: instance)
    assert run.generations.equals(evolve({"id": toy(**rewarded), "name": "many"}).generations)
    assert not live


def test_instances_are_bounded_and_kept(toy, evolve):
    made = []
    evolve({"id": toy(__init__=lambda self: made.append(1)), "instances": 5}, generations=9)
    assert 5 < len(made) <= 5 + 4  # The sample and the checks by replay each take a fresh one.


def test_an_env_with_its_own_frames_replays(toy, evolve, cli):
    members = {"frames": [], "render": lambda self: np.zeros((8, 8, 3), np.uint8)}
    run = evolve(toy(__init__=lambda self, render_mode=None: None, **members))
    assert cli("replay", run.folder, "--out", "a.gif")[0] == 0


def test_a_module_in_the_working_folder_is_found(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    Path("nearby.py").write_text("from gymnasium.envs.classic_control import CartPoleEnv as Pole")
    assert (
        cli(
            "run",
            "env=gym",
            "env.id=nearby:Pole",
            "population=4",
            "generations=1",
            "env.max_steps=2",
        )[0]
        == 0
    )
    del sys.modules["nearby"]


class Pair(pettingzoo.ParallelEnv):
    """Agent 0 leaves after two steps and agent 1 after six. Each is paid to echo its first view."""

    metadata = {}  # noqa: RUF012
    possible_agents = (0, 1)

    def __init__(self, zero_sum=False):
        self.zero_sum = zero_sum

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.steps, self.agents = 0, [0, 1]
        return {0: np.float32([-1]), 1: np.float32([1])}, {0: {}, 1: {}}

    def step(self, actions):
        self.steps, live = self.steps + 1, self.agents
        done = {agent: self.steps == 2 + 4 * agent for agent in live}
        self.agents = [agent for agent in live if not done[agent]]
        rewards = {agent: float(actions[agent][0]) * (2 * agent - 1) for agent in live}
        rewards = {0: rewards[1], 1: -rewards[1]} if self.zero_sum else rewards
        infos = {agent: {"who": agent, "steps": self.steps} for agent in live}
        return (
            dict.fromkeys(live, np.float32([0])),
            rewards,
            done,
            dict.fromkeys(live, False),
            infos,
        )


def test_a_teams_measures_are_its_first_agents(evolve):
    env = {"id": Pair, "measures": ["who", "steps"], "reduce": {"steps": "sum"}}
    assert evolve(env).summary["holdout_measures"] == {"who": 0, "steps": 1 + 2}


def test_a_teams_policy_has_a_memory_for_each_agent(evolve):
    run = evolve(Pair, algorithm={"recurrent": True, "self_loops": True}, generations=6)
    policy, env, total = run.policy(), Pair(), 0
    observations, infos = env.reset()
    while env.agents:
        observations, rewards, _, _, infos = env.step(policy(observations, infos))
        total += sum(rewards.values()) / 2
    assert total == pytest.approx(run.summary["holdout_objective"]) and total > 2
    with pytest.warns(UserWarning, match="a memory for each agent"):
        policy.reset(), policy(np.float32([1]))


def test_a_zero_sum_game_is_warned_of(evolve):
    with pytest.warns(UserWarning, match="zero-sum"):
        evolve({"id": Pair, "kwargs": {"zero_sum": True}})
