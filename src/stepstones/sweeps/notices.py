"""Tells the user why nothing seems to happen."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from numba.core import event
from tqdm import tqdm


class _CompileNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not _CompileNotice.told and module.startswith("stepstones."):
            _CompileNotice.told = True
            message = "Compiling the simulation and networks. This happens once, within a minute."
            say(message)

    def on_end(self, ended: Any) -> None:
        """There is nothing to add."""


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once in a process, if our code has to be compiled."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield


def refresh_seconds() -> float:
    """How often to redraw a progress bar: seldom if it goes to a file."""
    return 0.2 if sys.stderr.isatty() or _in_notebook() else 10.0


def progress_file() -> TextIO:
    """Where bars and notices go. A notebook would show standard error as a failure, in red."""
    return sys.stdout if _in_notebook() else sys.stderr


def say(message: str) -> None:
    """Print a notice, above any progress bar."""
    tqdm.write(message, file=progress_file())


def _in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")
