"""What other people's code returns is copied and checked at once."""

import warnings
from typing import ClassVar

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

import stepstones
from stepstones import Environment, Interface, MlpPolicy, Task
from stepstones.search.stepping import VectorRunner

WEIGHTS = np.random.default_rng(0).normal(size=(5, 9))


@pytest.fixture
def played(settings_for):
    """Plays five fixed networks of two inputs and three outputs, side by side."""

    def play(env):
        settings = settings_for(env=env).env
        runner = settings.runner(settings.task())
        return runner.play(MlpPolicy(WEIGHTS, [2, 3]), np.arange(5), np.arange(5))

    return play


def assert_same(first, second):
    assert_array_equal(first[:3], second[:3])
    np.testing.assert_equal(first.measures, second.measures)
    assert np.ptp(first.returns) and all(np.ptp(each) for each in first.measures.values())


class Buffers:
    """What an environment returns: in new objects, or in the same ones every time."""

    def __init__(self, are_reused):
        self.are_reused, self.kept = are_reused, {}

    def fill(self, who, rng):
        if not (self.are_reused and who in self.kept):
            self.kept[who] = np.zeros(2, np.float32), {"action_mask": np.zeros(3), "m": np.zeros(2)}
        observation, info = self.kept[who]
        observation[:], info["m"][:] = rng.uniform(-1, 1, (2, 2))
        info["action_mask"][:], info["is_success"] = rng.permutation([0, 1, 1]), rng.random() < 0.5
        return observation, info


MEASURED = {"measures": ["m", "observation_0"], "reduce": {"observation_0": "sum"}}


@pytest.mark.parametrize("is_nested", [False, True])
def test_instances_may_write_into_one_buffer(is_nested, toy, played):
    def env(buffers):
        def observe(self):
            observation, self.latest = buffers.fill(0, self.np_random)
            return {"x": observation} if is_nested else observation

        box = spaces.Box(-1, 1, (2,))
        return toy(
            observation_space=spaces.Dict(x=box) if is_nested else box,
            action_space=spaces.Discrete(3),
            observe=observe,
            info=lambda self: self.latest,
            reward=lambda self, action: action * self.steps,
        )

    assert_same(*(played({"id": env(Buffers(flag))} | MEASURED) for flag in (False, True)))


class Duo(pettingzoo.ParallelEnv):
    """Agent 0 is done after two steps, and agent 1 after four."""

    metadata, possible_agents = {}, (0, 1)
    buffers, keeps_agents, reward = Buffers(False), False, staticmethod(float)

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (2,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.steps, self.agents, self.rng = 0, [0, 1], np.random.default_rng(seed)
        return self.views([0, 1])

    def views(self, agents):
        filled = {agent: self.buffers.fill(agent, self.rng) for agent in agents}
        return tuple({agent: both[part] for agent, both in filled.items()} for part in (0, 1))

    def step(self, actions):
        self.steps += 1
        ends = {agent: self.steps == 2 + 2 * agent for agent in (0, 1)[self.steps > 2 :]}
        if not self.keeps_agents:
            self.agents = [agent for agent in ends if not ends[agent]]
        observations, infos = self.views(ends)
        rewards = {agent: self.reward(actions[agent]) for agent in ends}
        return observations, rewards, ends, dict.fromkeys(ends, False), infos


def duo(**members):
    return {"id": type("Duo", (Duo,), members), "max_steps": 9} | MEASURED


def test_a_teams_instances_may_write_into_one_buffer(played):
    assert_same(played(duo()), played(duo(buffers=Buffers(True))))


def test_a_teams_episode_ends_when_all_are_done_though_they_stay_listed(played):
    result = played(duo(keeps_agents=True, buffers=Buffers(True)))
    assert_same(result, played(duo()))
    assert set(result.ticks) == {4}


def test_a_problem_may_return_the_same_objects_every_time(played):
    def problem(buffers):
        def function(policy, seed):
            inputs, named = buffers.fill(0, np.random.default_rng(seed))
            return policy(inputs)[:1], named

        return stepstones.Problem(function, 2, 3)

    assert_same(played(problem(Buffers(False))), played(problem(Buffers(True))))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda policy, seed: policy([1, np.nan])[0], r"NaN or infinity \(in .* seed 0"),
        (lambda policy, seed: policy([[1, 2], [np.inf, 0]]).sum(), "NaN or infinity"),
        (lambda policy, seed: policy([1, None])[0], "does not fit"),
        (lambda policy, seed: (0, {3: 0.5}), "each measure with text, not with 3"),
        (lambda policy, seed: (0, {("a", 1): 0.5} if seed else {}), "each measure with text"),
        (lambda policy, seed: (0, {"a": 1j}), "the measure a must be a number"),
        (lambda policy, seed: (0, {"is_success": "False"}), "must be True or False, not 'False'"),
    ],
)
def test_what_a_problem_gets_wrong_is_named(function, message, played):
    with pytest.raises(stepstones.UserError, match=message):
        played(stepstones.Problem(function, 2, 3))


