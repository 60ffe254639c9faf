"""Resolves and checks every run of a sweep before any of them starts."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stepstones.config.composer import MAX_RUNS, Composer
from stepstones.config.run_settings import RunSettings
from stepstones.errors import UserError
from stepstones.runs.execution import check
from stepstones.runs.folder import RunFolder
from stepstones.runs.preparation import settings_from, with_seed
from stepstones.sweeps.notices import say

_SEED = "++seed="


def plan_one(composer: Composer, values: Mapping[str, Any]) -> RunSettings:
    """The checked settings of one run, from the arguments of `stepstones.run`."""
    return _checked(composer.config_from_python(values))


def plan(composer: Composer, jobs: Sequence[Sequence[str]]) -> list[RunSettings]:
    """The distinct runs of a command line, from each one's overrides."""
    by_setting: dict[tuple[str, ...], RunSettings | None] = {}
    runs = []
    for overrides in jobs:
        # Composing takes a tenth of a second, so runs that differ only in seed share the result.
        others = tuple(override for override in overrides if not override.startswith(_SEED))
        seeds = [override.removeprefix(_SEED) for override in overrides if override not in others]
        shared = by_setting.get(others)
        if shared is not None and seeds:
            runs.append(with_seed(shared, seeds[0]))
        else:
            runs.append(_checked(composer.config(overrides)))
            raw = str(composer.compose(overrides)) if len(jobs) > 1 else ""
            by_setting[others] = None if "${seed}" in raw else runs[-1]
    return _distinct(runs)


def plan_from_python(composer: Composer, values: Mapping[str, Any]) -> list[RunSettings]:
    """The distinct runs that the arguments of `stepstones.sweep` ask for."""
    choices: dict[str, Sequence[Any]] = {}
    for key, value in values.items():
        is_swept = isinstance(value, list | range | np.ndarray) and key != "callbacks"
        choices[key] = value if is_swept else [value]
        if not len(choices[key]):
            raise UserError(f"{key}={value!r} has no values to sweep")
    if math.prod(map(len, choices.values())) > MAX_RUNS:
        raise UserError(f"a sweep may have 1 to {MAX_RUNS:,} runs")
    seeds, runs = choices.pop("seed", None), []
    for combination in itertools.product(*choices.values()):
        settings = plan_one(composer, dict(zip(choices, combination, strict=True)))
        runs += [settings] if seeds is None else [with_seed(settings, seed) for seed in seeds]
    return _distinct(runs)


def prepared(runs: Sequence[RunSettings]) -> list[RunFolder]:
    """The runs' folders, once all are checked and those that are to restart are set aside."""
    folders = [RunFolder(run.model_copy(update={"restart": False})) for run in runs]
    for run, folder in zip(runs, folders, strict=True):
        if not run.restart:
            folder.check()
    for run, folder in zip(runs, folders, strict=True):
        if run.restart and (place := folder.set_aside()):
            say(f"Starting afresh. The run that was there is now in {place}")
    return folders


def _checked(config: Mapping[str, Any]) -> RunSettings:
    settings = settings_from(config)
    check(settings)
    return settings


def _distinct(runs: Iterable[RunSettings]) -> list[RunSettings]:
    """Seed by seed, so that an unfinished sweep is still balanced."""
    by_folder: dict[Path, RunSettings] = {}
    for settings in runs:
        # Of runs that differ only in how far they go, the longest covers the rest.
        known = by_folder.setdefault(settings.folder, settings)
        by_folder[settings.folder] = max(known, settings, key=lambda run: run.generations)
    return sorted(by_folder.values(), key=lambda run: run.seed)
