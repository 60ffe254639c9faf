"""A job as it is handed to the process that will do it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib.externals.loky.backend.reduction import loads

from stepstones.errors import UserError, describe
from stepstones.sweeps.job import Job
from stepstones.sweeps.notices import compile_notice
from stepstones.sweeps.progress import Marker
from stepstones.sweeps.worker_check import WorkerCheck


class JobError(UserError):
    """A job's error as text, which unlike the error itself can always come back from a worker."""


class MismatchError(JobError):
    """A worker does not act as the calling process does, and so has left its job untouched."""


@dataclass(frozen=True, eq=False)
class Assignment:
    """A job, with all that another process needs in order to do it.

    Attributes:
        job: The job.
        number: Counts the jobs of one command, from 0.
        markers: The folder in which the job reports its progress.
        is_local: False on a cluster, whose launcher ends a job with `sys.exit` to requeue it.
        setups: What another process must call first.
        checks: What it must then pass: one for each of the job's environments that is not ours.
    """

    job: Job
    number: int
    markers: Path
    is_local: bool
    setups: Sequence[Callable[[], object]] = ()
    checks: Sequence[WorkerCheck] = ()

    def prepare_worker(self) -> None:
        """Set up a process other than the calling one. Raises a MismatchError if it differs."""
        try:
            for setup in self.setups:
                setup()
        except Exception as error:
            raise MismatchError(f"a worker could not be set up: {describe(error)}") from error
        for check in self.checks:
            with compile_notice():
                if difference := check.difference():
                    raise MismatchError(difference)

    def do(self) -> dict[str, Any] | None:
        """Do the job, and return its run's summary. Any failure raises a JobError."""
        marker, run = Marker(self.markers, self.number), self.job.run
        try:
            with compile_notice(run.settings if run else None):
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


def do_in_worker(sealed: bytes, do: Callable[[Assignment], Exception | None]) -> Exception | None:
    """Do a job in one of this machine's workers, once that has passed its checks.

    Args:
        sealed: The assignment as bytes, so that a failure to read it does not end the worker.
        do: Does an assignment, and returns its error or None.
    """
    try:
        assignment: Assignment = loads(sealed)
    except Exception as error:
        return MismatchError(f"a worker could not read its job: {describe(error).rstrip('.')}")
    try:
        assignment.prepare_worker()
    except MismatchError as error:
        return error
    return do(assignment)
