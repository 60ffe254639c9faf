"""A user's `Simulation` against the same task as `env=gym`, against JAX, and at ten times the size.

The tasks are those of `examples/classic_control.py`, and every search is default NEAT on one core.
"""

import dataclasses
import runpy
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import stepstones
from benchmarks.peers import peer
from benchmarks.timing import header, rate, row, spread

EXAMPLE = Path(__file__).parents[2] / "examples" / "classic_control.py"
TASKS = {"CartPole-v1": "cartpole", "Acrobot-v1": "acrobot", "Pendulum-v1": "pendulum"}
_COMPILING = """
import runpy, sys, time
simulation = runpy.run_path(sys.argv[1])[sys.argv[2]]
start = time.perf_counter()
simulation.make()
print(time.perf_counter() - start)
"""


class _Timed(NamedTuple):
    """The timings of one default run."""

    generations: int
    steps: int  # Of its generations.
    searching: float  # The seconds of its generations, with their breeding and their files.
    whole: float  # With its settings, and the choice and the test of its champion, too.


def _simulation(task: str) -> stepstones.Simulation:
    simulation: stepstones.Simulation = runpy.run_path(str(EXAMPLE))[TASKS[task]]
    return simulation


def _run(env: Any, **chosen: Any) -> _Timed:
    with tempfile.TemporaryDirectory() as output:
        start = time.perf_counter()
        with stepstones.start(env=env, jobs=1, output=output, **chosen) as search:
            opened = time.perf_counter()
            for _ in range(search.settings.generations):
                search.step()
            searching = time.perf_counter() - opened
        return _Timed(search.generation, search.ticks, searching, time.perf_counter() - start)


def _seconds_to_compile(task: str) -> float:
    """Time a compile in a new process, including the import and start-up of numba."""
    command = [sys.executable, "-c", _COMPILING, str(EXAMPLE), TASKS[task]]
    return float(subprocess.check_output(command))


def _rate_as_gym(task: str) -> float:
    """Return the steps a second under `env=gym`, in generations 5 to 8 of the same search."""
    holdout = {"candidates": 1, "test_episodes": 2, "selection_episodes": 1}
    with (
        tempfile.TemporaryDirectory() as output,
        stepstones.start(env={"id": task}, jobs=1, output=output, holdout=holdout) as search,
    ):
        for _ in range(4):
            search.step()
        before = search.ticks
        return rate(lambda: [search.step() for _ in range(4)] and search.ticks - before)


def against_gym(repeats: int) -> Iterator[str]:
    """Time each task as a `Simulation` and as `env=gym`.

    The last column counts the start-up and final tests of the first, and not of the second.
    """
    columns = "Steps a second", "With env=gym", "Ratio", "Ratio, with start and tests"
    yield header("Task", "Compiling (s)", *columns)
    for task in TASKS:
        simulation = _simulation(task)
        _run(simulation, generations=2)
        compiling = [_seconds_to_compile(task) for _ in range(repeats)]
        runs, theirs = [_run(simulation) for _ in range(repeats)], _rate_as_gym(task)
        rates = [run.steps / run.searching for run in runs]
        ratios = [each / theirs for each in rates], [run.steps / run.whole / theirs for run in runs]
        yield row(task, *map(spread, (compiling, rates, [theirs], *ratios)))


def against_gymnax(repeats: int) -> Iterator[str]:
    """Time our mean generation against gymnax's, which plays ended episodes to the limit."""
    yield header("Task", "A generation (ms)", "With gymnax and evosax", "Ratio")
    for task in TASKS:
        simulation, pairs = _simulation(task), []
        with peer("gymnax", task) as theirs:
            for _ in range(1 + repeats):
                run = _run(simulation)
                pairs.append((1000 * run.searching / run.generations, 1000 / rate(theirs)))
        del pairs[0]  # Both compiled in it.
        yield row(task, *map(spread, zip(*pairs, strict=True)), spread([b / a for a, b in pairs]))


def growth(repeats: int) -> Iterator[str]:
    """Time five generations of the pendulum, with a state of 100 numbers, at growing sizes."""
    pendulum = _simulation("Pendulum-v1")
    usual = dataclasses.replace(
        pendulum, reset=lambda state, rng: pendulum.reset(state[:2], rng), state_size=100
    )
    cases = {
        "Population": (usual, 1500),
        "Steps": (dataclasses.replace(usual, max_steps=10 * usual.max_steps), 150),
        "State": (dataclasses.replace(usual, state_size=10 * usual.state_size), 150),
    }

    def costs(simulation: stepstones.Simulation, population: int) -> tuple[float, int]:
        chosen = {"population": population, "generations": 5}
        seconds = min(_run(simulation, **chosen).searching for _ in range(1 + repeats))
        tracemalloc.start()
        _run(simulation, **chosen)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak

    yield header("Ten times the", "Time, over the usual", "Peak of allocated memory")
    seconds, peak = costs(usual, 150)
    for name, case in cases.items():
        more_seconds, higher_peak = costs(*case)
        yield row(name, spread([more_seconds / seconds]), spread([higher_peak / peak]))
