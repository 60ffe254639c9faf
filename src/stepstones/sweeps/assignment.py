"""A job as it is handed to the process that will do it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stepstones.errors import UserError, describe
from stepstones.sweeps.job import Job
from stepstones.sweeps.notices import compile_notice
from stepstones.sweeps.progress import Marker


class JobError(UserError):
    """A job's error as text, which unlike the error itself can always come back from a worker."""


@dataclass(eq=False)
class Assignment:
    """A job, with all that another process needs in order to do it. Make it in the calling one.

    Attributes:
        job: The job.
        number: Counts the jobs of one command, from 0.
        markers: The folder in which the job reports its progress.
        is_local: False on a cluster, whose launcher ends a job with `sys.exit` to requeue it.
    """

    job: Job
    number: int
    markers: Path
    is_local: bool
    _caller: int = field(default_factory=os.getpid, init=False)

    def __post_init__(self) -> None:
        self._setups = self.job.setups()

    def is_at_home(self) -> bool:
        """True in the process that made the assignment."""
        return self.is_local and os.getpid() == self._caller

    def do(self) -> dict[str, Any] | None:
        """Do the job, and return its run's summary. Any failure raises a JobError."""
        marker = Marker(self.markers, self.number)
        try:
            for setup in () if self.is_at_home() else self._setups:
                setup()
            with compile_notice(self.job.run.settings if self.job.run else None):
                summary = self.job.do(marker)
        except SystemExit as error:
            marker.remove()
            if not self.is_local:
                raise
            self.job.note_failure(message := f"it called sys.exit({error.code!r})")
            raise JobError(message) from error
        except Exception as error:
            marker.remove()
            raise JobError(describe(error)) from error
        marker.finish()
        return summary
