"""The evaluator that spreads episodes over worker processes, or over the user's executor."""

import contextlib
import dataclasses
import itertools
import math
import multiprocessing
import os
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, NamedTuple

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Environment, Evaluator
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, describe, located
from stepstones.processes import children_ignore_sigint, retrying_alone, start_worker, this_process
from stepstones.search.evaluators import worker
from stepstones.search.evaluators.local import local_evaluator, mapped
from stepstones.search.module_values import ModuleValues
from stepstones.search.probes import Probes

_CHUNKS_PER_WORKER = 2  # More would balance the load better, but make each batch smaller.
_MIN_EPISODES_TO_SPLIT = 4  # A smaller call is sent as one chunk.
_MIN_EPISODES_TO_HELP = 64  # From this size, this process plays while workers start.
_PROBES = 4  # The number of episodes in a check of the workers.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class _Chunk(NamedTuple):
    """A block of one call's episodes: a range of genome indices times a range of seed indices."""

    genomes: range
    seeds: range

    def split(self, count: int) -> list["_Chunk"]:
        """Split this chunk into at most `count` chunks."""
        by_genome = len(self.genomes) >= min(count, len(self.seeds))
        whole = self.genomes if by_genome else self.seeds
        edges = np.unique(np.linspace(whole.start, whole.stop, count + 1, dtype=int)).tolist()
        pieces = itertools.starmap(range, itertools.pairwise(edges))
        return [_Chunk(p, self.seeds) if by_genome else _Chunk(self.genomes, p) for p in pieces]


@dataclasses.dataclass
class _Call:
    """The arguments of one call to `play`, with the results that have arrived so far."""

    encoding: Encoding[Any]
    genomes: Sequence[Any]
    seeds: NDArray[np.int64]
    results: dict[_Chunk, Played] = dataclasses.field(default_factory=dict)
    probes: Probes | None = None  # Set if the workers are to be checked.
    answers: list[Probes] = dataclasses.field(default_factory=list)  # The probes, from workers.

    def episodes(self, chunk: _Chunk) -> tuple[list[Any], NDArray[np.int64]]:
        """Return the genomes and the seeds of a chunk."""
        return [self.genomes[index] for index in chunk.genomes], self.seeds[list(chunk.seeds)]

    def played(self) -> Played:
        """Return the chunks' results assembled into arrays of shape (genomes, seeds)."""
        shape, pieces = (len(self.genomes), len(self.seeds)), self.results.values()
        whole = mapped(next(iter(pieces)), lambda a: np.zeros(shape + a.shape[2:], a.dtype))
        for chunk, piece in self.results.items():
            place = np.ix_(chunk.genomes, chunk.seeds)
            whole.returns[place], whole.successes[place], whole.ticks[place] = piece[:3]
            for name, values in piece.measures.items():
                whole.measures[name][place] = values
        cautions = (caution for piece in pieces for caution in piece.cautions)
        return whole._replace(cautions=tuple(dict.fromkeys(cautions)))


class _WorkerDiedError(UserError):
    """One particular episode kills every worker that plays it."""


