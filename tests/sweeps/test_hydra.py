"""Hydra's habits: its own keys, interpolation, callbacks, sweepers and a host application."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import stepstones
from stepstones.runs.retest import selection_score

SMALL = ["population=8", "generations=2", "stop_when_solved=false"]


def planned(cli, *arguments):
    code, out, error = cli("run", "--cfg", "job", *arguments)
    assert code == 0, error
    return list(yaml.safe_load_all(out))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-m", "hydra.job.chdir=true"], "hydra.job.chdir"),
        (["-m", "hydra.sweep.subdir=here"], "hydra.sweep.subdir"),
        (["-m", "hydra.run.dir=here"], "hydra.run.dir"),
        (["hydra.sweep.dir=here"], "hydra.sweep.dir"),
        (["hydra.output_subdir=.hydra"], "hydra.output_subdir"),
        (["hydra.help.app_name=mine"], "hydra.help.app_name"),
        (["hydra.run.dir=here", "output=there"], "hydra.run.dir"),
        (["-m", "seed=shuffle(range(1000000000))"], "10,000 runs"),
        (["algorithm=hyperneat", "algorithm.layers=[1000,900]", "population=250"], "layers"),
        (["-m", "hydra/sweeper=optuna", "hydra.sweeper.direction=minimize"], "minimise"),
        (["ticks=100,000"], "comma"),
    ],
)
def test_refusals(arguments, cause, cli):
    code, _, error = cli("run", *SMALL, *arguments)
    assert code and cause in error and len(error.splitlines()) == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize("arguments", [["hydra.run.dir=here"], ["-m", "hydra.sweep.dir=here"]])
def test_hydras_folders_are_the_output(arguments, cli):
    assert planned(cli, *arguments)[0]["output"] == "here"


def test_interpolation_sees_resolved_settings(cli):
    (run,) = planned(cli, "env=keepaway_3v2", "output=runs/${env.name}-${population}")
    assert run["output"] == "runs/keepaway_3v2-150"
    runs = planned(cli, "-m", "env=maze_random", "env.random.maze_seed=${...seed}", "seed=0,1,2")
    assert [run["env"]["random"]["maze_seed"] for run in runs] == [0, 1, 2]
    assert planned(cli, "~variant.map")[0]["variant"]["map"] is None


@pytest.mark.parametrize("launcher", ["joblib", "basic"])
def test_a_sweep_with_an_interpolation_runs(cli, launcher):
    chosen = ["env=maze_random", "env.random.maze_seed=${...seed}", "seed=0,1", "variant.map=null"]
    code, _, error = cli("run", "-m", *chosen, *SMALL, f"hydra/launcher={launcher}")
    assert code == 0, error
    assert sorted(stepstones.results("runs")["env.random.maze_seed"]) == [0, 1]


def test_a_sweep_has_one_now(cli):
    runs = planned(cli, "-m", "output=runs/${now:%S-%f}", "population=10,20,30")
    assert len(runs) == 3 and len({run["output"] for run in runs}) == 1


def test_a_sweep_over_ticks_reaches_the_largest(cli):
    arguments = ["population=10", "stop_when_solved=false", "hydra/launcher=basic"]
    assert cli("run", "-m", *arguments, "ticks=4000,40000")[0] == 0
    assert stepstones.results("runs")["ticks"].max() >= 40_000


@pytest.mark.parametrize("name", ["mine.yaml", "mine.yml", "MINE.YAML"])
@pytest.mark.parametrize("text", ["population: 60", "\ufeff# Mine\r\n\r\npopulation: 60\r\n"])
def test_a_config_needs_no_defaults(name, text, cli):
    Path(name).write_bytes(text.encode())
    (run,) = planned(cli, "--config-dir", ".", "-cn", name)
    assert (run["population"], run["env"]["name"]) == (60, "maze_hard")


ALIASES = "a0: &a0 [1]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(9)
)


@pytest.mark.parametrize("content", ["population: 60".encode("utf-16"), ALIASES.encode()])
def test_a_bad_config_is_named(content, cli):
    Path("mine.yaml").write_bytes(content)
    code, _, error = cli("run", "--config-dir", ".", "-cn", "mine")
    assert code and "mine.yaml" in error and len(error.splitlines()) == 1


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

def fail_on_odd_seeds(search):
    if search.settings.seed % 2:
        raise RuntimeError("odd")

def register(registrar):
    registrar.callback("odd", fail_on_odd_seeds)
"""


