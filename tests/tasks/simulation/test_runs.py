"""A simulation in runs, sweeps, reports and the command line."""

import dataclasses
import runpy
import sys

import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from PIL import Image

import stepstones
from stepstones.contracts.player import moments
from stepstones.tasks.simulation.forms import SimulationSlots

SOURCE = """
import numpy as np
from gymnasium.spaces import Box
import stepstones

def homing(pull=0.2):
    def reset(state, rng):
        state[0] = rng.uniform(-1, 1)

    def step(state, action, rng):
        state[0] += pull * action[0] + 0.01 * rng.normal()
        state[1] += abs(action[0])
        return -abs(state[0]), abs(state[0]) > 2

    return stepstones.Simulation(
        reset, step, state_size=2, max_steps=20, floor=-40, name="homing",
        observation_space=Box(-2, 2, (1,)), action_space=Box(-1, 1, (1,)),
        measures={"x": 0, "effort": 1},
        axes={"x": {"low": -2, "high": 2}, "effort": {"low": 0, "high": 20}},
        draw=lambda state: np.full((8, 8, 3), 128 + 50 * state[0], np.uint8),
    )

usual = homing()
"""
MADE = {}
exec(SOURCE, MADE)
HOMING = MADE["usual"]
HOLDOUT = {"candidates": 2, "selection_episodes": 2, "test_episodes": 4, "map_episodes": 1}
SMALL = {"population": 24, "generations": 3, "episodes": 2, "holdout": HOLDOUT, "jobs": 1}


def results(run):
    return run.generations.filter(regex="objective|coverage|qd_score|ticks")


@pytest.mark.parametrize(
    ("algorithm", "variant"),
    [("neat", "me_os"), ("hyperneat", "ns"), ("rtneat", "os"), ("ga", "me_ns"), ("cma_es", "os")],
)
def test_each_algorithm_plays_whole_episodes_that_equal_plain_ones(
    algorithm, variant, tmp_path, monkeypatch
):
    chosen = SMALL | {"algorithm": algorithm, "variant": variant}
    plain = dataclasses.replace(HOMING, compiled=False)
    expected = stepstones.run(env=plain, output=tmp_path / "plain", **chosen)
    monkeypatch.setattr(SimulationSlots, "_step", None)
    run = stepstones.run(env=HOMING, output=tmp_path / "compiled", **chosen)
    assert_frame_equal(results(run), results(expected), check_exact=True)
    assert run.summary["holdout_objective"] == expected.summary["holdout_objective"]


def test_a_policy_that_is_not_compiled_is_stepped_through_the_same_episodes(tmp_path, monkeypatch):
    expected = stepstones.run(env=HOMING, output=tmp_path / "whole", **SMALL)
    monkeypatch.setattr("stepstones.search.checks.CheckedPolicy.controller", lambda *_: None)
    monkeypatch.setattr(SimulationSlots, "play", None)
    run = stepstones.run(env=HOMING, output=tmp_path / "stepped", **SMALL)
    assert_frame_equal(results(run), results(expected), check_exact=True)


def test_threads_and_extending_change_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr("stepstones.search.evaluators.local._SECONDS_FOR_THREADS", 0)
    chosen = SMALL | {"env": HOMING, "population": 50, "generations": 5}
    expected = stepstones.run(output=tmp_path / "one", **chosen)
    stepstones.run(output=tmp_path / "two", **chosen | {"jobs": 2, "generations": 2})
    run = stepstones.run(output=tmp_path / "two", **chosen | {"jobs": 2})
    assert_frame_equal(results(run), results(expected), check_exact=True)


def test_a_run_of_other_code_is_not_returned(tmp_path):
    stepstones.run(env=HOMING, output=tmp_path, **SMALL)
    for changed in (
        MADE["homing"](pull=0.3),
        dataclasses.replace(HOMING, measures={"x": 1, "effort": 0}),
        dataclasses.replace(HOMING, action_space=Box(-2, 2, (1,))),
    ):
        with pytest.raises(stepstones.UserError, match="changed"):
            stepstones.run(env=changed, output=tmp_path, **SMALL)


