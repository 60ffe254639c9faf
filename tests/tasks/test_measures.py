"""Vector measures, reductions, paths, and behaviours without a range or a map."""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

import stepstones
from stepstones.contracts.player import Player, moments
from stepstones.testing import check_plugin

AURORA = Path(__file__).parents[2] / "examples" / "plugin" / "stepstones_example_aurora.py"


def test_a_measure_is_reduced_over_the_steps(toy, evolve):
    expected = {"last": [4, -4], "mean": [2.5, -2.5], "sum": [10, -10], "min": [1, -4]}
    expected["max"] = [4, -1]
    env = toy(
        info=lambda self: dict.fromkeys(expected, (self.steps, -self.steps)),
        observe=lambda self: np.float32([-self.steps, self.steps]),
    )
    reductions = {name: name for name in expected} | {"observation_1": "sum"}
    run = evolve({"id": env, "measures": [*reductions, "observation_0"], "reduce": reductions})
    assert run.summary["holdout_measures"] == {
        f"{name}[{index}]": value
        for name, pair in expected.items()
        for index, value in enumerate(pair)
    } | {"observation_1": 10, "observation_0": -4}


def test_novelty_needs_no_map_and_no_ranges(toy, evolve, tmp_path):
    size = 4096

    def reward(self, action):
        self.trace = np.full(size, action[0])
        return 0.0

    env = toy(reward=reward, trace=None, info=lambda self: {"trace": self.trace})
    run = evolve({"id": env, "measures": ["trace"]}, variant="ns")
    assert run.elites is None and run.generations["archive_size"].iloc[-1] > 3
    assert len(run.summary["holdout_measures"]) == size
    assert "Results" in stepstones.report(tmp_path).read_text("utf-8")


def test_eight_ranged_measures_need_no_map_either(searched):
    names = [f"observation_{index}" for index in range(8)]
    env = {"id": "stepstones/MazeHard-v0", "max_steps": 9, "measures": names}
    small = {"population": 12, "episodes": 1}
    assert searched(1, env=env, variant="ns", **small).map is None
    assert len(
        searched(1, env=env, variant={"name": "ns", "map": {"cells": 2}}, **small).map.elites()
    )
    whole = env | {"measures": ["observation"]}
    assert len(searched(1, env=whole, variant="ns", **small).task.axes) == 10


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda self: np.zeros(4097), "1 to 4,096 numbers, not 4097"),
        (lambda self: np.zeros(2 + self.steps), "had 3 numbers and now has 6"),
        (lambda self: "left", "the measure m must be a number"),
        (lambda self: np.nan, "gave a m that is not finite"),
    ],
)
def test_a_measure_that_does_not_fit_is_named(value, message, toy, evolve):
    with pytest.raises(stepstones.UserError, match=message):
        evolve({"id": toy(info=lambda self: {"m": value(self)}), "measures": ["m"]})


def test_a_path_is_the_public_envs_positions_fused_or_stepped(searched):
    env = {"name": "maze_medium", "measures": ["path"], "samples": 7}
    search = searched(25, env=env, variant="ns", population=100, stop_when_solved=False)
    genomes = search.best.genomes + search.latest.genomes[:5]
    fused = search.evaluator.evaluate(search.algorithm, genomes, np.arange(2))
    policy = search.algorithm.policy(genomes)
    policy.start(np.arange(1))
    policy.controller = lambda width: None
    stepped = search.evaluator.play_policy(policy, len(genomes), np.arange(1), "test")
    for index, measures in enumerate(fused.measures):
        player = Player(search.algorithm.policy([genomes[index]]), search.task.interface)
        places = [
            m.info["position"] for m in moments(gym.make("stepstones/MazeMedium-v0"), player, 0)
        ]
        expected = np.ravel([places[min(k * 400 // 7, len(places) - 1)] for k in range(1, 8)])
        assert_allclose(measures[2:], expected, atol=1e-3)
        assert_allclose(stepped.measures["path"][index, 0], expected, atol=1e-3)
    assert search.map is None and 0 <= fused.behaviours.min() < fused.behaviours.max() <= 1


def test_the_example_learns_behaviours_from_paths(evolve, tmp_path):
    stepstones.register(runpy.run_path(str(AURORA))["register"])
    env = {"name": "maze_hard", "measures": ["path"]}
    check_plugin(variant="aurora", env=env)
    elites = evolve(env, variant="aurora", population=100, generations=20).elites
    ends = np.column_stack([elites[["x", "y"]], np.ones(len(elites))])
    _, residual, *_ = np.linalg.lstsq(ends, elites["component_1"])
    assert len(elites) > 60 and residual < 0.5 * len(elites) * elites["component_1"].var()
    assert "component_1, component_2" in stepstones.report(tmp_path).read_text("utf-8")
    assert len(AURORA.read_text().splitlines()) < 100
