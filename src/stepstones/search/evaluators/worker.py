"""What runs in a worker when a run's episodes are shared out."""

import dataclasses
import io
import os
import pickle
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Environment, Evaluator, PartSettings, State, Task
from stepstones.contracts.registrar import Entry
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, describe
from stepstones.networks.stored import new_encoding
from stepstones.search.evaluators.local import local_evaluator
from stepstones.search.probes import Probes

Setup = Callable[[], object]  # What a process must call before it can play a run's episodes.


class UnsendableError(UserError):
    """A run's environment or algorithm cannot be rebuilt in another process."""

    def __init__(self, cause: Exception | str) -> None:
        """`cause` is the error that sending raised, or this error's own message."""
        template = "the environment or algorithm cannot be sent to another process ({})"
        super().__init__(cause if isinstance(cause, str) else template.format(describe(cause)))


@dataclasses.dataclass(frozen=True, eq=False)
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
            return bytes(cloudpickle.dumps(self))
        except Exception as error:
            raise UnsendableError(error) from error


class Order(NamedTuple):
    """One task for a worker."""

    token: str  # Stands for the brief. A worker keeps its environments while that stays the same.
    brief: bytes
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


# The briefs that were sent from this process, by its id and their tokens.
sent_from_here = weakref.WeakValueDictionary[tuple[int, str], Brief]()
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
        if original := sent_from_here.get((os.getpid(), order.token)):
            brief = _copy_for_a_thread(original)
        else:
            brief = pickle.loads(order.brief)
            for setup in brief.setups:
                setup()
        settings = brief.algorithm_settings
        encoding = new_encoding(
            brief.algorithm, settings, brief.task, brief.population, **brief.front_settings
        )
    except Exception as error:
        raise UnsendableError(error) from error
    Finalize(None, release, (order.token,), exitpriority=0)
    return _Station(local_evaluator(brief.env, brief.task), encoding)


def _copy_for_a_thread(brief: Brief) -> Brief:
    """Copy all but the classes.

    Unpickling a script's class in its own process would replace its methods with copies, which
    no longer see the script's variables.
    """
    classes: dict[int, type] = {}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, thing: Any) -> int | None:
            if not isinstance(thing, type):
                return None
            classes[id(thing)] = thing
            return id(thing)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> type:
            return classes[key]

    Pickler(file := io.BytesIO()).dump(brief)
    copied: Brief = Unpickler(io.BytesIO(file.getvalue())).load()
    return copied
