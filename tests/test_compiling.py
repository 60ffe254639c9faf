"""A first run's compiling on several cores, and `stepstones compile`."""

import importlib
import os
import platform
import subprocess
import sys
import time

import numba
import pytest

import stepstones
from stepstones.envs.compiled.digest import functions_in
from stepstones.envs.keepaway.game.simulation import play_programs
from stepstones.envs.maze.episodes import play
from stepstones.sweeps import compilers
from stepstones.sweeps.notices import compile_notice
from stepstones.sweeps.rehearsals import Rehearsal

PLUGIN = """
import numpy as np
import stepstones
from stepstones.compiled import kernel

@kernel
def early(): return 1

@kernel
def late(): return 2

class Zeros(stepstones.Policy):
    def act(self, observations, slots): return np.zeros((len(slots), 1))

class Compiled(stepstones.Algorithm):
    def ask(self, count, parents): return list(self.rng.random((count, 1)))
    def policy(self, genomes): return Zeros()
    def tell(self, batch, scores, improvements): late()
    def state(self): return {}
    def restore(self, state): pass

problem = stepstones.Problem(lambda policy, seed: 0.0, inputs=1, outputs=1, noisy=False)
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """A module with two kernels, and an empty cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "two_kernels.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("two_kernels")
    del sys.modules["two_kernels"]


@pytest.fixture
def started(monkeypatch):
    """The compiling processes that have been started."""
    processes, new_process = [], compilers.Compilers._new_process

    def record(self, stack):
        processes.append(new_process(self, stack))
        return processes[-1]

    monkeypatch.setattr(compilers.Compilers, "_new_process", record)
    return processes


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_another_process_compiles_what_a_first_run_needs_later(
    plugin, started, settings_for, tmp_path, capsys
):
    run = settings_for(env=plugin.problem, algorithm=plugin.Compiled)
    with compile_notice(run, cores=2):
        plugin.early()
        wait_until(lambda: list(tmp_path.rglob("two_kernels.late-*.nbc")))
        assert plugin.late() == 2 and sum(plugin.late.stats.cache_hits.values()) == 1
    assert len(started) == 1 and started[0].returncode is not None
    assert capsys.readouterr().err.startswith("Compiling the kernels for Compiled on ")

    plugin = importlib.reload(plugin)
    with compile_notice(run, cores=2):
        assert plugin.early() + plugin.late() == 3
    assert len(started) == 1 and not capsys.readouterr().err


def test_with_one_job_no_process_starts(plugin, started, settings_for):
    with compile_notice(settings_for(env=plugin.problem, algorithm=plugin.Compiled, jobs=1), 2):
        assert plugin.early() + plugin.late() == 3
    assert not started


def test_a_compiling_process_ends_when_its_parents_pipe_closes(started, settings_for, tmp_path):
    def endless(settings):
        (tmp_path / "begun").touch()
        time.sleep(600)

    with compilers.Compilers([Rehearsal.of(endless, settings_for())]) as pool:
        pool.start(1)
        wait_until((tmp_path / "begun").exists)
        started[0].stdin.close()
        assert started[0].wait(60) == 0


def test_keepaway_is_compiled_before_the_search_and_a_maze_is_not():
    assert (
        functions_in(play.py_func) < compilers._LARGE_KERNEL < functions_in(play_programs.py_func)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["maze_hart"], "unknown environment or algorithm 'maze_hart'. Did you mean maze_hard?"),
        (["--jobs", 0], "--jobs must be 1 or more"),
    ],
)
def test_the_command_refuses_bad_arguments(arguments, message, cli):
    code, _, error = cli("compile", *arguments)
    assert code == 1 and error.startswith(f"error: {message}")


UNREACHED = """
import contextlib, gc, importlib, pathlib, numba, stepstones
from stepstones.commands.compile import rehearsals_for
from stepstones.envs.compiled import cache, digest
for rehearsal in rehearsals_for([]):
    with contextlib.suppress(stepstones.UserError):
        rehearsal()
root = pathlib.Path(stepstones.__file__).parent
for path in [*root.glob("*/**/*.py"), *root.glob("envs/**/*.py"), *root.glob("algorithms/**/*.py")]:
    if "\\n@kernel" in path.read_text("utf-8"):
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
for each in gc.get_objects():
    if isinstance(each, cache.KernelCache) and each._function not in digest._first_descriptions:
        print(f"{each._function.__module__}.{each._function.__name__}")
"""


@pytest.mark.slow
def test_the_command_reaches_every_kernel():
    unreached = subprocess.check_output([sys.executable, "-c", UNREACHED], text=True).split()
    # Sarsa is no algorithm of a run. Only a study calls it.
    assert {name.rpartition(".")[0] for name in unreached} == {"stepstones.envs.keepaway.sarsa"}


ANOTHER_PROCESSOR = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name = lambda: "skylake"
llvm.get_host_cpu_features = llvm.FeatureMap
"""


@pytest.mark.slow
def test_a_cache_for_any_processor_serves_runs_reports_and_replays(tmp_path):
    processor = "x86-64-v3" if platform.machine() == "x86_64" else "generic"
    portable = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    portable["NUMBA_CACHE_DIR"] = str(tmp_path / "cache")

    def command(line):
        arguments = [sys.executable, "-m", "stepstones", *line.split()]
        options = {"cwd": tmp_path, "env": os.environ | portable, "text": True}
        return subprocess.check_output(arguments, stderr=subprocess.STDOUT, **options)

    assert "Compiled " in command("compile maze_hard neat")
    entries = set(tmp_path.rglob("*.nbc"))
    (tmp_path / "sitecustomize.py").write_text(ANOTHER_PROCESSOR)
    portable["PYTHONPATH"] = str(tmp_path)
    command("run -m env=maze_medium variant=me_ns,gns population=20 generations=3")
    folder = stepstones.results(tmp_path / "runs")["folder"][0]
    command(f"replay {folder} --out champion.gif --seconds 1")
    command("report runs")
    assert set(tmp_path.rglob("*.nbc")) == entries
