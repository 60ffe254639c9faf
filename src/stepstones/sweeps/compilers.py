"""Runs rehearsals in background processes, which compiles their kernels into the shared cache.

`sweeps.rehearsals` says what a rehearsal is. Each process reads rehearsals from its standard input,
and answers each with one line. It exits as soon as that input closes, so it cannot outlive its
parent, however the parent ends.
"""

import collections
import contextlib
import hashlib
import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterable
from typing import IO, Any, NamedTuple, Self

import filelock
import numba
from joblib.externals.loky.backend.reduction import dumps, loads

from stepstones.envs.compiled.cache import CACHE_MISS, CACHE_WAIT, cache_folder, listening
from stepstones.envs.compiled.digest import functions_in
from stepstones.errors import UserError, describe
from stepstones.sweeps.rehearsals import Rehearsal

_LARGE_KERNEL = 80  # A kernel of this many functions compiles slower than a search.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Outcome(NamedTuple):
    """The result of a rehearsal."""

    kernels: list[str]  # The names of the kernels that were not in the cache.
    error: str | None = None
    is_refused: bool = False  # True if `error` only says that its parts are incompatible.
    is_postponed: bool = False  # True if it stopped to avoid waiting for another process.


class Compilers:
    """A queue of rehearsals, and the processes that run them. Leaving its `with` block kills those.

    A rehearsal that needs a kernel which another process is compiling goes to the back of the
    queue, once, so that no core waits while there is other work.

    Args:
        rehearsals: The rehearsals, in the order in which they should start.
        shared: Whether to skip any that another process, such as a sweep's worker, is running.

    Attributes:
        outcomes: A pair of each finished rehearsal and its `Outcome`.
    """

    def __init__(self, rehearsals: Iterable[Rehearsal], *, shared: bool = False) -> None:
        self._shared = shared
        self._waiting = collections.deque((rehearsal, False) for rehearsal in rehearsals)
        self._processes: list[subprocess.Popen[bytes]] = []
        self._threads: list[threading.Thread] = []
        self._lock, self._is_closed = threading.Lock(), False
        self.outcomes: list[tuple[Rehearsal, Outcome]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._processes:
                process.kill()
        self.wait()

    def start(self, count: int) -> None:
        """Start `count` more processes, or fewer if fewer rehearsals are waiting."""
        for _ in range(min(count, len(self._waiting))):
            self._threads.append(threading.Thread(target=self._feed_process, daemon=True))
            self._threads[-1].start()

    def wait(self) -> None:
        """Wait until the queue is empty and every process has ended."""
        for thread in self._threads:
            thread.join()

    def _feed_process(self) -> None:
        """Send rehearsals to one process until the queue is empty. This is a thread's target."""
        process = None
        with contextlib.ExitStack() as stack, contextlib.suppress(IndexError):
            while not self._is_closed:
                rehearsal, may_wait = self._waiting.popleft()
                try:
                    with _claim(rehearsal) if self._shared else contextlib.nullcontext():
                        message = bytes(dumps((rehearsal, may_wait)))
                        if process is None or process.poll() is not None:
                            process = self._new_process(stack)
                        outcome = _ask(process, message)
                except filelock.Timeout:
                    continue
                except Exception as error:  # The run will compile what it needs by itself.
                    outcome = Outcome([], describe(error))
                self.outcomes.append((rehearsal, outcome))
                if outcome.is_postponed:
                    self._waiting.append((rehearsal, True))

    def _new_process(self, stack: contextlib.ExitStack) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise OSError("compiling was stopped")
            process = subprocess.Popen(
                [sys.executable, *["-O"] * sys.flags.optimize, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"NUMBA_CACHE_DIR": str(numba.config.CACHE_DIR)},
                start_new_session=True,  # Only the parent handles Ctrl-C.
            )
            self._processes.append(process)
        stack.enter_context(contextlib.suppress(OSError))  # Its pipe may be broken by then.
        stack.enter_context(process)
        stack.callback(process.kill)
        return process


def _claim(rehearsal: Rehearsal) -> contextlib.AbstractContextManager[Any]:
    """Return a lock on a rehearsal. Entering it raises Timeout if another process holds it."""
    if folder := cache_folder():
        name = hashlib.sha256(rehearsal.name.encode()).hexdigest()[:16]
        return filelock.FileLock(folder / f"rehearsal-{name}.lock", blocking=False)
    return contextlib.nullcontext()


def _ask(process: subprocess.Popen[bytes], message: bytes) -> Outcome:
    """Send a serialised rehearsal to a process, and wait for its outcome."""
    assert process.stdin and process.stdout
    process.stdin.write(message.hex().encode() + b"\n")
    process.stdin.flush()
    if answer := process.stdout.readline():
        return Outcome(*json.loads(answer))
    raise OSError(f"a compiling process ended with code {process.wait()}")


class _Abandoned(BaseException):
    """A signal that ends a rehearsal early.

    It is not an `Exception`, because numba would report that as a typing error.
    """

    def __init__(self, *, is_postponed: bool) -> None:
        self.is_postponed = is_postponed


def serve() -> None:
    """Run the rehearsals that arrive on standard input. This is a compiling process's main loop."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Keep a plugin's prints out of the answers.
    messages = queue.SimpleQueue[str]()
    threading.Thread(target=_read_until_closed, args=(sys.stdin, messages), daemon=True).start()
    while True:
        print(json.dumps(_rehearse(bytes.fromhex(messages.get()))), file=answers, flush=True)


def _read_until_closed(source: IO[str], messages: queue.SimpleQueue[str]) -> None:
    for line in source:
        messages.put(line)
    os._exit(0)


def _rehearse(message: bytes) -> Outcome:
    """Run one serialised rehearsal, and return which kernels it had to compile."""
    kernels: list[str] = []

    def on_miss(function: Any) -> None:
        if function.__module__ != Rehearsal.__module__:
            if rehearsal.only_if_large and not kernels and functions_in(function) < _LARGE_KERNEL:
                raise _Abandoned(is_postponed=False)
            kernels.append(f"{function.__module__}.{function.__name__}")

    def on_wait(function: Any) -> None:
        if not may_wait:
            raise _Abandoned(is_postponed=True)

    try:
        rehearsal, may_wait = loads(message)
        with listening(CACHE_MISS, on_miss), listening(CACHE_WAIT, on_wait):
            rehearsal()
    except _Abandoned as abandoned:
        return Outcome(kernels, is_postponed=abandoned.is_postponed)
    except UserError as error:
        return Outcome(kernels, describe(error), is_refused=True)
    except Exception as error:
        return Outcome(kernels, describe(error))
    return Outcome(kernels)
