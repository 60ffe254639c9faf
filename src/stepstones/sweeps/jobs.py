"""A run as a job."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stepstones.config.run_settings import RunSettings
from stepstones.runs.execution import Search, execute
from stepstones.runs.folder import PROGRESS, RunFolder
from stepstones.runs.provenance import setups_for
from stepstones.runs.stored import SUMMARY
from stepstones.search.workers import Setup
from stepstones.sweeps.launch import Job, Launcher
from stepstones.sweeps.notices import say
from stepstones.sweeps.plan import prepared


class ProgressFile:
    """How far a job has come, for a progress bar in another process. It is never relied on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written_at = 0.0

    def write(self, share: float) -> None:
        if time.monotonic() - self._written_at > 0.5:
            self._written_at = time.monotonic()
            with contextlib.suppress(OSError):
                self._path.write_text(f"{share:.4f}")

    def read(self) -> float | None:
        try:
            return float(self._path.read_text() or 0)
        except (OSError, ValueError):
            return None


def modified(path: Path) -> float:
    """When a file last changed, or 0 if there is none."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


@dataclass(frozen=True)
class RunJob(Job):
    folder: RunFolder
    command: str | None = None

    def setups(self) -> list[Setup]:
        return setups_for(self.folder.settings)

    @property
    def label(self) -> str:
        return str(self.folder.path)

    def run(self) -> None:
        self.run_with(ProgressFile(self.folder.path / PROGRESS))

    def run_with(self, file: ProgressFile) -> None:
        settings = self.folder.settings
        file.write(0)

        def watch(search: Search) -> None:
            by_ticks = search.ticks / settings.ticks if settings.ticks else 0
            file.write(min(max(search.generation / settings.generations, by_ticks), 0.99))

        execute(self.folder, watcher=watch, command=self.command)

    def is_finished(self) -> bool:
        return self.folder.is_finished()

    def progress(self) -> float | None:
        return ProgressFile(self.folder.path / PROGRESS).read()

    def stamp(self) -> float:
        return modified(self.folder.path / SUMMARY)

    def note_failure(self, message: str) -> None:
        with self.folder.locked():
            self.folder.log(message)
            self.folder.write_summary("failed", None, error=message)


def run_all(
    launcher: Launcher, runs: Sequence[RunSettings], description: str, command: str | None
) -> dict[str, str]:
    """Announce the runs and finish them. Returns the errors, by folder."""
    jobs = [RunJob(folder, command) for folder in prepared(runs)]
    for job in jobs:
        job.folder.plan()
    if skipped := sum(job.is_finished() for job in jobs):
        say(
            f"Skipped: {skipped} of {len(jobs)} runs are already finished. "
            "restart=true runs them afresh."
        )
    return launcher.run(jobs, description)
