"""The Gymnasium, vector and PettingZoo forms: conformance, agreement and bad input."""

import copy
import pickle
import random
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_equal
from pettingzoo import test as conformance
from pettingzoo.utils import parallel_to_aec

from stepstones.envs import keepaway_v0
from stepstones.envs.keepaway import TASKS
from stepstones.envs.keepaway.baselines import BASELINES, always_hold, threshold

TASK = "stepstones/Keepaway-3v2-v0"
ROBOCUP = "stepstones/KeepawayRoboCup-3v2-v0"
MAKERS = [partial(gym.make, TASK), partial(gym.make_vec, TASK), keepaway_v0.env]
MAKERS += [keepaway_v0.parallel_env]

# Each rule set, and each size of team, meets both observations.
every_task = pytest.mark.parametrize(
    ("task", "observation"),
    [(task, ("features", "bev")[(at + at // 4) % 2]) for at, task in enumerate(TASKS)],
)
both_simulations = pytest.mark.parametrize("task", [TASK, ROBOCUP])
both_observations = pytest.mark.parametrize("observation", ["features", "bev"])


def test_importing_registers_every_id_and_loads_no_simulation_or_drawing():
    script = """
import sys, gymnasium, pettingzoo, stepstones
for registry in gymnasium.registry, pettingzoo.aec_registry, pettingzoo.parallel_registry:
    print(*sorted(task for task in registry if "Keepaway" in task and "Team" not in task))
assert not {"numba", "PIL", "pygame"} & set(sys.modules)
import stepstones.envs.keepaway_v0
assert not {"PIL", "pygame"} & set(sys.modules)
"""
    ids = [
        f"stepstones/{family}-{teams}-v0"
        for family in ("Keepaway", "KeepawayRoboCup", "KeepawayStrict")
        for teams in ("3v2", "4v3", "5v4", "6v5")
    ]
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ids * 3


@every_task
@pytest.mark.filterwarnings("error")
def test_gymnasium_conformance(task, observation, monkeypatch):
    monkeypatch.setattr("stepstones.envs.window.Window.show", lambda self, frame: True)
    check_env(gym.make(task, observation=observation).unwrapped)


@every_task
@pytest.mark.filterwarnings("error", "ignore:Observation is not a NumPy array")
@pytest.mark.filterwarnings("ignore:Observation space for each agent probably should be")
def test_pettingzoo_conformance(task, observation):
    aec = partial(pettingzoo.make, "aec", task, observation=observation)
    parallel = partial(pettingzoo.make, "parallel", task, observation=observation)
    conformance.api_test(aec())
    conformance.parallel_api_test(parallel())
    conformance.api_test(parallel_to_aec(parallel()))
    conformance.seed_test(aec)
    conformance.parallel_seed_test(parallel)
    conformance.state_test(aec(), parallel())


def without_has_ball(observation):
    if isinstance(observation, dict):
        assert observation.pop("has_ball") == 1
        return observation
    assert observation[-1] == 1
    return observation[:-1]


def first_slot(batch):
    if isinstance(batch, dict):
        return {key: first_slot(value) for key, value in batch.items() if key[0] != "_"}
    return batch[0]


# Each of these plays an episode, and returns what each decision saw and earned, and the last info.


def play_single(env, seed, choose):
    observation, info = env.reset(seed=seed)
    steps = []
    while "cycles" not in info:
        seen = observation
        observation, reward, _, _, info = env.step(choose())
        steps.append((seen, reward))
    return steps, info


def play_vector(envs, seed, choose):
    steps, info = play_single(envs, seed, lambda: [choose()])
    return [(first_slot(seen), reward[0]) for seen, reward in steps], first_slot(info)


def play_parallel(env, seed, choose):
    observations, infos = env.reset(seed=seed)
    steps = []
    while env.agents:
        (holder,) = (agent for agent in env.agents if infos[agent]["action_mask"].all())
        assert all(infos[agent]["action_mask"][0] for agent in env.agents)
        assert sum(infos[agent]["action_mask"][1:].any() for agent in env.agents) == 1
        seen = without_has_ball(observations[holder])
        actions = dict.fromkeys(env.agents, 1) | {holder: choose()}
        observations, rewards, _, _, infos = env.step(actions)
        (reward,) = set(rewards.values())
        steps.append((seen, reward))
    del infos[holder]["action_mask"]
    return steps, infos[holder]


def play_aec(env, seed, choose):
    env.reset(seed=seed)
    steps, returns = [], dict.fromkeys(env.agents, 0.0)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        returns[agent] += reward
        if terminated or truncated:
            env.step(None)
        else:
            env.step(choose())
            steps.append((without_has_ball(observation), env.rewards[agent]))
    assert returns == pytest.approx(dict.fromkeys(env.possible_agents, info["cycles"] / 10))
    del info["action_mask"]
    return steps, info


def chooser(keepers, seed):
    return partial(np.random.default_rng(seed).integers, keepers)


@every_task
def test_all_forms_play_the_same_episode(task, observation):
    forms = {
        play_vector: gym.make_vec(task, observation=observation),
        play_parallel: pettingzoo.make("parallel", task, observation=observation),
        play_aec: pettingzoo.make("aec", task, observation=observation),
    }
    env = gym.make(task, observation=observation)
    for seed in (0, None, 1, 2, 3):
        steps, info = play_single(env, seed, chooser(env.action_space.n, 9))
        assert sum(reward for _, reward in steps) == pytest.approx(info["cycles"] / 10)
        for play, other in forms.items():
            assert_equal(play(other, seed, chooser(env.action_space.n, 9)), (steps, info))


def comparable(result):
    """With the object array of last observations as a list, whose entries can be compared."""
    *head, info = result
    return *head, info | {"final_obs": list(info.get("final_obs", ()))}


@pytest.mark.parametrize(
    ("task", "observation", "mode", "limit"),
    [  # Every pair of values meets.
        (TASK, "features", AutoresetMode.NEXT_STEP, {"max_seconds": 0.2}),
        (ROBOCUP, "bev", AutoresetMode.SAME_STEP, {"max_seconds": 0.2}),
        (TASK, "features", AutoresetMode.SAME_STEP, {"max_seconds": 4}),
        (ROBOCUP, "bev", AutoresetMode.NEXT_STEP, {"max_seconds": 4}),
        (TASK, "bev", AutoresetMode.NEXT_STEP, {"max_episode_steps": 5}),
        (ROBOCUP, "features", AutoresetMode.SAME_STEP, {"max_episode_steps": 5}),
        (TASK, "bev", AutoresetMode.SAME_STEP, {"max_episode_steps": -1}),
        (ROBOCUP, "features", AutoresetMode.NEXT_STEP, {"max_episode_steps": -1}),
    ],
)
def test_native_vector_env_equals_gymnasiums_own(task, observation, mode, limit):
    make = partial(gym.make_vec, task, 5, observation=observation, **limit)
    native = make(autoreset_mode=mode)
    wrapped = make(vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    assert type(native).__name__ == "KeepawayVectorEnv"
    assert native.observation_space == wrapped.observation_space
    assert native.action_space == wrapped.action_space
    assert_equal(native.reset(seed=3), wrapped.reset(seed=3))
    endings = 0
    for actions in np.random.default_rng(0).integers(3, size=(80, 5)):
        result = native.step(actions)
        assert_equal(comparable(result), comparable(wrapped.step(actions)))
        endings += np.sum(result[2] | result[3])
    assert endings > 15
    seeds = [4, None, 4, 0, None]
    assert_equal(native.reset(seed=seeds), wrapped.reset(seed=seeds))


def test_finished_slots_idle_until_they_are_reset():
    envs = gym.make_vec(TASK, 4, autoreset_mode=AutoresetMode.DISABLED)
    envs.reset(seed=0)
    returns, cycles = np.zeros(4), np.zeros(4)
    for _ in range(100):
        last, rewards, terminated, _, info = envs.step([0, 0, 0, 0])
        returns += rewards
        cycles += info.get("cycles", 0)
    assert terminated.all()
    assert returns == pytest.approx(cycles / 10)

    chosen = np.array([False, True, False, False])
    observations, _ = envs.reset(seed=10, options={"reset_mask": chosen})
    assert_equal(observations[~chosen], last[~chosen])
    assert_equal(observations[1], gym.make(TASK).reset(seed=11)[0])
    _, rewards, terminated, _, _ = envs.step([0, 0, 0, 0])
    assert_equal(rewards > 0, chosen)
    assert_equal(terminated, ~chosen)


@both_simulations
def test_a_seed_covers_later_episodes_whatever_else_draws_numbers(task):
    def four_episodes():
        env, episodes = gym.make(task), []
        for seed in (7, None, None, None):
            random.random(), np.random.random()
            episodes.append(play_single(env, seed, chooser(3, 0)))
        return episodes

    episodes = four_episodes()
    assert_equal(episodes, four_episodes())
    assert len({info["measures"]["dispersion"] for _, info in episodes}) == 4


def test_unseeded_games_differ():
    observations = [gym.make(TASK).reset()[0], gym.make(TASK).reset()[0]]
    observations += list(gym.make_vec(TASK, 2).reset()[0])
    assert len(np.unique(observations, axis=0)) == 4


@pytest.mark.parametrize("make", MAKERS)
def test_copies_made_before_any_reset_play_different_games(make):
    stored, states = pickle.dumps(make()), set()
    for _ in range(8):
        twin = pickle.loads(stored)
        twin.reset()
        states.add(twin.unwrapped._slots.observations.tobytes())
    assert len(states) == 8


@both_simulations
@pytest.mark.parametrize("form", ["single", "vector", "parallel"])
def test_a_generator_gives_a_copy_another_future(task, form):
    env, action = {
        "single": (gym.make(task), 1),
        "vector": (gym.make_vec(task, 2), [1, 1]),
        "parallel": (pettingzoo.make("parallel", task), {f"keeper_{k}": 1 for k in range(3)}),
    }[form]
    env.reset(seed=0)

    def future(seed):
        twin = copy.deepcopy(env)
        twin.unwrapped.np_random = np.random.default_rng(seed)
        return repr(twin.step(action)[0]), repr(twin.reset()[0])

    assert future(1) == future(1)
    assert all(len(set(each)) == 5 for each in zip(*map(future, range(5)), strict=True))


@pytest.mark.parametrize("make", MAKERS)
def test_an_unknown_option_gets_a_warning(make):
    with pytest.warns(UserWarning, match="ignores 'start'"):
        make().reset(options={"start": (0, 0)})


@both_simulations
def test_a_pickled_env_plays_on_alike(task):
    env = gym.make(task)
    env.reset(seed=0)
    env.step(1)
    twin = pickle.loads(pickle.dumps(env))
    assert_equal(twin.step(2), env.step(2))
    assert_equal(play_single(twin, None, chooser(3, 0)), play_single(env, None, chooser(3, 0)))


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, dict | tuple | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(part)


@both_observations
@pytest.mark.parametrize("rules", ["thesis", "robocup"])
@pytest.mark.parametrize("form", ["single", "vector", "parallel"])
def test_returned_arrays_are_the_callers_own(form, rules, observation):
    make, action = {
        "single": (MAKERS[0], 1),
        "vector": (partial(MAKERS[1], 2, autoreset_mode="Disabled"), [1, 2]),
        "parallel": (MAKERS[3], {f"keeper_{index}": 1 for index in range(3)}),
    }[form]

    def results(env):
        for seed in range(3):
            yield env.reset(seed=seed)
            for _ in range(12):
                yield env.step(action)
                if form != "vector" and not env.unwrapped.match.in_play:
                    break

    kept = list(results(make(rules=rules, observation=observation)))
    assert len(kept) > 10
    for expected, result in zip(
        kept, results(make(rules=rules, observation=observation)), strict=True
    ):
        assert_equal(result, expected)
        for array in arrays_in(result):
            array.fill(1)


@pytest.mark.parametrize("rules", ["thesis", "robocup"])
@pytest.mark.parametrize("outcome", ["taken", "out", "timeout"])
def test_the_end_reaches_every_agent(outcome, rules):
    env = keepaway_v0.parallel_env(rules=rules, max_seconds=3.9)
    for seed in range(50):
        env.reset(seed=seed)
        while env.agents:
            result = env.step(dict.fromkeys(env.agents, 0))
        observations, _, terminations, truncations, infos = result
        if infos["keeper_0"]["outcome"] == outcome:
            break
    assert all(list(part) == env.possible_agents for part in result)
    assert {info["outcome"] for info in infos.values()} == {outcome}
    assert set(terminations.values()) == {outcome != "timeout"}
    assert set(truncations.values()) == {outcome == "timeout"}
    assert not any(observation[-1] for observation in observations.values())
    assert infos["keeper_0"]["cycles"] <= 39
    with pytest.raises(ResetNeeded):
        env.step({})


@both_simulations
@pytest.mark.parametrize("action", range(3))
def test_play_that_ends_before_any_decision_is_one_step(task, action):
    env = gym.make(task, max_seconds=0.2)
    first, _ = env.reset(seed=0)
    last, reward, terminated, truncated, info = env.step(action)
    assert (reward, terminated, truncated, info["cycles"]) == (0.2, False, True, 2)
    assert info["measures"]["ball_touches"] == info["measures"]["pass_length"] == 0
    assert_equal(first, last)


def test_state_lists_the_players_and_then_the_ball():
    env = keepaway_v0.parallel_env(field_size=30)
    observations, _ = env.reset(seed=0)
    players, ball = env.state()[:-4].reshape(5, 3, 2), env.state()[-4:]
    for index, agent in enumerate(env.agents):
        assert np.hypot(*players[index, 0]) == pytest.approx(observations[agent][0])
        assert observations[agent][-1] == (30 * np.hypot(*players[index, 0] - ball[:2]) < 1.085)
    assert np.hypot(*players[:, 2].T) == pytest.approx(1)
    taker_speeds = 1.05 * np.hypot(*players[3:, 1].T)
    assert taker_speeds == pytest.approx(0.4 * 0.75, abs=0.02)  # A tired run, after decay.


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("keepers", value) for value in (1, 12, 3.0, "3")],
        *[("takers", value) for value in (0, 12, True)],
        *[("field_size", value) for value in (9, 51, float("nan"), "20")],
        *[("max_seconds", value) for value in (0, float("inf"), None)],
        ("rules", "futsal"),
        *[("sight", value) for value in (True, 0, "no")],
        ("observation", "pixels"),
        ("render_mode", "ansi"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_bad_arguments_are_named(make, name, value):
    with pytest.raises(ValueError, match=f"{name} must be .*, not {value!r}"):
        make(**{name: value})


@pytest.mark.parametrize("action", [-1, 3, 1.0, None, "1", [1], np.array([1, 2])])
def test_bad_actions_are_named_and_change_nothing(action):
    single, vector, aec, parallel = (make() for make in MAKERS)
    for env in single, vector, aec, parallel:
        env.reset(seed=0)
    before = copy.deepcopy(single)
    for attempt in (
        lambda: single.unwrapped.step(action),
        lambda: vector.step([action]),
        lambda: aec.step(action),
        lambda: parallel.step(dict.fromkeys(parallel.agents, action)),
    ):
        with pytest.raises(ValueError, match=r"actions? must be"):
            attempt()
    assert_equal(single.step(np.array(1)), before.step(1))


def test_other_misuse_is_named():
    parallel = keepaway_v0.parallel_env()
    parallel.reset(seed=0)
    with pytest.raises(ValueError, match="who has the ball"):
        parallel.step({})
    with pytest.raises(ValueError, match="not 'taker_0'"):
        parallel.step({"taker_0": 0})
    with pytest.raises(ValueError, match="max_episode_steps must be"):
        gym.make_vec(TASK, max_episode_steps=0)
    for make in MAKERS:
        for seed in (-1, 2**63, 0.5):
            with pytest.raises(ValueError, match="seed must be"):
                make().reset(seed=seed)
        with pytest.raises(ResetNeeded):
            make().unwrapped.step(0)


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_takes_one_observation_or_a_batch(name):
    batch = np.random.default_rng(0).random((200, 19), np.float32)
    one_by_one, batched = (BASELINES[name](keepers=4, takers=3, seed=1) for _ in range(2))
    actions = [one_by_one(observation) for observation in batch]
    assert {type(action) for action in actions} == {int}
    assert set(actions) == ({0} if name == "always_hold" else {0, 1, 2, 3})
    assert_equal(batched(batch), actions)


def test_threshold_passes_to_the_widest_opening_when_a_taker_is_within_five_metres():
    features = np.ones(13, np.float32)
    features[[7, 11, 12]] = 0.2, 0.3, 0.4
    assert threshold()(features) == 2
    assert threshold(field_size=30)(features) == 0
    assert threshold()([*features, 1]) == 2
    assert threshold()([*features, 0]) == 0
    with pytest.raises(ValueError, match=r"19 features of 4 v 3.*\(13,\)"):
        always_hold(keepers=4, takers=3)(features)
