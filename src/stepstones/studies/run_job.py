"""A study's job that is one ordinary run, with its own folder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stepstones.config.run_settings import RunSettings
from stepstones.runs.folder import RunFolder
from stepstones.runs.provenance import setups_for
from stepstones.runs.stored import Run
from stepstones.search.evaluators.worker import Setup
from stepstones.studies.ledger import Rows, StudyJob
from stepstones.sweeps.job import Described, ProgressFile
from stepstones.sweeps.run_jobs import RunJob

_SUMMARY = ("seed", "generations", "evaluations", "ticks", "solved_at", "champion_size")
_SCORES = ("best_objective", "holdout_objective", "holdout_se")


@dataclass(frozen=True)
class StudyRun(StudyJob):
    """Adds a row to the table `runs`. `extract` may add to that row, and rows to other tables."""

    settings: RunSettings
    labels: dict[str, Any]  # The row's first columns.
    command: str | None = None
    extract: Callable[[Run], Rows] | None = None

    def rows(self, progress: ProgressFile) -> Rows:
        job = RunJob(RunFolder(self.settings), self.command)
        job.run_with(progress)
        run = Run(job.folder.path)
        rows = self.extract(run) if self.extract else {}
        figures = {name: run.summary[name] for name in _SUMMARY}
        figures |= {name: round(run.summary[name], 3) for name in _SCORES}
        rows["runs"] = [self.labels | figures | rows.get("runs", [{}])[0]]
        return rows

    def described(self) -> Described:
        return RunJob(RunFolder(self.settings)).described()

    def setups(self) -> list[Setup]:
        return setups_for(self.settings)

    def note_failure(self, message: str) -> None:
        super().note_failure(message)
        RunJob(RunFolder(self.settings)).note_failure(message)
