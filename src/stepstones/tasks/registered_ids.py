"""Copies the ids in Gymnasium's and PettingZoo's registries to worker processes."""

import functools
import os
import uuid
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import pettingzoo
from joblib.externals.loky.backend.reduction import dumps, loads

_PROCESS_TOKEN = uuid.uuid4().hex  # With the pid, it identifies this process, even across machines.


class RegisteredIds:
    """A callback that, when sent to a worker and called there, registers this process's ids.

    A worker does not run the script that registered an id, yet the environment's code may ask for
    any id. Pickling this object takes a copy of the registries. An id that cannot be pickled or
    unpickled is left out.

    Args:
        check: A function that makes the environment. The worker calls it if an id was left out, so
            that it fails at once if the environment needs that id.
    """

    def __init__(self, check: Callable[[], object]) -> None:
        self._check = check

    def __call__(self) -> None:
        """Do nothing: an object that was never pickled is in the process that has the ids."""

    def __reduce__(self) -> tuple[Any, ...]:
        specs = [{name: _pickled(spec) for name, spec in each.items()} for each in _registries()]
        return functools.partial, (_register, (_PROCESS_TOKEN, os.getpid()), specs, self._check)


def _registries() -> list[dict[str, Any]]:
    return [gymnasium.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry]


def _pickled(spec: Any) -> bytes:
    """Return a registry entry as a pickle, or as empty bytes if it cannot be pickled."""
    try:
        return bytes(dumps(spec))
    except Exception:
        return b""


def _register(
    sender: tuple[str, int], specs: list[dict[str, bytes]], check: Callable[[], object]
) -> None:
    """Add the pickled entries to this process's registries, unless this process is the sender."""
    if sender == (_PROCESS_TOKEN, os.getpid()):
        return
    # A library that is imported later registers its ids again, and Gymnasium would warn of that.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    is_complete = True
    for registry, pickles in zip(_registries(), specs, strict=True):
        for name, spec in pickles.items():
            try:
                registry[name] = loads(spec)
            except Exception:
                registry.pop(name, None)
                is_complete = False
    if not is_complete:
        check()
