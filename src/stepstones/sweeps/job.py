"""The job: the unit of work of single runs, sweeps, tunings and studies."""

import functools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepstones.config.run_settings import RunSettings
from stepstones.registry import registry
from stepstones.runs import files
from stepstones.runs.execution import Search, execute
from stepstones.runs.folder import RunFolder
from stepstones.runs.provenance import put_entries, setups_for

Rows = dict[str, list[dict[str, Any]]]  # The rows to add to each table, by the table's name.
Progress = Callable[[float], None]  # Takes the share of a job that is done, from 0 to 1.

JOBS_TABLE = "jobs"  # Has one row for each finished job, with its CPU time.


@dataclass(frozen=True)
class Job:
    """A unit of work that finishes a run, computes rows for a study's tables, or does both.

    A job stores its results on disk, so it can be repeated after any failure.

    Attributes:
        key: The job's name in messages, which is unique within one command.
        run: The folder of the run to finish, or None.
        rows: A function that returns the job's rows. It is called after the run is finished.
        rows_file: The file for those rows. The job is finished once it exists.
        command: The command line, which the run's summary records.
        overrides: The run's overrides, which are passed to Hydra's callbacks.
        searches: The settings of any searches that `rows` runs with a user's code, so that workers
            can be set up and checked for them.
    """

    key: str
    run: RunFolder | None = None
    rows: Callable[[Progress], Rows] | None = None
    rows_file: Path | None = None
    command: str | None = None
    overrides: Sequence[str] = ()
    searches: Sequence[RunSettings] = ()

    @classmethod
    def of_run(
        cls, run: RunFolder, command: str | None = None, overrides: Sequence[str] = ()
    ) -> "Job":
        """Return a job that finishes a run and computes no rows. Its key is the run's folder."""
        return cls(str(run.path), run, command=command, overrides=overrides)

    def is_finished(self) -> bool:
        """Return True if the job's results are already on disk."""
        if self.rows_file is not None:
            return self.rows_file.exists()
        return self.run is not None and self.run.is_finished()

    def has_callbacks(self) -> bool:
        """Return True if the job has Python callbacks. With `jobs=1` it then uses no worker."""
        return self.run is not None and any(map(callable, self.run.settings.callbacks))

    def settings(self) -> list[RunSettings]:
        """Return the settings of the job's run, or else those of its `searches`."""
        return list(self.searches) if self.run is None else [self.run.settings]

    def setups(self) -> list[Callable[[], object]]:
        """Return the functions that another process must call before it can do the job."""
        setups = [setup for settings in self.settings() for setup in setups_for(settings)]
        if self.run is not None:
            return setups
        entries = [entry for entry in registry().of_this_process() if entry.kind != "callback"]
        return [functools.partial(put_entries, entries), *setups]

    def do(
        self,
        progress: Progress = lambda share: None,
        *,
        watcher: Callable[[Search], None] | None = None,
        cores: int = 1,
        executor: Executor | None = None,
    ) -> dict[str, Any] | None:
        """Do the unfinished part of the job in this process.

        Args:
            progress: Is called with the share of the job that is done, from 0 to 1.
            watcher: Is called with the run's search after each generation.
            cores: How many cores the run may use.
            executor: An executor on which to play the episodes, in place of those cores.

        Returns:
            The run's summary, or None if the job has no run.
        """

        def after_generation(search: Search) -> None:
            progress(_share_done(search))
            if watcher:
                watcher(search)

        start = time.process_time()
        progress(0)
        if self.run is not None:
            execute(
                self.run,
                cores=cores,
                executor=executor,
                watcher=after_generation,
                command=self.command,
            )
        if self.rows is not None and self.rows_file is not None:
            rows = self.rows(progress)
            cost = {"cpu_seconds": round(time.process_time() - start, 1)}
            files.write_json(self.rows_file, {"rows": rows | {JOBS_TABLE: [cost]}}, indent=None)
        return None if self.run is None else self.run.summary()

    def note_failure(self, message: str) -> None:
        """Mark the run as failed when it could not do so itself, as when its worker died."""
        if self.run is not None and not self.run.is_finished():
            with self.run.locked():
                self.run.log(message)
                self.run.write_summary("failed", None, error=message)


def _share_done(search: Search) -> float:
    """Return the share of its generations or of its ticks that a search has used, if larger."""
    settings = search.settings
    by_ticks = search.ticks / settings.ticks if settings.ticks else 0
    return max(search.generation / settings.generations, by_ticks)
