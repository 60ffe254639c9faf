"""Tells the user that a long silence is the compiler's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from numba.core import event


def in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


def notice_file() -> TextIO:
    """Where bars and notices go. A notebook would show standard error as a failure, in red."""
    return sys.stdout if in_notebook() else sys.stderr


def _print(message: str) -> None:
    print(message, file=notice_file(), flush=True)


class _Listener(event.Listener):
    told = False

    def __init__(self, message: str, say: Callable[[str], None]) -> None:
        self._message, self._say = message, say

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not _Listener.told and module.startswith("stepstones."):
            _Listener.told = True
            self._say(self._message)

    def on_end(self, ended: Any) -> None:
        """There is nothing to add."""


@contextmanager
def telling_of_compiles(
    what: str = "the simulation", say: Callable[[str], None] = _print
) -> Iterator[None]:
    """Say so, once in a process, if our code has to be compiled."""
    listener = _Listener(f"Compiling {what}. This happens once, within a minute.", say)
    with event.install_listener("numba:compile", listener):
        yield
