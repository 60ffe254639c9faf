"""A simulation against Gymnasium's, and its compiled, stepped and plain forms side by side."""

import copy
import dataclasses
import math
import pickle
import runpy
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import stats
from scipy.integrate import solve_ivp

import stepstones
from stepstones.contracts.player import moments

EXAMPLES = Path(__file__).parents[3] / "examples"
CLASSIC = runpy.run_path(str(EXAMPLES / "classic_control.py"))


def plain(simulation):
    return dataclasses.replace(simulation, compiled=False)


@pytest.mark.parametrize("task", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_the_classic_tasks_follow_gymnasiums_trajectories(task):
    simulation, theirs = CLASSIC[task[:-3].lower()], gym.make(task)
    ours = simulation.make(), plain(simulation).make()
    assert ours[0].observation_space == theirs.observation_space
    assert ours[0].action_space == theirs.action_space
    theirs.action_space.seed(0)
    for seed in (5, None):
        expected, ended = theirs.reset(seed=seed)[0], False
        assert all(np.array_equal(env.reset(seed=seed)[0], expected) for env in ours)
        while not ended:
            action = theirs.action_space.sample()
            expected, reward, *flags, _ = theirs.step(action)
            for observation, *rest, _ in (env.step(action) for env in ours):
                # Gymnasium's pendulum works out its torque in float32.
                assert_allclose(observation, expected, atol=1e-4 if "Pend" in task else 1e-6)
                assert rest == [pytest.approx(reward, abs=1e-4), *flags]
            ended = any(flags)


def scatter(state, rng):
    state[:3] = rng.uniform(-1, 1, 3)


def drift(state, action, rng):
    """Any difference in the action or the noise shows in the state."""
    state[0] = 0.9 * state[0] + 0.3 * math.sin(37.0 * action[0]) + 0.1 * rng.normal()
    state[1] += 0.01 * action[-1] * rng.uniform(-1, 2)
    state[2] = rng.random() + rng.integers(3)
    state[3] += action[0]
    return state[0] - action[-1], abs(state[0]) > 0.7


def drift_by_choice(state, action, rng):
    state[0] = 0.9 * state[0] + 0.1 * action + 0.2 * rng.normal(0.1, 0.5)
    state[2], state[3] = rng.integers(-2, 2), state[3] + action
    return action, abs(state[0]) > 0.7


def noisy(actions, dtype=np.float32, **arguments):
    observations = Box(
        np.array([-0.7, -np.inf, 0.1], dtype), np.array([0.9, 3, 3.3], dtype), None, dtype
    )
    step = drift_by_choice if isinstance(actions, Discrete) else drift
    return stepstones.Simulation(
        scatter,
        step,
        state_size=4,
        observation_space=observations,
        action_space=actions,
        **{"max_steps": 12, "measures": {"sum": -1, "place": [1, 0]}, "target": 0.5} | arguments,
    )


def networks(simulation, count):
    interface = stepstones.Interface.of(
        simulation.observation_space, simulation.action_space, scale=True
    )
    layers = interface.inputs, 4, interface.outputs
    weights = np.random.default_rng(0).normal(
        size=(count, stepstones.MlpPolicy.weight_count(layers))
    )
    return stepstones.MlpPolicy(list(weights), layers), interface


@pytest.mark.parametrize(
    ("actions", "dtype"),
    [
        (Discrete(4, start=-2), np.float32),
        (Box(-1, 1, (1,)), np.float64),
        (Box(np.float32([0.1, -np.inf]), np.float32([0.7, 5])), np.float32),
        (Box(-0.3, 1.1, (2, 2), np.float64), np.float64),
        (Box(1e7, 1e7 + 0.3, (2,), np.float64), np.float32),
        (Box(-3, 4, (2,), np.int32), np.float32),
    ],
    ids=str,
)
def test_whole_episodes_equal_stepped_and_plain_ones_to_the_bit(actions, dtype):
    simulation, seeds = noisy(actions, dtype), np.array([0, 7, 2**63 - 1])
    policy, interface = networks(simulation, 19)
    played = simulation.make_vec().play(policy.controller(16), seeds)
    assert len(np.unique(played.ticks[:19])) > 2 and played.ticks.max() == 12
    for env in (simulation.make(), plain(simulation).make()):
        for genome, column in np.ndindex(19, 3):
            player = stepstones.Player(policy, interface, genome=genome)
            _, *steps = moments(env, player, int(seeds[column]))
            total, at = np.cumsum([step.reward for step in steps])[-1], (genome, column)
            assert (played.returns[at], played.ticks[at]) == (total, len(steps))
            measures = {name: values[at] for name, values in played.measures.items()}
            assert_equal(steps[-1].info, {"is_success": played.successes[at], "measures": measures})
            assert played.successes[at] == (total >= 0.5)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("actions", [Discrete(4, start=-2), Box(-1, 1, (2,))], ids=str)
def test_the_vector_form_equals_gymnasiums_own(mode, actions):
    simulation = noisy(actions)
    ours = simulation.make_vec(3, autoreset_mode=mode)
    theirs = SyncVectorEnv([simulation.make] * 3, autoreset_mode=mode)
    assert_equal(ours.reset(seed=4), theirs.reset(seed=4))
    ours.action_space.seed(0)
    for _ in range(40):
        chosen = ours.action_space.sample()
        results = ours.step(chosen), theirs.step(chosen)
        assert_equal(*(list(info.pop("final_obs", ())) for *_, info in results))
        assert_equal(*results)


def test_finished_slots_idle_until_they_are_reset():
    envs = noisy(Box(-1, 1, (1,)), max_steps=2).make_vec(2, autoreset_mode="Disabled")
    envs.reset(seed=0)
    *_, last, idle = (envs.step([[1], [1]]) for _ in range(3))
    assert_equal(idle, (last[0], np.zeros(2), last[2], last[3], {}))
    observations, _ = envs.reset(options={"reset_mask": np.array([False, True])})
    assert (observations == last[0]).all(axis=1).tolist() == [True, False]
    assert (envs.step([[1], [1]])[1] != 0).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:.*infinity", "ignore:.*not having a spec")
def test_gymnasium_conformance_and_pictures():
    def draw(state):
        return np.full((4, 6, 3), 100 + 50 * state[0], np.uint8)

    env = noisy(Box(-1, 1, (1,)), draw=draw).make("rgb_array")
    env.observation_space = Box(-np.inf, np.inf, (3,))
    check_env(env)
    assert_array_equal(env.render(), draw(env.state))
    with pytest.raises(stepstones.UserError, match="give it a function draw="):
        noisy(Discrete(2)).make("rgb_array")
    env = noisy(Discrete(2), draw=lambda state: np.zeros((4, 6))).make("rgb_array")
    env.reset()
    with pytest.raises(stepstones.UserError, match=r"not float64 of shape \(4, 6\)"):
        env.render()


def test_an_action_is_clipped_or_refused():
    env = noisy(Box(-1, 1, (1,))).make()
    env.reset(seed=0)
    for action in ([np.nan], [0, 0], "left"):
        with pytest.raises(ValueError, match="an action must"):
            env.step(action)
    env.step([7])
    assert env.state[3] == 1
    envs = noisy(Discrete(4, start=-2)).make_vec(2)
    envs.reset()
    with pytest.raises(ValueError, match="from -2 to 1, not 2 in slot 1"):
        envs.step([-2, 2])


def test_a_copy_plays_on_alike_and_a_generator_gives_it_another_future():
    cloudpickle = pytest.importorskip("cloudpickle")
    env = noisy(Box(-1, 1, (1,))).make()
    env.reset(seed=1)
    twins = copy.deepcopy(env), pickle.loads(cloudpickle.dumps(env)), copy.deepcopy(env)
    twins[2].np_random = np.random.default_rng(0)
    expected = env.step([0]), env.reset()
    futures = [(twin.step([0]), twin.reset()) for twin in twins]
    assert_equal(futures[:2], [expected] * 2)
    assert all(
        ours[0][2] != theirs[0][2] for ours, theirs in zip(futures[2], expected, strict=True)
    )


def test_the_random_numbers_of_a_step_have_their_distributions():
    def step(state, action, rng):
        state[0], state[1], state[2] = rng.random(), rng.uniform(2, 5), rng.normal()
        state[3] = rng.integers(5)
        return 0.0, False

    spaces = {"observation_space": Box(-9, 9, (4,), np.float64), "action_space": Discrete(1)}
    simulation = stepstones.Simulation(lambda *_: None, step, state_size=4, max_steps=30, **spaces)
    envs = simulation.make_vec(50)
    envs.reset(seed=0)
    draws = np.concatenate([envs.step([0] * 50)[0] for _ in range(61)])
    draws = draws[draws.any(axis=1)]
    assert len(np.unique(draws[:, 0])) == len(draws) == 3000
    for column, law in enumerate([stats.uniform(), stats.uniform(2, 3), stats.norm()]):
        assert stats.kstest(draws[:, column], law.cdf).pvalue > 0.001
    assert stats.chisquare(np.bincount(draws[:, 3].astype(int), minlength=5)).pvalue > 0.001
    assert abs(np.corrcoef([*draws[:-1].T, draws[1:, 0]]) - np.eye(5)).max() < 0.06


def test_threads_may_play_at_once():
    simulation, seeds = noisy(Discrete(3)), np.arange(40)
    envs, controller = simulation.make_vec(), networks(simulation, 64)[0].controller(16)
    with ThreadPoolExecutor(3) as pool:
        for played in pool.map(envs.play, [controller] * 6, [seeds] * 6):
            assert_equal(tuple(played), tuple(envs.play(controller, seeds)))


def test_memory_grows_with_the_genomes_and_not_with_the_steps():
    def peak(genomes, **arguments):
        simulation = dataclasses.replace(CLASSIC["pendulum"], **arguments)
        envs, controller = simulation.make_vec(), networks(simulation, genomes)[0].controller(16)
        envs.play(controller, np.arange(1))
        tracemalloc.start()
        envs.play(controller, np.arange(3))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    usual = peak(160)
    assert peak(160, max_steps=2000) < 1.1 * usual
    assert peak(1600) < 10 * usual


def test_the_double_pole_obeys_lagranges_equations():
    example = runpy.run_path(str(EXAMPLES / "double_pole.py"))
    masses, halves = np.array(example["POLES"]).T

    def rates(time, state, force):
        angles, spins = state[2::2], state[3::2]
        inertia = np.diag([1 + masses.sum(), *(4 / 3 * masses * halves**2)])
        inertia[0, 1:] = inertia[1:, 0] = masses * halves * np.cos(angles)
        sines = masses * halves * np.sin(angles)
        loads = [force + sines @ spins**2, *(9.8 * sines - 2e-6 * spins)]
        return np.column_stack([state[1::2], np.linalg.solve(inertia, loads)]).ravel()

    env = example["double_pole"].make()
    env.reset()
    expected = env.state.copy()
    for force in (3.0, -10.0, 10.0, -2.0, 0.0):
        expected = solve_ivp(rates, (0, 0.02), expected, args=(force,), rtol=1e-10, atol=1e-12).y[
            :, -1
        ]
        assert_allclose(env.step([force])[0], expected[::2], atol=1e-5)
    assert_allclose(env.state, expected, atol=1e-4)
