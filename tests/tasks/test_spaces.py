"""Every ordinary space, nested or not, with masks."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones import Interface
from stepstones.runs.episode import Episode

shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)
bounds = st.sampled_from([-np.inf, -1e7, -0.7, -0.4, 0, 0.1, 0.4, 3, 1e6, 1e9 + 1, np.inf])


@st.composite
def boxes(draw):
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64, np.int8, np.uint8, np.int64]))
    if np.dtype(dtype).kind != "f":
        ends = st.integers(max(np.iinfo(dtype).min, -(10**12)), min(np.iinfo(dtype).max, 10**12))
    else:
        ends = bounds.filter(lambda end: dtype != np.float16 or not 1e4 < abs(end) < np.inf)
    low, high = sorted((draw(ends), draw(ends)))
    low, high = (0, 1) if low == high and np.isinf(low) else (low, high)
    return spaces.Box(
        *(np.full(draw_shape, end, dtype) for draw_shape in [draw(shapes)] for end in (low, high)),
        dtype=dtype,
    )


starts = st.integers(-3, 3)
leaves = st.one_of(
    boxes(),
    st.builds(
        spaces.Discrete,
        st.integers(1, 5),
        start=starts,
        dtype=st.sampled_from([np.int32, np.int64]),
    ),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
    st.builds(
        lambda counts, start: spaces.MultiDiscrete(counts, start=np.full_like(counts, start)),
        st.sampled_from([[3], [2, 4], [[2, 3], [1, 2]]]),
        starts,
    ),
)
any_space = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


def stored(observation, action):
    """An interface as it comes back from a champion's file."""
    interface = Interface.of(observation, action, scale=False)
    return Interface.model_validate_json(interface.model_dump_json())


@settings(max_examples=120)
@given(any_space, st.sampled_from([np.float32, np.float64]))
def test_every_action_is_in_its_space(space, dtype):
    interface = stored(spaces.Discrete(2), space)
    outputs = np.random.default_rng(0).choice(
        [-1e9, -1, -0.3, 0, 0.999, 1, 7], (20, interface.outputs)
    )
    for action in interface.action.unstack(interface.actions(outputs.astype(dtype))):
        assert space.contains(action), action


@settings(max_examples=100)
@given(boxes())
def test_all_of_a_bounded_box_can_be_reached(box):
    interface = stored(spaces.Discrete(2), box)
    low, high = interface.actions(np.outer([-1, 1], np.ones(interface.outputs, np.float32)))
    if box.is_bounded() or np.isfinite([box.low, box.high]).all():
        width = box.high.astype(float) - box.low.astype(float)
        assert_allclose([low, high], np.array([box.low, box.high], float), atol=1e-6 * width.max())


@given(any_space)
def test_inputs_are_gymnasiums_flattening(space):
    space.seed(0)
    observations, interface = [space.sample() for _ in range(3)], stored(space, spaces.Discrete(2))
    expected = np.array([spaces.flatten(space, each) for each in observations], np.float32)
    assert_allclose(interface.flatten_each(observations), expected, rtol=1e-6)
    assert_allclose(interface.flatten(observations[0], None), expected[:1], rtol=1e-6)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu", "identity"])
def test_any_activation_reaches_the_low_end(activation, toy, evolve):
    env = toy(action_space=spaces.Box(0, 1e6, (1,)), reward=lambda self, a: -abs(a[0] - 1e5) / 1e6)
    run = evolve(env, algorithm={"activation": activation}, population=40, generations=8)
    assert run.summary["holdout_objective"] > -4 * 0.15


def test_a_genome_of_the_release_keeps_the_meaning_of_its_outputs():
    interface = stored(spaces.Discrete(2), spaces.Box(0, 1e6, (1,))).as_released()
    assert interface.actions(np.array([[-0.5], [0.5]])).tolist() == [[0], [0.5]]


MASKED = [
    (spaces.Discrete(3, start=1), np.int8([0, 0, 1]), 3),
    (spaces.MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 0, 0])), [1, 0]),
    (spaces.MultiDiscrete([2, 3]), [False, True, True, False, False], [1, 0]),
    (spaces.MultiBinary(2), np.int8([1, 0]), [1, 0]),
    (spaces.Dict(a=spaces.Discrete(2)), {"a": np.int8([0, 1])}, {"a": 1}),
]


@pytest.mark.parametrize(("space", "mask", "only"), MASKED)
def test_search_policy_and_replay_obey_a_mask_in_the_info(space, mask, only, toy, evolve):
    def reward(self, action):
        assert_array_equal(spaces.flatten(space, action), spaces.flatten(space, only))
        return 1.0

    run = evolve(toy(action_space=space, info=lambda self: {"action_mask": mask}, reward=reward))
    reward(None, run.policy()(np.zeros(2), {"action_mask": mask}))
    with pytest.warns(UserWarning, match=r"policy\(observation, info\)"):
        run.policy()(np.zeros(2))
    env = stepstones.runs.retest.stored_env(run)
    assert len(list(Episode(run.champion, env).steps(env.make()))) == 5


def test_a_mask_in_the_observation_is_obeyed(toy, evolve):
    def observe(self):
        self.allowed, self.last = self.np_random.integers(4), getattr(self, "allowed", None)
        return {"action_mask": np.int8(np.arange(4) == self.allowed), "x": 0}

    space = spaces.Dict(action_mask=spaces.MultiBinary(4), x=spaces.Discrete(2))
    members = {"observe": observe, "reward": lambda self, action: float(action == self.last)}
    run = evolve(toy(observation_space=space, action_space=spaces.Discrete(4), **members))
    assert run.generations["mean_objective"].tolist() == [4] * 3
    assert run.policy()({"action_mask": [0, 0, 1, 0], "x": 1}) == 2


def test_taxis_mask_is_obeyed(evolve):
    """Only an illegal pick-up or drop-off costs 10."""
    taxi = next(name for name in gym.registry if name.startswith("Taxi"))
    run = evolve({"id": taxi, "max_steps": 10, "instances": 2}, population=4, generations=1)
    assert run.generations["mean_objective"].item() >= -10


def test_another_kind_of_space_is_refused_by_name(toy, evolve):
    with pytest.raises(ValueError, match=r"not Text.*FilterObservation"):
        evolve(toy(observation_space=spaces.Dict(mission=spaces.Text(9))))
