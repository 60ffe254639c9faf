"""Kill runs, sweeps and a study at random moments, and compare what they end with. Needs Linux.

Each command is killed again and again until it finishes, and then begun afresh. With `--disk`, it
also fills a small file system, such as one from `mount -t tmpfs -o size=2m tmpfs FOLDER`.
"""

import argparse
import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OFTEN = "stop_when_solved=false checkpoint_seconds=0.05"
COMMANDS = {
    "maze run": f"run variant=ns variant.map=null generations=50 {OFTEN}",
    "Keep-away run": f"run env=keepaway_3v2 variant=me_os population=20 generations=12 {OFTEN}",
    "sweep": f"run -m variant=os,ns variant.map=null seed=0,1 generations=20 jobs=2 {OFTEN}",
    "study": "study maze_transfer networks=2 exploration_generations=5 adaptation_generations=2",
}
KILLS = {"maze run": 170, "Keep-away run": 70, "sweep": 45, "study": 15}
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
LEAVING_SECONDS = 20


def _start(command: str, output: Path) -> subprocess.Popen:
    arguments = [sys.executable, "-m", "stepstones", *command.split(), f"output={output}"]
    return subprocess.Popen(
        arguments,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def _finish(command: str, output: Path) -> None:
    process = _start(command, output)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def _results(output: Path) -> dict[Path, bytes]:
    """Return the contents of every result, leaving out a study's CPU times."""
    patterns = ("*.csv", "champion.json", "elite_genomes.npz")
    paths = (path for pattern in patterns for path in output.rglob(pattern))
    found = {p.relative_to(output): p.read_bytes() for p in paths if "report" not in p.parts}
    for path in (path for path in found if path.name == "jobs.csv"):
        found[path] = re.sub(rb",.*", b"", found[path])
    return found


def _survivors(session: int) -> list[str]:
    alive = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, its_session = path.read_text().rpartition(")")[2].split()[:4]
            alive += [path.parent.name] * (int(its_session) == session and state != "Z")
    return alive


def _kill(process: subprocess.Popen, chosen: signal.Signals) -> None:
    """Send Ctrl-C to the whole process group, or another signal to the command alone."""
    (os.killpg if chosen == signal.SIGINT else os.kill)(process.pid, chosen)
    deadline = time.monotonic() + LEAVING_SECONDS
    while alive := _survivors(process.pid):
        assert time.monotonic() < deadline, f"{chosen.name} left processes {alive}"
        time.sleep(0.02)
    process.communicate()


def soak(name: str, kills: int, scratch: Path, rng: random.Random) -> None:
    command, output, start = COMMANDS[name], scratch / "killed", time.monotonic()
    _finish(command, scratch / "whole")
    seconds, whole = time.monotonic() - start, _results(scratch / "whole")
    done = endings = 0
    while done < kills:
        process = _start(command, output)
        try:
            errors = process.communicate(timeout=rng.uniform(0, seconds))[1]
        except subprocess.TimeoutExpired:
            _kill(process, rng.choice(SIGNALS))
            done += 1
        else:
            assert process.returncode == 0, errors
            assert _results(output) == whole, f"{name} ended with other bytes"
            shutil.rmtree(output)
            endings += 1
    _finish(command, output)
    assert _results(output) == whole, f"{name} ended with other bytes"
    print(
        f"{name}: {kills} kills, {endings + 1} endings with the same {len(whole)} files", flush=True
    )


def fill(disk: Path, scratch: Path) -> None:
    """Run on a nearly full disk, and free more and more space until the run finishes."""
    command, output, ballast = COMMANDS["Keep-away run"], disk / "runs", disk / "ballast"
    _finish(command, scratch)
    ballast.write_bytes(bytes(shutil.disk_usage(disk).free))
    for failures in range(100):
        process = _start(command, output)
        errors = process.communicate()[1]
        if process.returncode == 0:
            assert _results(output) == _results(scratch), "it ended with other bytes"
            print(f"full disk: {failures} errors that named a file, then the same bytes")
            break
        assert str(output) in errors, errors
        assert "Traceback" not in errors, errors
        assert ballast.stat().st_size, "the file system is too small for the run"
        os.truncate(ballast, max(0, ballast.stat().st_size - 4096 * 3**failures))
    shutil.rmtree(output)
    ballast.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, help="of each command; by default 300 in all")
    parser.add_argument("--only", nargs="*", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=Path, help="an empty file system of 2 to 100 MB")
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).total > 2**27:
        parser.error(f"{options.disk} is on a file system of over 100 MB, which would be filled")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            soak(name, options.kills or KILLS[name], Path(scratch), random.Random(options.seed))
    if options.disk:
        with tempfile.TemporaryDirectory() as scratch:
            fill(options.disk, Path(scratch))


if __name__ == "__main__":
    main()
