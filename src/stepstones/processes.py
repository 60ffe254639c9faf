"""Signals, and the life and death of worker processes."""

import contextlib
import multiprocessing.resource_tracker
import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from types import FrameType
from typing import TypeVar

Work = TypeVar("Work")
ProcessId = tuple[str, int]

_INTERPRETER = uuid.uuid4().hex  # A forked process has the same, with another process id.
_WATCHER = "parent watcher"  # The name of the thread of `exit_when_parent_dies`.


def this_process() -> ProcessId:
    """Return what tells this process from every other, on any machine."""
    return _INTERPRETER, os.getpid()


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Hold back the first Ctrl-C or SIGTERM until the block ends. A second one acts at once.

    A handler that other code installed, as a cluster's launcher does, is left in place.

    Yields:
        A list of the signals received so far.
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


@contextlib.contextmanager
def children_ignore_sigint() -> Iterator[None]:
    """Keep Ctrl-C from the processes that the block starts, even while they import.

    They inherit this thread's blocked signals. Another thread takes the signal in its place, and
    Python raises KeyboardInterrupt in the main one all the same.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from joblib.externals.loky.backend import resource_tracker

    for tracker in (resource_tracker, multiprocessing.resource_tracker):
        tracker.ensure_running()  # Starting one unblocks the signal.
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        done.set()


def start_worker(parent: int) -> None:
    """Initialise a worker process. It leaves Ctrl-C to `parent`, and never outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_when_parent_dies(parent)


def exit_when_parent_dies(parent: int) -> None:
    """End this process once the one with the id `parent` is gone. An orphan would hold locks."""

    def watch() -> None:
        _wait_for_death_of(parent)
        os._exit(1)

    if all(thread.name != _WATCHER for thread in threading.enumerate()):
        threading.Thread(target=watch, name=_WATCHER, daemon=True).start()


def _wait_for_death_of(parent: int) -> None:
    if sys.platform == "win32":  # There, an orphan keeps its parent's id.
        import _winapi

        with contextlib.suppress(OSError):  # It is gone already.
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.1)


def retrying_alone(
    work: Sequence[Work],
    run: Callable[[Sequence[Work]], object],
    *,
    triage: Callable[[Sequence[Work]], tuple[Sequence[Work], Sequence[Work]]],
    on_culprit: Callable[[Work], object],
) -> None:
    """Run pieces of work on a pool, and if a worker dies, find the piece that kills it.

    One dead worker ends the whole pool, so each piece that may be to blame is tried by itself.

    Args:
        work: The pieces.
        run: Runs some pieces and keeps their results. It raises a `BrokenExecutor` if a worker
            dies, and starts new workers when it is next called.
        triage: Takes the pieces of a call that failed so. Of the unfinished ones, it returns those
            that may be to blame, at least one if there are any, and the rest.
        on_culprit: Is called with each piece whose worker dies again when it runs alone.
    """
    while work:
        try:
            run(work)
            return
        except BrokenExecutor:
            suspects, work = triage(work)
        for suspect in suspects:
            try:
                run([suspect])
                continue
            except BrokenExecutor:
                pass
            on_culprit(suspect)
