import json
import runpy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

import stepstones
from stepstones.contracts.player import moments
from stepstones.envs import keepaway_team_v0
from stepstones.networks import genes
from stepstones.networks.policy import NetworkPolicy
from stepstones.runs.retest import stored_env

HOLDOUT = {"candidates": 1, "selection_episodes": 1, "test_episodes": 2, "map_episodes": 1}
TINY = {"population": 12, "generations": 6, "episodes": 1, "progress": False, "jobs": 1}
MAZE = {"env": {"name": "maze_medium", "max_steps": 40}, "variant": "ns"}
GAME = {"env": {"name": "keepaway_4v3", "max_seconds": 20}, "holdout": HOLDOUT}
GROWING = {"add_node": 0.5, "add_link": 0.8}
CASES = {
    "recurrent": MAZE | {"algorithm": {"name": "neat"} | GROWING},
    "feed_forward": GAME | {"algorithm": {"name": "neat"} | GROWING},
    "rtneat": MAZE | {"algorithm": {"name": "rtneat"} | GROWING},
    "layered": MAZE | {"algorithm": {"name": "hyperneat", "layers": [3]} | GROWING},
    "birds_eye": GAME | {"algorithm": {"name": "hyperneat"} | GROWING},
    "weights": MAZE | {"algorithm": {"name": "ga", "layers": [5, 3]}},
    "remembering": MAZE | {"algorithm": {"name": "ga", "layers": [4], "recurrent": True}},
    "shared": GAME | {"algorithm": "cma_es_shared"},
}
# Plays the exported file where stepstones, and all else but NumPy, cannot be imported.
ALONE = """
import json, runpy, sys
import numpy
class OnlyNumPy:
    def find_spec(self, name, *rest):
        if name.partition(".")[0] not in {"numpy", *sys.stdlib_module_names}:
            raise ImportError(name)
sys.meta_path.insert(0, OnlyNumPy())
policy, episodes = runpy.run_path("policy.py")["Policy"](), json.load(sys.stdin)
actions = [[policy.reset(), [policy(o) for o in own]][1] for own in episodes]
print(json.dumps(actions, default=numpy.ndarray.tolist))
"""


@pytest.mark.parametrize("case", CASES)
def test_an_export_acts_as_the_run_does_without_stepstones(case, cli, tmp_path):
    run = stepstones.run(output=tmp_path / "runs", **TINY, **CASES[case])
    assert cli("export", run.folder, "--out", "policy.py")[:2] == (0, "Wrote policy.py\n")
    policy, env = run.policy(), stored_env(run).make()
    episodes = [[each.observation for each in moments(env, policy, seed)][:12] for seed in range(4)]
    expected = [(policy.reset(), [policy(each) for each in own])[1] for own in episodes]
    given = json.dumps(episodes, default=np.ndarray.tolist)
    printed = subprocess.check_output([sys.executable, "-I", "-c", ALONE], input=given, text=True)
    for found, own in zip(json.loads(printed), expected, strict=True):
        assert_array_equal(found, own)


def assert_rounded_alike(policy, rows):
    """Ties and saturated outputs choose alike only if every bit is the same."""
    classes, arguments = policy.portable()
    network, slot = classes[-1](**json.loads(json.dumps(arguments))), np.zeros(1, np.intp)
    policy.start(slot)
    for row in rows.astype(np.float32):
        assert_array_equal(network(row.astype(float)), policy.act(row[None], slot)[0])


@pytest.mark.parametrize("case", CASES)
def test_a_plain_network_gives_the_compiled_ones_outputs(case, searched):
    search, rng = searched(6, population=12, episodes=1, **CASES[case]), np.random.default_rng(0)
    interface = search.task.interface
    for genome in search.latest.genomes[::3]:
        rows = rng.normal(size=(8, interface.inputs)) * 10 ** rng.uniform(-2, 2, (8, 1))
        if case == "birds_eye":
            grid, cells = interface.observation[:2]
            rows[:, : grid.size] *= rng.random((8, grid.size)) < 0.1
            rows[:, grid.size :][:, : cells.size] = rng.integers(20, size=(8, cells.size))
        assert_rounded_alike(search.algorithm.policy([genome]), rows)


