"""From a config to a loop that is ready to run, with the champion that `init_from` names."""

from collections.abc import Mapping
from typing import Any

from stepstones.config.resolve import resolve
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Evaluator
from stepstones.contracts.settings import validated
from stepstones.errors import refusals
from stepstones.runs.champion import read_champion
from stepstones.search.evaluation import LocalEvaluator, task_of
from stepstones.search.loop import Loop


def settings_from(config: Mapping[str, Any]) -> RunSettings:
    """Resolved settings, which with `init_from` include the digest of its genome."""
    settings = resolve(config)
    if settings.init_from is None:
        return settings
    return settings.model_copy(update={"init_digest": read_champion(settings.init_from).digest})


def with_seed(settings: RunSettings, seed: Any) -> RunSettings:
    return validated(RunSettings, dict(settings) | {"seed": seed})


def evaluator_for(settings: RunSettings, cores: int = 1) -> Evaluator:
    return LocalEvaluator(settings.env, task_of(settings.env), threads=cores)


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
