"""Tells the user why nothing seems to happen."""

import sys
from contextlib import AbstractContextManager

from tqdm import tqdm

from stepstones.envs.compiled.notice import in_notebook, notice_file, telling_of_compiles


def compile_notice() -> AbstractContextManager[None]:
    """Say so, once, if our code has to be compiled."""
    return telling_of_compiles("the simulation and networks", say)


def refresh_seconds() -> float:
    """How often to redraw a progress bar: seldom if it goes to a file."""
    return 0.2 if sys.stderr.isatty() or in_notebook() else 10.0


def say(message: str) -> None:
    """Print a notice, above any progress bar."""
    tqdm.write(message, file=notice_file())
