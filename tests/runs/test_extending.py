"""A finished run stays as it is until a longer one is complete."""

import os
import shutil

import pytest

import stepstones
from stepstones.runs import files
from stepstones.search import holdout


@pytest.fixture
def run(tmp_path):
    small = {"env": {"name": "maze_medium", "max_steps": 30}, "population": 8, "progress": False}
    return lambda generations, **chosen: stepstones.run(
        generations=generations, **small | {"output": tmp_path} | chosen
    )


def results(folder):
    paths = (path for path in folder.iterdir() if path.is_file() and path.name != "run.log")
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.parametrize("failure", ["callback", "Ctrl-C", "final test"])
def test_a_failed_extension_changes_no_result_and_loses_no_work(
    failure, run, tmp_path, monkeypatch
):
    def fail(search):
        if search.generation == 4:
            raise KeyboardInterrupt if failure == "Ctrl-C" else KeyError

    folder = run(2).folder
    before = results(folder)
    with monkeypatch.context() as patch, pytest.raises((KeyError, KeyboardInterrupt)):
        patch.setattr(holdout, "choose_champion", fail)
        run(4, callbacks=[] if failure == "final test" else [fail])
    assert results(folder) == before and run(2).summary["generations"] == 2
    assert stepstones.results(tmp_path)["status"].tolist() == ["finished"]

    (folder / "elites.csv").unlink()
    assert run(2).summary["generations"] == 2
    assert (folder / "elites.csv").read_bytes() == before["elites.csv"]

    extended, unbroken = run(5), run(5, output=tmp_path / "unbroken")
    assert extended.summary["resumed_at"] == [2, 4]
    assert extended.generations.equals(unbroken.generations)
    assert not [path for path in folder.iterdir() if path.is_dir()]


def test_a_longer_run_that_cannot_be_mended_is_set_aside(run):
    folder = run(4).folder
    champion = (folder / "champion.json").read_bytes()
    for name in ("checkpoint.npz", "elites.csv"):
        (folder / name).unlink()
    with pytest.warns(UserWarning, match=r"held 4 generations.*\.restarted"):
        assert run(2).summary["generations"] == 2
    (kept,) = (folder.parent / ".restarted").iterdir()
    assert (kept / "champion.json").read_bytes() == champion
    assert len(stepstones.load(kept).generations) == 4


def test_a_finished_run_is_opened_without_writing(run, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(30, os.strerror(30))

    run(2)
    for name in ("lock", "write"):
        monkeypatch.setattr(files, name, refuse)
    settings = {"env": {"name": "maze_medium", "max_steps": 30}, "population": 8}
    with stepstones.start(generations=2, output=tmp_path, **settings) as search:
        assert search.done and search.generation == 2


def test_a_copy_of_a_run_that_is_being_extended_opens(run, tmp_path):
    def copy(search):
        shutil.copytree(search.folder, tmp_path / "copy", dirs_exist_ok=True)

    run(2)
    run(4, callbacks=[copy], checkpoint_seconds=0)
    stored = stepstones.load(tmp_path / "copy")
    stored.read_all()
    assert len(stored.generations) == 2
