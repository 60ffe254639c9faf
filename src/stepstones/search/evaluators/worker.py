"""What runs in a worker when a run's episodes are shared out."""

import contextlib
import dataclasses
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

import numpy as np
from joblib.externals.loky.backend.reduction import dumps, loads
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Environment, Evaluator, PartSettings, State, Task
from stepstones.contracts.registrar import Entry
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, describe
from stepstones.networks.stored import new_encoding
from stepstones.processes import ProcessId, this_process
from stepstones.search.evaluators.local import local_evaluator
from stepstones.search.probes import Probes

Setup = Callable[[], object]  # What a process must call before it can play a run's episodes.


class UnsendableError(UserError):
    """A run's environment or algorithm cannot be rebuilt in another process."""

    def __init__(self, cause: Exception | str) -> None:
        """`cause` is the error that sending raised, or this error's own message."""
        template = "the environment or algorithm cannot be sent to another process ({})"
        super().__init__(cause if isinstance(cause, str) else template.format(describe(cause)))


@dataclasses.dataclass(frozen=True)
class Brief:
    """All that a process needs to play a run's genomes."""

    env: Environment
    task: Task
    algorithm: Entry
    algorithm_settings: PartSettings
    population: int
    setups: Sequence[Setup]
    front_settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def sealed(self) -> bytes:
        """Return it as bytes, which any executor can send, though they hold a script's classes."""
        try:
            return bytes(dumps(self))
        except Exception as error:
            raise UnsendableError(error) from error


class Order(NamedTuple):
    """One task for a worker."""

    token: str  # Stands for the brief. A worker keeps its environments while that stays the same.
    brief: bytes
    sender: ProcessId
    genomes: State  # Packed.
    seeds: NDArray[np.int64]
    probes: Probes | None  # To be played once by each worker.
    check: int  # Counts the times that probes were sent.
    serial: int  # Keeps an executor from answering a call with an older one's result.


@dataclasses.dataclass
class _Station:
    """What one thread of a worker plays with."""

    evaluator: Evaluator
    encoding: Encoding[Any]
    check: int = -1  # The last `Order.check` that it has answered.


# The stations of the last brief to be played here that no thread is using, by its token.
_idle: dict[str, list[_Station]] = defaultdict(list)
_lock = threading.Lock()


def carry_out(order: Order) -> tuple[Played, Probes | None]:
    """Play an order's episodes and, unless this worker has done so already, its probes."""
    for other in set(_idle) - {order.token}:
        release(other)
    with _lock:
        station = _idle[order.token].pop() if _idle[order.token] else _new_station(order)
    try:
        evaluator, encoding, probes = station.evaluator, station.encoding, None
        played = evaluator.play(encoding, encoding.unpack(order.genomes), order.seeds)
        if order.probes and station.check != order.check:
            probes, station.check = order.probes.played(evaluator, encoding), order.check
        return played, probes
    finally:
        with _lock:
            _idle[order.token].append(station)


def release(token: str) -> None:
    """Close the environments that this process keeps for a brief."""
    with _lock:
        for station in _idle.pop(token, ()):
            station.evaluator.close()


def _new_station(order: Order) -> _Station:
    try:
        if order.sender == this_process():  # This is a thread of an executor's.
            with _classes_kept():
                brief: Brief = loads(order.brief)
        else:
            brief = loads(order.brief)
            for setup in brief.setups:
                setup()
        settings = brief.algorithm_settings
        encoding = new_encoding(brief.algorithm, settings, brief.task, brief.population)
    except Exception as error:
        raise UnsendableError(error) from error
    Finalize(None, release, (order.token,), exitpriority=0)
    return _Station(local_evaluator(brief.env, brief.task), encoding)


@contextlib.contextmanager
def _classes_kept() -> Iterator[None]:
    """Put back the members of a script's classes, if the block replaces them.

    Unsealing such a class in its own process does. It would be left with copies of its methods,
    which no longer see the script's variables.
    """
    classes, seen = [object], {id(object)}
    for known in classes:
        subclasses = [each for each in type.__subclasses__(known) if id(each) not in seen]
        classes += subclasses
        seen.update(map(id, subclasses))
    before = [
        (each, dict(vars(each)))
        for each in classes
        if vars(each).get("__module__") == "__main__" or "<locals>" in each.__qualname__
    ]
    try:
        yield
    finally:
        for each, members in before:
            for name, member in members.items():
                if vars(each).get(name) is not member:
                    type.__setattr__(each, name, member)
