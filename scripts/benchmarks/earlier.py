"""Times whole commands in the working tree against the same at an earlier commit."""

import compileall
import contextlib
import io
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path

from benchmarks.processes import KEEPAWAY, MAZE, UNTESTED, Finished, command
from benchmarks.timing import header, row, spread

RELEASE = "c2fdb58"
DEMO = "run -m env=maze_hard variant=os,ns,me_ns,random seed=range(6) generations=200"

Variables = dict[str, str]


@contextlib.contextmanager
def checked_out(commit: str) -> Iterator[Variables]:
    """Yield environment variables under which Python imports that commit and its plugins."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit])
        with tarfile.open(fileobj=io.BytesIO(archive)) as tree:
            tree.extractall(folder, filter="data")
        project = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]
        plugins = project["entry-points"]["stepstones.plugins"].items()
        installed = Path(folder, "src", "stepstones-0.dist-info")
        installed.mkdir()
        (installed / "METADATA").write_text("Name: stepstones\nVersion: 0\n")
        lines = ["[stepstones.plugins]", *(f"{name} = {target}" for name, target in plugins)]
        (installed / "entry_points.txt").write_text("\n".join(lines))
        compileall.compile_dir(folder, quiet=1)
        yield {"PYTHONPATH": str(installed.parent)}


Figure = Callable[[Finished], float]
_UNTIL_SAVED: Figure = attrgetter("saved_after")
_WHOLE: Figure = attrgetter("seconds")


def _searching(finished: Finished) -> float:
    return finished.runs[0].summary["seconds"]


def _rows(
    sides: list[Variables], work: Callable[..., Finished], repeats: int, figures: dict[str, Figure]
) -> Iterator[str]:
    """Yield table rows of timings, for which the two versions take turns."""
    pairs = [[work(**variables) for variables in sides] for _ in range(repeats)]
    memory = " and ".join(str(round(each.megabytes)) for each in pairs[0])
    for name, figure in figures.items():
        old, new = ([figure(pair[side]) for pair in pairs] for side in (0, 1))
        ratios = [a / b for a, b in zip(old, new, strict=True)]
        yield row(name, spread(old), spread(new), spread(ratios), memory)


def _search(sides: list[Variables], name: str, search: str, repeats: int) -> Iterator[str]:
    """Time a search in both versions. Their kernel caches must be empty at first."""
    start = partial(command, f"{search} generations=1 {UNTESTED}")
    yield from _rows(sides, start, 1, {f"{name}: first generation, nothing compiled": _UNTIL_SAVED})
    for variables in sides:
        command(f"{search} generations=2 {UNTESTED}", **variables)  # The second compiles breeding.
    yield from _rows(sides, start, repeats, {f"{name}: first generation, compiled": _UNTIL_SAVED})
    figures = {f"{name}: whole command": _WHOLE, f"{name}: its generations alone": _searching}
    yield from _rows(sides, partial(command, search), repeats, figures)


def _report(afresh: bool, **variables: str) -> Finished:
    runs = Path(variables["NUMBA_CACHE_DIR"], "demo")
    if not runs.exists():
        command(f"{DEMO} output={runs}", **variables)
        command(f"report {runs}", **variables)  # It compiles what replays need.
    if afresh:
        shutil.rmtree(runs / "report")
    return command(f"report {runs}", **variables)


def table(repeats: int, commit: str = RELEASE) -> Iterator[str]:
    yield header("Seconds", f"At {commit}", "Now", "Times as fast", "Peak MB, then and now")
    searches = {"Maze": MAZE, "Keep-away": f"{KEEPAWAY} generations=40"}
    with checked_out(commit) as then:
        for name, search in searches.items():
            with tempfile.TemporaryDirectory() as caches:
                sides = [
                    variables | {"NUMBA_CACHE_DIR": f"{caches}/{n}"}
                    for n, variables in enumerate([then, {}])
                ]
                yield from _search(sides, name, search, repeats)
                if name == "Maze":
                    yield from _rows(
                        sides, partial(_report, True), repeats, {"The demo's report": _WHOLE}
                    )
                    yield from _rows(
                        sides, partial(_report, False), 1, {"The same report again": _WHOLE}
                    )
