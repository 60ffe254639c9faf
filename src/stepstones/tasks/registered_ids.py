"""Carries the ids in Gymnasium's and PettingZoo's registries to other processes."""

import functools
import os
import uuid
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import pettingzoo
from joblib.externals.loky.backend.reduction import dumps, loads

_IMPORT = uuid.uuid4().hex  # With the process id, it tells this process from any other.


class RegisteredIds:
    """A process's setup: called in another process, it registers every id that this one knows.

    A worker does not run the script that registered an id, and a factory or a problem may ask for
    any of them. Ids that cannot be sent are left out.

    Args:
        check: Makes the environment. It is called if an id was left out, and raises if that one is
            needed.
    """

    def __init__(self, check: Callable[[], object]) -> None:
        self._check = check

    def __call__(self) -> None:
        """Do nothing, since this is the process that knows them."""

    def __reduce__(self) -> tuple[Any, ...]:
        specs = [{name: _sealed(spec) for name, spec in each.items()} for each in _registries()]
        return functools.partial, (_register, (_IMPORT, os.getpid()), specs, self._check)


def _registries() -> list[dict[str, Any]]:
    return [gymnasium.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry]


def _sealed(spec: Any) -> bytes:
    try:
        return bytes(dumps(spec))
    except Exception:
        return b""


def _register(
    sender: tuple[str, int], specs: list[dict[str, bytes]], check: Callable[[], object]
) -> None:
    if sender == (_IMPORT, os.getpid()):
        return
    # A library that is imported later will register its ids once more.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    is_complete = True
    for registry, sealed in zip(_registries(), specs, strict=True):
        for name, spec in sealed.items():
            try:
                registry[name] = loads(spec)
            except Exception:
                registry.pop(name, None)
                is_complete = False
    if not is_complete:
        check()
