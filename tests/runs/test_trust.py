"""A result is reused, or taken from a worker, only if it plays again."""

import collections
import dataclasses
import datetime
import importlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import stepstones
from stepstones import Problem
from stepstones.runs import provenance
from stepstones.search.seeds import episode_seeds

FEW = {"candidates": 2, "selection_episodes": 2, "test_episodes": 3}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def run(tmp_path):
    def call(env, **chosen):
        small = {"algorithm": "ga", "population": 8, "generations": 3, "jobs": 1, "holdout": FEW}
        env = Problem(env, 1, 1, noisy=False) if callable(env) else env
        return stepstones.run(env=env, progress=False, **small | {"output": tmp_path} | chosen)

    return call


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Write a module of the user's, and import it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(text):
        (tmp_path / "knobs.py").write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module("knobs")

    yield write
    sys.modules.pop("knobs", None)


def output(policy):
    return float(policy([1.0])[0])


@dataclasses.dataclass(slots=True)
class Slotted:
    goal: float


class Private:
    def __init__(self, goal):
        self._goal = goal


def in_a_file(goal, folder):
    (folder / "goal.txt").write_text(str(goal))
    return folder / "goal.txt"


HOLDERS = {
    "Series": (lambda goal, _: pd.Series([goal]), lambda held: held.iloc[0]),
    "file": (in_a_file, lambda held: float(held.read_text())),
    "date": (lambda goal, _: datetime.date(2000, 1, goal), lambda held: held.day),
    "deque": (lambda goal, _: collections.deque([goal]), lambda held: held[0]),
    "slots": (lambda goal, _: Slotted(goal), lambda held: held.goal),
    "private": (lambda goal, _: Private(goal), lambda held: held._goal),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_changed_data_is_refused_wherever_it_is_held(holder, run, tmp_path):
    hold, read = HOLDERS[holder]

    def aiming(goal):
        held = hold(goal, tmp_path)
        return lambda policy, seed: -abs(output(policy) - read(held))

    first = run(aiming(1))
    assert run(aiming(1)).summary == first.summary
    for generations in (3, 4):
        with pytest.raises(ValueError, match=r"the objective of one genome on seed .*restart=true"):
            run(aiming(2), generations=generations)
    assert run(aiming(2), ignore_changes=True).summary == first.summary
    assert run(aiming(2), ignore_changes=True, generations=4).summary["resumed_at"] == [3]
    assert run(aiming(2), generations=5).summary["resumed_at"] == [3, 4]


def test_a_change_that_only_good_genomes_feel_is_refused(run):
    prize = Private(1)

    def summit(policy, seed):
        return output(policy) + prize._goal * (output(policy) > founders_best)

    founders_best = 2
    founders_best = run(summit, generations=1, seed=1).summary["best_objective"]
    assert run(summit, generations=30, seed=1, restart=True).summary["best_objective"] > 1
    prize._goal = 2
    with pytest.raises(ValueError, match="play otherwise"):
        run(summit, generations=30, seed=1)


def test_a_module_that_was_edited_before_the_run_and_reloaded_after_it(run, module, tmp_path):
    text = "def aim(policy, seed):\n    return -abs(policy([1.0])[0] - {})\n"
    knobs = module(text.format(1))
    (tmp_path / "knobs.py").write_text(text.format("(-1)"))
    run(knobs.aim)
    with pytest.raises(ValueError, match="play otherwise"):
        run(importlib.reload(knobs).aim)


def test_where_a_difference_proves_nothing_it_is_a_warning(run, monkeypatch, tmp_path):
    held = Private(1)

    def aim(policy, seed):
        return output(policy) + held._goal

    stored = run(aim)
    held._goal = 2
    assert stepstones.load(stored.folder).summary == stored.summary  # Opening plays nothing.
    monkeypatch.setattr(provenance, "processor", lambda: "another")
    with pytest.warns(UserWarning, match="another kind of processor"):
        assert run(aim).summary == stored.summary

    def unseeded(policy, seed):
        return np.random.default_rng().random()

    with pytest.warns(UserWarning, match="two results for one seed"):
        assert "doubt" not in run(unseeded).summary
    with pytest.warns(UserWarning, match="does not repeat itself"):
        run(unseeded)


def test_a_curriculum_is_found_again_at_its_start_or_its_end(run):
    stage = Private(0)

    def staged(policy, seed):
        return stage._goal + 0.01 * output(policy)

    def advance(search):
        stage._goal += 1

    stored = run(staged, callbacks=[advance])
    for stage._goal in (3, 0):
        assert run(staged, callbacks=[advance]).summary == stored.summary
    stage._goal = 7
    with pytest.raises(ValueError, match="play otherwise"):
        run(staged, callbacks=[advance])


def test_workers_get_what_the_script_and_its_callbacks_set(run, module):
    knobs = module("OFFSET = 0\nclass Stage:\n    level = 0\n")
    knobs.OFFSET, bonus = 10, {"points": 0}

    def staged(policy, seed):
        return knobs.OFFSET + knobs.Stage.level + bonus["points"] + 0.01 * output(policy)

    def advance(search):
        if search.generation == 1:
            knobs.Stage.level += 1
        else:
            bonus["points"] += 100

    stored = run(staged, callbacks=[advance], jobs=2)
    assert stored.generations["best_objective"].round().tolist() == [10, 11, 111]
    assert round(stored.summary["holdout_objective"]) == 211


def test_workers_that_still_disagree_are_not_used(run):
    def here(policy, seed):
        return (threading.current_thread() is threading.main_thread()) + 0.01 * output(policy)

    warned = pytest.warns(UserWarning, match=r"uses one core: the objective .* here and .* worker")
    with ThreadPoolExecutor(2) as executor, warned:
        stored = run(here, executor=executor, jobs=2)
    assert stored.generations["mean_objective"].round().tolist() == [1, 1, 1]


def test_threads_of_an_executor_leave_a_scripts_class_as_it_is(run):
    script = {"__name__": "__main__", "gym": gym}
    source = """class Mine(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, LEVEL, True, False, {}"""
    exec(source + "\nLEVEL = 0.0", script)

    def advance(search):
        script["LEVEL"] += 1

    with ThreadPoolExecutor(2) as executor:
        stored = run({"id": script["Mine"]}, callbacks=[advance], executor=executor, jobs=2)
    assert stored.generations["best_objective"].tolist() == [0, 1, 2]


def test_runs_in_threads_each_use_their_own_objects(run, tmp_path):
    together = threading.Barrier(3)

    def trial(number):
        class Constant(stepstones.Scorer):
            def score(self, batch):
                return 0 * batch.objectives + number

        together.wait(60)
        chosen = {"variant": {"scorer": Constant}, "output": tmp_path / str(number)}
        stored = run(lambda policy, seed: number, generations=1, **chosen)
        return stored.summary["holdout_objective"], stored.generations["best_score"].item()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(trial, range(6))) == [(number, number) for number in range(6)]


