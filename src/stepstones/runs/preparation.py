"""Builds a run's settings, task, parts and evaluator from its config."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from stepstones.config.resolve import resolve
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Environment, Evaluator, State, Task
from stepstones.contracts.settings import validated
from stepstones.errors import UserError, exit_as_error, refusals
from stepstones.registry import Registry
from stepstones.registry import registry as process_registry
from stepstones.runs import provenance
from stepstones.runs.champion import as_first_released, read_champion
from stepstones.search.evaluators.local import local_evaluator, task_of
from stepstones.search.evaluators.pool import PooledEvaluator
from stepstones.search.evaluators.worker import WorkerSpec
from stepstones.search.loop import Loop
from stepstones.search.parts import Parts, build_parts

_SECONDS_BEFORE_WORKERS = 1.5  # Unless `jobs` is set, a shorter run starts no workers.


def settings_from(
    config: Mapping[str, Any],
    envs: dict[str, Environment] | None = None,
    registry: Registry | None = None,
) -> RunSettings:
    """Return a config's complete and checked settings.

    If `init_from` is set, `init_digest` is filled in from that champion.

    Args:
        config: The values that the user chose, from a `Composer`.
        envs: A cache of completed environments, which several runs can share.
        registry: The composer's registry. By default, that of this process.
    """
    with exit_as_error():
        settings = resolve(config, {} if envs is None else envs, registry or process_registry())
    if settings.init_from is None:
        return settings
    return settings.model_copy(update={"init_digest": read_champion(settings.init_from).digest})


def with_seed(settings: RunSettings, seed: Any) -> RunSettings:
    """Return a copy of the settings with another seed, which is checked."""
    checked = validated(RunSettings, dict(settings) | {"seed": seed})
    return settings.model_copy(update={"seed": checked.seed})


def task_for(settings: RunSettings, stored: State | None = None) -> Task:
    """Return a run's task, with the first release's action scaling if its genomes need that.

    They need it if the checkpoint `stored` lacks `whole_range`, or the champion in `init_from`
    was evolved with that scaling.
    """
    if stored is not None and not stored.get("whole_range"):
        return as_first_released(task_of(settings.env))
    if settings.init_from is not None:
        return read_champion(settings.init_from).task_in(settings.env)
    return task_of(settings.env)


def parts_for(settings: RunSettings, task: Task) -> Parts:
    """Build a run's parts. With `init_from`, the algorithm starts from that champion."""
    parts = build_parts(settings, task)
    if settings.init_from is not None:
        genome = read_champion(settings.init_from).genome_for(parts.algorithm)
        with refusals():
            parts.algorithm.adopt(genome, exact=settings.init_exact)
    return parts


def evaluator_for(
    settings: RunSettings, task: Task, cores: int = 1, executor: Executor | None = None
) -> Evaluator:
    """Return the evaluator for a run on `cores` cores, or on `executor` if one is given.

    Compiled episodes are shared among threads, and episodes that step in Python among processes.
    """
    if executor is not None and task.bounds is not None:
        raise UserError(
            f"env {settings.env.label} scores a whole generation in one call, so an executor has "
            "nothing to share. Use it inside your function instead"
        )
    if executor is None and (cores == 1 or not settings.env.steps_in_python):
        return local_evaluator(settings.env, task, cores)
    algorithm = settings.entry("algorithm"), settings.algorithm, settings.population
    spec = WorkerSpec(
        settings.env, task, *algorithm, provenance.setups_for(settings), settings.front_settings
    )
    modules = (
        [*provenance.code_digests(settings)] if provenance.plays_foreign_code(settings) else None
    )
    pool_delay = 0 if settings.jobs else _SECONDS_BEFORE_WORKERS
    return PooledEvaluator(spec, cores, executor, pool_delay, modules)


def new_loop(settings: RunSettings, task: Task | None = None) -> Loop:
    """Build a run in memory, on one core. Raises a UserError if its parts are incompatible.

    Pass the run's `task` if you have it, to avoid making the environment again.
    """
    task = task or task_for(settings)
    return Loop(settings, parts_for(settings, task), evaluator_for(settings, task))
