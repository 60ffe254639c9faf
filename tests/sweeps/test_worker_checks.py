"""A job goes to another process only if that acts as the calling one does."""

import importlib
import os
import sys
from pathlib import Path

import pytest

import stepstones
from stepstones.studies.ledger import Ledger

KNOBS = """
import os, pathlib, threading
import stepstones

PRIZE = 1.0
GAIN = 1.0
HELD = threading.local()  # It cannot be sent.

def plain(policy, seed):
    return PRIZE

def hidden(policy, seed):
    return getattr(HELD, "prize", 1.0)

def by_node(policy, seed):
    return 2.0 if "SUBMITIT_LOCAL_JOB_ID" in os.environ else 1.0

class Gained(stepstones.Scorer):
    def score(self, batch):
        return GAIN * batch.objectives
    def statistics(self):
        return {"process": os.getpid()}

def first_objective(settings):
    objective = stepstones.Study.search(settings, 0).step().objectives[0]
    return {"firsts": [{"objective": objective, "process": os.getpid()}]}
"""
SMALL = {"algorithm": "ga", "population": 4, "generations": 1}
COMMAND = [
    *("run", "-m", "env=problem", "env.inputs=1", "env.outputs=1", "env.noisy=false"),
    *(f"{key}={value}" for key, value in SMALL.items()),
]


@pytest.fixture
def knobs(tmp_path, monkeypatch):
    (tmp_path / "knobs.py").write_text(KNOBS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    yield importlib.import_module("knobs")
    del sys.modules["knobs"]


def problem(function):
    return stepstones.Problem(function, 1, 1, noisy=False)


def test_workers_are_sent_what_a_script_set_and_otherwise_left_out(knobs):
    knobs.PRIZE, knobs.GAIN, knobs.HELD.prize = 5.0, 2.0, 7.0
    envs = [problem(knobs.plain), problem(knobs.hidden)]
    with pytest.warns(UserWarning) as warned:
        table = stepstones.sweep(
            env=envs, variant={"scorer": knobs.Gained}, seed=[0, 1], jobs=1, **SMALL
        )
    (warning,) = (str(each.message) for each in warned if each.category is UserWarning)
    assert "hidden" in warning and "was 7 here and 1 in a worker" in warning
    assert "its jobs run in this process" in warning and "pass it as an argument" in warning
    assert table["env"].tolist() == ["hidden", "hidden", "plain", "plain"]
    assert table["holdout_objective"].tolist() == [7, 7, 5, 5]
    rows = [stepstones.load(folder).generations.iloc[0] for folder in table["folder"]]
    assert [row["best_score"] for row in rows] == [14, 14, 10, 10]
    assert [row["process"] == os.getpid() for row in rows] == [True, True, False, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_scorers_variable_and_a_studys_own_jobs_are_covered_too(knobs, monkeypatch):
    knobs.PRIZE, knobs.GAIN = 5.0, 0.0

    class Mine(stepstones.Study[stepstones.Protocol]):
        reports_runs = False

        def stages(self):
            maze = self.run_settings(env="maze_hard", variant={"scorer": knobs.Gained}, **SMALL)
            yield "No probe shows the gain", [self.run_job("maze", maze, 0, {})]
            knobs.PRIZE = 6.0
            settings = self.run_settings(env=problem(knobs.plain), **SMALL)
            yield "In memory", [self.job("first", knobs.first_objective, settings)]

    stepstones.register(lambda registrar: registrar.study("mine", Mine))
    stepstones.study("mine", output="out", jobs=1)
    first = Ledger(Path("out")).tables()["firsts"].iloc[0]
    maze = stepstones.generations("out/runs").iloc[0]
    assert first["objective"] == 6 and maze["best_score"] == 0 != maze["best_objective"]
    assert os.getpid() not in (first["process"], maze["process"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "cause"),
    [(("return PRIZE", "return -PRIZE"), "-1 in a worker"), (("def plain", "def"), "SyntaxError")],
)
def test_a_tuning_goes_by_the_module_as_it_was_loaded(edit, cause, knobs, cli):
    Path("knobs.py").write_text(KNOBS.replace(*edit))
    tuning = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "algorithm.iso_sigma=.1,.9"]
    with pytest.warns(UserWarning, match=f"{cause}.*run in this process"):
        code, _, error = cli(*COMMAND, "env.id=knobs:plain", "jobs=1", *tuning)
    assert code == 0, error
    assert stepstones.results("runs")["holdout_objective"].tolist() == [1]


def test_a_cluster_whose_node_plays_otherwise_is_refused(knobs, cli):
    code, _, error = cli(*COMMAND, "env.id=knobs:by_node", "hydra/launcher=submitit_local")
    assert code == 1 and "Traceback" not in error
    assert "was 1 here and 2 in a worker" in error and "add ignore_changes=true" in error
    assert not list(Path("runs").rglob("generations.csv"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "objective"),
    [(["env.id=knobs:plain"], 1), (["env.id=knobs:by_node", "ignore_changes=true"], 2)],
)
def test_a_cluster_runs_what_matches_or_is_let_through(arguments, objective, knobs, cli):
    code, _, error = cli(*COMMAND, *arguments, "hydra/launcher=submitit_local")
    assert code == 0, error
    assert stepstones.results("runs")["holdout_objective"].tolist() == [objective]
