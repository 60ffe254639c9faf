"""Resolves and checks every run of a sweep before any of them starts."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stepstones.config.composer import Composer
from stepstones.config.overrides import MAX_RUNS
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Environment, Task
from stepstones.errors import UserError
from stepstones.runs.folder import RunFolder
from stepstones.runs.preparation import new_loop, settings_from, task_for
from stepstones.search.callbacks import Callbacks
from stepstones.sweeps.notices import say

_NEVER_SWEPT = ("callbacks", "objectives", "reference")  # A list is a single value here.


class Planned(NamedTuple):
    """A run's settings, with the command-line overrides that produced them."""

    settings: RunSettings
    overrides: Sequence[str]


class Planner:
    """Turns configs into checked settings, and makes each distinct environment only once."""

    def __init__(self, composer: Composer) -> None:
        self._composer = composer
        self._envs: dict[str, Environment] = {}
        self._tasks: dict[int, Task] = {}
        self._checked: set[str] = set()

    def settings(self, config: dict[str, Any]) -> RunSettings:
        """Return a config's settings, after building its parts to check their compatibility."""
        resolved = functools.partial(
            settings_from, envs=self._envs, registry=self._composer.registry
        )
        config = self._composer.interpolated(
            config, lambda known: resolved(known).model_dump(mode="json")
        )
        settings = resolved(config)
        if (key := repr(config | {"seed": None})) not in self._checked:
            env = settings.env
            task = self._tasks[id(env)] = self._tasks.get(id(env)) or task_for(settings)
            new_loop(settings, task)
            Callbacks(settings.callbacks).close()
            self._checked.add(key)
        return settings


def plan_one(composer: Composer, values: Mapping[str, Any]) -> RunSettings:
    """Return the checked settings of one run, from the arguments of `stepstones.run`."""
    return Planner(composer).settings(composer.config_from_python(values))


def plan(composer: Composer, jobs: Sequence[Sequence[str]]) -> list[Planned]:
    """Return the distinct runs of a command line. `jobs` has a list of overrides for each."""
    planner = Planner(composer)
    return _distinct(Planned(planner.settings(composer.config(job)), job) for job in jobs)


def plan_from_python(composer: Composer, values: Mapping[str, Any]) -> list[Planned]:
    """Return the distinct runs that the arguments of `stepstones.sweep` ask for."""
    choices: dict[str, Any] = {}
    for key, value in values.items():
        is_swept = isinstance(value, list | range | np.ndarray) and key not in _NEVER_SWEPT
        choices[key] = value if is_swept else [value]
        if not len(choices[key]):
            raise UserError(f"{key}={value!r} has no values to sweep")
    if math.prod(map(len, choices.values())) > MAX_RUNS:
        raise UserError(f"a sweep may have 1 to {MAX_RUNS:,} runs")
    planner, combinations = Planner(composer), itertools.product(*choices.values())
    configs = (
        composer.config_from_python(dict(zip(choices, c, strict=True))) for c in combinations
    )
    return _distinct(Planned(planner.settings(config), ()) for config in configs)


def prepared(runs: Sequence[RunSettings]) -> list[RunFolder]:
    """Return each run's folder, after checking it or, with `restart`, moving its old run aside."""
    folders = [RunFolder(run.model_copy(update={"restart": False})) for run in runs]
    for run, folder in zip(runs, folders, strict=True):
        if not run.restart:
            folder.check()
    for run, folder in zip(runs, folders, strict=True):
        if run.restart and (place := folder.set_aside()):
            say(f"Starting afresh. The run that was there is now in {place}")
    return folders


def _distinct(runs: Iterable[Planned]) -> list[Planned]:
    """Return one run for each folder, sorted by seed so that an unfinished sweep is balanced.

    Of runs that share a folder, the longest is kept.
    """

    def reach(run: Planned) -> tuple[float, float]:
        return run.settings.generations, run.settings.ticks or math.inf

    by_folder: dict[Path, Planned] = {}
    differ_in_length = False
    for run in runs:
        folder = run.settings.folder
        known = by_folder.setdefault(folder, run)
        differ_in_length |= reach(known) != reach(run)
        by_folder[folder] = max(known, run, key=reach)
    if differ_in_length:
        say(
            "Runs that differ only in generations or ticks are one run, which goes as far as the "
            "longest. Its generations.csv has the shorter ones."
        )
    return sorted(by_folder.values(), key=lambda run: run.settings.seed)
