"""All that launching needs of Hydra: its settings, callbacks, launchers and sweepers.

Nothing else under `sweeps/`, `studies/` or `commands/` imports Hydra.
"""

import contextlib
import copy
import logging
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, configure_log, run_job
from hydra.types import HydraContext, RunMode
from joblib.externals.loky.backend.reduction import dumps, loads
from omegaconf import DictConfig, OmegaConf, open_dict

from stepstones.config.composer import Composer
from stepstones.config.hydra_internals import Callbacks, error_of, launching_with
from stepstones.config.interpolation import escaped
from stepstones.config.overrides import is_for_hydra
from stepstones.errors import UserError, describe
from stepstones.sweeps.assignment import Assignment
from stepstones.sweeps.job import Job

# Takes the overrides of each trial of a batch, and returns each one's score or error.
Score = Callable[[Sequence[Sequence[str]]], Sequence[float | UserError]]

_log = logging.getLogger(__name__)


class Mode(NamedTuple):
    """What Hydra's own settings make of a command line.

    Attributes:
        multirun: Whether it is a sweep, by `-m` or by `hydra.mode`.
        is_tuning: Whether a sweeper plugin, such as Optuna's, chooses the runs.
        params: The entries of `hydra.sweeper.params`, as overrides.
    """

    multirun: bool
    is_tuning: bool
    params: list[str]


def mode_of(composer: Composer, typed: Sequence[str], *, multirun: bool) -> Mode:
    """Return the mode of a command with the overrides `typed`. `multirun` is its flag `-m`."""
    parsed = composer.parse(typed, multirun=True)
    fixed = [str(each.input_line) for each in parsed if not each.is_sweep_override()]
    overrides = composer.expand([*fixed, *filter(is_for_hydra, typed)], multirun=False)[0]
    hydra = composer.compose(composer.structural(overrides)).hydra
    if multirun and hydra.mode == RunMode.RUN and any("hydra.mode" in each for each in typed):
        raise UserError("hydra.mode=RUN cannot go with -m")
    multirun = multirun or hydra.mode == RunMode.MULTIRUN
    params = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    return Mode(multirun, multirun and "BasicSweeper" not in hydra.sweeper._target_, params)


def as_single_run(composer: Composer, job: Job, work: Callable[[], object]) -> None:
    """Call `work`, which does a run's job, with the callbacks and logging of Hydra's own `run`."""
    assert job.run is not None
    master = composer.compose_for_hydra(job.overrides)
    config, name = _job_config(master, job, job.run.path, RunMode.RUN), composer.config_name
    with composer.hydra.active():
        context = HydraContext(composer.loader, _callbacks_of(config))
        configure_log(config.hydra.hydra_logging, config.hydra.verbose)
        context.callbacks.on_run_start(config=config, config_name=name)
        result = run_job(lambda _: work(), config, "hydra.run.dir", None, context)
        context.callbacks.on_run_end(config=config, config_name=name, job_return=result)
    if result.status != JobStatus.COMPLETED:
        raise error_of(result)


