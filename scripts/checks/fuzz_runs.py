"""Damage each file of a stored run at random, and check what reading and rerunning it give.

An outcome is right if it is the undamaged run's, or an error or warning that names the file.
Memory and time are capped, so it needs a Unix.
"""

import argparse
import contextlib
import io
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import stepstones
from stepstones.commands import cli

MAX_BYTES, MAX_SECONDS = 8 * 2**30, 60
SMALL = ("population=10", "generations=3", "stop_when_solved=false", "jobs=1", "output=runs")
RUNS = (
    ("env=maze_medium", "variant=me_ns"),
    ("env=keepaway_3v2", "variant=me_os", "episodes=1", "holdout.test_episodes=10"),
)
ODD_VALUES = (b"null", b"-1", b"1e999", b"99999999999999999999", b'"x"', b"[]", b"{}", b"NaN")


class OvertimeError(BaseException):
    """Raised when a check runs too long. It is no `Exception`, so tested code cannot catch it."""


def _flipped(content: bytes, rng: random.Random) -> bytes:
    at = rng.randrange(len(content))
    return content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]


def _odd_value(content: bytes, rng: random.Random) -> bytes:
    start, end = rng.choice([found.span() for found in re.finditer(rb"\d[\d.]*", content)])
    return content[:start] + rng.choice(ODD_VALUES) + content[end:]


def _less_a_line(content: bytes, rng: random.Random) -> bytes:
    lines = content.splitlines(keepends=True)
    lines.pop(rng.randrange(len(lines)))
    return b"".join(lines)


EDITS: dict[str, Callable[[bytes, random.Random], bytes]] = {
    "emptied": lambda content, rng: b"",
    "cut short": lambda content, rng: content[: rng.randrange(len(content))],
    "noise": lambda content, rng: rng.randbytes(len(content)),
    "nested deeply": lambda content, rng: b"[" * 100_000,
    "a bit flipped": _flipped,
    "an odd value": _odd_value,
    "a line lost": _less_a_line,
}
STAND_INS: dict[str, Callable[[Path], object]] = {
    "deleted": lambda path: None,
    "a folder": Path.mkdir,
    "a pipe": os.mkfifo,
    "a link outside": lambda path: path.symlink_to(Path("outside").absolute()),
    "another file": lambda path: shutil.copy(max(path.parent.glob("*.csv")), path),
}


def _command(*arguments: str) -> tuple[int, str, str]:
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        return cli.main(list(arguments)), out.getvalue(), err.getvalue()


def _loaded(folder: Path) -> tuple[object, str]:
    try:
        run = stepstones.load(folder)
        run.read_all()
        tables = [t.to_csv() for t in (run.generations, run.elites, run.corrected_elites)]
        elite = run.elite(int(run.elites["cell"].iloc[0]))
        return repr((run.summary, run.config, tables, run.champion.arrays, elite.arrays)), ""
    except ValueError as error:
        return None, str(error)


def _evaluated(folder: Path) -> tuple[object, str]:
    return _command("evaluate", str(folder), "--episodes", "2", "--json")[1:]


def _reported(folder: Path) -> tuple[object, str]:
    shutil.rmtree("runs/report", ignore_errors=True)
    _, out, err = _command("report", "runs")
    tables = {path.name: path.read_text() for path in Path("runs/report/tables").glob("*")}
    return tables, out + err


def _rerun(folder: Path, settings: tuple[str, ...]) -> tuple[object, str]:
    code, _, err = _command("run", *SMALL, *settings)
    if code:
        return None, err
    results = [*folder.glob("*.csv"), folder / "champion.json", folder / "elite_genomes.npz"]
    score = stepstones.load(folder).summary["holdout_objective"]
    return (score, {path.name: path.read_bytes() for path in results}), ""


def _outcome(use: Callable[[], tuple[object, str]], right: object, name: str) -> str:
    signal.alarm(MAX_SECONDS)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result, said = use()
    except (Exception, OvertimeError) as error:
        return f"WRONG: {error!r:.200}"
    finally:
        signal.alarm(0)
    said += "".join(str(warning.message) for warning in caught)
    if "Traceback" in said or Path("outside").read_text() != "mine":
        return f"WRONG: {said[-300:]}"
    return "right" if result == right else "named" if name in said else f"WRONG: {said[-300:]}"


def fuzz(settings: tuple[str, ...], options: argparse.Namespace, rng: random.Random) -> Counter:
    """Counts the outcomes in the working folder, and prints each wrong one."""
    Path("outside").write_text("mine")
    _command("run", *SMALL, *settings)
    folder = next(Path("runs").rglob("summary.json")).parent
    shutil.copytree(folder, "whole")
    uses = {"load": lambda: _loaded(folder), "evaluate": lambda: _evaluated(folder)}
    uses |= {"report": lambda: _reported(folder)} if options.reports else {}
    uses["run"] = lambda: _rerun(folder, settings)
    right, counts = {verb: use()[0] for verb, use in uses.items()}, Counter()
    names = sorted(path.name for path in folder.glob("[a-z]*"))
    cases = [(name, damage) for name in names for damage in (*EDITS, *STAND_INS)] * options.rounds
    for name, damage in rng.sample(cases, min(options.most or len(cases), len(cases))):
        shutil.rmtree(folder)
        shutil.copytree("whole", folder)
        path = folder / name
        if damage in EDITS:
            path.write_bytes(EDITS[damage](path.read_bytes(), rng))
        else:
            path.unlink()
            STAND_INS[damage](path)
        for verb, use in uses.items():
            outcome = _outcome(use, right[verb], name)
            counts[outcome.partition(":")[0]] += 1
            if outcome.startswith("WRONG"):
                print(f"{settings[0]}, {name}, {damage}, {verb}: {outcome}", flush=True)
    return counts


def _overtime(*_: object) -> None:
    raise OvertimeError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=1, help="of each damage to each file")
    parser.add_argument("--most", type=int, help="cases for each run, drawn at random")
    parser.add_argument("--reports", action="store_true", help="also draw a report: slow")
    options, counts = parser.parse_args(), Counter()
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    signal.signal(signal.SIGALRM, _overtime)
    for settings in RUNS:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            counts += fuzz(settings, options, random.Random(options.seed))
    print(dict(counts))
    sys.exit(counts["WRONG"] > 0)


if __name__ == "__main__":
    main()
