"""One progress bar over many jobs."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from stepstones.envs.compiled.notice import notice_file
from stepstones.sweeps.job import Job
from stepstones.sweeps.notices import refresh_seconds


@contextlib.contextmanager
def progress_bar(waiting: Sequence[Job], total: int, description: str) -> Iterator[None]:
    """Jobs may run on other machines, so a thread follows them through their files."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f}/{total} [{elapsed}<{remaining}]"
    bar = tqdm(
        desc=description,
        total=total,
        initial=total - len(waiting),
        bar_format=layout,
        smoothing=0,
        file=notice_file(),
    )
    stop = threading.Event()
    stamps = {index: job.stamp() for index, job in enumerate(waiting)}

    def update() -> None:
        under_way = 0.0
        for index, before in list(stamps.items()):
            job = waiting[index]
            stamps[index] = job.stamp()
            if stamps[index] != before and job.is_finished():
                del stamps[index]
            else:
                under_way += job.progress() or 0.0
        bar.n = total - len(stamps) + under_way
        bar.refresh()

    def follow() -> None:
        while not stop.wait(max(refresh_seconds(), 0.5, len(stamps) / 500)):
            update()

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        update()
        bar.close()
