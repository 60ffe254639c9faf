"""Takes a run from wherever its folder left off to its end."""

import contextlib
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from numba.core import event

from stepstones.config.run_settings import RunSettings
from stepstones.errors import describe
from stepstones.runs import files
from stepstones.runs.folder import CHECKPOINTS, RunFolder
from stepstones.search import holdout
from stepstones.search.loop import Search

Watcher = Callable[[Search], None]


def execute(
    settings: RunSettings,
    *,
    threads: int = 1,
    watcher: Watcher | None = None,
    command: str | None = None,
) -> None:
    """Run, resume or extend; do nothing if the run is finished. `watcher` sees each generation.

    Ctrl-C and SIGTERM leave a checkpoint and raise KeyboardInterrupt. An error is noted in the
    folder and raised again.
    """
    folder = RunFolder(settings)
    folder.check()
    if folder.is_finished():
        return
    with folder.locked():
        if folder.is_finished():
            return
        try:
            search = Search(settings, threads=threads)
            with contextlib.closing(search.evaluator):
                _Execution(folder, search, command).run(watcher)
        except files.NewerFormatError:
            raise
        except Exception as error:
            folder.log(traceback.format_exc())
            with contextlib.suppress(OSError):
                folder.write_summary("failed", None, error=describe(error))
            raise


class _Execution:
    def __init__(self, folder: RunFolder, search: Search, command: str | None) -> None:
        self.folder, self.search = folder, search
        self.record: dict[str, Any] = {"seconds": 0.0, "resumed_at": [], "command": command}

    def run(self, watcher: Watcher | None) -> None:
        folder, search = self.folder, self.search
        self._resume()
        folder.write_config()
        folder.write_summary("interrupted", search, **self.record)  # True if we are killed.
        search.prepare()
        saved_at = time.monotonic()
        while not search.done:
            with _deferred_interrupts() as interrupted:
                with self._timed():
                    search.step()
                due = time.monotonic() - saved_at >= search.settings.checkpoint_seconds
                if due or interrupted or search.done:
                    with self._timed():
                        folder.write_checkpoint(search, {"record": self.record})
                    folder.write_summary("interrupted", search, **self.record)
                    saved_at = time.monotonic()
            if watcher:
                watcher(search)
        self._finish()

    def _resume(self) -> None:
        folder, search = self.folder, self.search
        state, problems = folder.read_checkpoint()
        if state:
            with files.reading(folder.path / CHECKPOINTS[0]):
                search.restore(state["search"])
                resumed_at = (folder.summary() or state["record"])["resumed_at"]
                self.record["seconds"] = float(state["record"]["seconds"])
                self.record["resumed_at"] = [*resumed_at, search.generation]
            folder.write_generations(search)
        start = f"going on from generation {search.generation}" if state else "starting"
        for problem in problems:
            print(f"warning: {problem}; {start}", file=sys.stderr)
        folder.log("; ".join([*problems, start]))

    def _finish(self) -> None:
        folder, search = self.folder, self.search
        champion, score = holdout.choose_champion(search)
        folder.write_champion(search, champion.genomes[0])
        if search.map:
            folder.write_elites(search, search.map.elites(), corrected=False)
            if search.task.noisy:
                folder.write_elites(
                    search, holdout.corrected_elites(search, search.map), corrected=True
                )
        folder.write_summary(
            "finished",
            search,
            holdout_objective=score.objective,
            holdout_se=score.se,
            holdout_episodes=score.episodes,
            holdout_measures=score.measures,
            champion_size=search.algorithm.size(champion.genomes[0]),
            **self.record,
        )
        folder.log(f"finished after {search.generation} generations")

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Add to `seconds`, less the time that numba spends compiling or loading its cache."""
        compiling: list[float] = []
        start = time.perf_counter()
        with event.install_timer("numba:compiler_lock", compiling.append):
            yield
        self.record["seconds"] += time.perf_counter() - start - sum(compiling)


@contextlib.contextmanager
def _deferred_interrupts() -> Iterator[list[int]]:
    """Hold back the first Ctrl-C or SIGTERM until the block ends; a second one acts at once.

    A handler that somebody else installed, as a cluster's launcher does, is left in place.
    """
    received: list[int] = []

    def note(number: int, frame: FrameType | None) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    replaced = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                replaced[number] = signal.signal(number, note)
    try:
        yield received
    finally:
        for number, handler in replaced.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt
