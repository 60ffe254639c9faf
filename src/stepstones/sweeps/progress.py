"""Progress bars: one over a single run's generations, and one over many jobs."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm import tqdm

from stepstones.config.run_settings import RunSettings
from stepstones.envs.compiled.notice import notice_file
from stepstones.runs.execution import Search
from stepstones.sweeps.notices import refresh_seconds

_QUIET_SECONDS = 0.5  # A run that ends sooner shows no bar.
_MARK_SECONDS = 0.5  # The least time between two reports of one job.
_FINISHED = 100  # Per cent.


class Marker:
    """An empty file named `JOB.PERCENT`, through which a job in any process reports its progress.

    The progress bar only lists the folder. It opens no file, since Windows cannot replace or
    delete an open one. A failure to update the marker is ignored.

    Args:
        folder: The folder for the markers of all jobs.
        number: The job's number.
    """

    def __init__(self, folder: Path, number: int) -> None:
        self._folder, self._number = folder, number
        self._path: Path | None = None
        self._marked_at = -_MARK_SECONDS

    def __call__(self, share: float) -> None:
        """Report that a share of the job, from 0 to 1, is done."""
        if time.monotonic() - self._marked_at >= _MARK_SECONDS:
            self._marked_at = time.monotonic()
            self._rename(min(max(int(100 * share), 0), _FINISHED - 1))

    def finish(self) -> None:
        self._rename(_FINISHED)

    def remove(self) -> None:
        """Delete the marker, after its job has failed."""
        with contextlib.suppress(OSError):
            if self._path:
                self._path.unlink()

    def _rename(self, percent: int) -> None:
        path = self._folder / f"{self._number}.{percent}"
        with contextlib.suppress(OSError):
            if self._path is None:
                path.touch()
            elif self._path != path:
                self._path.replace(path)
            self._path = path


def read_markers(folder: Path) -> dict[int, float]:
    """Return the share done of each job that has started and not failed, by its number."""
    shares: dict[int, float] = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208
            number, _, percent = name.partition(".")
            if number.isdecimal() and percent.isdecimal():  # A retried job has two markers.
                shares[int(number)] = max(int(percent) / _FINISHED, shares.get(int(number), 0))
    return shares


@contextlib.contextmanager
def jobs_bar(markers: Path, finished: int, total: int, description: str) -> Iterator[None]:
    """Show one progress bar for many jobs during the block. A thread keeps it up to date.

    Args:
        markers: The folder of the jobs' `Marker`s.
        finished: The number of jobs that were finished earlier, and so have no marker.
        total: The number of all jobs, including those.
        description: The text in front of the bar.
    """
    bar = tqdm(
        desc=description,
        total=total,
        initial=finished,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {n:.1f}/{total} [{elapsed}<{remaining}]",
        smoothing=0,
        file=notice_file(),
    )
    stop = threading.Event()

    def update() -> None:
        bar.n = finished + sum(read_markers(markers).values())
        bar.refresh()

    def follow() -> None:
        while not stop.wait(max(refresh_seconds(), _MARK_SECONDS)):
            update()

    thread = threading.Thread(target=follow, name="progress bar", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        update()
        bar.close()


@contextlib.contextmanager
def generations_bar(settings: RunSettings, *, shown: bool) -> Iterator[Callable[[Search], None]]:
    """Show a progress bar for one run, and yield the function to call after each generation."""
    bar = tqdm(
        desc=f"{settings.env.name} {settings.algorithm.name} {settings.variant.name}",
        total=settings.generations,
        unit="gen",
        disable=not shown,
        delay=_QUIET_SECONDS,
        leave=False,
        mininterval=refresh_seconds(),
        file=notice_file(),
    )

    def watch(search: Search) -> None:
        bar.update(search.generation - bar.n)
        if search.done and bar.format_dict["elapsed"] > _QUIET_SECONDS:
            bar.set_postfix_str("testing the champion")

    with bar:
        yield watch
