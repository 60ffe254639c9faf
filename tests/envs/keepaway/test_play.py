"""The fused loop against stepping the public environment."""

from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numba
import numpy as np
import pytest

from stepstones.envs.compiled.controller import Controller
from stepstones.envs.keepaway import TASKS

FLOATS = numba.types.CPointer(numba.float32)
SEEDS = np.array([0, 1, 2, 77, 2**63 - 1])


@numba.cfunc(numba.void(numba.types.CPointer(numba.int32), FLOATS, FLOATS, FLOATS, FLOATS))
def linear_with_memory(code, weights, memory, observation, preferences):
    """Prefers actions by weighted sums of the inputs, and likes holding less at each decision."""
    inputs, actions = code[0], code[1]
    for action in range(actions):
        total = 0.0
        for index in range(inputs):
            total += float(weights[action * inputs + index]) * float(observation[index])
        preferences[action] = total
    preferences[0] -= memory[0]
    memory[0] += 0.125


def controller_for(weights):
    """`weights` has shape (programs, actions, inputs)."""
    programs, actions, inputs = weights.shape
    starts = np.arange(programs)[:, None] * [2, actions * inputs]
    code = np.array([inputs, actions] * programs, np.int32)
    return Controller(linear_with_memory.address, code, weights.ravel(), starts, 1)


def random_weights(envs, programs):
    shape = (
        programs,
        envs.single_action_space.n,
        gym.spaces.flatdim(envs.single_observation_space),
    )
    weights = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    weights[0] = 0  # All its preferences tie at first, and its passes always do.
    return weights


def step_through(env, weights, seed):
    observation, _ = env.reset(seed=int(seed))
    total, decisions, info = 0.0, 0, {}
    while "cycles" not in info:
        inputs = gym.spaces.flatten(env.observation_space, observation).astype(float)
        preferences = weights @ inputs
        preferences[0] -= decisions / 8
        observation, reward, _, _, info = env.step(preferences.argmax())
        total, decisions = total + reward, decisions + 1
    return total, info


@pytest.mark.parametrize("observation", ["features", "bev"])
@pytest.mark.parametrize("task", TASKS)
def test_play_gives_the_episodes_of_stepping(task, observation):
    envs = gym.make_vec(task, observation=observation, max_seconds=30)
    env = gym.make(task, observation=observation, max_seconds=30)
    weights = random_weights(envs, 4)
    played = envs.play(controller_for(weights), SEEDS)

    assert played.returns.shape == played.successes.shape == (4 * envs.controller_width, len(SEEDS))
    assert not played.successes.any()
    assert len(np.unique(played.ticks, axis=0)) > 1
    for program, column in np.ndindex(played.returns.shape):
        total, info = step_through(env, weights[program], SEEDS[column])
        assert played.ticks[program, column] == info["cycles"]
        assert played.returns[program, column] == pytest.approx(total)
        measures = {name: values[program, column] for name, values in played.measures.items()}
        assert measures == info["measures"]


def test_play_keeps_no_state_between_calls_or_threads():
    envs, twin = (gym.make_vec("stepstones/Keepaway-3v2-v0", 2) for _ in range(2))
    envs.reset(seed=5)
    twin.reset(seed=5)
    controller, seeds = controller_for(random_weights(envs, 8)), np.arange(30)
    alone = envs.play(controller, seeds)
    with ThreadPoolExecutor(2) as pool:
        for played in pool.map(envs.play, [controller] * 4, [seeds] * 4):
            np.testing.assert_equal(tuple(played), tuple(alone))
    np.testing.assert_equal(envs.step([1, 2]), twin.step([1, 2]))


def test_play_scores_episodes_that_end_before_any_decision():
    envs = gym.make_vec("stepstones/Keepaway-3v2-v0", max_seconds=0.1)
    played = envs.play(controller_for(random_weights(envs, 2)), SEEDS)
    assert (played.returns == 0.1).all()
    assert np.isfinite(list(played.measures.values())).all()


@pytest.mark.parametrize("seeds", [[-1], [0.5], [[1]], 3, [2**63]])
def test_play_refuses_bad_seeds(seeds):
    envs = gym.make_vec("stepstones/Keepaway-3v2-v0")
    with pytest.raises(ValueError, match="seeds must"):
        envs.play(controller_for(random_weights(envs, 1)), np.array(seeds))


@pytest.mark.parametrize("task", ["stepstones/Keepaway-3v2-v0", "stepstones/Keepaway-5v4-v0"])
def test_programs_that_share_games_score_as_they_do_alone(task):
    envs = gym.make_vec(task, max_seconds=20)
    kinds, rng = random_weights(envs, 5), np.random.default_rng(1)
    weights = kinds[rng.integers(5, size=300)]
    weights += rng.normal(0, 0.02, weights.shape).astype(np.float32)
    together = envs.play(controller_for(weights), SEEDS[:2])
    for program in range(len(weights)):
        alone = envs.play(controller_for(weights[[program]]), SEEDS[:2])
        assert np.array_equal(together.ticks[program], alone.ticks[0])
        for name, own in alone.measures.items():
            assert np.array_equal(together.measures[name][program], own[0])