def test_a_score_that_needs_a_wrappers_statistics_is_doubted_for_good(run):
    def normalised():
        return gym.wrappers.NormalizeObservation(gym.make("Pendulum-v1", max_episode_steps=5))

    with pytest.warns(UserWarning) as caught:
        stored = run({"id": normalised}, generations=1)
    assert any("will not get its held-out score" in str(each.message) for each in caught)
    with pytest.warns(UserWarning, match="on a new instance"):
        assert stepstones.load(stored.folder).doubts


def test_an_exit_is_no_success(run):
    calls = iter(range(1, 12))

    def quits(policy, seed):
        return next(calls, None) or sys.exit()

    with pytest.raises(ValueError, match=r"called sys\.exit\(None\)"):
        run(quits)


def test_workers_that_come_to_disagree_are_left_from_then_on(run, tmp_path):
    def drifting(policy, seed):
        is_here = threading.current_thread() is threading.main_thread()
        return (is_here and (tmp_path / "later").exists()) + 0.01 * output(policy)

    def advance(search):
        (tmp_path / "later").touch()

    with ThreadPoolExecutor(2) as executor, pytest.warns(UserWarning, match="uses one core"):
        stored = run(drifting, callbacks=[advance], executor=executor, jobs=2)
    assert stored.generations["mean_objective"].round().tolist() == [0, 1, 1]


def test_workers_that_differ_on_one_seed_alone_are_not_used(run):
    second_seed = episode_seeds(0, "search", 2)[1]

    def partly(policy, seed):
        is_here = threading.current_thread() is threading.main_thread()
        return 2.0 * (is_here and seed == second_seed) + 0.01 * output(policy)

    chosen = {"episodes": 2, "generations": 1, "jobs": 2}
    with ThreadPoolExecutor(2) as executor, pytest.warns(UserWarning, match="uses one core"):
        stored = run(Problem(partly, 1, 1), executor=executor, **chosen)
    assert stored.generations["mean_objective"].round().tolist() == [1]
