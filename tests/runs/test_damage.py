"""Damaged files, and links in other people's folders."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stepstones

SMALL = ["population=10", "generations=3", "stop_when_solved=false", "variant=ns"]


@pytest.fixture
def folder(cli):
    assert cli("run", *SMALL)[0] == 0
    return next(Path("runs").rglob("summary.json")).parent


@pytest.mark.slow
def test_a_seeded_fuzzer_finds_no_wrong_outcome():
    script = Path(__file__).parents[2] / "scripts/checks/fuzz_runs.py"
    done = subprocess.run([sys.executable, script, "--most", "6"], capture_output=True, text=True)
    assert done.returncode == 0 and "'named'" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("has_digests", [True, False])
@pytest.mark.parametrize("name", ["elites.csv", "generations.csv", "champion.json"])
def test_a_file_cut_short_is_refused_and_mended(name, has_digests, folder, cli):
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(b"".join(whole.splitlines(keepends=True)[:3])[: len(whole) - 9])
    if not has_digests:
        (folder / "digests.json").unlink()
    with pytest.raises(ValueError, match=name):
        stepstones.load(folder).read_all()
    assert cli("run", *SMALL)[0] == 0
    assert (folder / name).read_bytes() == whole


def test_a_finished_summary_needs_its_score(folder):
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"holdout_objective": None}))
    with pytest.raises(ValueError, match=r"summary.json is damaged.*holdout_objective"):
        stepstones.load(folder)


@pytest.mark.parametrize(
    "place", ["", "figures", "tables", "index.html", "tables/results.csv", ".index.html.partial"]
)
def test_a_report_follows_no_link(place, folder, cli):
    mine = Path("mine/results.csv").absolute()
    mine.parent.mkdir()
    mine.write_text("mine")
    link = Path("runs/report", place)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(mine if link.suffix else mine.parent)
    assert "Traceback" not in cli("report", "runs")[2]
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"


@pytest.mark.parametrize("name", [".summary.json.partial", "run.log", ".lock"])
def test_a_run_follows_no_link(name, folder, cli):
    Path("mine").write_text("mine")
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(Path("mine").absolute())
    assert cli("run", *SMALL, "generations=4")[0] == 0
    assert Path("mine").read_text() == "mine"


def test_a_maze_file_is_one_run_by_any_path(cli, monkeypatch, tmp_path):
    shutil.copy(next(Path(stepstones.envs.maze.__path__[0]).rglob("medium*.txt")), "m.txt")
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in ("m.txt", "./m.txt", "~/m.txt"):
        assert cli("run", *SMALL, "env=maze_file", f"env.path={path}")[0] == 0
    assert len(stepstones.results("runs")) == 1


def test_a_damaged_numba_cache_is_compiled_again(tmp_path):
    source = "from stepstones.compiled import kernel\nprint(kernel(lambda x: x + 1)(1))\n"
    (tmp_path / "adder.py").write_text(source)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        done = subprocess.run([sys.executable, tmp_path / "adder.py"], env=env, capture_output=True)
        assert done.stdout.strip() == b"2", done.stderr
        (index,) = tmp_path.rglob("*.nbi")
        index.write_bytes(b"")
