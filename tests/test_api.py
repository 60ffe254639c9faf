"""Stepping, callbacks and sweeps from Python, from a script and from a notebook."""

import functools
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

import stepstones
from stepstones.envs import keepaway_v0

SMALL = {"variant": "me_ns", "population": 12, "generations": 6, "stop_when_solved": False}
IN_PLACE = {"jobs": 1, "callbacks": [lambda search: None]}  # Such a sweep starts no worker.


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(run):
    return [(run.folder / name).read_bytes() for name in ("generations.csv", "champion.json")]


def test_stepping_stores_the_same_run():
    with stepstones.start(**SMALL) as search:
        batches = [search.step() for _ in range(2)]
        assert (search.generation, search.done) == (2, False)
    assert search.run.summary["status"] == "finished" and search.done
    assert search.run.generations["best_objective"].tolist() == pytest.approx(
        [b.objectives.max() for b in batches]
    )

    with pytest.raises(ZeroDivisionError), stepstones.start(**SMALL) as search:
        search.step().objectives.size / 0
    with stepstones.start(**SMALL) as search:
        assert search.generation == 3
        while not search.done:
            search.step()
    assert contents(search.run) == contents(stepstones.run(output="plain", **SMALL))

    summary = (search.folder / "summary.json").read_bytes()
    with pytest.raises(ValueError, match="this search is done"), stepstones.start(**SMALL) as again:
        assert again.done and again.generation == 6
        again.step()
    assert (search.folder / "summary.json").read_bytes() == summary


def test_a_callback_sees_each_generation_and_may_finish_the_run(capsys):
    seen = []

    def stop_at(generation):
        return lambda search: seen.append(search.generation) or search.generation == generation

    for _ in range(2):
        stopped = stepstones.run(callbacks=[lambda search: 1, stop_at(2)], **SMALL)
        assert (seen, stopped.summary["generations"]) == ([1, 2], 2)
    assert stopped.summary["status"] == "finished" and "Skipped" in capsys.readouterr().err
    assert stepstones.run(callbacks=[stop_at(4)], **SMALL).summary["generations"] == 4
    whole = stepstones.run(**SMALL)
    assert whole.folder == stopped.folder and whole.summary["stopped_by"] is None
    assert contents(whole) == contents(stepstones.run(output="plain", **SMALL))


def test_tensorboard_gets_each_generation_once(cli):
    for generations in (2, 4):
        arguments = ["population=8", f"generations={generations}", "callbacks=[tensorboard]"]
        folder = Path(cli("run", *arguments)[1].partition("Results: ")[2].strip())
    (file,) = (folder / "tensorboard").iterdir()
    events = [(e.step, v) for e in EventFileLoader(str(file)).Load() for v in e.summary.value]
    logged = [(step, v.tensor) for step, v in events if v.tag == "best_objective"]
    values = [
        np.frombuffer(t.tensor_content, np.float32).tolist() or t.float_val for _, t in logged
    ]
    assert [step for step, _ in logged] == [8, 16, 24, 32]
    assert np.ravel(values) == pytest.approx(stepstones.load(folder).generations["best_objective"])


def test_tensorboard_gets_what_a_later_callback_logs():
    callbacks = ["tensorboard", lambda search: search.log(mine=1)]
    folder = stepstones.run(population=4, generations=3, callbacks=callbacks).folder
    (file,) = (folder / "tensorboard").iterdir()
    events = EventFileLoader(str(file)).Load()
    assert [e.step for e in events for v in e.summary.value if v.tag == "mine"] == [4, 8, 12]


def test_a_sweep_takes_lists_and_leaves_dicts_alone():
    stepstones.run(seed=9, **SMALL)
    swept = {"seed": range(2), "algorithm.add_node": np.array([0.1, 0.2]), **IN_PLACE}
    table = stepstones.sweep(env={"name": "maze_medium", "measures": ["x"]}, **SMALL, **swept)
    assert sorted(zip(table["seed"], table["algorithm.add_node"], strict=True)) == [
        (0, 0.1),
        (0, 0.2),
        (1, 0.1),
        (1, 0.2),
    ]
    assert table.equals(stepstones.results("runs/maze_medium"))
    for wrong, message in (
        (range(10**9), "1 to 10,000 runs"),
        ([], "no values"),
        ([0, -1], "seed"),
    ):
        with pytest.raises(ValueError, match=message):
            stepstones.sweep(seed=wrong, output="never")
    assert not Path("never").exists()


