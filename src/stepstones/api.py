"""`stepstones.run`: one run, from Python."""

from typing import Any

from stepstones.config.composer import Composer
from stepstones.config.resolve import resolve
from stepstones.runs.stored import Run
from stepstones.sweeps.plan import check
from stepstones.sweeps.single import run_here


def run(*, progress: bool = True, config_dir: str | None = None, **settings: Any) -> Run:
    """Run, resume or extend one run, as `stepstones run` does, and return it.

    `env`, `algorithm` and `variant` are names, or dicts of a name and settings, such as
    `env={"name": "keepaway_3v2", "rules": "strict"}`. Dotted keys work too.

    Raises:
        ValueError: before any work, if a setting is wrong.
    """
    resolved = resolve(Composer(config_dir).config_from_python(settings))
    check(resolved)
    return run_here(resolved, progress=progress)
