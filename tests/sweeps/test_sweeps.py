"""Sweeps: workers, failures, launchers and Hydra's callbacks."""

import json
import os
import re
import sys
import threading
from pathlib import Path

import pytest

import stepstones
from stepstones.sweeps import progress

TROUBLE = """
import os, pathlib, signal, sys, time
import stepstones
from stepstones.algorithms.objective import ObjectiveScorer

class Trouble(stepstones.PartSettings):
    kind: str = "none"

class Troubled(ObjectiveScorer):
    def score(self, batch):
        pathlib.Path(f"pid{os.getpid()}").touch()
        if self.settings.kind == "raise":
            raise RuntimeError("out of luck")
        if self.settings.kind == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.settings.kind == "exit":
            sys.exit(0)
        for _ in range(1200 * (self.settings.kind == "meet")):
            time.sleep(0.05 * (len(list(pathlib.Path().glob("pid*"))) < 2))
        return batch.objectives

def register(registrar):
    registrar.scorer("troubled", Troubled, Trouble)
"""
WATCHER = """
import json
from hydra.experimental.callback import Callback

class Watcher(Callback):
    pass

def noting(event):
    def note(self, config, job_return=None, **more):
        status = job_return and job_return.status.name
        with open("events", "a") as file:
            print(json.dumps([event, config.seed, config.population, status]), file=file)
    return note

for event in "run_start run_end multirun_start multirun_end job_start job_end".split():
    setattr(Watcher, "on_" + event, noting(event))
"""
SMALL = ["population=8", "generations=2"]
SWEEP = ["run", "-m", "variant.scorer.name=troubled", *SMALL]
WATCH = "+hydra.callbacks.watch._target_=watcher.Watcher"


@pytest.fixture(autouse=True)
def _modules_of_a_user(tmp_path, monkeypatch):
    (tmp_path / "watcher.py").write_text(WATCHER)
    monkeypatch.syspath_prepend(tmp_path)
    exec(TROUBLE, script := {"__name__": "__main__"})
    stepstones.register(script["register"])


def events():
    return [tuple(json.loads(line)) for line in Path("events").read_text().splitlines()]


def assert_failures_are_listed(kind, message, out, error, cli):
    """Of a sweep in which every run with the scorer's `kind` has failed, and no other."""
    table = stepstones.results("runs")
    has_failed = table["variant.scorer.kind"] == kind
    assert table["status"].tolist() == ["failed" if each else "finished" for each in has_failed]
    assert f"error: {has_failed.sum()} failed" in error and "Traceback" not in error
    assert re.search(f"variant.scorer.kind={kind}  .*0 of {has_failed.sum()}", out)
    assert cli("report", "runs")[0] == 0
    page = Path("runs/report/index.html").read_text("utf-8")
    for folder in map(Path, table["folder"][has_failed]):
        log = (folder / "run.log").read_text()
        assert message in log and ("Traceback" in log) == (kind == "raise")
        assert re.search(f"{folder}: .*{message}", error) and folder.name in page


def test_two_workers_give_the_results_of_one_and_a_failure_stops_no_other(cli):
    maze = ["checkpoint_seconds=${population}", "variant.map=null"]
    code, out, error = cli(
        *SWEEP, *maze, "jobs=2", "variant.scorer.kind=meet,raise", "seed=2,3", WATCH
    )
    assert code == 1 and "2.0/4" in error
    assert re.search(r"maze_hard +neat +os +.*=meet +2 +0 +unsolved .*\n.*\n.*\nResults: runs", out)
    assert_failures_are_listed("raise", "RuntimeError: out of luck", out, error, cli)

    workers = {path.name for path in Path().glob("pid*")}
    assert len(workers) == 2 and f"pid{os.getpid()}" not in workers
    for row in stepstones.results("runs").query("status == 'finished'").itertuples():
        chosen = {"population": 8, "generations": 2, "variant.map": None}
        alone = stepstones.run(seed=row.seed, output="one", **chosen)
        assert alone.generations.equals(stepstones.load(row.folder).generations)

    first, *jobs, last = events()
    assert (first[0], last[0]) == ("multirun_start", "multirun_end")
    assert sorted(jobs) == [
        *(("job_end", seed, 8, status) for seed in (2, 3) for status in ("COMPLETED", "FAILED")),
        *(("job_start", seed, 8, None) for seed in (2, 2, 3, 3)),
    ]


