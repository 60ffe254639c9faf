"""Resolves and checks every run of a sweep before any of them starts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stepstones.config.composer import Composer
from stepstones.config.resolve import resolve
from stepstones.config.run_settings import RunSettings
from stepstones.contracts.settings import validated
from stepstones.runs.folder import RunFolder
from stepstones.search.loop import Search

_SEED = "++seed="


def check(settings: RunSettings) -> None:
    """Raise a ValueError if the parts refuse each other or the task."""
    Search(settings)
    RunFolder(settings).check()


def with_seed(settings: RunSettings, seed: Any) -> RunSettings:
    return validated(RunSettings, dict(settings) | {"seed": seed})


def plan(composer: Composer, jobs: Sequence[Sequence[str]]) -> list[RunSettings]:
    """The distinct runs, seed by seed, so that an unfinished sweep is still balanced."""
    by_setting: dict[tuple[str, ...], RunSettings | None] = {}
    runs: dict[Path, RunSettings] = {}
    for overrides in jobs:
        # Composing takes a tenth of a second, so runs that differ only in seed share the result.
        others = tuple(override for override in overrides if not override.startswith(_SEED))
        seeds = [override.removeprefix(_SEED) for override in overrides if override not in others]
        shared = by_setting.get(others)
        if shared is not None and seeds:
            settings = with_seed(shared, seeds[0])
        else:
            settings = resolve(composer.config(overrides))
            check(settings)
            raw = str(composer.compose(overrides)) if len(jobs) > 1 else ""
            by_setting[others] = None if "${seed}" in raw else settings
        # Of runs that differ only in how far they go, the longest covers the rest.
        known = runs.setdefault(settings.folder, settings)
        runs[settings.folder] = max(known, settings, key=lambda run: run.generations)
    return sorted(runs.values(), key=lambda run: run.seed)
