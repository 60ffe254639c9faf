"""A run as a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stepstones.runs.execution import Search, execute
from stepstones.runs.folder import PROGRESS, RunFolder
from stepstones.runs.provenance import setups_for
from stepstones.runs.stored import SUMMARY
from stepstones.search.evaluators.worker import Setup
from stepstones.sweeps.job import Described, Job, ProgressFile, modified
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.notices import say
from stepstones.sweeps.plan import Planned, prepared


@dataclass(frozen=True)
class RunJob(Job):
    folder: RunFolder
    command: str | None = None
    overrides: Sequence[str] = ()

    def described(self) -> Described:
        typed = [override.removeprefix("++") for override in self.overrides]
        return Described(self.folder.settings.model_dump(mode="json"), typed, self.folder.path)

    def calls_back(self) -> bool:
        return any(map(callable, self.folder.settings.callbacks))

    def setups(self) -> list[Setup]:
        return setups_for(self.folder.settings)

    @property
    def label(self) -> str:
        return str(self.folder.path)

    def run(self) -> dict[str, Any] | None:
        self.run_with(ProgressFile(self.folder.path / PROGRESS))
        return self.folder.summary()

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
    launcher: Launcher, runs: Sequence[Planned], description: str, command: str | None
) -> dict[str, str]:
    """Announce the runs and finish them. Returns the errors, by folder."""
    folders = prepared([run.settings for run in runs])
    jobs = [RunJob(own, command, run.overrides) for own, run in zip(folders, runs, strict=True)]
    for job in jobs:
        job.folder.plan()
    if skipped := sum(job.is_finished() for job in jobs):
        say(
            f"Skipped: {skipped} of {len(jobs)} runs are already finished. "
            "restart=true runs them afresh."
        )
    return launcher.run(jobs, description)
