"""Lets Ctrl-C wait for the end of a generation."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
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