def events(spawn, folder, *arguments):
    watch = "+hydra.callbacks.watch._target_=watcher.Watcher"
    spawn("run", *arguments, *SMALL, watch, "callbacks=[odd]").communicate()
    return [tuple(json.loads(line)) for line in (folder / "events").read_text().splitlines()]


def test_callbacks_of_a_run(install, spawn, tmp_path):
    install("watcher", WATCHER)
    assert events(spawn, tmp_path, "seed=2") == [
        ("run_start", 2, 8, None),
        ("job_start", 2, 8, None),
        ("job_end", 2, 8, "COMPLETED"),
        ("run_end", 2, 8, "COMPLETED"),
    ]


def test_callbacks_of_a_sweep(install, spawn, tmp_path):
    install("watcher", WATCHER)
    first, *jobs, last = events(spawn, tmp_path, "-m", "seed=2,3", "jobs=2")
    assert (first[0], last[0]) == ("multirun_start", "multirun_end")
    assert sorted(jobs) == [
        ("job_end", 2, 8, "COMPLETED"),
        ("job_end", 3, 8, "FAILED"),
        ("job_start", 2, 8, None),
        ("job_start", 3, 8, None),
    ]


@pytest.mark.slow
def test_optuna_tunes_on_the_selection_score(spawn, tmp_path, settings_for):
    task = ["env=keepaway_3v2", "episodes=1", "holdout.test_episodes=10", "jobs=1"]
    sweeper = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "hydra.sweeper.sampler.seed=0"]
    process = spawn("run", "-m", *SMALL, *task, *sweeper, "algorithm.mutate_rate=interval(0.1,0.9)")
    assert (process.communicate()[1], process.returncode)[1] == 0
    found = yaml.safe_load((tmp_path / "runs/optimization_results.yaml").read_text())
    runs = list(map(stepstones.load, stepstones.results(tmp_path / "runs")["folder"]))
    scores = [selection_score(run, settings_for(**run.config)) for run in runs]
    best = runs[scores.index(max(scores))]
    assert len(runs) == 3 and found["best_value"] == pytest.approx(max(scores))
    assert found["best_value"] != pytest.approx(best.summary["holdout_objective"])
    assert found["best_params"] == {
        "algorithm.mutate_rate": best.config["algorithm"]["mutate_rate"]
    }


HOST = """
import dataclasses, hydra, stepstones
from hydra import version
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig

@dataclasses.dataclass
class Config:
    size: int = 8

ConfigStore.instance().store("config", Config)

def state():
    return version.getbase(), HydraConfig.get().job.name, hydra.compose("config")

@hydra.main(None, "config", version_base="1.2")
def main(config):
    before = state()
    run = stepstones.run(population=config.size, generations=2)
    stepstones.sweep(seed=[1, 2], population=8, generations=2)
    print(run.summary["evaluations"], state() == before)

main()
"""


def test_a_host_applications_hydra_is_left_alone(tmp_path):
    (tmp_path / "host.py").write_text(HOST)
    done = subprocess.run([sys.executable, "host.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("16 True\n"), done.stderr


@pytest.mark.slow
def test_a_cluster_gets_several_arrays_of_small_tasks(spawn, tmp_path):
    sweep = ["hydra/launcher=submitit_local", "hydra.sweeper.max_batch_size=2", "seed=range(3)"]
    process = spawn("run", "-m", *SMALL, *sweep)
    process.communicate()
    assert stepstones.results(tmp_path)["status"].tolist() == ["finished"] * 3
    tasks = [path.read_bytes() for path in tmp_path.rglob("*_submitted.pkl")]
    assert sorted(set(re.findall(rb"seed(\d)-", task)).pop() for task in tasks) == [
        b"0",
        b"1",
        b"2",
    ]
    assert all(len(set(re.findall(rb"seed\d-", task))) == 1 for task in tasks)