class Multirun:
    """One multirun, as Hydra's callbacks and plugins see it.

    Args:
        composer: The user's configs.
        overrides: Any one job's overrides, which may choose and set up the launcher and sweeper.
        settings: What callbacks are told of the multirun as a whole.
        root: The folder that it fills.

    Attributes:
        joblib: The arguments of `joblib.Parallel` if the launcher is joblib's, and otherwise None.
        is_local: False if the launcher sends jobs to a cluster, as all but joblib and basic may.
    """

    def __init__(
        self, composer: Composer, overrides: Sequence[str], settings: Mapping[str, Any], root: Path
    ) -> None:
        self._composer, self._root = composer, root
        master = composer.compose_for_hydra(overrides)
        self._config = _config(master, settings, (), root, root, RunMode.MULTIRUN)
        launcher = self._config.hydra.launcher
        with composer.hydra.active():
            self._callbacks = _callbacks_of(self._config)
            self.joblib = _joblib_arguments(launcher) if "joblib" in launcher._target_ else None
        self.is_local = self.joblib is not None or "BasicLauncher" in launcher._target_

    @contextlib.contextmanager
    def announced(self) -> Iterator[None]:
        """Tell the callbacks when the block starts and ends."""
        config, name = self._config, self._composer.config_name
        with self._composer.hydra.active():
            configure_log(config.hydra.hydra_logging, config.hydra.verbose)
            self._callbacks.on_multirun_start(config=config, config_name=name)
        try:
            yield
        finally:
            with self._composer.hydra.active():
                self._callbacks.on_multirun_end(config=config, config_name=name)

    def sweeper(self) -> dict[str, Any]:
        """Return the settings under `hydra.sweeper`, as plain values."""
        values = OmegaConf.to_container(self._config.hydra.sweeper, enum_to_str=True)
        return cast(dict[str, Any], values)

    def set_sweeper(self, key: str, value: object) -> None:
        """Change the setting with a dotted key under `hydra.sweeper`."""
        with open_dict(self._config.hydra.sweeper):
            OmegaConf.update(self._config.hydra.sweeper, key, value, merge=False)

    def job_function(self) -> Callable[[Assignment], Exception | None]:
        """Return a function that does a job as a Hydra job, in whichever process calls it.

        The job gets Hydra's callbacks, logging and environment variables. The function returns
        the job's error, or None.
        """
        with self._composer.hydra.active(with_store=False):
            return _JobFunction(self._config, self._callbacks, self._root, Singleton.get_state())

    def run_here(self, assignment: Assignment) -> Exception | None:
        """Do a job as a Hydra job in this process. Returns its error, or None."""
        with self._composer.hydra.active():
            return _JobFunction(self._config, self._callbacks, self._root, None)(assignment)

    def run_on_cluster(self, assignments: Sequence[Assignment]) -> list[Exception | None]:
        """Hand jobs with consecutive numbers to the launcher plugin. Returns each one's error."""
        batch, first = _Batch(assignments, self._root), assignments[0].number
        with self._composer.hydra.active(with_store=False):
            context = HydraContext(cast(ConfigLoader, batch), self._callbacks)
            launcher = Plugins.instance().instantiate_launcher(context, batch, self._config)
            results = launcher.launch([[f"job={each.number}"] for each in assignments], first)
        return list(map(_failure_of, results))

    def tune(self, arguments: Sequence[str], score: Score) -> None:
        """Run the sweeper plugin on `arguments`. Each batch of its trials goes to `score`."""
        trials = _Trials(self._composer, score)
        context = HydraContext(cast(ConfigLoader, trials), self._callbacks)
        with self._composer.hydra.active(), launching_with(trials):
            sweeper = Plugins.instance().instantiate_sweeper(
                hydra_context=context, task_function=trials, config=self._config
            )
            sweeper.sweep(arguments=list(arguments))


@dataclass(frozen=True)
class _JobFunction:
    """See `Multirun.job_function`. `state` is Hydra's globals, for a process that lacks them."""

    master: DictConfig
    callbacks: Callbacks
    root: Path
    state: Any

    def __call__(self, assignment: Assignment) -> Exception | None:
        if self.state is not None:
            Singleton.set_state(self.state)
        config = _job_config(self.master, assignment.job, self.root, RunMode.MULTIRUN)
        job = config.hydra.job
        job.num, job.id = assignment.number, f"{job.name}_{assignment.number}"
        _log.info("#%d : %s", assignment.number, assignment.job.key)
        context = HydraContext(cast(ConfigLoader, None), self.callbacks)
        folder_keys = "hydra.sweep.dir", "hydra.sweep.subdir"
        return _failure_of(run_job(lambda _: assignment.do(), config, *folder_keys, context))


