"""What runs in another process when a run's episodes are shared out."""

import dataclasses
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from multiprocessing.util import Finalize
from typing import Any

import numpy as np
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
