"""Handles signals, and starts, ends and retries worker processes."""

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

_INTERPRETER = uuid.uuid4().hex  # A forked process shares this, but has its own process id.
_WATCHER = "parent watcher"  # The name of the thread of `exit_when_parent_dies`.


def this_process() -> ProcessId:
    """Return an id for this process that is unique across machines."""
    return _INTERPRETER, os.getpid()


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Delay the first Ctrl-C or SIGTERM until the block ends, and then raise KeyboardInterrupt.

    A second signal interrupts at once. A handler that other code has installed, as a cluster's
    launcher does, is left in place.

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
    """Block SIGINT in the processes that the block starts, even while they are still importing.

    They inherit this thread's signal mask. A spare thread receives the signal instead, so Python
    still raises KeyboardInterrupt in this process's main thread.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from joblib.externals.loky.backend import resource_tracker

    for tracker in (resource_tracker, multiprocessing.resource_tracker):
        tracker.ensure_running()  # Start them first, since that unblocks the signal.
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        done.set()


def start_worker(parent: int) -> None:
    """Make a new worker process ignore Ctrl-C, and exit when the process `parent` dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_when_parent_dies(parent)


def exit_when_parent_dies(parent: int) -> None:
    """Start a thread that ends this process when the process with the id `parent` dies.

    An orphaned worker would otherwise keep its locks on run folders.
    """

    def watch() -> None:
        _wait_for_death_of(parent)
        os._exit(1)

    if all(thread.name != _WATCHER for thread in threading.enumerate()):
        threading.Thread(target=watch, name=_WATCHER, daemon=True).start()


def _wait_for_death_of(parent: int) -> None:
    if sys.platform == "win32":  # On Windows, `getppid` does not change when the parent dies.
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
    """Run work items on a process pool, and if a worker dies, find the item that kills it.

    One dead worker breaks the whole pool, so each suspect item is then run again by itself.

    Args:
        work: The items.
        run: Runs some items and stores their results. It must raise a `BrokenExecutor` if a worker
            dies, and start new workers when it is next called.
        triage: Is given the items of a call that broke the pool. It splits the unfinished ones
            into suspects and the rest, with at least one suspect if any item is unfinished.
        on_culprit: Is called with each item whose worker dies again when it runs alone.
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
