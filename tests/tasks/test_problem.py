"""A function of a network in place of an environment."""

import sys
from pathlib import Path

import numpy as np
import pytest

import stepstones
from stepstones.testing import check_plugin

INPUTS, WANTED = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([-1, 1, 1, -1])


def xor(policy, seed):
    outputs = policy(INPUTS)[:, 0]
    return -np.sum((outputs - WANTED) ** 2), {"outputs": outputs}


def test_xor_is_solved_and_its_policy_is_the_one_that_was_scored(tmp_path):
    problem = stepstones.Problem(xor, inputs=2, outputs=1, noisy=False, target=-0.4)
    run = stepstones.run(env=problem, output=tmp_path, jobs=1)
    assert run.summary["solved_at"] and run.summary["ticks"] == run.summary["evaluations"]
    assert xor(run.policy(), 0)[0] == pytest.approx(run.summary["holdout_objective"])
    assert np.sign([run.policy()(row)[0] for row in INPUTS]).tolist() == WANTED.tolist()
    page = stepstones.report(tmp_path).read_text("utf-8")
    assert "networks.png" in page and "cannot be shown" not in page


@pytest.mark.parametrize("algorithm", ["neat", "hyperneat", "cma_es"])
def test_its_measures_are_behaviours_at_once(algorithm):
    check_plugin(algorithm, "ns", env=stepstones.Problem(xor, 2, 1, noisy=False))


def test_a_noisy_one_gets_its_seeds_and_a_recurrent_network_a_fresh_memory(evolve):
    def noisy(policy, seed):
        first, second = policy([1.0]), policy([1.0])
        policy.reset()
        assert policy([1.0]) == first and abs(second) <= 1
        return second - first + np.random.default_rng(seed).normal()

    run = evolve(
        stepstones.Problem(noisy, 1, 1),
        algorithm={"recurrent": True, "self_loops": True},
        holdout={"candidates": 1},
    )
    assert run.summary["holdout_se"] == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda policy, seed: None, "must return a number, .* not None"),
        (lambda policy, seed: (1, 2), "must return a number"),
        (lambda policy, seed: np.nan, r"lambda gave a reward that is not finite.* seed \d"),
        (lambda policy, seed: policy([1, 2, 3]), r"shape \(2,\), not \(3,\) \(in @lambda"),
        (lambda policy, seed: (0, {} if seed else {"a": 1}), "the measure a from every call"),
        ("xor", "a Problem takes a function"),
    ],
)
def test_a_wrong_function_is_named(function, message, evolve):
    with pytest.raises(ValueError, match=message):
        evolve(stepstones.Problem(function, inputs=2, outputs=1))


def test_the_command_line_takes_a_function_in_a_module(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("sums.py").write_text("def one(policy, seed):\n    return policy([1])[0]")
    chosen = "env=problem env.id=sums:one env.inputs=1 env.outputs=1 env.target=0.9 population=20"
    folder = cli("run", *chosen.split())[1].partition("Results: ")[2].strip()
    assert "would import sums" in cli("evaluate", folder)[2]
    assert "solved: 100%" in cli("evaluate", folder, "--trust")[1]
    del sys.modules["sums"]
