"""Tells the user why nothing seems to happen."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm


class _CompileNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not _CompileNotice.told and module.startswith("stepstones."):
            _CompileNotice.told = True
            message = "Compiling the simulation and networks. This happens once, within a minute."
            tqdm.write(message, file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """There is nothing to add."""


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once in a process, if our code has to be compiled."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield


def refresh_seconds() -> float:
    """How often to redraw a progress bar: seldom if it goes to a file."""
    return 0.2 if sys.stderr.isatty() else 10.0
