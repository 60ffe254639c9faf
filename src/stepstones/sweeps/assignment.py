"""Wraps a job with all that another process needs in order to do it."""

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
    """A job's error, reduced to its message, since the original may not survive pickling."""


class MismatchError(JobError):
    """A worker behaves differently from the calling process, so it has not started its job."""


@dataclass(frozen=True, eq=False)
class Assignment:
    """A job, with all that another process needs in order to do it.

    Attributes:
        job: The job.
        number: The job's index among those of one command, from 0.
        markers: The folder in which the job reports its progress.
        is_local: False on a cluster. There `sys.exit` is not a failure, since the launcher uses it
            to requeue a job.
        setups: The functions that another process must call first.
        checks: The checks that it must then pass, one for each environment with a user's code.
    """

    job: Job
    number: int
    markers: Path
    is_local: bool
    setups: Sequence[Callable[[], object]] = ()
    checks: Sequence[WorkerCheck] = ()

    def prepare_worker(self) -> None:
        """Run the setups and checks in a worker, and raise a MismatchError if one fails."""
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


def do_in_worker(
    serialised: bytes, do: Callable[[Assignment], Exception | None]
) -> Exception | None:
    """Do a job in a local worker, if that passes its checks, and return the error or None.

    Args:
        serialised: The assignment as bytes. It is unpickled here, so that a failure to do so does
            not kill the worker.
        do: A function that does an assignment, and returns its error or None.
    """
    try:
        assignment: Assignment = loads(serialised)
    except Exception as error:
        return MismatchError(f"a worker could not read its job: {describe(error).rstrip('.')}")
    try:
        assignment.prepare_worker()
    except MismatchError as error:
        return error
    return do(assignment)
