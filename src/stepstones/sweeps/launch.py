"""Runs jobs: one alone in this process, or many through the launcher that the user chose."""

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

MOST_AT_ONCE = 1000  # On a cluster. By default, Slurm refuses an array of over 1,001 tasks.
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
_Failures = dict[str, Exception | None]  # The same as errors, with None for a job that did not.


def cores_for(settings: RunSettings) -> int:
    """Return how many cores a run may use when it is the only one."""
    return settings.jobs or int(cpu_count())


def run_alone(
    settings: RunSettings,
    *,
    progress: bool = True,
    executor: Executor | None = None,
    command: str | None = None,
) -> Run:
    """Finish one run in this process, on all the cores that it may use. Its errors are raised.

    Args:
        settings: The run's.
        progress: Whether to show a progress bar.
        executor: Where to play its episodes, if not on those cores.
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
    """Runs lists of jobs for a sweep, a tuning or a study. Use it in a `with` block.

    Args:
        composer: The user's configs.
        overrides: Any one job's overrides, which may choose and set up Hydra's launcher.
        settings: What Hydra's callbacks are told of the whole. It has the key "output".
        workers: How many processes to use on this machine. By default, as the launcher says.
        progress: Whether to show a progress bar.
        tuning: Whether a sweeper plugin will choose the jobs. If not, any such plugin is refused.

    Attributes:
        root: The folder that the jobs fill.
        hydra: The multirun that the jobs belong to.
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
        """Return the launcher of a sweep or a tuning, whose first run stands for the whole."""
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
        """Announce runs in their folders, and finish them. Errors are keyed by folder."""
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
        """Do the unfinished jobs, under one progress bar. A job that fails stops no other."""
        waiting, failures = [job for job in jobs if not job.is_finished()], _Failures()
        if not waiting:
            return {}
        size = self._batch_size or (len(waiting) if self.hydra.is_local else MOST_AT_ONCE)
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
        """Yield a folder for progress reports. A cluster's nodes can reach only the output."""
        self.root.mkdir(parents=True, exist_ok=True)
        parent = None if self.hydra.is_local else self.root.absolute()
        with tempfile.TemporaryDirectory("", ".progress-", parent, True) as folder:
            yield Path(folder)

    def _run_batch(self, batch: Sequence[Assignment]) -> _Failures:
        if self._stays_here(batch):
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

    def _stays_here(self, batch: Sequence[Assignment]) -> bool:
        """Return True if the jobs are for this process. Refuses those that cannot go elsewhere.

        Even one job at a time goes to a worker if it can, so that it cannot end the whole sweep.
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
        """Play probes here, once for each distinct environment, for the workers to match."""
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
        """If a worker dies, each job that was under way is tried again alone."""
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
        if self._workers == 1:  # For one job at a time joblib would use this process.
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
        """joblib would use them again, with the code and working folder that they began with."""
        if self._workers:
            get_reusable_executor(reuse=True).shutdown()
