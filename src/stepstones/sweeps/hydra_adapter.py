"""Connects jobs to Hydra's settings, callbacks, launchers and sweepers.

No other module in `sweeps/`, `studies/` or `commands/` imports Hydra.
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
    """Whether a command line asks for a single run, a sweep or a tuning.

    Attributes:
        multirun: True for a sweep or a tuning, as `-m` or `hydra.mode` asks.
        is_tuning: True if a sweeper plugin, such as Optuna's, chooses the runs.
        params: The entries of `hydra.sweeper.params`, as overrides.
    """

    multirun: bool
    is_tuning: bool
    params: list[str]


def mode_of(composer: Composer, typed: Sequence[str], *, multirun: bool) -> Mode:
    """Return the `Mode` of a command, from its overrides `typed` and its flag `-m`."""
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
    """Call `work`, which does this job, with the callbacks and logging of a single Hydra run."""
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
    """A Hydra multirun, with its config, callbacks, launcher and sweeper.

    Args:
        composer: The composer of the user's configs.
        overrides: The overrides of any one job, which may configure the launcher and the sweeper.
        settings: The config that Hydra's callbacks receive for the multirun as a whole.
        root: The output folder.

    Attributes:
        joblib: The arguments for `joblib.Parallel` if the launcher is joblib's, and otherwise None.
        is_local: True for the joblib and basic launchers. Any other is taken to use a cluster.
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
        """Call the callbacks' `on_multirun_start` before the block, and `on_multirun_end` after."""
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
        """Set the value of a dotted key under `hydra.sweeper`."""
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
        """Do a job as a Hydra job in this process, and return its error or None."""
        with self._composer.hydra.active():
            return _JobFunction(self._config, self._callbacks, self._root, None)(assignment)

    def run_on_cluster(self, assignments: Sequence[Assignment]) -> list[Exception | None]:
        """Send consecutively numbered jobs to the launcher, and return each one's error or None."""
        batch, first = _Batch(assignments, self._root), assignments[0].number
        with self._composer.hydra.active(with_store=False):
            context = HydraContext(cast(ConfigLoader, batch), self._callbacks)
            launcher = Plugins.instance().instantiate_launcher(context, batch, self._config)
            results = launcher.launch([[f"job={each.number}"] for each in assignments], first)
        return list(map(_failure_of, results))

    def tune(self, arguments: Sequence[str], score: Score) -> None:
        """Run the sweeper plugin on `arguments`, calling `score` for each batch of its trials."""
        trials = _Trials(self._composer, score)
        context = HydraContext(cast(ConfigLoader, trials), self._callbacks)
        with self._composer.hydra.active(), launching_with(trials):
            sweeper = Plugins.instance().instantiate_sweeper(
                hydra_context=context, task_function=trials, config=self._config
            )
            sweeper.sweep(arguments=list(arguments))


@dataclass(frozen=True)
class _JobFunction:
    """A picklable function that does an assignment as a Hydra job, and returns its error or None.

    `state` holds Hydra's singletons for a worker process, and is None in the calling process.
    """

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
    """A batch of jobs that acts as a launcher plugin's config loader and task function.

    The launcher identifies a job only by its number, and sends this whole object with every job.
    The jobs are much alike, so the object stays small when they are compressed together.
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
    """A stand-in for a sweeper plugin's config loader, task function and launcher.

    It passes each batch of trials to `score`, and returns the scores as Hydra's job results.
    """

    composer: Composer
    score: Score

    def get_group_options(self, *arguments: Any, **options: Any) -> list[str]:
        """Return the options of a config group, which Hydra needs for `glob(...)`."""
        return self.composer.loader.get_group_options(*arguments, **options)

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: Sequence[str]
    ) -> DictConfig:
        """Accept any trial that the sweeper asks to validate, since `score` checks it later."""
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
    """Return the config that Hydra's callbacks get for a job: its run's settings, or its key."""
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
    """Return `settings` as a Hydra config for a job that works in `folder`, below `root`.

    Its `hydra` node is that of `master`, with this job's folders, mode and overrides.
    """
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
    """Return the arguments for `joblib.Parallel`, from the settings of Hydra's joblib launcher."""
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
