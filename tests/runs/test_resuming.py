"""Nothing is lost: kills, full disks, torn files and second commands."""

import json
import os
import resource
import signal
import time
from pathlib import Path

import pytest

import stepstones
from stepstones.runs.folder import RunFolder

RESULTS = ("generations.csv", "elites.csv", "champion.json")
MAZE = {"variant": "me_ons", "population": 32, "stop_when_solved": False}
HOLDOUT = {"candidates": 3, "selection_episodes": 4, "test_episodes": 9, "map_episodes": 2}
KEEPAWAY = {"env": "keepaway_3v2", "population": 16, "episodes": 2, "holdout": HOLDOUT}


def run(output, **chosen):
    return stepstones.run(output=output, progress=False, **chosen)


def results_of(folder):
    return [(folder / name).read_bytes() for name in RESULTS]


def overrides(chosen):
    return [f"{key}={value}" for key, value in chosen.items()]


def wait_for(process, folder, generations):
    """Until the run in `folder` has saved more than so many generations."""
    deadline, summary = time.monotonic() + 240, folder / "summary.json"
    while not (summary.exists() and json.loads(summary.read_text())["generations"] > generations):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize(
    "chosen",
    [
        MAZE,
        MAZE | {"algorithm": "neat_stock", "variant.scorer.adapt_threshold": True},
        MAZE | {"algorithm": "cma_es", "variant": "me_os"},
        KEEPAWAY | {"algorithm": "hyperneat", "variant": "me_ns"},
        KEEPAWAY | {"variant": "me_robust", "variant.map.reserves": 0},
    ],
    ids=["neat", "neat_stock", "cma_mae", "hyperneat", "me_robust"],
)
def test_checkpoints_and_extensions_change_no_byte(chosen, tmp_path):
    plain = run(tmp_path / "plain", generations=12, **chosen)
    for generations in (1, 5, 12):
        extended = run(tmp_path / "steps", generations=generations, checkpoint_seconds=0, **chosen)
    assert results_of(extended.folder) == results_of(plain.folder)
    assert extended.summary["resumed_at"] == [1, 5]
    assert extended.summary["holdout_objective"] == plain.summary["holdout_objective"]

    before = {path: path.stat().st_mtime_ns for path in plain.folder.iterdir()}
    assert run(tmp_path / "plain", generations=3, **chosen).summary["generations"] == 12
    assert before == {path: path.stat().st_mtime_ns for path in plain.folder.iterdir()}


@pytest.mark.slow
def test_a_run_killed_three_ways_ends_with_the_same_bytes(spawn, settings_for, tmp_path):
    chosen = MAZE | {"generations": 200, "checkpoint_seconds": 0}
    folder, reached = settings_for(output=tmp_path / "runs", **chosen).folder, 0
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        process = spawn("run", *overrides(chosen))
        wait_for(process, folder, reached + 10)
        process.send_signal(number)
        error = process.communicate()[1]
        assert process.returncode == (-9 if number == signal.SIGKILL else 130)
        assert "Traceback" not in error and ("Interrupted" in error) == (number != signal.SIGKILL)
        summary = stepstones.load(folder).summary
        assert summary["status"] == "interrupted"
        reached = summary["generations"]
    resumed = run(tmp_path / "runs", **chosen | {"checkpoint_seconds": 30})
    assert len(resumed.summary["resumed_at"]) == 4
    assert results_of(folder) == results_of(run(tmp_path / "a", generations=200, **MAZE).folder)


@pytest.mark.slow
def test_a_killed_sweep_keeps_what_is_finished(spawn, settings_for, tmp_path):
    chosen = MAZE | {"generations": 60, "checkpoint_seconds": 0}
    sweep = ["run", "-m", "seed=range(12)", "jobs=2", *overrides(chosen)]
    folders = [settings_for(output=tmp_path / "runs", seed=s, **chosen).folder for s in range(12)]
    stamps = {}
    for stage, number in enumerate((signal.SIGINT, signal.SIGTERM, signal.SIGKILL)):
        process = spawn(*sweep)
        wait_for(process, folders[2 + 3 * stage], 0)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        error = process.communicate()[1]
        assert number == signal.SIGKILL or ("Interrupted" in error and "Traceback" not in error)
        finished = stepstones.results(tmp_path / "runs").query("status == 'finished'")["folder"]
        summaries = [Path(folder, "summary.json") for folder in finished]
        stamps = {path: path.stat().st_mtime_ns for path in summaries} | stamps
        assert 0 < len(stamps) < 12

    process = spawn(*sweep, "checkpoint_seconds=30")
    process.communicate()
    assert process.returncode == 0
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    for seed, folder in enumerate(folders):
        plain = run(tmp_path / "plain", seed=seed, generations=60, **MAZE)
        assert results_of(folder) == results_of(plain.folder)


@pytest.mark.parametrize(("torn", "start"), [(1, "going on from generation 4"), (2, "starting")])
def test_a_torn_checkpoint_gives_way_to_the_one_before(torn, start, tmp_path, capsys):
    folder = run(tmp_path / "torn", generations=5, checkpoint_seconds=0, **MAZE).folder
    for name in ("checkpoint.npz", "checkpoint.previous.npz")[:torn]:
        os.truncate(folder / name, 1000)
    run(tmp_path / "torn", generations=9, **MAZE)
    error = capsys.readouterr().err
    assert "checkpoint.npz is damaged" in error and start in error
    assert results_of(folder) == results_of(run(tmp_path / "a", generations=9, **MAZE).folder)


def test_a_full_disk_is_named_and_damages_nothing(spawn, tmp_path):
    folder = run(tmp_path / "runs", generations=3, **MAZE).folder
    checkpoint = (folder / "checkpoint.npz").read_bytes()

    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(checkpoint) // 2,) * 2)

    process = spawn("run", "generations=9", *overrides(MAZE), preexec_fn=allow_only_small_files)
    error = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in error
    assert "error: cannot write" in error and "checkpoint.npz" in error
    assert (folder / "checkpoint.npz").read_bytes() == checkpoint
    assert not list(folder.glob("*.partial"))
    run(tmp_path / "runs", generations=9, **MAZE)
    assert results_of(folder) == results_of(run(tmp_path / "a", generations=9, **MAZE).folder)


def test_a_second_command_leaves_a_busy_folder_alone(cli, settings_for, tmp_path):
    folder = RunFolder(settings_for(output=tmp_path / "runs", **MAZE))
    with folder.locked():
        code, _, error = cli("run", *overrides(MAZE))
    assert code == 1 and "another command is working in" in error
    assert {path.name for path in folder.path.iterdir()} <= {".lock"}


def test_a_folder_with_other_settings_is_refused(tmp_path):
    config = run(tmp_path, generations=1, **MAZE).folder / "config.yaml"
    config.write_text(config.read_text().replace("mutate_rate: 0.6", "mutate_rate: 0.7"))
    with pytest.raises(ValueError, match=r"holds a run with algorithm\.mutate_rate=0\.7, not 0\.6"):
        run(tmp_path, generations=2, **MAZE)
