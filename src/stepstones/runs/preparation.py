"""From a config to a loop that is ready to run."""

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
from stepstones.search.evaluators.worker import Brief
from stepstones.search.loop import Loop
from stepstones.search.parts import Parts, build_parts

_SECONDS_BEFORE_WORKERS = 1.5  # Unless `jobs` is set, a shorter run starts none.


def settings_from(
    config: Mapping[str, Any],
    envs: dict[str, Environment] | None = None,
    registry: Registry | None = None,
) -> RunSettings:
    """Return complete, checked settings. With `init_from`, they have the digest of its genome.

    Args:
        config: What somebody chose, from a `Composer`.
        envs: A cache of completed environments, for runs to share.
        registry: That composer's registry. By default, this process's.
    """
    with exit_as_error():
        settings = resolve(config, {} if envs is None else envs, registry or process_registry())
    if settings.init_from is None:
        return settings
    return settings.model_copy(update={"init_digest": read_champion(settings.init_from).digest})


def with_seed(settings: RunSettings, seed: Any) -> RunSettings:
    """Return the same settings and parts, with another seed."""
    checked = validated(RunSettings, dict(settings) | {"seed": seed})
    return settings.model_copy(update={"seed": checked.seed})


def task_for(settings: RunSettings, stored: State | None = None) -> Task:
    """Return a run's task, migrated if its genomes come from the first release.

    They do if its `init_from` did, or if `stored`, its checkpoint, lacks `whole_range`.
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
    """Return an evaluator with threads for compiled episodes, and processes for stepped ones."""
    if executor is not None and task.bounds is not None:
        raise UserError(
            f"env {settings.env.label} scores a whole generation in one call, so an executor has "
            "nothing to share. Use it inside your function instead"
        )
    if executor is None and (cores == 1 or not settings.env.steps_in_python):
        return local_evaluator(settings.env, task, cores)
    algorithm = settings.entry("algorithm"), settings.algorithm, settings.population
    brief = Brief(
        settings.env, task, *algorithm, provenance.setups_for(settings), settings.front_settings
    )
    modules = (
        [*provenance.code_marks(settings)] if provenance.plays_foreign_code(settings) else None
    )
    patience = 0 if settings.jobs else _SECONDS_BEFORE_WORKERS
    return PooledEvaluator(brief, cores, executor, patience, modules)


def new_loop(settings: RunSettings, task: Task | None = None) -> Loop:
    """Build a run in memory, on one core. Raises a UserError if its parts refuse each other.

    `task` saves making the environment again, for a caller who has it.
    """
    task = task or task_for(settings)
    return Loop(settings, parts_for(settings, task), evaluator_for(settings, task))