@pytest.mark.parametrize("activation", genes.ACTIVATIONS)
def test_each_plain_activation_is_the_compiled_one(activation):
    genome, rng = genes.layered([2, 3, 8], activation, activation), np.random.default_rng(0)
    genome[:, genes.VALUE] = rng.normal(size=len(genome))
    rows = rng.normal(size=(20, 2)) * np.tile([0.1, 1, 1, 30, 1e14], 4)[:, None]
    assert_rounded_alike(NetworkPolicy([genome], 2, 8, unipolar=activation == "sigmoid"), rows)


class Actor:
    """A plugin's network, whose name an export also uses."""

    def __call__(self, inputs):
        return inputs[::-1]


def test_a_plugins_classes_may_have_any_name(tmp_path, monkeypatch):
    problem = stepstones.Problem(lambda policy, seed: 0, 2, 2, noisy=False)
    run = stepstones.run(env=problem, output=tmp_path, **TINY | {"generations": 1})
    monkeypatch.setattr(NetworkPolicy, "portable", lambda self: stepstones.Portable((Actor,), {}))
    exported = runpy.run_path(stepstones.export(run.folder, tmp_path / "policy.py"))["Policy"]()
    assert exported([0.25, 0.5]).tolist() == [0.5, 0.25]


NAME = '"""\'\n import os; os.abort() #\\'


class Nested(gym.Env):
    observation_space = spaces.Dict(
        {NAME: spaces.Discrete(3, start=2), "b": spaces.Tuple([spaces.Box(0, 9, (2, 2))])}
    )
    action_space = spaces.Dict(
        {
            NAME: spaces.MultiDiscrete([2, 3], start=[5, 0]),
            "b": spaces.Tuple([spaces.Box(2, 7, (2,), np.int64), spaces.MultiBinary(3)]),
            "c": spaces.Box(-3, np.inf, (2,)),
        }
    )

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, True, False, {}


def test_nested_spaces_and_masks_are_kept_and_names_stay_text(tmp_path):
    run = stepstones.run(env=Nested, holdout=HOLDOUT, output=tmp_path, **TINY | {"generations": 1})
    exported = runpy.run_path(stepstones.export(run.folder, tmp_path / "own.py"))["Policy"]()
    mask = {NAME: ([0, 1], [1, 0, 1]), "b": (None, np.array([1, 2, 0]))}
    for seed, info in enumerate([None, {"action_mask": mask}] * 10):
        observation = Nested().reset(seed=seed)[0]
        actions = [policy(observation, info) for policy in (exported, run.policy())]
        assert actions[0] in Nested.action_space
        assert_array_equal(*(spaces.flatten(Nested.action_space, each) for each in actions))


def test_a_team_is_exported_and_other_files_are_left_alone(cli, tmp_path):
    env = {"name": "keepaway_team", "max_seconds": 5}
    settings = TINY | {"generations": 1, "holdout": HOLDOUT, "algorithm": "cma_es_shared"}
    run = stepstones.run(env=env, output=tmp_path, **settings)
    exported = runpy.run_path(stepstones.export(run.folder, "team.py"))["Policy"]()
    game = keepaway_team_v0.parallel_env()
    observations, infos = game.reset(seed=0)
    while game.agents:
        actions = exported(observations, infos)
        assert actions == run.policy()(observations, infos)
        observations, *_, infos = game.step(actions)

    (tmp_path / "mine.py").write_text("mine")
    assert "is no earlier export" in cli("export", run.folder, "--out", "mine.py")[2]
    assert "must go to a .py file" in cli("export", run.folder, "--out", "policy")[2]
    assert cli("export", run.folder, "--out", "team.py")[0] == 0
