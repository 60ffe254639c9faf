"""Sweeps: workers, failures and launchers."""

import os
import re
from pathlib import Path

import pytest

import stepstones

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
SWEEP = ["run", "-m", "variant.scorer.name=troubled", "population=8", "generations=2", "jobs=2"]


def test_two_jobs_use_two_processes_and_give_the_results_of_one(install, spawn, tmp_path):
    install("trouble", TROUBLE)
    process = spawn(*SWEEP, "variant.scorer.kind=meet", "seed=range(4)")
    out, error = process.communicate()
    assert process.returncode == 0 and "4.0/4" in error
    assert re.search(r"maze_hard +neat +os +4 +0 +unsolved .*\n.*\nResults: runs", out)
    workers = {path.name for path in tmp_path.glob("pid*")}
    assert len(workers) == 2 and f"pid{process.pid}" not in workers
    for row in stepstones.results(tmp_path / "runs").itertuples():
        alone = stepstones.run(seed=row.seed, population=8, generations=2, output=tmp_path / "one")
        assert alone.generations.equals(stepstones.load(row.folder).generations)


@pytest.mark.parametrize(
    ("kind", "message"), [("raise", "RuntimeError: out of luck"), ("die", "worker process died")]
)
def test_failed_jobs_are_listed_and_stop_no_other(kind, message, install, spawn, tmp_path, cli):
    install("trouble", TROUBLE)
    process = spawn(*SWEEP, f"variant.scorer.kind={kind},none", "seed=0,1")
    out, error = process.communicate()
    assert process.returncode == 1 and "error: 2 failed" in error and "Traceback" not in error
    assert f"variant.scorer.kind={kind}  " in out and "0 of 2" in out
    table = stepstones.results("runs")
    assert dict(zip(table["variant.scorer.kind"], table["status"], strict=True)) == {
        kind: "failed",
        "none": "finished",
    }
    assert cli("report", "runs")[0] == 0
    page = Path("runs/report/index.html").read_text("utf-8")
    for folder in map(Path, table.query("status == 'failed'")["folder"]):
        log = (folder / "run.log").read_text()
        assert message in log and ("Traceback" in log) == (kind == "raise")
        assert re.search(f"{folder}: .*{message}", error) and folder.name in page


@pytest.mark.slow
def test_with_one_worker_no_job_can_end_the_sweep(install, spawn, tmp_path):
    install("trouble", TROUBLE)
    process = spawn(*SWEEP[:-1], "jobs=1", "variant.scorer.kind=exit,die,none")
    assert "error: 2 failed" in process.communicate()[1] and process.returncode == 1
    assert sorted(stepstones.results(tmp_path)["status"]) == ["failed", "failed", "finished"]


@pytest.mark.parametrize("launcher", ["basic", "submitit_local"])
def test_other_launchers_run_a_sweep(launcher, spawn, tmp_path):
    process = spawn("run", "-m", f"hydra/launcher={launcher}", "population=8", "generations=2")
    process.communicate()
    assert process.returncode == 0
    assert stepstones.results(tmp_path)["status"].tolist() == ["finished"]
    assert os.listdir(tmp_path) == ["runs"]  # noqa: PTH208
