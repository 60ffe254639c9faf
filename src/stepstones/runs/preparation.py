"""From a config to a loop that is ready to run, with the champion that `init_from` names."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from stepstones.config.resolve import resolve
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Environment, Evaluator
from stepstones.contracts.settings import validated
from stepstones.errors import refusals
from stepstones.runs.champion import read_champion
from stepstones.runs.provenance import setups_for
from stepstones.search.evaluation import LocalEvaluator, task_of
from stepstones.search.loop import Loop
from stepstones.search.sharing import SharedEvaluator
from stepstones.search.workers import Brief

_SECONDS_BEFORE_WORKERS = 1.5  # Unless `jobs` is set, a shorter run starts none.


def settings_from(
    config: Mapping[str, Any], envs: dict[str, Environment] | None = None
) -> RunSettings:
    """Resolved settings, which with `init_from` include the digest of its genome."""
    settings = resolve(config, envs)
    if settings.init_from is None:
        return settings
    return settings.model_copy(update={"init_digest": read_champion(settings.init_from).digest})


def with_seed(settings: RunSettings, seed: Any) -> RunSettings:
    return validated(RunSettings, dict(settings) | {"seed": seed})


def evaluator_for(
    settings: RunSettings,
    cores: int = 1,
    executor: Executor | None = None,
    *,
    whole_range: bool = True,
) -> Evaluator:
    """Threads for compiled episodes, and processes for those that step in Python.

    Without `whole_range`, or from a champion without it, outputs mean what they did in 0.1.0.
    """
    if settings.init_from is not None:
        whole_range &= read_champion(settings.init_from).task.interface.whole_range
    env, task = settings.env, task_of(settings.env, whole_range=whole_range)
    if executor is None and (cores == 1 or not env.steps_in_python):
        return LocalEvaluator(env, task, threads=cores)
    brief = Brief(env, task, settings.algorithm, settings.population, setups_for(settings))
    return SharedEvaluator(brief, cores, executor, 0 if settings.jobs else _SECONDS_BEFORE_WORKERS)


def new_loop(settings: RunSettings) -> Loop:
    """A run in memory, on one core. Raises a UserError if its parts refuse each other."""
    loop = Loop(settings, evaluator_for(settings))
    adopt_champion(loop)
    return loop


def adopt_champion(loop: Loop) -> None:
    """Have the algorithm start from the champion of `init_from`, if there is one."""
    if loop.settings.init_from is not None:
        genome = read_champion(loop.settings.init_from).genome_for(loop.algorithm)
        with refusals():
            loop.algorithm.adopt(genome, exact=loop.settings.init_exact)
