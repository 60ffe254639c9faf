"""One run in this process, with a progress bar."""

from concurrent.futures import Executor

from joblib import cpu_count
from tqdm import tqdm

from stepstones.config.run_settings import RunSettings
from stepstones.envs.compiled.notice import notice_file
from stepstones.runs.execution import Search, execute
from stepstones.runs.stored import Run
from stepstones.sweeps.notices import compile_notice, refresh_seconds, say
from stepstones.sweeps.plan import prepared

_QUIET_SECONDS = 0.5  # Quicker runs show no bar.


def cores_for(settings: RunSettings) -> int:
    """How many cores a run may use when it is the only one."""
    return settings.jobs or int(cpu_count())


def run_here(
    settings: RunSettings,
    *,
    progress: bool = True,
    executor: Executor | None = None,
    command: str | None = None,
) -> Run:
    folder = prepared([settings])[0]
    if folder.is_finished():
        say(f"Skipped: {folder.path} is already finished. restart=true runs it afresh.")
        return folder.open()
    bar = tqdm(
        desc=f"{settings.env.name} {settings.algorithm.name} {settings.variant.name}",
        total=settings.generations,
        unit="gen",
        disable=not progress,
        delay=_QUIET_SECONDS,
        leave=False,
        mininterval=refresh_seconds(),
        file=notice_file(),
    )

    def watch(search: Search) -> None:
        bar.update(search.generation - bar.n)
        if search.done and bar.format_dict["elapsed"] > _QUIET_SECONDS:
            bar.set_postfix_str("testing the champion")

    with bar, compile_notice():
        execute(
            folder, cores=cores_for(settings), executor=executor, watcher=watch, command=command
        )
    return folder.open()