def test_a_callback_may_change_a_constant(tmp_path):
    bonus = np.zeros(1)
    made = dataclasses.replace(HOMING, step=lambda state, action, rng: (bonus[0], True))
    chosen = SMALL | {"generations": 2, "callbacks": [lambda search: bonus.fill(1)]}
    run = stepstones.run(env=made, output=tmp_path, **chosen)
    assert run.generations["best_objective"].tolist() == [0, 1]


def test_a_reset_that_no_seed_fixes_is_refused(tmp_path):
    made = dataclasses.replace(HOMING, reset=lambda state, rng: state.fill(np.random.random()))
    with pytest.raises(stepstones.UserError, match="different states for one seed"):
        stepstones.run(env=made, output=tmp_path, **SMALL)


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"success": "x"}, "Set env.target"), ({"recorded": ["speed"]}, "measure .*speed")],
)
def test_a_setting_that_it_cannot_obey_is_refused(setting, message, settings_for):
    with pytest.raises(stepstones.UserError, match=message):
        settings_for(env={"name": HOMING, **setting})


def test_its_settings_are_defaults_for_those_of_the_run(settings_for):
    made = dataclasses.replace(HOMING, noisy=False, target=-3)
    usual = settings_for(env=made)
    task = usual.env.task()
    assert (usual.episodes, task.noisy, task.floor, task.solvable) == (1, False, -40, True)
    assert list(task.axes) == ["x", "effort"] and task.axes["effort"].high == 20
    chosen = {"noisy": True, "target": None, "max_steps": 4, "measures": ["effort"]}
    other = settings_for(env={"name": made, **chosen})
    task = other.env.task()
    assert (other.episodes, task.noisy, task.solvable, list(task.axes)) == (
        3,
        True,
        False,
        ["effort"],
    )
    assert play_length(other.env.make()) == 4
    with pytest.raises(stepstones.UserError, match=r"env\.kwargs needs"):
        settings_for(env={"name": made, "kwargs": {"pull": 1}})


def play_length(env):
    env.reset(seed=0)
    return next(steps for steps in range(1, 99) if env.step([0])[3])


def test_a_sweep_in_workers_is_reported_and_exported(tmp_path):
    chosen = SMALL | {"env": HOMING, "variant": "me_os"}
    stepstones.sweep(seed=[0, 1], output=tmp_path / "sweep", **chosen | {"jobs": 2})
    run = stepstones.run(seed=1, output=tmp_path / "alone", **chosen)
    table = stepstones.results(tmp_path / "sweep").set_index("seed")
    assert table.loc[1, "holdout_objective"] == pytest.approx(run.summary["holdout_objective"])
    page = stepstones.report(tmp_path / "sweep")
    assert "cannot be shown" not in page.read_text("utf-8") and list(page.parent.rglob("*.gif"))
    stepstones.export(run.folder, tmp_path / "champion.py")
    exported, player = runpy.run_path(str(tmp_path / "champion.py"))["Policy"](), run.policy()
    for moment in moments(HOMING.make(), run.policy(), 0):
        assert_allclose(exported(moment.observation), player(moment.observation), atol=1e-5)


def test_the_command_line_takes_a_simulation_or_its_maker(cli, tmp_path, monkeypatch):
    (tmp_path / "homing_task.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "homing_task", raising=False)
    small = ["run", "env=simulation", "population=24", "generations=2", "jobs=1"]
    assert cli(*small, "env.id=homing_task:usual", "output=a")[0] == 0
    assert cli(*small, "env.id=homing_task:homing", "env.kwargs.pull=0.2", "output=b")[0] == 0
    first, second = (stepstones.results(tmp_path / name) for name in "ab")
    assert first["holdout_objective"][0] == second["holdout_objective"][0]
    folder = next((tmp_path / "b").rglob("champion.json")).parent
    assert cli("replay", folder, "--out", "a.gif", "--trust")[0] == 0
    assert Image.open(tmp_path / "a.gif").size == (8, 8)
    for more, message in [
        (["env.id=homing_task:np"], "must be a stepstones.Simulation"),
        (["env.id=homing_task:absent"], "must be module:name"),
        (["env.id=homing_task:homing", "env.kwargs.push=1"], "unexpected keyword argument 'push'"),
    ]:
        code, _, error = cli(*small, *more)
        assert code and message in error and "Traceback" not in error
