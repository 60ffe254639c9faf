"""Runs jobs through the Hydra launcher that the user chose."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from hydra.core.plugins import Plugins
from hydra.types import RunMode
from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor
from joblib.externals.loky.backend.reduction import dumps
from joblib.externals.loky.process_executor import TerminatedWorkerError

from stepstones.config.composer import Composer
from stepstones.errors import UserError
from stepstones.processes import children_ignore_sigint, start_worker
from stepstones.sweeps import hydra_jobs
from stepstones.sweeps.hydra_jobs import Dispatcher, Ticket
from stepstones.sweeps.job import Described, Job
from stepstones.sweeps.notices import say
from stepstones.sweeps.progress import progress_bar

MOST_AT_ONCE = 1000  # On a cluster. By default, Slurm refuses an array of over 1,001 tasks.
_DEAD_WORKER = "its worker process died, as happens when memory runs out"


class Launcher:
    """Within its `with` block, Hydra's callbacks see one multirun.

    Args:
        composer: The user's configs.
        overrides: One job's, which may choose and set up Hydra's launcher.
        sweep: What callbacks are told of the sweep as a whole, with the folder that it fills.
        workers: How many processes joblib's launcher is to have.
        progress: Whether to show a progress bar.
    """

    def __init__(
        self,
        composer: Composer,
        overrides: Sequence[str],
        sweep: Described,
        workers: int | None,
        *,
        progress: bool = True,
    ) -> None:
        self._composer, self._progress, self._launched = composer, progress, 0
        self.root = sweep.folder or Path()
        master = composer.compose_for_hydra(overrides)
        self.config = hydra_jobs.job_config(master, sweep, self.root, RunMode.MULTIRUN)
        with composer.hydra.active():
            self.callbacks = hydra_jobs.callbacks_of(self.config)
        launcher = self.config.hydra.launcher
        self._is_joblib = "joblib" in launcher._target_
        self.is_local = self._is_joblib or "BasicLauncher" in launcher._target_
        if self._is_joblib:
            if workers and launcher.n_jobs not in (-1, workers):
                raise UserError("hydra.launcher.n_jobs and jobs are the same setting; give one")
            asked = workers or launcher.n_jobs
            launcher.n_jobs = max(1, cpu_count() + 1 + asked) if asked < 0 else asked
            launcher.batch_size = "1" if launcher.batch_size == "auto" else launcher.batch_size

    def __enter__(self) -> Self:
        self._end_idle_workers()
        with self._composer.hydra.active():
            self.callbacks.on_multirun_start(
                config=self.config, config_name=self._composer.config_name
            )
        return self

    def __exit__(self, *error: object) -> None:
        self._end_idle_workers()
        with self._composer.hydra.active():
            self.callbacks.on_multirun_end(
                config=self.config, config_name=self._composer.config_name
            )

    def run(self, jobs: Sequence[Job], description: str) -> dict[str, str]:
        """Run the unfinished jobs under one progress bar. Returns the errors, by job label."""
        sweeper = self.config.hydra.sweeper
        if "BasicSweeper" not in sweeper._target_:
            raise UserError("hydra/sweeper can be changed only for `stepstones run -m`")
        size = sweeper.max_batch_size or (len(jobs) + 1 if self.is_local else MOST_AT_ONCE)
        if size < 1:
            raise UserError(f"hydra.sweeper.max_batch_size={size} must be 1 or more")
        waiting, errors = [job for job in jobs if not job.is_finished()], dict[str, str]()
        bar = progress_bar(waiting, len(jobs), description)
        with bar if self._progress and waiting else contextlib.nullcontext():
            for at in range(0, len(waiting), size):
                errors |= self._run_batch(waiting[at : at + size])
        return errors

    def _run_batch(self, waiting: list[Job]) -> dict[str, str]:
        errors: dict[str, str] = {}
        while waiting:
            try:
                return errors | self._launch(waiting)
            except TerminatedWorkerError:
                # joblib ends every worker with the dead one. Find the culprit by running each
                # job that was under way on its own.
                waiting = [job for job in waiting if not job.is_finished()]
                suspects = [job for job in waiting if job.progress() is not None] or waiting[:1]
                for job in suspects:
                    waiting.remove(job)
                    errors |= self._launch_alone(job)
        return errors

    def _launch_alone(self, job: Job) -> dict[str, str]:
        say(f"A worker process died. Trying {job.label} again, on its own.")
        try:
            return self._launch([job])
        except TerminatedWorkerError:
            job.note_failure(_DEAD_WORKER)
            return {job.label: _DEAD_WORKER}

    def _launch(self, jobs: Sequence[Job]) -> dict[str, str]:
        tickets, dispatcher = (
            list(map(Ticket.of, jobs)),
            Dispatcher(self.root, is_local=self.is_local),
        )
        first, self._launched = self._launched, self._launched + len(jobs)
        with self._composer.hydra.active(with_store=False):
            launcher = Plugins.instance().instantiate_launcher(
                dispatcher.context(self.callbacks), dispatcher, self.config
            )
            try:
                with self._workers_of(launcher, tickets):
                    results = launcher.launch([[ticket] for ticket in tickets], first)
                errors = list(map(hydra_jobs.failure_of, results))
            except Exception as error:
                if self.is_local or isinstance(error, OSError | UserError):
                    raise
                # A cluster's launcher raises at the first job that was cancelled or killed. The
                # others go on without it, so their folders are left alone.
                cause = (str(error).strip() or repr(error)).splitlines()[0]
                reason = (
                    f"not finished, though it may be queued; the launcher stopped with: {cause}"
                )
                errors = [None if job.is_finished() else reason for job in jobs]
        return {job.label: error for job, error in zip(jobs, errors, strict=True) if error}

    @contextlib.contextmanager
    def _workers_of(self, launcher: Any, tickets: Sequence[Ticket]) -> Iterator[None]:
        """Refuse what cannot be sent, and set joblib's workers up to leave with this process."""
        is_alone = launcher.joblib["n_jobs"] == 1 if self._is_joblib else self.is_local
        try:
            dumps(tickets)
        except Exception as error:
            if not is_alone:
                raise UserError(
                    f"a class, function or callback cannot be sent to other processes: {error}. "
                    "Have it open files and connections only when it is used, or set jobs=1"
                ) from error
            stays_here = True
        else:
            stays_here = is_alone and any(ticket.job.calls_back() for ticket in tickets)
        if stays_here or not self._is_joblib:
            yield
            return
        # For one job at a time joblib would use this process, which a job could then end.
        launcher.joblib |= {"n_jobs": 2, "pre_dispatch": 1} if is_alone else {}
        launcher.joblib |= {"initializer": start_worker, "initargs": (os.getpid(),)}
        with children_ignore_sigint():
            yield

    def _end_idle_workers(self) -> None:
        """joblib would use them again, with the code and working folder that they began with."""
        if self._is_joblib:
            get_reusable_executor(reuse=True).shutdown()
