"""Whole commands: start-up, growth with size, two cores, and older processors."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import stepstones
from benchmarks.timing import header, row, spread

MAZE = "run env=maze_hard variant=ns stop_when_solved=false"
KEEPAWAY = "run env=keepaway_3v2 algorithm=hyperneat"
UNTESTED = "holdout.candidates=1 holdout.test_episodes=2 holdout.map_episodes=1"
AVX2 = "+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma,+bmi,+bmi2,+64bit"


class Finished(NamedTuple):
    seconds: float
    saved_after: float  # Seconds until the last checkpoint.
    megabytes: float  # The most memory that it held.
    runs: list[stepstones.Run]
    tables: list[bytes]


def command(arguments: str, **variables: str) -> Finished:
    """Run the command line in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start = time.time()
        process = subprocess.Popen(
            [sys.executable, "-m", "stepstones", *arguments.split()],
            cwd=folder,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.time() - start
        if status:
            log.seek(0)
            raise SystemExit(f"stepstones {arguments} failed:\n{log.read()}")
        runs = [stepstones.load(path.parent) for path in Path(folder).rglob("summary.json")]
        for run in runs:
            assert not run.generations.empty  # Read now, while the folder is there.
        tables = [path.read_bytes() for path in sorted(Path(folder).rglob("*.csv"))]
        saved = max((p.stat().st_mtime for p in Path(folder).rglob("*point.npz")), default=start)
        return Finished(seconds, saved - start, usage.ru_maxrss / 1024, runs, tables)


def start_up(repeats: int) -> Iterator[str]:
    yield header("From the command until", "Seconds")
    runs = {
        "A maze run's first generation is saved": f"{MAZE} generations=1",
        "A Keep-away run's first generation is saved": f"{KEEPAWAY} generations=1 {UNTESTED}",
    }
    yield row("`--help` has answered", spread([command("--help").seconds for _ in range(repeats)]))
    for name, arguments in runs.items():
        yield row(name, spread([command(arguments).saved_after for _ in range(1 + repeats)][1:]))


def first_result(repeats: int) -> Iterator[str]:
    """Time whole commands of three generations, each with an empty cache of kernels."""

    def cold(search: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            return command(f"{search} generations=3 {UNTESTED}", NUMBA_CACHE_DIR=cache).seconds

    yield header("First result, with nothing compiled", "Seconds")
    for name, search in {"Maze": MAZE, "Keep-away": KEEPAWAY}.items():
        yield row(name, spread([cold(search) for _ in range(repeats)]))


def scaling(repeats: int) -> Iterator[str]:
    cases = {
        "Population 250, 200 generations": "generations=200",
        "Population 2,500": "generations=200 population=2500",
        "2,000 generations": "generations=2000",
        "Larger archive and map": "generations=200 variant.scorer.threshold=0.0058 "
        "variant.map.cells=93",
    }
    found = [
        [command(f"{MAZE} {arguments}") for arguments in cases.values()] for _ in range(repeats)
    ]

    def cost(finished: Finished) -> float:
        return 1e6 * finished.runs[0].summary["seconds"] / finished.runs[0].summary["evaluations"]

    yield header("Run", "µs an evaluation", "Ratio", "Genes", "Archive", "Elites", "Peak MB")
    for index, name in enumerate(cases):
        last = found[0][index].runs[0].generations.iloc[-1]
        yield row(
            name,
            spread([cost(each[index]) for each in found]),
            spread([cost(each[index]) / cost(each[0]) for each in found]),
            *(f"{last[column]:,.0f}" for column in ("genome_size", "archive_size", "map_cells")),
            round(max(each[index].megabytes for each in found)),
        )


def two_cores(repeats: int) -> Iterator[str]:
    cases = {
        "A sweep of 8 maze runs of 600 generations": f"{MAZE} -m seed=range(8) generations=600",
        "A Keep-away run of population 600": f"{KEEPAWAY} population=600 generations=30",
    }
    yield header("Command", "Seconds, 1 core", "2 cores", "Ratio", "Same bytes")
    for name, arguments in cases.items():
        pairs = [[command(f"{arguments} jobs={n}") for n in (1, 2)] for _ in range(repeats)]
        yield row(
            name,
            *(spread([pair[index].seconds for pair in pairs]) for index in (0, 1)),
            spread([one.seconds / two.seconds for one, two in pairs]),
            "yes" if all(one.tables == two.tables for one, two in pairs) else "no",
        )


def avx2(repeats: int) -> Iterator[str]:
    """Measure the rates again, with our code compiled for a processor without AVX-512."""
    with tempfile.TemporaryDirectory() as cache:
        limits = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2, "NUMBA_CACHE_DIR": cache}
        again = [sys.executable, "-m", "benchmarks", "rates", "kheperax", f"--repeats={repeats}"]
        lines = subprocess.check_output(again, env=os.environ | limits, text=True).splitlines()
    yield from dict.fromkeys(line for line in lines if line.startswith("|"))