def test_a_dead_worker_fails_its_own_job_alone(cli):
    code, out, error = cli(*SWEEP, "jobs=2", "variant.map=null", "variant.scorer.kind=none,die")
    assert code == 1
    assert_failures_are_listed("die", "worker process died", out, error, cli)


@pytest.mark.slow
def test_with_one_worker_no_job_can_end_the_sweep(cli):
    code, _, error = cli(*SWEEP, "jobs=1", "variant.map=null", "variant.scorer.kind=exit,die,none")
    assert "error: 2 failed" in error and code == 1
    assert sorted(stepstones.results("runs")["status"]) == ["failed", "failed", "finished"]


def test_callbacks_of_a_run(cli):
    assert cli("run", "seed=2", *SMALL, WATCH)[0] == 0
    assert events() == [
        ("run_start", 2, 8, None),
        ("job_start", 2, 8, None),
        ("job_end", 2, 8, "COMPLETED"),
        ("run_end", 2, 8, "COMPLETED"),
    ]


def test_the_basic_launcher_runs_a_sweep_here_and_leaves_only_its_runs(cli):
    before = set(Path().iterdir())
    maze = ["env=maze_random", "env.random.maze_seed=${...seed}", "seed=0,1"]
    code, _, error = cli(*SWEEP, *maze, "hydra/launcher=basic")
    assert code == 0 and "2.0/2" in error
    table = stepstones.results("runs").query("status == 'finished'")
    assert sorted(table["env.random.maze_seed"]) == [0, 1]
    assert set(Path().iterdir()) - before == {Path("runs"), Path(f"pid{os.getpid()}")}
    assert os.listdir("runs") == ["maze_random"]  # noqa: PTH208


def test_the_progress_bar_follows_a_job_without_opening_a_file(monkeypatch):
    """Windows refuses to replace or delete a file that is open."""
    opened, shown, seen = [], [], threading.Event()
    is_watching = True

    def note_opening(event, arguments):
        if is_watching and event == "open" and threading.current_thread().name == "progress bar":
            opened.append(arguments[0])

    class Bar(progress.tqdm):
        def refresh(self, *arguments, **options):
            shown.append(self.n)
            if self.n % 1 > 0:
                seen.set()

    def wait_for_the_bar(search):
        assert search.generation < 3 or seen.wait(30)

    sys.addaudithook(note_opening)
    monkeypatch.setattr(progress, "tqdm", Bar)
    monkeypatch.setattr(progress, "_MARK_SECONDS", 0)
    monkeypatch.setattr(progress, "refresh_seconds", lambda: 0.002)
    monkeypatch.chdir(sys.path[0])
    try:
        stepstones.sweep(
            seed=[0, 1], population=8, generations=4, jobs=1, callbacks=[wait_for_the_bar]
        )
    finally:
        is_watching = False
    assert seen.is_set() and shown[-1] == 2 and not opened


@pytest.mark.parametrize("runs", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_a_cluster_gets_arrays_of_small_tasks(runs, cli):
    before = set(Path().iterdir())
    sweep = ["hydra/launcher=submitit_local", "hydra.sweeper.max_batch_size=2", "variant.map=null"]
    code, _, error = cli("run", "-m", *SMALL, *sweep, f"seed=range({runs})")
    assert code == 0 and f"{runs}.0/{runs}" in error
    assert stepstones.results("runs")["status"].tolist() == ["finished"] * runs
    assert set(Path().iterdir()) - before == {Path("runs")}
    assert sorted(os.listdir("runs")) == [".submitit", "maze_hard"]  # noqa: PTH208
    tasks = [path.read_bytes() for path in Path("runs").rglob("*_submitted.pkl")]
    assert sorted(re.findall(rb"job=(\d)", task) for task in tasks) == [
        [str(number).encode()] for number in range(runs)
    ]
    assert max(map(len, tasks)) < 40_000
