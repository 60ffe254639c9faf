"""Tells the user that a long silence is the compiler's."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from numba.core import event

from stepstones.envs.compiled.cache import cache_folder

_SAID_FOR = 90  # Seconds, during which other processes with the same cache do not say it again.


def in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


def notice_file() -> TextIO:
    """Where bars and notices go. A notebook would show standard error as a failure, in red."""
    return sys.stdout if in_notebook() else sys.stderr


def _print(message: str) -> None:
    print(message, file=notice_file(), flush=True)


def _was_just_said() -> bool:
    """If not, it notes that it is being said now."""
    if folder := cache_folder():
        with suppress(OSError):
            if time.time() - (folder / "notice").stat().st_mtime < _SAID_FOR:
                return True
        with suppress(OSError):
            (folder / "notice").touch()
    return False


class _Listener(event.Listener):
    told = False

    def __init__(self, message: str, say: Callable[[str], None]) -> None:
        self._message, self._say = message, say

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not _Listener.told and module.startswith("stepstones."):
            _Listener.told = True
            if not _was_just_said():
                self._say(self._message)

    def on_end(self, ended: Any) -> None:
        """There is nothing to add."""


@contextmanager
def telling_of_compiles(
    what: str = "the simulation", say: Callable[[str], None] = _print
) -> Iterator[None]:
    """Say so, once, if our code has to be compiled."""
    listener = _Listener(f"Compiling {what}. This happens once, within a minute.", say)
    with event.install_listener("numba:compile", listener):
        yield
