"""A stored run is never passed off as the work of code that has since changed."""

import functools
import importlib
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import stepstones

ENV = """
import gymnasium as gym
from prizes import FIRST

class Mine(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        import extras
        return 0, FIRST + extras.BONUS + 0, True, False, {}

gym.register("Edited-v0", Mine, max_episode_steps=5)
"""
FILES = {"mine.py": ENV, "prizes.py": "FIRST = 1", "extras.py": "BONUS = 0"}
RUN = ["run", "env=gym", "env.id=mine:Edited-v0", "population=4", "generations=1"]


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    """Run the command line as a new process would, with some of the files edited."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def call(*arguments, **edits):
        for name, text in FILES.items():
            Path(name).write_text(text.replace(*edits.get(name[:-3], ("", ""))))
        importlib.invalidate_caches()
        try:
            return cli(*RUN, *arguments)
        finally:
            gym.registry.pop("Edited-v0", None)
            for name in FILES:
                sys.modules.pop(name[:-3], None)

    return call


def scores():
    return stepstones.results("runs")["holdout_objective"].tolist()


@pytest.mark.parametrize(
    ("file", "edit"), [("mine", ("+ 0", "+ 7")), ("prizes", ("1", "8")), ("extras", ("0", "7"))]
)
def test_an_edit_is_refused_by_its_file_until_a_restart(file, edit, command):
    assert command()[0] == 0
    for more in ([], ["generations=2"], ["-m", "jobs=1"]):
        code, _, error = command(*more, **{file: edit})
        assert code == 1 and f"{file}.py. Add restart=true" in error and "ignore_changes" in error
    assert scores() == [1]
    assert command("restart=true", **{file: edit})[0] == 0 and scores() == [8]
    (old,) = Path("runs").rglob(".restarted/*")
    assert stepstones.load(old).summary["holdout_objective"] == 1
    assert "Skipped" in command(**{file: edit})[2]


def test_changes_may_be_ignored_and_comments_always_are(command):
    command()
    assert "Skipped" in command(mine=("class Mine", "# Mine.\n\nclass Mine"))[2]
    assert command("ignore_changes=true", "generations=2", prizes=("1", "8"))[0] == 0
    assert stepstones.results("runs")["resumed_at"].tolist() == [[1]]
    assert "Skipped" in command("generations=2", prizes=("1", "8"))[2]


def test_a_run_without_a_fingerprint_or_without_results_goes_on(command):
    assert command(mine=("+ 0", "+ typo"))[0] == 1
    assert command()[0] == 0
    for name in ("code.json", "probes.npz"):
        next(Path("runs").rglob(name)).unlink()
    assert command("generations=2", prizes=("1", "8"))[0] == 0


def test_our_own_parts_have_no_fingerprint(tmp_path):
    run = stepstones.run(population=4, generations=1, output=tmp_path)
    assert not (run.folder / "code.json").exists()


def test_the_values_that_a_function_reads_count_unless_the_run_changes_them(tmp_path):
    made, physics = [], {"g": 5.0}

    def make():
        made.append(1)
        return gym.make("Pendulum-v1", max_episode_steps=3, **physics)

    run = functools.partial(stepstones.run, env=make, population=4, generations=1, output=tmp_path)
    assert run(jobs=1).summary == run(jobs=1).summary
    physics["g"] = 6.0
    with pytest.raises(ValueError, match=r"physics, which is read by .*make"):
        run()
