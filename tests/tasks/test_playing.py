"""The search, `run.policy()`, its batches and an export all play a genome in one way."""

import runpy

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

import stepstones
from stepstones import Interface, MlpPolicy
from stepstones.contracts.player import Player
from stepstones.runs.episode import Episode
from stepstones.runs.retest import stored_env

REMEMBERS = {"name": "neat", "recurrent": True, "hidden": 1, "self_loops": True}


def both_forms(run):
    path = stepstones.export(run.folder, run.folder.parent / "policy.py")
    return run.policy(), runpy.run_path(path)["Policy"]()


def player_of(observation_space, action_space):
    interface = Interface.of(observation_space, action_space, scale=True)
    sizes = interface.inputs, interface.outputs
    weights = np.random.default_rng(0).normal(size=(1, MlpPolicy.weight_count(sizes)))
    return Player(MlpPolicy(weights, sizes), interface)


def one_of(count, rng):
    return np.eye(count, dtype=np.int8)[rng.integers(count)]


MASKS = {
    "discrete": (spaces.Discrete(4, start=1), lambda rng: one_of(4, rng)),
    "tuple": (spaces.MultiDiscrete([2, 3]), lambda rng: (one_of(2, rng), one_of(3, rng))),
    "binary": (spaces.MultiBinary(3), lambda rng: rng.integers(2, size=3).astype(np.int8)),
    "nested": (
        spaces.Dict(a=spaces.Discrete(3), b=spaces.Tuple([spaces.Discrete(2)])),
        lambda rng: {"a": one_of(3, rng), "b": (one_of(2, rng),)},
    ),
}


@pytest.mark.parametrize("case", MASKS)
def test_a_batch_obeys_a_vector_envs_masks_and_a_row_without_one_is_free(case, toy):
    space, mask = MASKS[case]
    views = spaces.Dict(x=spaces.Box(-1, 1, (2,)), y=spaces.Tuple([spaces.Discrete(3)]))

    def observe(self):
        return {"x": self.np_random.uniform(-1, 1, 2).astype(np.float32), "y": (self.seed % 3,)}

    def info(self):
        return {"action_mask": mask(self.np_random)} if self.seed != 2 else {}

    env = toy(observation_space=views, action_space=space, observe=observe, info=info)
    player, singles = player_of(views, space), [env().reset(seed=seed) for seed in range(6)]
    vector = gym.vector.SyncVectorEnv([env] * 6)
    observations, infos = vector.reset(seed=0)
    for given in (infos, [info for _, info in singles]):
        actions = gym.vector.utils.iterate(vector.action_space, player(observations, given))
        for action, (observation, info) in zip(actions, singles, strict=True):
            only = space.sample(info["action_mask"]) if info else player(observation)
            assert_array_equal(spaces.flatten(space, action), spaces.flatten(space, only))


def test_both_forms_obey_the_masks_of_a_batch_or_say_that_they_lack_them(toy, evolve):
    def info(self):
        return {"legal_action_mask": one_of(4, self.np_random)}

    env = toy(action_space=spaces.Discrete(4), info=info)
    stored, exported = both_forms(evolve(env, generations=1))
    observations, infos = gym.vector.SyncVectorEnv([env] * 8).reset(seed=0)
    for policy in (stored, exported):
        assert_array_equal(policy(observations, infos), infos["legal_action_mask"].argmax(1))
        with pytest.raises(ValueError, match="a mask for each of 8 rows, not 4"):
            policy(observations, {"action_mask": np.ones(4)})
        with pytest.raises(ValueError, match="1 for what is allowed"):
            policy(observations[0], {"action_mask": [0, -np.inf, 0, 0]})
        for row in ([0, np.nan], [[0, 0], [np.inf, 0]]):
            with pytest.raises(ValueError, match="NaN or infinity"):
                policy(row, {})
    with pytest.warns(UserWarning, match=r"policy\(observation, info\)"):
        stored(observations)
    with pytest.raises(ValueError, match=r"policy\(observation, info\)"):
        exported(observations)