class _Batch:
    """A launcher plugin's config loader and task function, for jobs that it knows by number.

    A launcher sends both along with every job. The jobs of a batch are much alike, so compressed
    together they add little.
    """

    def __init__(self, assignments: Sequence[Assignment], root: Path) -> None:
        self._root = root
        self._packed = zlib.compress(dumps({each.number: each for each in assignments}))

    def load_sweep_config(self, master: DictConfig, overrides: Sequence[str]) -> DictConfig:
        job = self._assignment(int(overrides[0].removeprefix("job="))).job
        return _job_config(master, job, self._root, RunMode.MULTIRUN)

    def __call__(self, config: DictConfig) -> dict[str, Any] | None:
        assignment = self._assignment(HydraConfig.get().job.num)
        assignment.prepare_worker()
        return assignment.do()

    def _assignment(self, number: int) -> Assignment:
        return cast(Assignment, loads(zlib.decompress(self._packed))[number])


@dataclass(frozen=True)
class _Trials:
    """A sweeper plugin's config loader, task function and launcher. It only passes trials on."""

    composer: Composer
    score: Score

    def get_group_options(self, *arguments: Any, **options: Any) -> list[str]:
        """List a config group, for `glob(...)`."""
        return self.composer.loader.get_group_options(*arguments, **options)

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: Sequence[str]
    ) -> DictConfig:
        """Accept a trial that the sweeper wants validated. `score` checks it before any work."""
        return master_config

    def __call__(self, config: DictConfig) -> None:
        raise UserError("this sweeper plugin runs its trials itself, without a launcher")

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> list[JobReturn]:
        results = []
        for overrides, score in zip(job_overrides, self.score(job_overrides), strict=True):
            status = JobStatus.FAILED if isinstance(score, UserError) else JobStatus.COMPLETED
            results.append(JobReturn(overrides=list(overrides), status=status))
            results[-1].return_value = score
        return results


def _job_config(master: DictConfig, job: Job, root: Path, mode: RunMode) -> DictConfig:
    """Return what callbacks are told of a job: its run's settings, or else only its key."""
    if job.run is None:
        return _config(master, {"job": job.key}, (), root, root, mode)
    settings = job.run.settings.model_dump(mode="json")
    return _config(master, settings, job.overrides, job.run.path, root, mode)


def _config(
    master: DictConfig,
    settings: Mapping[str, Any],
    overrides: Sequence[str],
    folder: Path,
    root: Path,
    mode: RunMode,
) -> DictConfig:
    """Return `settings` with the `hydra` node of `master`, made true for work in `folder`."""
    config = DictConfig(escaped(settings))
    config.hydra = copy.deepcopy(master.hydra)
    hydra = config.hydra
    OmegaConf.set_readonly(hydra, None)  # Hydra freezes a node that `${hydra:...}` has read.
    typed = [each.removeprefix("++") for each in overrides if not is_for_hydra(each)]
    naming, pairs = hydra.job.config.override_dirname, (each.split("=", 1) for each in typed)
    names = sorted(naming.kv_sep.join(pair) for pair in pairs if pair[0] not in naming.exclude_keys)
    with open_dict(hydra):
        hydra.mode, hydra.output_subdir = mode, None
        hydra.run.dir = escaped(str(folder.absolute()))
        hydra.sweep.dir = escaped(str(root.absolute()))
        hydra.sweep.subdir = escaped(os.path.relpath(folder, root))
        hydra.overrides.task = escaped(typed)
        hydra.job.override_dirname = escaped(naming.item_sep.join(names))
    OmegaConf.set_struct(config, True)
    return config


def _joblib_arguments(launcher: DictConfig) -> dict[str, Any]:
    """Return the settings of Hydra's joblib launcher, which keeps some numbers as text."""
    arguments = {str(key): value for key, value in launcher.items() if key != "_target_"}
    for key in ("pre_dispatch", "batch_size", "max_nbytes"):
        if str(arguments.get(key)).isdecimal():
            arguments[key] = int(arguments[key])
    return arguments | {"backend": "loky"}


def _callbacks_of(config: DictConfig) -> Callbacks:
    try:
        return Callbacks(config)
    except Exception as error:
        raise UserError(f"hydra.callbacks cannot be made: {describe(error)}") from error


def _failure_of(result: JobReturn) -> Exception | None:
    return None if result.status == JobStatus.COMPLETED else cast(Exception, error_of(result))
