"""What runs in another process when a run's episodes are shared out."""

import contextlib
import dataclasses
import multiprocessing.resource_tracker
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.util import Finalize
from typing import Any

import numpy as np
from joblib.externals.loky.backend import resource_tracker
from joblib.externals.loky.backend.reduction import dumps, loads
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Environment, PartSettings, State, Task
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, describe
from stepstones.networks.stored import new_encoding
from stepstones.search.evaluation import LocalEvaluator

Setup = Callable[[], object]


class UnsendableError(UserError):
    """A run's environment or algorithm cannot be rebuilt in another process."""


@dataclasses.dataclass(frozen=True)
class Brief:
    """All that a process needs to play a run's genomes."""

    env: Environment
    task: Task
    algorithm: PartSettings
    population: int
    setups: Sequence[Setup]

    def sealed(self) -> bytes:
        """As bytes, which any executor can send, though they may hold a script's classes."""
        try:
            return bytes(dumps(self))
        except Exception as error:
            raise _unsendable(error) from error


# The evaluators of the last run to be played here that no thread is using, by that run's token.
_idle: dict[str, list[tuple[LocalEvaluator, Encoding[Any]]]] = defaultdict(list)
_lock = threading.Lock()


def play_share(
    token: str, brief: bytes, genomes: State, seeds: NDArray[np.int64], serial: int
) -> Played:
    """Play packed genomes. `serial` keeps an executor from answering a call with an older one."""
    for other in set(_idle) - {token}:
        release(other)
    with _lock:
        evaluator, encoding = _idle[token].pop() if _idle[token] else _rebuilt(token, brief)
    try:
        return evaluator.play(encoding, encoding.unpack(genomes), seeds)
    finally:
        with _lock:
            _idle[token].append((evaluator, encoding))


def release(token: str) -> None:
    """Close the environments that this process keeps for a run."""
    with _lock:
        for evaluator, _ in _idle.pop(token, ()):
            evaluator.close()


def start_worker(parent: int) -> None:
    """Ctrl-C is the parent's to handle: it lets the generation finish, and saves."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    leave_with(parent)


@contextlib.contextmanager
def deaf_children() -> Iterator[None]:
    """Processes started in the block never get Ctrl-C, not even while they import.

    They inherit this thread's blocked signals. Another thread takes the signal in its place, and
    Python raises KeyboardInterrupt in the main one all the same.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    for tracker in (resource_tracker, multiprocessing.resource_tracker):
        tracker.ensure_running()  # Starting one unblocks the signal.
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        done.set()


def leave_with(parent: int) -> None:
    """End this worker if its parent is killed; it would go on unseen, and hold any lock."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    if all(thread.name != "orphan watch" for thread in threading.enumerate()):
        threading.Thread(target=watch, name="orphan watch", daemon=True).start()


def _rebuilt(token: str, sealed: bytes) -> tuple[LocalEvaluator, Encoding[Any]]:
    try:
        brief: Brief = loads(sealed)
        for setup in brief.setups:
            setup()
        encoding = new_encoding(brief.algorithm, brief.task, brief.population)
    except Exception as error:
        raise _unsendable(error) from error
    Finalize(None, release, (token,), exitpriority=0)
    return LocalEvaluator(brief.env, brief.task), encoding


def _unsendable(cause: Exception) -> UnsendableError:
    return UnsendableError(
        f"the environment or algorithm cannot be sent to another process ({describe(cause)})"
    )
