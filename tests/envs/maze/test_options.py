"""The options of a reset, the limits of an episode, and the autoreset modes."""

import copy
import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_equal

import stepstones  # noqa: F401
from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.envs.maze.env import MazeEnv

HARD, LARGE, RANDOM = (f"stepstones/Maze{name}-v0" for name in ("Hard", "Large", "Random"))
AHEAD = np.array([0, 1], np.float32)


def test_a_start_and_a_goal_hold_for_one_episode():
    env = gym.make(HARD)
    usual = env.reset()
    _, info = env.reset(options={"start": (60, 180), "heading": 180, "goal": (40, 180)})
    assert info["position"].tolist() == [60, 180]
    rewards = []
    while "is_success" not in info:
        _, reward, _, _, info = env.step(AHEAD)
        rewards.append(reward)
    assert info["is_success"] and sum(rewards) == pytest.approx(60 - info["measures"]["x"])
    assert_equal(env.reset(), usual)


def test_a_start_that_touches_a_wall_gets_a_warning():
    with pytest.warns(UserWarning, match="may be unable to move"):
        _, info = gym.make(HARD).reset(options={"start": (100, 180)})
    assert info["position"].tolist() == [100, 180]


@pytest.mark.parametrize("goal", ["A", None])
def test_a_goal_is_as_the_argument_of_that_name(goal):
    made, asked = gym.make(LARGE, goal=goal), gym.make(LARGE)
    assert_equal(made.reset(), asked.reset(options={"goal": goal}))
    assert_equal(made.step(AHEAD), asked.step(AHEAD))
    assert asked.unwrapped.maze.goal == LARGE_GOALS[goal or "L"]


def test_a_generated_maze_takes_them_too_and_then_claims_no_deception():
    env = gym.make(RANDOM)
    _, info = env.reset(options={"maze_seed": 3, "start": (25, 25)})
    assert (info["position"].tolist(), info["maze_seed"]) == ([25, 25], 3)
    assert "deception" not in info
    assert_equal(env.reset(), gym.make(RANDOM).reset())


def test_the_vector_forms_slots_share_them():
    envs, options = gym.make_vec(HARD, 2), {"start": (60, 180), "goal": (40, 180)}
    assert_equal(envs.reset(options=options)[0][1], gym.make(HARD).reset(options=options)[0])
    with pytest.raises(ValueError, match="without reset_mask"):
        envs.reset(options=options | {"reset_mask": np.array([True, False])})
    assert_equal(envs.reset(), gym.make_vec(HARD, 2).reset())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("start", value) for value in ((1,), "ab", (np.nan, 0), (1e9, 0), [1, [2]])],
        *[("goal", value) for value in ("A", 3)],
        ("heading", None),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        gym.make(HARD).reset(options={name: value})


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize("name", [HARD, RANDOM])
def test_an_unknown_option_gets_a_warning(make, name):
    with pytest.warns(UserWarning, match="ignores 'gaol'.*'goal'"):
        make(name).reset(options={"gaol": (1, 2)})


@pytest.mark.parametrize("name", [HARD, RANDOM])
@pytest.mark.parametrize(
    ("limits", "steps"),
    [
        ({"max_episode_steps": 600}, 600),
        ({"max_episode_steps": 5}, 5),
        ({"max_episode_steps": -1}, 400),
        ({"max_steps": 450}, 450),
        ({"max_steps": 450, "max_episode_steps": 600}, 450),
        ({"max_steps": 450, "max_episode_steps": 420}, 420),
    ],
)
def test_both_forms_obey_both_limits(name, limits, steps):
    for env in (gym.make(name, **limits), gym.make_vec(name, **limits)):
        env.reset()
        ends = [env.step(np.zeros(env.action_space.shape, np.float32))[3:] for _ in range(steps)]
        assert [bool(truncated) for truncated, _ in ends] == [False] * (steps - 1) + [True]
        assert "measures" in ends[-1][1]