class PooledEvaluator(Evaluator):
    """An evaluator whose episodes are played by workers, which keep their environments open.

    A result must not depend on which process plays it. To check that, this process replays a few
    of the workers' episodes: at the start, and after each call to `expect_changes`. If the results
    differ, the workers are sent the variables of the user's modules. If they still differ, this
    process plays all episodes itself, with a warning.

    Args:
        spec: All that a worker needs in order to play the run's genomes.
        jobs: The number of workers.
        executor: The user's executor, or None to start a process pool.
        pool_delay: The seconds to play in this process before starting that pool. Starting it
            takes a few seconds, which a short run would not win back.
        modules: The names of the user's modules that the run depends on, or None if all its code
            is built in and needs no check.

    Attributes:
        local: The evaluator that plays in this process.
    """

    def __init__(
        self,
        spec: worker.WorkerSpec,
        jobs: int,
        executor: Executor | None,
        pool_delay: float,
        modules: Sequence[str] | None,
    ) -> None:
        super().__init__(spec.env, spec.task)
        self.local = local_evaluator(spec.env, spec.task)
        self._spec, self._jobs, self._user_executor, self._modules = spec, jobs, executor, modules
        self._pool_delay = 0 if executor else pool_delay
        if executor is None and multiprocessing.current_process().daemon:
            self._pool_delay = math.inf  # A daemon process may not start children.
        self._pool: Any = None
        self._derived: list[PooledEvaluator] = []
        self._values = ModuleValues()  # The module variables that workers are sent.
        self._spec_id, self._serialised = "", b""  # Empty until the spec is first sent.
        self._before_changes: tuple[bytes, ModuleValues] | None = None
        self._checks, self._needs_check = 0, modules is not None
        self._samples_agree = True
        self._serials = itertools.count()

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        self._note_changes()
        call = _Call(encoding, genomes, seeds)
        is_small = len(genomes) * len(seeds) < _MIN_EPISODES_TO_SPLIT
        whole = _Chunk(range(len(genomes)), range(len(seeds)))
        waiting = whole.split(1 if is_small else self._jobs * _CHUNKS_PER_WORKER)
        while waiting and self._pool_delay > 0:
            start = time.perf_counter()
            self._play_here(call, waiting.pop(0))
            self._pool_delay -= time.perf_counter() - start
        if waiting and (reason := self._play_on_checked_workers(call, waiting)):
            self._stop_workers(kill=True)
            for chunk in waiting:
                self._play_here(call, chunk)
            self._pool_delay = math.inf
            self.cautions.append(reason)
        return call.played()

    def expect_changes(self) -> None:
        """Take a snapshot before user code runs, so that its changes can be sent to the workers."""
        if self._modules is not None and self._pool_delay < math.inf and not self._before_changes:
            self._before_changes = self._snapshot()
        for evaluator in self._derived:
            evaluator.expect_changes()

    def for_env(self, env: Environment) -> Evaluator:
        spec = dataclasses.replace(self._spec, env=env)
        derived = PooledEvaluator(
            spec, self._jobs, self._user_executor, self._pool_delay, self._modules
        )
        derived.cautions = self.cautions
        self._derived.append(derived)
        return derived

    def close(self) -> None:
        for evaluator in (self.local, *self._derived):
            evaluator.close()
        self._stop_workers(kill=False)
        worker.release(self._spec_id)  # An executor's threads cache theirs in this process.
        if self._user_executor is not None and self._spec_id:
            with contextlib.suppress(RuntimeError):  # It may be broken or shut down.
                for _ in range(self._jobs):
                    self._user_executor.submit(worker.release, self._spec_id)

    def _play_here(self, call: _Call, chunk: _Chunk) -> None:
        call.results[chunk] = self.local.play(call.encoding, *call.episodes(chunk))

    def _snapshot(self) -> tuple[bytes, ModuleValues]:
        """Return the serialised spec (empty if none was sent yet) and the modules' variables."""
        serialised = b""
        with contextlib.suppress(worker.UnsendableError):
            serialised = self._spec.serialised() if self._spec_id else b""
        return serialised, ModuleValues.of(self._modules or ())

    def _note_changes(self) -> None:
        """Queue for the workers whatever changed since `expect_changes`, and schedule a check."""
        if before := self._before_changes:
            after, self._before_changes, self._needs_check = self._snapshot(), None, True
            if after != before:
                self._values, self._serialised = self._values.with_changes(before[1], after[1]), b""

    def _play_on_checked_workers(self, call: _Call, chunks: list[_Chunk]) -> str | None:
        """Play the chunks on workers and return None, or return why the workers cannot be used."""
        played_here = dict(call.results)
        try:
            if not self._needs_check:
                self._play_on_workers(call, chunks)
                return None
            if difference := self._play_and_compare(call, chunks):
                # Repeat the same probes, since a smaller sample might miss the difference.
                call.results, self._samples_agree = dict(played_here), False
                self._values, self._serialised = ModuleValues.of(self._modules or ()), b""
                difference = self._play_and_compare(call, chunks)
        except worker.UnsendableError as error:
            if self._user_executor is not None:
                raise
            call.results = played_here
            return f"{error}, so this run uses one core"
        if difference is None:
            self._needs_check = False
            return None
        call.results = played_here
        return (
            f"env {self.env.label} plays otherwise in a worker than in this process, so this run "
            f"uses one core: {difference}. A worker imports your modules afresh. To use all cores, "
            "keep what the script sets in plain variables, or pass it as an argument"
        )

    def _play_and_compare(self, call: _Call, chunks: list[_Chunk]) -> str | None:
        """Play the chunks and some probes on workers, and replay the probes in this process.

        Returns a description of how the results differ, or None if they agree.
        """
        probes = Probes.chosen(call.encoding, call.genomes, call.seeds, _PROBES)
        try:
            if self._checks and self._samples_agree:
                self._play_on_workers(call, chunks)
                if self._sample_agrees(call):
                    return None
                self._samples_agree = False  # The cause may only be a smaller batch's rounding.
            call.probes, call.answers, self._checks = probes, [], self._checks + 1
            self._play_on_workers(call, chunks)
        except (worker.UnsendableError, _WorkerDiedError, BrokenExecutor):
            raise
        except Exception as error:  # If this process raises it too, it is the run's error.
            return f"a worker raised {describe(error).rstrip('.')}"
        here = probes.played(self.local, call.encoding)
        differences = (here.difference(answer, "here", "in a worker") for answer in call.answers)
        difference = next(filter(None, differences), None)
        if difference and here.difference(probes.played(self.local, call.encoding)):
            self._modules = None  # It is not repeatable even here, so checks are pointless.
            return None
        return difference

    def _sample_agrees(self, call: _Call) -> bool:
        """Return True if two episodes that workers just played give the same results here.

        That is cheaper than sending probes to every worker.
        """
        sample = Probes(call.encoding.pack([call.genomes[0], call.genomes[-1]]), call.seeds[:1])
        theirs = sample.with_results(mapped(call.played(), lambda values: values[[0, -1], :1]))
        return theirs.difference(sample.played(self.local, call.encoding)) is None

    def _play_on_workers(self, call: _Call, chunks: Sequence[_Chunk]) -> None:
        """Play the chunks on workers.

        If a process of our pool dies, its chunks are played again. One that kills a worker twice is
        halved until the episode at fault is found, and an error then names its seed.
        """

        def triage(tried: Sequence[_Chunk]) -> tuple[Sequence[_Chunk], Sequence[_Chunk]]:
            self.cautions.append("a worker process died, and its episodes were played again")
            return [chunk for chunk in tried if chunk not in call.results], ()

        def on_culprit(chunk: _Chunk) -> None:
            if len(halves := chunk.split(2)) == 1:
                raise _WorkerDiedError(
                    f"a worker process died in env {self.env.label}, in the episode of seed "
                    f"{call.seeds[chunk.seeds[0]]}, as happens when native code crashes or memory "
                    "runs out"
                )
            self._play_on_workers(call, halves)

        if self._user_executor is None:
            retrying_alone(
                chunks, lambda some: self._submit(call, some), triage=triage, on_culprit=on_culprit
            )
            return
        try:
            self._submit(call, chunks)
        except BrokenExecutor as error:
            raise located(
                error, f"in an episode of one of the seeds {call.seeds.tolist()}"
            ) from None

    def _submit(self, call: _Call, chunks: Sequence[_Chunk]) -> None:
        """Submit the chunks to the executor, and wait for their results."""
        is_first = not self._spec_id
        if not self._serialised:
            self._serialise_spec()
        waiting, futures = list(chunks), dict[_Chunk, Future[tuple[Played, Probes | None]]]()

        def submit_next(count: int) -> None:
            for chunk in (waiting.pop(0) for _ in range(min(count, len(waiting)))):
                genomes, seeds = call.episodes(chunk)
                request = worker.Request(
                    spec_id=self._spec_id,
                    spec=self._serialised,
                    sender=this_process(),
                    genomes=call.encoding.pack(genomes),
                    seeds=seeds,
                    probes=call.probes,
                    check=self._checks,
                    serial=next(self._serials),
                )
                futures[chunk] = self._executor().submit(worker.play_request, request)

        try:
            is_starting = self._user_executor is None and self._pool is None
            with children_ignore_sigint() if is_starting else contextlib.nullcontext():
                submit_next(self._jobs)
            is_large = len(call.genomes) * len(call.seeds) >= _MIN_EPISODES_TO_HELP
            if is_first and is_starting and is_large:
                while waiting and not any(future.done() for future in futures.values()):
                    self._play_here(call, waiting.pop())
            if is_first:
                self.local.close()  # Free its environments, since it will need few from now on.
            submit_next(len(waiting))
            for chunk, future in futures.items():
                call.results[chunk], answer = future.result()
                call.answers += [answer] if answer else []
        except BaseException:
            # Do not cancel the futures of our own pool. loky fails on a cancelled future while it
            # kills its workers, which then survive and keep this process from exiting.
            for future in futures.values() if self._user_executor is not None else ():
                future.cancel()
            self._stop_workers(kill=True)
            raise

    def _serialise_spec(self) -> None:
        """Serialise the current spec under a new id, which makes the workers rebuild from it."""
        setups: list[worker.Setup] = [*self._spec.setups, self._values]
        self._serialised = dataclasses.replace(self._spec, setups=setups).serialised()
        self._spec_id = uuid.uuid4().hex

    def _executor(self) -> Executor:
        """Return the user's executor, or else our process pool, which is started on first use.

        The pool is loky's, whose workers do not import the main script. A script therefore needs
        no `if __name__ == "__main__"`.
        """
        if self._user_executor is None and self._pool is None:
            start = {"initializer": start_worker, "initargs": (os.getpid(),)}
            self._pool = ProcessPoolExecutor(self._jobs, env=_ONE_THREAD, **start)
        return self._user_executor or self._pool

    def _stop_workers(self, *, kill: bool) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)
            self._pool = None
