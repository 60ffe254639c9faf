"""Runs a single job in this process, or many jobs through the launcher that the user chose."""

import contextlib
import dataclasses
import os
import tempfile
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Self

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky import get_reusable_executor
from joblib.externals.loky.backend.reduction import dumps

from stepstones.config.composer import Composer
from stepstones.config.run_settings import RunSettings
from stepstones.errors import UserError
from stepstones.processes import children_ignore_sigint, retrying_alone, start_worker
from stepstones.runs.stored import Run
from stepstones.sweeps.assignment import Assignment, JobError, MismatchError, do_in_worker
from stepstones.sweeps.hydra_adapter import Multirun
from stepstones.sweeps.job import Job
from stepstones.sweeps.notices import compile_notice, say
from stepstones.sweeps.plan import Planned, prepared
from stepstones.sweeps.progress import generations_bar, jobs_bar, read_markers
from stepstones.sweeps.worker_check import WorkerCheck, check_key

MAX_CLUSTER_BATCH = 1000  # By default, Slurm refuses an array of over 1,001 tasks.
_DEAD_WORKER = "its worker process died, as happens when memory runs out"
_FALLBACK = (
    "{difference}. So its jobs run in this process, one at a time. A worker imports your modules "
    "afresh. To use all cores, reload any that you have edited, and keep what the script sets in "
    "plain variables or pass it as an argument"
)
_REFUSAL = (
    "{difference}. So {count} of the cluster's jobs were not run. Give its nodes the code and data "
    "that this machine has, or start the command on one of them. If the difference is harmless, "
    "add ignore_changes=true, which in a study is run.ignore_changes=true"
)

Errors = dict[str, str]  # What went wrong with each job that failed, by the job's key.
_Failures = dict[str, Exception | None]  # Each job's exception by its key, or None for success.


def cores_for(settings: RunSettings) -> int:
    """Return how many cores a single run may use: `jobs`, or else all of them."""
    return settings.jobs or int(cpu_count())


def run_alone(
    settings: RunSettings,
    *,
    progress: bool = True,
    executor: Executor | None = None,
    command: str | None = None,
) -> Run:
    """Finish a single run in this process, and return it. An error in the run is raised.

    Args:
        settings: The run's settings.
        progress: Whether to show a progress bar.
        executor: An executor on which to play the episodes, in place of this machine's cores.
        command: The command line, which the run's summary records.
    """
    folder = prepared([settings])[0]
    job = Job.of_run(folder, command)
    if job.is_finished():
        say(f"Skipped: {folder.path} is already finished. restart=true runs it afresh.")
    else:
        cores = cores_for(settings)
        with generations_bar(settings, shown=progress) as watcher, compile_notice(settings, cores):
            job.do(watcher=watcher, cores=cores, executor=executor)
    return folder.open()


