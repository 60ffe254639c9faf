"""Our jobs as Hydra's: each gets its true config, callbacks, logging and environment variables."""

import copy
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import JobReturn, JobStatus, configure_log, run_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from stepstones.config.composer import Composer
from stepstones.config.hydra_internals import Callbacks, error_of
from stepstones.config.interpolation import escaped
from stepstones.config.overrides import is_for_hydra
from stepstones.errors import UserError, describe
from stepstones.processes import exit_when_parent_dies
from stepstones.sweeps.job import Described, Job
from stepstones.sweeps.notices import compile_notice


class JobError(UserError):
    """A job's error as text, which unlike the error itself can always come back from a worker."""


def job_config(master: DictConfig, job: Described, root: Path, mode: RunMode) -> DictConfig:
    """A job's resolved settings, with the `hydra` node of `master` made true for it."""
    config = DictConfig(escaped(job.config))
    config.hydra = copy.deepcopy(master.hydra)
    hydra, folder = config.hydra, (job.folder or root).absolute()
    OmegaConf.set_readonly(hydra, None)  # Hydra freezes a node that `${hydra:...}` has read.
    with open_dict(hydra):
        hydra.mode, hydra.output_subdir, hydra.run.dir = mode, None, escaped(str(folder))
        hydra.sweep.dir = escaped(str(root.absolute()))
        hydra.sweep.subdir = escaped(os.path.relpath(folder, root))
        own = [override for override in job.overrides if not is_for_hydra(override)]
        hydra.overrides.task = escaped(own)
        naming, pairs = hydra.job.config.override_dirname, (each.split("=", 1) for each in own)
        names = sorted(naming.kv_sep.join(p) for p in pairs if p[0] not in naming.exclude_keys)
        hydra.job.override_dirname = escaped(naming.item_sep.join(names))
    OmegaConf.set_struct(config, True)
    return config


def callbacks_of(config: DictConfig) -> Callbacks:
    try:
        return Callbacks(config)
    except Exception as error:
        raise UserError(f"hydra.callbacks cannot be made: {describe(error)}") from error


def run_single(
    composer: Composer, master: DictConfig, job: Described, work: Callable[[], Any]
) -> None:
    """Do one run's work as Hydra's own `run` would."""
    config = job_config(master, job, job.folder or Path(), RunMode.RUN)
    with composer.hydra.active():
        context = HydraContext(composer.loader, callbacks_of(config))
        configure_log(config.hydra.hydra_logging, config.hydra.verbose)
        context.callbacks.on_run_start(config=config, config_name=composer.config_name)
        result = run_job(lambda _: work(), config, "hydra.run.dir", None, context)
        context.callbacks.on_run_end(
            config=config, config_name=composer.config_name, job_return=result
        )
    if result.status != JobStatus.COMPLETED:
        raise error_of(result)


class Ticket(str):
    """A job, dressed as the one override that a launcher hands on for it.

    A launcher sends its task function along with every job, so that must not hold them all.
    """

    job: Job
    setups: Sequence[Callable[[], object]]

    @classmethod
    def of(cls, job: Job) -> Self:
        ticket = cls(job.label)
        ticket.job, ticket.setups = job, job.setups()
        return ticket


class Dispatcher:
    """Both a launcher's config loader and its task function: it runs the job that it last loaded.

    Args:
        root: The sweep's folder.
        is_local: Whether jobs run in this process or its children. A cluster's launcher ends a
            job with `sys.exit`, to have it requeued.
    """

    def __init__(self, root: Path, *, is_local: bool) -> None:
        self._root, self._is_local, self._parent = root, is_local, os.getpid()

    def context(self, callbacks: Callbacks) -> HydraContext:
        return HydraContext(cast(ConfigLoader, self), callbacks)

    def ticket_for(self, overrides: Sequence[str]) -> Ticket:
        return cast(Ticket, overrides[0])

    def load_sweep_config(self, master: DictConfig, overrides: Sequence[str]) -> DictConfig:
        if self._is_local and os.getpid() != self._parent:
            exit_when_parent_dies(self._parent)
        self._ticket = self.ticket_for(overrides)
        return job_config(master, self._ticket.job.described(), self._root, RunMode.MULTIRUN)

    def __call__(self, config: DictConfig) -> Any:
        ticket = vars(self).pop("_ticket")
        try:
            for setup in ticket.setups if os.getpid() != self._parent else ():
                setup()
            with compile_notice():
                return ticket.job.run()
        except SystemExit as error:
            if not self._is_local:
                raise
            ticket.job.note_failure(message := f"it called sys.exit({error.code!r})")
            raise JobError(message) from error
        except Exception as error:
            raise JobError(describe(error)) from error


def failure_of(result: JobReturn) -> str | None:
    return None if result.status == JobStatus.COMPLETED else str(error_of(result))
