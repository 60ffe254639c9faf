"""Promise 1, for programs that had taken a name which we have since come to use."""

import gymnasium as gym
import pytest

import stepstones
from stepstones.config.composer import Composer
from stepstones.registry import OURS, Registry
from stepstones.studies.choice import build

SMALL = {"population": 4, "generations": 1, "jobs": 1, "progress": False}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_function_keeps_its_folder_and_hides_nothing_of_ours():
    def sphere(policy, seed):
        return 7.0

    mine = stepstones.run(env=stepstones.Problem(sphere, 1, 1, noisy=False), **SMALL)
    assert mine.folder.parts[1] == "sphere" and mine.config["env"]["id"] == "@sphere"
    assert stepstones.run(env="sphere", algorithm="ga", **SMALL).config["env"]["kind"] == "sphere"


def test_a_registered_env_variant_and_study_win_over_ours():
    class Mine(stepstones.Study):
        def stages(self):
            yield "Nothing", []

    def register(registrar):
        registrar.env("arm", lambda: gym.make("CartPole-v1", max_episode_steps=3))
        registrar.variant("nsga2", scorer="random")
        registrar.study("league", Mine)

    stepstones.register(register)
    run = stepstones.run(env="arm", variant="nsga2", **SMALL)
    assert run.summary["holdout_objective"] == 3
    assert run.config["variant"]["scorer"] == {"name": "random"}
    assert type(build(Composer(), "league", {})) is Mine


@pytest.mark.parametrize(
    "name",
    [
        "maze_deception_redrawn",
        "maze_generalisation_rtneat",
        "maze_transfer_controls",
        "maze_transfer_medium",
    ],
)
def test_a_registered_study_wins_over_our_later_maze_studies(name):
    class Mine(stepstones.Study):
        def stages(self):
            yield "Nothing", []

    stepstones.register(lambda registrar: registrar.study(name, Mine))
    assert type(build(Composer(), name, {})) is Mine


def test_a_plugin_wins_without_a_warning():
    registry = Registry()
    for package in (OURS, "theirs"):
        registry.add("plugin", package, lambda registrar: registrar.variant("mome"))
    assert registry.find("variant", "mome").package == "theirs" and not registry.problems
