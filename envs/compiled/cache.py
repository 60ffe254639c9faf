"""The disk cache of our compiled functions. It does not affect numba's cache of other code.

An *entry* is one function compiled for one signature and one kind of processor. Its files are named
after the function and a digest of everything that decides its machine code, never after a path or a
line number. So any number of installations, versions and processors can share a folder, and no
entry is ever stale.
"""

import contextlib
import functools
import gc
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import filelock
import llvmlite
import numba
import numpy as np
from numba.core import event, sigutils
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.misc.appdirs import AppDirs

from stepstones.envs.compiled.digest import NoDigestError, digest_of, plugin_digest
from stepstones.envs.compiled.overloads import link_only
from stepstones.envs.compiled.sources import source_of

# Events for numba's listeners. Their data is the Python function.
CACHE_MISS = "stepstones:cache_miss"  # It is not in the cache yet, and will be put there.
CACHE_WAIT = "stepstones:cache_wait"  # Another process is compiling it, and this one waits.

_LOCK_TIMEOUT = 300  # Seconds to wait for another process's compile.
_NUMBA_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DEBUG_NRT",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)


def cache_folder() -> Path | None:
    """Return the folder that new entries are written to, or None if none can be written."""
    return _folders(numba.config.CACHE_DIR)[1]


@functools.cache
def _folders(chosen: str) -> tuple[list[Path], Path | None]:
    """Return the folders to read, in order, and the folder to write, or None if there is none.

    `chosen` is `NUMBA_CACHE_DIR`, or empty. The candidates are tried in order, up to the first that
    can be written. Read-only ones before it, as in a container image, are still read.
    """
    candidates = [Path(chosen, "stepstones").absolute()] if chosen else []
    candidates.append(Path(__file__).parent / "__pycache__" / "kernels")
    candidates.append(Path(AppDirs("numba", appauthor=False).user_cache_dir, "stepstones"))
    for count, folder in enumerate(candidates, 1):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return candidates[:count], folder
    return candidates, None


class _Listener(event.Listener):
    """A listener that passes the data of each numba event to a callback when the event starts."""

    def __init__(self, callback: Callable[[Any], None]) -> None:
        self._callback = callback

    def on_start(self, started: Any) -> None:
        self._callback(started.data)

    def on_end(self, ended: Any) -> None:
        """Ignore the end of an event."""


@contextlib.contextmanager
def listening(kind: str, callback: Callable[[Any], None]) -> Iterator[None]:
    """Within the block, call `callback` with the data of each numba event of one `kind`."""
    with event.install_listener(kind, _Listener(callback)):
        yield


def _toolchain() -> tuple[Any, ...]:
    """Return the versions, the settings and the kind of processor that code is compiled for."""
    python = (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), sys.flags.optimize)
    versions = (numba.__version__, llvmlite.__version__, np.__version__)
    settings = [repr(getattr(numba.config, name, None)) for name in _NUMBA_SETTINGS]
    return python, versions, settings, cpu_target.target_context.codegen().magic_tuple()


class KernelCache(NullCache):
    """The cache of one function. numba must load and save its entries within `turn_to_compile`.

    Args:
        function: The Python function. If it has no file, as in a notebook, nothing is cached.
        options: The numba options that it is compiled with, which are part of the digest.
    """

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, dict(options)
        self._has_file = bool(source_of(function.__module__ or ""))
        self._plugin = plugin_digest(function.__module__) if self._has_file else ""
        self._entry: str | None = None  # The entry that `turn_to_compile` has selected.

    @property
    def cache_path(self) -> str | None:
        return str(folder) if (folder := cache_folder()) else None

    def entry(self, signature: Any) -> str | None:
        """Return the name of the entry for a signature, or None if it cannot be cached."""
        if self._has_file:
            with contextlib.suppress(NoDigestError):
                types = sigutils.normalize_signature(signature)
                digest = digest_of(self._function, self._options, types, self._plugin, _toolchain())
                name = f"{self._function.__module__}.{self._function.__name__}"
                return f"{re.sub(r'[^A-Za-z0-9_.]', '', name)[-80:]}-{digest[:24]}"
        return None

    @contextlib.contextmanager
    def turn_to_compile(self, signature: Any) -> Iterator[None]:
        """Select the entry for `signature` and, if it is missing, hold its lock during the block.

        So one process compiles an entry, while the others wait and then load it from the cache.
        """
        with global_compiler_lock, contextlib.ExitStack() as stack:
            if gc.isenabled():  # Compiling makes many objects and little garbage.
                gc.disable()
                stack.callback(gc.enable)
            entry = self.entry(signature)
            stack.callback(setattr, self, "_entry", self._entry)
            self._entry = entry
            # numba names symbols after `__qualname__`, and two versions must not share a symbol.
            suffix = (entry or uuid.uuid4().hex)[-12:]
            self._function.__qualname__ = f"{self._function.__name__}_{suffix}"
            if entry and not _folders_with(entry):
                stack.enter_context(event.trigger_event(CACHE_MISS, self._function))
                cpu_target.target_context.refresh()  # Slow at first, so done before the lock.
                self._lock(entry, stack)
                if self._function.__module__.startswith("stepstones."):
                    stack.enter_context(listening("numba:compile", link_only))
            yield

    def _lock(self, entry: str, stack: contextlib.ExitStack) -> None:
        """Hold an entry's file lock until `stack` closes. Go on without it if it cannot be had."""
        if folder := cache_folder():
            lock = filelock.FileLock(folder / f"{entry}.lock")
            with contextlib.suppress(OSError, NotImplementedError):
                try:
                    stack.enter_context(lock.acquire(blocking=False))
                except filelock.Timeout:
                    with event.trigger_event(CACHE_WAIT, self._function):
                        stack.enter_context(lock.acquire(_LOCK_TIMEOUT))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled function, or None if its entry is missing or damaged."""
        if not self._entry:
            return None
        # Loading needs only these symbols. All that numba prepares for compiling takes 0.4 s.
        rtsys.initialize(context)
        import_module("numba.cpython.hashing")
        arguments, _ = sigutils.normalize_signature(signature)
        for folder in _folders_with(self._entry):
            with contextlib.suppress(Exception):  # A damaged file can raise anything.
                result = CompileResult._rebuild(context, *_files(folder, self._entry).load(0))
                if result.signature.args == tuple(arguments):
                    return result
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store the compiled function, unless it contains addresses that only this process has."""
        folder = cache_folder()
        if self._entry and folder and not (result.lifted or result.library.has_dynamic_globals):
            with contextlib.suppress(OSError):  # A full disk only costs the next process time.
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{self._entry}.nbi").unlink(missing_ok=True)  # It may be damaged.
                _files(folder, self._entry).save(0, result._reduce())


def _folders_with(entry: str) -> list[Path]:
    """Return the folders that hold an entry."""
    found = []
    for folder in _folders(numba.config.CACHE_DIR)[0]:
        with contextlib.suppress(OSError):
            if (folder / f"{entry}.1.nbc").is_file():
                found.append(folder)
    return found


def _files(folder: Path, entry: str) -> Any:
    """Return numba's handle on an entry's files. Its index has one key, so writes never clash."""
    return IndexDataCacheFile(str(folder), entry, source_stamp=None)