def test_a_sweep_warns_of_failures_and_names_what_cannot_be_sent():
    def trouble(search):
        assert search.settings.seed == 0, "bad luck"

    with pytest.warns(UserWarning, match="1 of 2 runs failed:\n.*bad luck"):
        table = stepstones.sweep(seed=[0, 1], callbacks=[trouble], jobs=1, **SMALL)
    assert table["status"].tolist() == ["finished", "failed"]
    lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be sent to other processes.*jobs=1"):
        stepstones.sweep(seed=[2, 3], callbacks=[lambda search: lock], jobs=2, **SMALL)


def test_functions_that_make_environments_get_a_folder_each():
    makers = [lambda g=g: gym.make("Pendulum-v1", g=g, max_episode_steps=5) for g in (1, 9)]
    makers.append(functools.partial(keepaway_v0.parallel_env, max_seconds=1))
    table = stepstones.sweep(env=makers, population=4, generations=1, **IN_PLACE)
    assert table["env"].tolist() == ["KeepawayParallelEnv_max_seconds_1", "lambda", "lambda_2"]
    assert table["holdout_objective"].is_unique


def test_registering_again_replaces_and_our_names_are_kept():
    for value in (1, 2):
        scorer = type("Flat", (stepstones.Scorer,), {"score": lambda s, b, v=value: 0 * b.ids + v})
        stepstones.register(lambda registrar, s=scorer: registrar.variant("flat", scorer=s))
        run = stepstones.run(variant="flat", population=4, generations=1, output=str(value))
        assert run.generations["best_score"].item() == value
    with pytest.raises(ValueError, match="stepstones already has the variant 'os'"):
        stepstones.register(lambda registrar: registrar.variant("os"))


PARTS = """
import os, gymnasium as gym, numpy as np, stepstones
PRIZE = 1.0

class Own(stepstones.PartSettings):
    gain: float = 1.0
    "How much a score counts."

class Scaled(stepstones.Scorer[Own]):
    def score(self, batch):
        return self.settings.gain * batch.objectives
    def statistics(self):
        return {"process": os.getpid()}

class Mine(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, PRIZE, True, False, {}

gym.register("Mine-v0", Mine)
"""
SWEEP = """
table = stepstones.sweep(
    env=[Mine, {"id": "Mine-v0"}], variant={"scorer": {"name": Scaled, "gain": 2}}, seed=range(2),
    population=4, generations=2, jobs=2, restart=RESTART,
)
rows = [stepstones.load(folder).generations for folder in table["folder"]]
assert all(row["process"][0] != os.getpid() for row in rows)
print("scores", {float(row["best_score"].max()) for row in rows})
"""


@pytest.mark.slow
def test_a_scripts_parts_work_in_spawned_workers_and_are_stored_by_name(cli):
    spawning = "import multiprocessing\nmultiprocessing.set_start_method('spawn', force=True)"

    def script(parts):
        Path("study.py").write_text(spawning + parts + SWEEP.replace("RESTART", "False"))
        return subprocess.run([sys.executable, "study.py"], capture_output=True, text=True)

    assert script(PARTS).stdout == "scores {2.0}\n"
    assert "4 of 4 runs are already finished" in script("\n# A remark." + PARTS).stderr
    error = script(PARTS.replace("1.0\n\n", "5.0\n\n")).stderr
    assert "PRIZE, which is read by Mine.step in" in error and "study.py. Add restart=true" in error

    run = stepstones.load(stepstones.results("runs/Mine")["folder"][0])
    assert run.summary["to_register"] == ["scorer Scaled", "env Mine"]
    assert run.policy()(0) in (0, 1)
    assert "registrar.env('Mine', ...)" in cli("evaluate", run.folder)[2]


@pytest.mark.slow
def test_in_a_notebook_running_a_cell_again_takes_effect():
    edited = PARTS.replace("return 0, PRIZE", "return 0, 3 * PRIZE")
    cells = [PARTS, SWEEP.replace("RESTART", "False"), edited]
    cells += [cells[1], SWEEP.replace("RESTART", "True")]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, allow_errors=True).execute()
    _, first, _, stale, afresh = (cell.outputs for cell in notebook.cells)
    assert {output.get("name") for output in first} == {"stdout"}
    assert "4.0/4" in (text := "".join(output.text for output in first)) and "scores {2.0}" in text
    assert "has changed since it was run: Mine.step. Add restart=true" in stale[-1].evalue
    assert "scores {6.0}" in afresh[-1].text
