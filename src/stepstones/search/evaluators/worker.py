"""The worker's side of `PooledEvaluator`: it builds environments and plays the requests it gets."""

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

Setup = Callable[[], object]  # A function that a worker must call before it plays episodes.


class UnsendableError(UserError):
    """A run's environment or algorithm cannot be rebuilt in another process."""

    def __init__(self, cause: Exception | str) -> None:
        """Take the error that sending raised, or a finished message, as when this is unpickled."""
        template = "the environment or algorithm cannot be sent to another process ({})"
        super().__init__(cause if isinstance(cause, str) else template.format(describe(cause)))


@dataclasses.dataclass(frozen=True)
class WorkerSpec:
    """All that a worker needs in order to build an evaluator and an encoding for a run."""

    env: Environment
    task: Task
    algorithm: Entry
    algorithm_settings: PartSettings
    population: int
    setups: Sequence[Setup]
    front_settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def serialised(self) -> bytes:
        """Return the spec as bytes, so that any executor can send even a script's classes."""
        try:
            return bytes(dumps(self))
        except Exception as error:
            raise UnsendableError(error) from error


class Request(NamedTuple):
    """A request that a worker play some genomes on some seeds."""

    spec_id: str  # A worker keeps its environments for as long as this stays the same.
    spec: bytes  # A serialised `WorkerSpec`.
    sender: ProcessId
    genomes: State  # As `Encoding.pack` gives them.
    seeds: NDArray[np.int64]
    probes: Probes | None  # Each worker plays these once for each value of `check`.
    check: int  # The number of times that new probes have been sent.
    serial: int  # Unique, so that an executor that caches results cannot return an older one.


@dataclasses.dataclass
class _ThreadState:
    """The evaluator and the encoding that one thread of a worker plays with."""

    evaluator: Evaluator
    encoding: Encoding[Any]
    check: int = -1  # The last `Request.check` that it has answered.


# The states that no thread is using, by spec id. Only those of the latest spec are kept.
_idle_states: dict[str, list[_ThreadState]] = defaultdict(list)
_lock = threading.Lock()


def play_request(request: Request) -> tuple[Played, Probes | None]:
    """Play a request's episodes, and also its probes if this worker has not played them yet."""
    for other in set(_idle_states) - {request.spec_id}:
        release(other)
    with _lock:
        idle = _idle_states[request.spec_id]
        state = idle.pop() if idle else _new_state(request)
    try:
        evaluator, encoding, probes = state.evaluator, state.encoding, None
        played = evaluator.play(encoding, encoding.unpack(request.genomes), request.seeds)
        if request.probes and state.check != request.check:
            probes, state.check = request.probes.played(evaluator, encoding), request.check
        return played, probes
    finally:
        with _lock:
            _idle_states[request.spec_id].append(state)


def release(spec_id: str) -> None:
    """Close the environments that this process has cached for a spec."""
    with _lock:
        for state in _idle_states.pop(spec_id, ()):
            state.evaluator.close()


def _new_state(request: Request) -> _ThreadState:
    """Build an evaluator and an encoding from a request's spec, or raise an UnsendableError."""
    try:
        if request.sender == this_process():  # The executor uses threads of the calling process.
            with _class_members_restored():
                spec: WorkerSpec = loads(request.spec)
        else:
            spec = loads(request.spec)
            for setup in spec.setups:
                setup()
        algorithm = spec.algorithm, spec.algorithm_settings
        encoding = new_encoding(*algorithm, spec.task, spec.population, **spec.front_settings)
    except Exception as error:
        raise UnsendableError(error) from error
    Finalize(None, release, (request.spec_id,), exitpriority=0)
    return _ThreadState(local_evaluator(spec.env, spec.task), encoding)


@contextlib.contextmanager
def _class_members_restored() -> Iterator[None]:
    """Restore the members of classes that a script defined, if the block replaces them.

    Unpickling such a class in the process that defined it replaces its methods with copies, and
    those copies do not see later changes to the script's variables.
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