@pytest.mark.parametrize(
    "space",
    [spaces.MultiDiscrete([3, 4], start=[1, 0]), spaces.Box(np.array([1, 0]), 3, dtype=int)],
)
def test_a_joint_mask_gives_the_best_of_the_allowed_pairs(space):
    interface, rng = Interface.of(spaces.Discrete(2), space, scale=True), np.random.default_rng(0)
    for _ in range(30):
        outputs, mask = rng.uniform(-1, 1, interface.outputs), rng.random((3, 4)) < 0.3
        mask[2, 1] = True
        pairs = np.argwhere(mask)
        if isinstance(space, spaces.Box):
            merits = -((pairs / [1, 1.5] - 1 - outputs) ** 2).sum(axis=1)
        else:
            merits = outputs[pairs[:, 0]] + outputs[3 + pairs[:, 1]]
        masked = interface.masked(outputs, None, {"action_mask": mask})
        assert_array_equal(interface.actions(masked[None])[0], pairs[merits.argmax()] + [1, 0])
    with pytest.raises(ValueError, match=r"7 entries, or a joint one of shape \(3, 4\), not 12"):
        interface.masked(outputs, None, {"action_mask": mask.T})


def test_an_observations_inputs_do_not_depend_on_its_neighbours_dtype():
    interface = Interface.of(spaces.Box(0.1, 0.7, (50,)), spaces.Discrete(2), scale=True)
    wide = np.random.default_rng(0).uniform(-3, 3, 50)
    narrow = wide.astype(np.float32)
    assert_array_equal(
        interface.flatten_each([narrow, wide])[0], interface.flatten(narrow, None)[0]
    )


class Visitor(pettingzoo.ParallelEnv):
    """`b` joins late, leaves and comes back. Its actions are the rewards."""

    metadata, possible_agents = {}, ("a", "b")

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.steps, self.agents = 0, ["a"]
        return {"a": np.ones(1, np.float32)}, {"a": {}}

    def step(self, actions):
        self.steps, actions = self.steps + 1, {agent: actions[agent] for agent in self.agents}
        self.agents = ["a", "b"][: (self.steps < 8) + (self.steps in (2, 3, 7))]
        told = dict.fromkeys([*actions, *self.agents])
        reward = float(actions["b"][0]) if "b" in actions else 0.0
        ends = {agent: agent not in self.agents for agent in told}
        each = [dict.fromkeys(told, x) for x in (np.float32([self.steps / 9]), reward, False, {})]
        return *each[:2], ends, *each[2:]


def test_an_agents_memory_stands_still_while_it_is_away(evolve):
    run = evolve({"id": Visitor, "noisy": False}, algorithm=REMEMBERS, generations=1)
    for policy in both_forms(run):
        env, total = Visitor(), 0.0
        observations, infos = env.reset()
        while env.agents:
            observations, rewards, _, _, infos = env.step(policy(observations, infos))
            total += sum(rewards.values()) / 2
        assert total == run.summary["holdout_objective"]
    episode = Episode(run.champion, stored_env(run))
    list(episode.steps(stored_env(run).make()))
    assert episode.objective == total


def test_each_row_has_a_memory_in_both_forms(evolve):
    rows = np.random.default_rng(0).normal(size=(3, 4, 2))

    def last(policy, seed):
        return [policy(each) for each in rows][-1].sum()

    run = evolve(stepstones.Problem(last, 2, 1, noisy=False), algorithm=REMEMBERS, generations=1)
    for policy in both_forms(run):
        assert last(policy, 0) == run.summary["holdout_objective"]
        policy.reset()
        together = [policy(each)[2] for each in rows]
        policy.reset()
        assert_array_equal([policy(each[2]) for each in rows], together)


def test_rows_can_begin_anew_while_the_others_play_on(evolve):
    problem = stepstones.Problem(lambda policy, seed: 0, 2, 1, noisy=False)
    run, rng = evolve(problem, algorithm=REMEMBERS, generations=1), np.random.default_rng(0)
    for policy in both_forms(run):
        singles = [run.policy() for _ in range(4)]
        for step in range(30):
            rows, ended = rng.normal(size=(4, 2)), rng.random(4) < [0, 0.1, 0.5, 0.9]
            assert_array_equal(
                policy(rows), [each(row) for each, row in zip(singles, rows, strict=True)]
            )
            policy.reset(ended if step % 2 else np.flatnonzero(ended))
            for index in np.flatnonzero(ended):
                singles[index].reset()
