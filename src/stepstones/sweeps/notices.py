"""Tells the user when kernels are being compiled, and speeds that up with extra processes."""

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
    """Print a notice if the block has to compile a kernel, and compile the run's others meanwhile.

    The extra processes start only once a kernel is found to be missing, and never with `jobs=1`.
    They are killed when the block ends.

    Args:
        run: The settings of the run that the block does. With None, only the notice is printed.
        cores: How many cores this process may use. A sweep's worker has 1, and starts an extra
            process only while it waits for another worker to compile a kernel.
    """
    subject = f"the kernels for {run.algorithm.name} on {run.env.name}" if run else "kernels"
    with contextlib.ExitStack() as stack:
        stack.enter_context(telling_of_compiles(subject, say))
        if run is not None and run.jobs != 1:
            stack.enter_context(_compiling_in_parallel(run, cores))
        yield


@contextlib.contextmanager
def _compiling_in_parallel(run: RunSettings, cores: int) -> Iterator[None]:
    """Compile a run's kernels in extra processes, once the block finds one missing.

    The run compiles its policy, then its simulation, and then its search. The extra processes work
    in the reverse order, so that they duplicate no work. A large simulation is the exception: it
    takes longest, so it starts first. While the run waits for it, one more process uses its core.
    """
    simulation = rehearsals.Rehearsal.of(rehearsals.simulation, run)
    queue = (
        dataclasses.replace(simulation, only_if_large=True),
        rehearsals.Rehearsal.of(rehearsals.in_reverse_order, run),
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
    """Return the seconds between redraws of a progress bar, which are many if it goes to a file."""
    return 0.2 if sys.stderr.isatty() or in_notebook() else 10.0


def say(message: str) -> None:
    """Print a notice, above any progress bar."""
    tqdm.write(message, file=notice_file())
