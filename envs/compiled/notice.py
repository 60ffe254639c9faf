"""Prints a notice when a kernel has to be compiled, so that the wait does not look like a hang."""

import hashlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from stepstones.envs.compiled.cache import CACHE_MISS, cache_folder, listening

_QUIET_SECONDS = 90  # For this long, processes that share a cache do not repeat a notice.

_subjects: list[str] = []  # The subjects of the open `telling_of_compiles` blocks, outermost first.
_announced: set[str] = set()


def in_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    return type(sys.stdout).__module__.startswith("ipykernel")


def notice_file() -> TextIO:
    """Return the stream for progress bars and notices: standard error, except in a notebook.

    A notebook shows standard error as a failure, so there it is standard output.
    """
    return sys.stdout if in_notebook() else sys.stderr


def _print(message: str) -> None:
    print(message, file=notice_file(), flush=True)


def _should_announce(subject: str) -> bool:
    """Record a notice, and return False if this process, or lately another, has printed it."""
    if subject in _announced:
        return False
    _announced.add(subject)
    if folder := cache_folder():
        mark = folder / f"notice-{hashlib.sha256(subject.encode()).hexdigest()[:8]}"
        with suppress(OSError):
            if time.time() - mark.stat().st_mtime < _QUIET_SECONDS:
                return False
        with suppress(OSError):
            mark.touch()
    return True


@contextmanager
def telling_of_compiles(
    subject: str = "the simulation", say: Callable[[str], None] = _print
) -> Iterator[None]:
    """Print a notice, once, if a kernel has to be compiled in the block.

    Args:
        subject: What the notice says is being compiled. If blocks are nested, only the outermost
            one prints.
        say: The function that prints the notice.
    """

    def announce(function: object) -> None:
        if _subjects[0] == subject and _should_announce(subject):
            unsaved = "No cache can be written; set NUMBA_CACHE_DIR to keep the result."
            outlook = "This happens once, within a minute." if cache_folder() else unsaved
            say(f"Compiling {subject}. {outlook}")

    _subjects.append(subject)
    try:
        with listening(CACHE_MISS, announce):
            yield
    finally:
        _subjects.remove(subject)
