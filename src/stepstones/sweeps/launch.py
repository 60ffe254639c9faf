"""Runs jobs through the Hydra launcher that the user chose."""

import contextlib
import functools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor
from joblib.externals.loky.backend.reduction import dumps
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, open_dict, read_write
from tqdm import tqdm

from stepstones.config.composer import Composer, quoted
from stepstones.errors import UserError, describe
from stepstones.registry import registry
from stepstones.runs.provenance import put_entries
from stepstones.search.workers import Setup, leave_with
from stepstones.sweeps.notices import compile_notice, progress_file, refresh_seconds, say

_DEAD_WORKER = "its worker process died, as happens when memory runs out"


class Job(ABC):
    """Work that keeps its own results on disk, so that it can be repeated after any failure."""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def run(self) -> None:
        """Do what is left to do."""

    def setups(self) -> list[Setup]:
        """What a worker must call first. By default, to learn all that a script has registered."""
        own = [entry for entry in registry().of_this_process() if entry.kind != "callback"]
        return [functools.partial(put_entries, own)]

    @abstractmethod
    def is_finished(self) -> bool: ...

    @abstractmethod
    def progress(self) -> float | None:
        """From 0 to 1 if it has started and not ended, else None. It must be cheap."""

    @abstractmethod
    def stamp(self) -> float:
        """A number that changes whenever `is_finished` may have, and is cheap to get."""

    @abstractmethod
    def note_failure(self, message: str) -> None:
        """Record a failure that the job could not record itself."""


@dataclass(frozen=True)
class _Task:
    """The launcher's task function. It returns the job's error as text, or None."""

    jobs: Sequence[Job]
    setups: Sequence[Sequence[Setup]]  # For each job.
    parent: int

    def __call__(self, config: DictConfig) -> str | None:
        if os.getppid() == self.parent:
            leave_with(self.parent)
        try:
            for setup in self.setups[config.job] if os.getpid() != self.parent else ():
                setup()
            with compile_notice():
                self.jobs[config.job].run()
        except Exception as error:
            return describe(error)
        return None


def _require_sendable(task: _Task) -> None:
    try:
        dumps(task)
    except Exception as error:
        raise UserError(
            f"a class, function or callback cannot be sent to other processes: {error}. Have it "
            "open files and connections only when it is used, or set jobs=1"
        ) from error


class Launcher:
    """`overrides` may choose and set up Hydra's launcher; `workers` applies to joblib's."""

    def __init__(
        self,
        composer: Composer,
        overrides: Sequence[str],
        output: Path,
        workers: int | None,
        *,
        progress: bool = True,
    ) -> None:
        own = [override for override in overrides if override.lstrip("+~").startswith("hydra")]
        self._config = config = composer.compose(own, RunMode.MULTIRUN)
        self._context = HydraContext(composer.loader, Callbacks(config))
        if "BasicSweeper" not in config.hydra.sweeper._target_:
            raise UserError("only Hydra's basic sweeper is supported")
        self._local = "joblib" in config.hydra.launcher._target_
        with read_write(config.hydra), open_dict(config.hydra):
            config.hydra.sweep.dir = str(output.absolute())
            if self._local:
                chosen = config.hydra.launcher.n_jobs
                config.hydra.launcher.n_jobs = workers or (cpu_count() if chosen < 0 else chosen)
                config.hydra.launcher.batch_size = "1"
        self._output, self._progress = output, progress

    def run(self, jobs: Sequence[Job], description: str) -> dict[str, str]:
        """Run the unfinished jobs under one progress bar. Returns the errors, by job label."""
        waiting = [job for job in jobs if not job.is_finished()]
        errors: dict[str, str] = {}
        if not waiting:
            return errors
        bar = _progress_bar(waiting, len(jobs), description)
        with bar if self._progress else contextlib.nullcontext():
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

    def __enter__(self) -> Self:
        self.__exit__()
        return self

    def __exit__(self, *error: object) -> None:
        """End joblib's idle workers, which keep the code and the working folder they began with."""
        if self._local:
            get_reusable_executor(reuse=True).shutdown()

    def _launch_alone(self, job: Job) -> dict[str, str]:
        say(f"A worker process died. Trying {job.label} again, on its own.")
        try:
            return self._launch([job])
        except TerminatedWorkerError:
            job.note_failure(_DEAD_WORKER)
            return {job.label: _DEAD_WORKER}

    def _launch(self, jobs: Sequence[Job]) -> dict[str, str]:
        task = _Task(jobs, [job.setups() for job in jobs], os.getpid())
        if not self._local or self._config.hydra.launcher.n_jobs > 1:
            _require_sendable(task)
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=self._context, task_function=task, config=self._config
        )
        folder = f"hydra.sweep.dir={quoted(str(self._output.absolute()))}"
        overrides = [[f"+job={index}", folder] for index in range(len(jobs))]
        try:
            errors = [
                result.return_value for result in launcher.launch(overrides, initial_job_idx=0)
            ]
        except Exception as error:
            if self._local or isinstance(error, OSError):
                raise
            # A cluster's launcher raises at the first job that was cancelled or killed. The others
            # go on without it, so their folders are left alone.
            cause = (str(error).strip() or repr(error)).splitlines()[0]
            reason = f"not finished, though it may be queued; the launcher stopped with: {cause}"
            errors = [None if job.is_finished() else reason for job in jobs]
        return {job.label: error for job, error in zip(jobs, errors, strict=True) if error}


@contextlib.contextmanager
def _progress_bar(waiting: Sequence[Job], total: int, description: str) -> Iterator[None]:
    """Jobs may run on other machines, so a thread follows them through their files."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f}/{total} [{elapsed}<{remaining}]"
    bar = tqdm(
        desc=description,
        total=total,
        initial=total - len(waiting),
        bar_format=layout,
        smoothing=0,
        file=progress_file(),
    )
    stop = threading.Event()
    stamps = {index: job.stamp() for index, job in enumerate(waiting)}

    def update() -> None:
        under_way = 0.0
        for index, before in list(stamps.items()):
            job = waiting[index]
            stamps[index] = job.stamp()
            if stamps[index] != before and job.is_finished():
                del stamps[index]
            else:
                under_way += job.progress() or 0.0
        bar.n = total - len(stamps) + under_way
        bar.refresh()

    def follow() -> None:
        while not stop.wait(max(refresh_seconds(), 0.5, len(stamps) / 500)):
            update()

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        update()
        bar.close()