@pytest.mark.parametrize("name", [HARD, RANDOM])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_autoreset_mode_is_gymnasiums(name, mode):
    ours = gym.make_vec(name, 3, max_steps=4, autoreset_mode=mode)
    kwargs = {"autoreset_mode": mode}
    theirs = gym.make_vec(name, 3, max_steps=4, vectorization_mode="sync", vector_kwargs=kwargs)
    assert ours.metadata["autoreset_mode"] == mode
    assert_equal(ours.reset(), theirs.reset())
    ended = np.zeros(3, bool)
    for step, actions in enumerate(np.random.default_rng(0).uniform(-1, 1, (12, 3, 2))):
        chosen = np.array([step == 2, False, False]) | (ended & (mode == AutoresetMode.DISABLED))
        if chosen.any():
            assert_equal(*(envs.reset(options={"reset_mask": chosen}) for envs in (ours, theirs)))
        results = [envs.step(actions.astype(np.float32)) for envs in (ours, theirs)]
        assert_equal(*(list(info.pop("final_obs", ())) for *_, info in results))
        assert_equal(*results)
        ended = results[0][3]


def test_generated_mazes_still_take_gymnasiums_own_vector_arguments():
    wrapped = gym.make_vec(RANDOM, 2, wrappers=[gym.wrappers.RecordEpisodeStatistics])
    assert {type(env) for env in wrapped.envs} == {gym.wrappers.RecordEpisodeStatistics}
    envs = gym.make_vec(RANDOM, 2, vector_kwargs={"autoreset_mode": AutoresetMode.DISABLED})
    assert envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize("name", [HARD, RANDOM])
def test_a_copy_or_a_pickle_resumes_exactly(make, name):
    env = make(name)
    action = np.ones(env.action_space.shape, np.float32)
    env.reset(seed=0)
    env.step(action)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step(action)
    for twin in twins:
        assert_equal(twin.step(action), expected)


def steps_of(env):
    """The length of an idle robot's episode, and its last info."""
    env.reset()
    for steps in itertools.count(1):
        *_, truncated, info = env.step([0, 0])
        if truncated:
            return steps, info


@pytest.mark.parametrize(
    "entry_point",
    [
        "stepstones.envs.maze.env:MazeEnv",
        "stepstones.envs.maze.random_env:RandomMazeEnv",
        lambda: MazeEnv(name="hard"),
        lambda: gym.make(HARD),
    ],
)
def test_a_limit_counts_however_gymnasium_is_given_it(entry_point):
    def spec(**limit):
        kwargs = {"name": "hard"} if str(entry_point).endswith(":MazeEnv") else {}
        return EnvSpec("Mine-v0", entry_point, kwargs=kwargs, **limit)

    for env in (
        gym.make(spec(max_episode_steps=500)),
        gym.make(spec(), max_episode_steps=500),
        gym.make(spec(max_episode_steps=20), max_episode_steps=500),
        gym.make_vec(spec(max_episode_steps=500)).envs[0],
    ):
        steps, info = steps_of(env)
        assert steps == 500 and "measures" in info
    assert steps_of(gym.make(spec(max_episode_steps=20)))[0] == 20
    assert steps_of(gym.make(spec(max_episode_steps=500), max_episode_steps=-1))[0] == 400
    with pytest.raises(ValueError, match=r"max_episode_steps must be .* to 100,000"):
        gym.make(spec(max_episode_steps=100_001))


def test_a_factory_that_skips_steps_keeps_the_limit_on_its_own():
    spec = EnvSpec("Mine-v0", lambda: gym.wrappers.MaxAndSkipObservation(gym.make(HARD), 4))
    assert steps_of(gym.make(spec, max_episode_steps=80))[0] == 80


def test_an_autoreset_keeps_the_start_that_was_chosen():
    envs = gym.make_vec(HARD, 2, max_steps=1, autoreset_mode="SameStep")
    envs.reset(options={"start": (60, 180)})
    assert envs.step([AHEAD, AHEAD])[4]["position"].tolist() == [[60, 180]] * 2
