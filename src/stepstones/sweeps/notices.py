"""Tells the user why nothing seems to happen, and shortens the wait for a first compile."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Iterator

from tqdm import tqdm

from stepstones.config.run_settings import RunSettings
from stepstones.envs.compiled.cache import CACHE_MISS, CACHE_WAIT, cache_folder, listening
from stepstones.envs.compiled.notice import in_notebook, notice_file, telling_of_compiles
from stepstones.sweeps import rehearsals
from stepstones.sweeps.compilers import Compilers


@contextlib.contextmanager
def compile_notice(run: RunSettings | None = None, cores: int = 1) -> Iterator[None]:
    """Print a notice if a kernel has to be compiled in the block, and compile others beside it.

    Other processes start only once a kernel is found missing, and never with `jobs=1`. They end
    with the block.

    Args:
        run: The run that the block does, if it does one. Without it there is only the notice.
        cores: How many cores this process may use. In a sweep's worker that is 1, and the worker
            lends its core only while it waits for another's compile.
    """
    subject = f"the kernels for {run.algorithm.name} on {run.env.name}" if run else "kernels"
    with contextlib.ExitStack() as stack:
        stack.enter_context(telling_of_compiles(subject, say))
        if run is not None and run.jobs != 1:
            stack.enter_context(_compiling_side_by_side(run, cores))
        yield


@contextlib.contextmanager
def _compiling_side_by_side(run: RunSettings, cores: int) -> Iterator[None]:
    """The run itself first compiles its policy, then its simulation, and then its search.

    Other processes start from the other end. But a long simulation comes first of all, and the
    run's core goes to the search once it has to wait for that.
    """
    simulation = rehearsals.Rehearsal.of(rehearsals.simulation, run)
    queue = (
        dataclasses.replace(simulation, only_if_long=True),
        rehearsals.Rehearsal.of(rehearsals.back_to_front, run),
    )

    @functools.cache
    def start_once(event: str) -> None:
        if cache_folder():
            compilers.start(cores - 1 if event == CACHE_MISS else 1)

    with (
        Compilers(queue, shared=True) as compilers,
        listening(CACHE_MISS, lambda _: start_once(CACHE_MISS)),
        listening(CACHE_WAIT, lambda _: start_once(CACHE_WAIT)),
    ):
        yield


def refresh_seconds() -> float:
    """Return how often to redraw a progress bar: seldom if it goes to a file."""
    return 0.2 if sys.stderr.isatty() or in_notebook() else 10.0


def say(message: str) -> None:
    """Print a notice, above any progress bar."""
    tqdm.write(message, file=notice_file())
