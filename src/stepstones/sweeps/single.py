"""One run in this process, with a progress bar."""

from joblib import cpu_count
from tqdm import tqdm

from stepstones.config.run_settings import RunSettings
from stepstones.runs.execution import execute
from stepstones.runs.stored import Run
from stepstones.search.loop import Search
from stepstones.sweeps.notices import compile_notice, refresh_seconds

_QUIET_SECONDS = 0.5  # Quicker runs show no bar.


def run_here(settings: RunSettings, *, progress: bool = True, command: str | None = None) -> Run:
    label = f"{settings.env.name} {settings.algorithm.name} {settings.variant.name}"
    bar = tqdm(
        desc=label,
        total=settings.generations,
        unit="gen",
        disable=not progress,
        delay=_QUIET_SECONDS,
        leave=False,
        mininterval=refresh_seconds(),
    )

    def watch(search: Search) -> None:
        bar.update(search.generation - bar.n)
        if search.done and bar.format_dict["elapsed"] > _QUIET_SECONDS:
            bar.set_postfix_str("testing the champion")

    with bar, compile_notice():
        execute(settings, threads=settings.jobs or cpu_count(), watcher=watch, command=command)
    return Run(settings.folder)