def test_a_masked_objective_is_no_number(played):
    assert np.isnan(played(stepstones.Problem(lambda *_: np.ma.masked, 2, 3)).returns).all()


def step_giving(*ending):
    return lambda self, action: (self.observe(), 0.0, *ending)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        *(
            ({"info": lambda s, v=value: {"is_success": v}}, "is_success must be True or False")
            for value in ("False", np.nan, 0.3, -1, [True, False], {"a": False})
        ),
        ({"step": step_giving("False", False, {})}, r"terminated must be .* step 1 of .* seed 0"),
        ({"step": step_giving(False, {"a": False}, {})}, "truncated must be True or False"),
        ({"step": step_giving(True, {})}, r"step must return \(observation, reward, terminated"),
        ({"step": step_giving(True, False, None)}, "an info must be a dict, not None"),
        ({"observe": lambda s: np.zeros(2 + (s.seed == 3))}, r"not \(3,\) .* reset .* seed 3"),
        ({"info": lambda s: {"action_mask": [1] * (3 - (s.seed == 2))}}, "not 2 .* seed 2"),
    ],
)
def test_what_an_environment_gets_wrong_is_named(members, message, toy, played):
    with pytest.raises(stepstones.UserError, match=message):
        played(toy(action_space=spaces.Discrete(3), **members))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"reward": lambda self, action: None}, "a reward must be one number, not None"),
        ({"step": lambda self, actions: ({}, 0.0, True, False, {})}, "each a dict by agent"),
    ],
)
def test_what_a_team_gets_wrong_is_named(members, message, played):
    with pytest.raises(stepstones.UserError, match=message + ".* seed 0"):
        played(duo(**members))


@pytest.mark.parametrize(
    ("settings", "successes", "caution"),
    [
        ({}, 0, "Set env.success=success"),
        ({"success": "success"}, 1, None),
        ({"success": "success", "reduce": {"success": "max"}}, 4, None),
        ({"success": "is_success"}, 0, None),
        ({"success": "sucess"}, 0, "has not given that key"),
    ],
)
def test_success_may_have_another_key(settings, successes, caution, toy, played):
    env = toy(
        action_space=spaces.Discrete(3), info=lambda s: {"success": 1.0 * (s.steps == s.seed)}
    )
    result = played({"id": env} | settings)
    assert result.successes.sum() == successes
    assert [caution in each for each in result.cautions] == [True] * bool(caution)


def test_a_run_is_solved_by_that_key(toy, evolve):
    problem = stepstones.Problem(lambda *_: (0, {"won": True}), 1, 1, noisy=False, success="won")
    with warnings.catch_warnings(action="error"):
        for env in ({"id": toy(info=lambda self: {"won": 1.0}), "success": "won"}, problem):
            assert evolve(env).summary["solved_at"] == 1


class Slots:
    """A vector environment whose slot n lasts n + 1 steps. It goes on paying after that."""

    def __init__(self, slots, changes):
        self.slots, self.changes = np.arange(slots), changes

    def reset(self, seed):
        self.steps = 0
        return np.zeros((3, 2)), {"action_mask": np.eye(3)}

    def step(self, actions):
        self.steps += 1
        info = {"action_mask": np.eye(3), "measures": {"m": self.slots + 0.5}}
        result = {"observations": np.zeros((3, 2)), "rewards": 1.0 + actions}
        result |= {"terminated": 1 * (self.slots < self.steps), "truncated": [False] * 3}
        return *(self.changes.get(key, value) for key, value in result.items()), info | self.changes


class Native(Environment):
    changes: ClassVar[dict] = {}

    def task(self):
        interface = Interface.of(spaces.Box(-1, 1, (2,)), spaces.Discrete(3), scale=False)
        return Task(interface=interface, measures=("m",))

    def default_axes(self):
        return {}

    def make_vector(self, num_envs):
        return Slots(num_envs, self.changes)


def play_native():
    env = Native(name="native", kind="native")
    return VectorRunner(env, env.task()).play(MlpPolicy(WEIGHTS, [2, 3]), *[np.arange(3)] * 2)


def test_a_vector_envs_masks_count_and_its_finished_slots_do_not():
    result = play_native()
    assert result.returns.tolist() == [1, 2 * 2, 3 * 3]
    assert result.measures["m"].tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": [[0, 0], [0, 0], [np.nan, 0]]}, "NaN or infinity.* step 1 .* seed 2"),
        ({"rewards": 1.0}, r"rewards must have the shape \(3,\)"),
        ({"terminated": ["False"] * 3}, "must be True or False"),
        ({"is_success": np.array(["False"] * 3)}, "is_success must be True or False"),
        ({"measures": {}}, "has no measure 'm'"),
        ({"measures": {"m": np.zeros((3, 2))}}, r"measure m must have the shape \(3,\)"),
        ({"action_mask": np.ones((3, 1))}, "action_mask of 3 entries, not 1"),
    ],
)
def test_what_a_vector_env_gets_wrong_is_named(changes, message, monkeypatch):
    monkeypatch.setattr(Native, "changes", changes)
    with pytest.raises(stepstones.UserError, match=message):
        play_native()