class Launcher:
    """A context manager that runs the jobs of a sweep, a tuning or a study.

    Args:
        composer: The composer of the user's configs.
        overrides: The overrides of any one job, which may configure Hydra's launcher.
        settings: The config that Hydra's callbacks receive for the whole multirun. It must have
            the key "output".
        workers: The number of local worker processes, or None to use `hydra.launcher.n_jobs`.
        progress: Whether to show a progress bar.
        tuning: Whether a sweeper plugin chooses the jobs. If not, such a plugin is refused.

    Attributes:
        root: The output folder.
        hydra: The Hydra multirun that the jobs belong to.
    """

    def __init__(
        self,
        composer: Composer,
        overrides: Sequence[str],
        settings: Mapping[str, Any],
        workers: int | None,
        *,
        progress: bool = True,
        tuning: bool = False,
    ) -> None:
        self.root = Path(settings["output"]).expanduser()
        self.hydra = Multirun(composer, overrides, settings, self.root)
        self._progress, self._launched = progress, 0
        sweeper = self.hydra.sweeper()
        if not tuning and "BasicSweeper" not in sweeper["_target_"]:
            raise UserError("hydra/sweeper can be changed only for `stepstones run -m`")
        self._batch_size = sweeper.get("max_batch_size")
        if self._batch_size is not None and self._batch_size < 1:
            raise UserError(f"hydra.sweeper.max_batch_size={self._batch_size} must be 1 or more")
        self._workers = 0  # Under the basic launcher, jobs run in this process.
        if self.hydra.joblib is not None:
            if workers and self.hydra.joblib["n_jobs"] not in (-1, workers):
                raise UserError("hydra.launcher.n_jobs and jobs are the same setting; give one")
            asked = workers or self.hydra.joblib["n_jobs"]
            if asked == 0:
                raise UserError("hydra.launcher.n_jobs=0 would run nothing")
            self._workers = max(1, cpu_count() + 1 + asked) if asked < 0 else asked

    @classmethod
    def for_runs(cls, composer: Composer, first: Planned, **options: bool) -> Self:
        """Return a launcher for a sweep or a tuning, configured from its first run."""
        settings = first.settings.model_dump(mode="json")
        return cls(composer, first.overrides, settings, first.settings.jobs, **options)

    def __enter__(self) -> Self:
        self._end_idle_workers()
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(self.hydra.announced())
        self._exits.callback(self._end_idle_workers)
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    def finish(self, runs: Sequence[Planned], description: str, command: str | None) -> Errors:
        """Create the runs' folders, finish the runs, and return each error by the run's folder."""
        folders = prepared([run.settings for run in runs])
        jobs = []
        for folder, run in zip(folders, runs, strict=True):
            folder.plan()
            jobs.append(Job.of_run(folder, command, run.overrides))
        if skipped := sum(job.is_finished() for job in jobs):
            say(
                f"Skipped: {skipped} of {len(jobs)} runs are already finished. "
                "restart=true runs them afresh."
            )
        return self.run(jobs, description)

    def run(self, jobs: Sequence[Job], description: str) -> Errors:
        """Do the unfinished jobs under one progress bar, and return each error by the job's key.

        A job that fails does not stop the others.
        """
        waiting, failures = [job for job in jobs if not job.is_finished()], _Failures()
        if not waiting:
            return {}
        size = self._batch_size or (len(waiting) if self.hydra.is_local else MAX_CLUSTER_BATCH)
        with self._markers() as markers:
            assignments = [
                Assignment(job, number, markers, self.hydra.is_local, job.setups())
                for number, job in enumerate(waiting, self._launched)
            ]
            self._launched += len(waiting)
            bar = jobs_bar(markers, len(jobs) - len(waiting), len(jobs), description)
            with bar if self._progress else contextlib.nullcontext():
                for start in range(0, len(waiting), size):
                    failures |= self._run_batch(assignments[start : start + size])
        return {key: str(failure) for key, failure in failures.items() if failure}

    @contextlib.contextmanager
    def _markers(self) -> Iterator[Path]:
        """Yield a temporary folder for progress markers.

        On a cluster it lies in the output folder, since that is all that the nodes share.
        """
        self.root.mkdir(parents=True, exist_ok=True)
        parent = None if self.hydra.is_local else self.root.absolute()
        with tempfile.TemporaryDirectory("", ".progress-", parent, True) as folder:
            yield Path(folder)

    def _run_batch(self, batch: Sequence[Assignment]) -> _Failures:
        """Run a batch of jobs. Any whose local worker fails its check runs in this process."""
        if self._must_run_here(batch):
            return self._run_here(batch)
        batch = self._with_checks(batch)
        failures = (
            self._run_in_workers(batch) if self.hydra.is_local else self._run_on_cluster(batch)
        )
        refused = [each for each in batch if isinstance(failures.get(each.job.key), MismatchError)]
        for difference in dict.fromkeys(str(failures[each.job.key]) for each in refused):
            if not self.hydra.is_local:
                raise UserError(_REFUSAL.format(difference=difference, count=len(refused)))
            warnings.warn(_FALLBACK.format(difference=difference), stacklevel=1)
        return failures | self._run_here(refused)

    def _must_run_here(self, batch: Sequence[Assignment]) -> bool:
        """Return True if the jobs must run in this process.

        Even with one worker, jobs run there if possible, so that a crash cannot end the sweep. Jobs
        that cannot be pickled raise a UserError if several workers or a cluster were asked for.
        """
        is_serial = self.hydra.is_local and self._workers <= 1
        if is_serial and (not self._workers or any(each.job.has_callbacks() for each in batch)):
            return True
        try:
            dumps(batch)
        except Exception as error:
            if not is_serial:
                raise UserError(
                    f"a class, function or callback cannot be sent to other processes: {error}. "
                    "Have it open files and connections only when it is used, or set jobs=1"
                ) from error
            return True
        return False

    def _with_checks(self, batch: Sequence[Assignment]) -> list[Assignment]:
        """Return the assignments with their `WorkerCheck`s, made once for each environment."""
        checks: dict[Hashable, WorkerCheck] = {}
        checked = []
        for assignment in batch:
            needed = {key: each for each in assignment.job.settings() if (key := check_key(each))}
            for key in needed.keys() - checks.keys():
                with compile_notice():
                    checks[key] = WorkerCheck.of(needed[key], is_local=self.hydra.is_local)
            checked.append(dataclasses.replace(assignment, checks=[checks[key] for key in needed]))
        return checked

    def _run_here(self, batch: Sequence[Assignment]) -> _Failures:
        return {each.job.key: self.hydra.run_here(each) for each in batch}

    def _run_in_workers(self, batch: Sequence[Assignment]) -> _Failures:
        """Run jobs in local workers. If one dies, each job in progress is retried alone."""
        failures = _Failures()

        def run(some: Sequence[Assignment]) -> None:
            failures.update(self._run_in_pool(some))

        def triage(lost: Sequence[Assignment]) -> tuple[list[Assignment], list[Assignment]]:
            waiting = [each for each in lost if not each.job.is_finished()]
            started = read_markers(batch[0].markers)
            suspects = [each for each in waiting if each.number in started] or waiting[:1]
            for each in suspects:
                say(f"A worker process died. Trying {each.job.key} again, on its own.")
            return suspects, [each for each in waiting if each not in suspects]

        def give_up(culprit: Assignment) -> None:
            culprit.job.note_failure(_DEAD_WORKER)
            failures[culprit.job.key] = JobError(_DEAD_WORKER)

        retrying_alone(batch, run, triage=triage, on_culprit=give_up)
        return failures

    def _run_in_pool(self, batch: Sequence[Assignment]) -> _Failures:
        arguments = dict(self.hydra.joblib or {}, n_jobs=self._workers)
        if arguments["batch_size"] == "auto":
            arguments["batch_size"] = 1
        if self._workers == 1:  # With n_jobs=1, joblib would run the jobs in this process.
            arguments |= {"n_jobs": 2, "pre_dispatch": 1}
        pool = Parallel(**arguments, initializer=start_worker, initargs=(os.getpid(),))
        do = self.hydra.job_function()
        with children_ignore_sigint():
            results = pool(delayed(do_in_worker)(bytes(dumps(each)), do) for each in batch)
        return dict(zip((each.job.key for each in batch), results, strict=True))

    def _run_on_cluster(self, batch: Sequence[Assignment]) -> _Failures:
        try:
            results = self.hydra.run_on_cluster(batch)
        except (OSError, UserError):
            raise
        except Exception as error:
            # A cluster's launcher raises at the first job that was cancelled or killed. The
            # others go on without it, so their folders are left alone.
            cause = (str(error).strip() or repr(error)).splitlines()[0]
            reason = f"not finished, though it may be queued; the launcher stopped with: {cause}"
            results = [None if each.job.is_finished() else JobError(reason) for each in batch]
        return dict(zip((each.job.key for each in batch), results, strict=True))

    def _end_idle_workers(self) -> None:
        """Shut down joblib's idle workers, which it would reuse with outdated code and folders."""
        if self._workers:
            get_reusable_executor(reuse=True).shutdown()
