"""The evaluator that shares episodes among processes, or over any executor."""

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

_SHARES_A_WORKER = 2  # More would balance better, and leave fewer episodes to step side by side.
_FEWEST_EPISODES_SHARED = 4
_FEWEST_EPISODES_PLAYED_MEANWHILE = 64  # By this process, while its workers start.
_PROBES = 4  # Episodes.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class _Share(NamedTuple):
    """Some of a call's episodes: each of these genomes on each of these seeds, by index."""

    genomes: range
    seeds: range

    def split(self, count: int) -> list["_Share"]:
        """Return up to `count` shares that cover this one."""
        by_genome = len(self.genomes) >= min(count, len(self.seeds))
        whole = self.genomes if by_genome else self.seeds
        edges = np.unique(np.linspace(whole.start, whole.stop, count + 1, dtype=int)).tolist()
        pieces = itertools.starmap(range, itertools.pairwise(edges))
        return [_Share(p, self.seeds) if by_genome else _Share(self.genomes, p) for p in pieces]


@dataclasses.dataclass
class _Call:
    """One call of `play`, with the results so far."""

    encoding: Encoding[Any]
    genomes: Sequence[Any]
    seeds: NDArray[np.int64]
    results: dict[_Share, Played] = dataclasses.field(default_factory=dict)
    probes: Probes | None = None  # If the workers are to be checked.
    answers: list[Probes] = dataclasses.field(
        default_factory=list
    )  # The workers' results of those.

    def episodes(self, share: _Share) -> tuple[list[Any], NDArray[np.int64]]:
        return [self.genomes[index] for index in share.genomes], self.seeds[list(share.seeds)]

    def played(self) -> Played:
        """Put the shares' results together, as (genomes, seeds)."""
        shape, pieces = (len(self.genomes), len(self.seeds)), self.results.values()
        whole = mapped(next(iter(pieces)), lambda a: np.zeros(shape + a.shape[2:], a.dtype))
        for share, piece in self.results.items():
            place = np.ix_(share.genomes, share.seeds)
            whole.returns[place], whole.successes[place], whole.ticks[place] = piece[:3]
            for name, values in piece.measures.items():
                whole.measures[name][place] = values
        cautions = (caution for piece in pieces for caution in piece.cautions)
        return whole._replace(cautions=tuple(dict.fromkeys(cautions)))


class _WorkerDiedError(UserError):
    """One episode kills whichever worker plays it."""


class PooledEvaluator(Evaluator):
    """Has workers play the episodes. Each keeps its environments between generations.

    No result depends on who plays it. To make sure, this process plays a few episodes that workers
    play too: at the start, and after each `expect_changes`. If the results differ, the workers are
    sent the variables of the user's modules. If they still differ, this process plays alone.

    Args:
        brief: What the workers need to know.
        jobs: How many workers to share the work among.
        executor: Where to run it. By default, on processes of its own.
        patience: Seconds to play in this process before starting those, which takes a few.
        modules: The names of the user's modules behind the run, or None if all its code is ours
            and needs no check.

    Attributes:
        local: The evaluator of this process.
    """

    def __init__(
        self,
        brief: worker.Brief,
        jobs: int,
        executor: Executor | None,
        patience: float,
        modules: Sequence[str] | None,
    ) -> None:
        super().__init__(brief.env, brief.task)
        self.local = local_evaluator(brief.env, brief.task)
        self._brief, self._jobs, self._given, self._modules = brief, jobs, executor, modules
        self._patience = 0 if executor else patience
        if executor is None and multiprocessing.current_process().daemon:
            self._patience = math.inf  # It may have no children.
        self._pool: Any = None
        self._derived: list[PooledEvaluator] = []
        self._values = ModuleValues()  # Those that workers are sent.
        self._token, self._sealed = "", b""  # The brief as workers know it, once it has been sent.
        self._before_changes: tuple[bytes, ModuleValues] | None = None
        self._checks, self._needs_check = 0, modules is not None
        self._samples_agree = True
        self._serials = itertools.count()

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        self._note_changes()
        call = _Call(encoding, genomes, seeds)
        is_small = len(genomes) * len(seeds) < _FEWEST_EPISODES_SHARED
        whole = _Share(range(len(genomes)), range(len(seeds)))
        waiting = whole.split(1 if is_small else self._jobs * _SHARES_A_WORKER)
        while waiting and self._patience > 0:
            start = time.perf_counter()
            self._play_here(call, waiting.pop(0))
            self._patience -= time.perf_counter() - start
        if waiting and (reason := self._play_on_checked_workers(call, waiting)):
            self._stop_workers(kill=True)
            for share in waiting:
                self._play_here(call, share)
            self._patience = math.inf
            self.cautions.append(reason)
        return call.played()

    def expect_changes(self) -> None:
        """Note how things stand, before code of the user's runs that may change the environment."""
        if self._modules is not None and self._patience < math.inf and not self._before_changes:
            self._before_changes = self._snapshot()
        for evaluator in self._derived:
            evaluator.expect_changes()

    def for_env(self, env: Environment) -> Evaluator:
        brief = dataclasses.replace(self._brief, env=env)
        derived = PooledEvaluator(brief, self._jobs, self._given, self._patience, self._modules)
        derived.cautions = self.cautions
        self._derived.append(derived)
        return derived

    def close(self) -> None:
        for evaluator in (self.local, *self._derived):
            evaluator.close()
        self._stop_workers(kill=False)
        worker.release(self._token)  # Of an executor's threads.
        if self._given is not None and self._token:
            with contextlib.suppress(RuntimeError):  # It may be broken or shut down.
                for _ in range(self._jobs):
                    self._given.submit(worker.release, self._token)

    def _play_here(self, call: _Call, share: _Share) -> None:
        call.results[share] = self.local.play(call.encoding, *call.episodes(share))

    def _snapshot(self) -> tuple[bytes, ModuleValues]:
        """Return what a change could be in: the brief, if it was sent, and modules' variables."""
        sealed = b""
        with contextlib.suppress(worker.UnsendableError):
            sealed = self._brief.sealed() if self._token else b""
        return sealed, ModuleValues.of(self._modules or ())

    def _note_changes(self) -> None:
        """Have workers sent whatever has changed since `expect_changes`, and checked again."""
        if before := self._before_changes:
            after, self._before_changes, self._needs_check = self._snapshot(), None, True
            if after != before:
                self._values, self._sealed = self._values.with_changes(before[1], after[1]), b""

    def _play_on_checked_workers(self, call: _Call, shares: list[_Share]) -> str | None:
        """Play the shares on workers, or return a warning that says why those cannot be used."""
        played_here = dict(call.results)
        try:
            if not self._needs_check:
                self._play_on_workers(call, shares)
                return None
            if difference := self._play_and_compare(call, shares):
                # The very probes that differed must now agree. A smaller sample might miss them.
                call.results, self._samples_agree = dict(played_here), False
                self._values, self._sealed = ModuleValues.of(self._modules or ()), b""
                difference = self._play_and_compare(call, shares)
        except worker.UnsendableError as error:
            if self._given is not None:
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

    def _play_and_compare(self, call: _Call, shares: list[_Share]) -> str | None:
        """Play the shares and some probes on workers. Returns how those differ from ours."""
        probes = Probes.chosen(call.encoding, call.genomes, call.seeds, _PROBES)
        try:
            if self._checks and self._samples_agree:
                self._play_on_workers(call, shares)
                if self._sample_agrees(call):
                    return None
                self._samples_agree = False  # Perhaps only since a smaller batch rounds otherwise.
            call.probes, call.answers, self._checks = probes, [], self._checks + 1
            self._play_on_workers(call, shares)
        except (worker.UnsendableError, _WorkerDiedError, BrokenExecutor):
            raise
        except Exception as error:  # If this process raises it too, it is the run's error.
            return f"a worker raised {describe(error).rstrip('.')}"
        here = probes.played(self.local, call.encoding)
        differences = (here.difference(answer, "here", "in a worker") for answer in call.answers)
        difference = next(filter(None, differences), None)
        if difference and here.difference(probes.played(self.local, call.encoding)):
            self._modules = None  # It does not repeat itself even here, which the run warns of.
            return None
        return difference

    def _sample_agrees(self, call: _Call) -> bool:
        """Play two of the workers' own episodes here, which is cheaper than probes for all."""
        sample = Probes(call.encoding.pack([call.genomes[0], call.genomes[-1]]), call.seeds[:1])
        theirs = sample.with_results(mapped(call.played(), lambda values: values[[0, -1], :1]))
        return theirs.difference(sample.played(self.local, call.encoding)) is None

    def _play_on_workers(self, call: _Call, shares: Sequence[_Share]) -> None:
        """If one of our workers dies, try again, and find the episode that kills it."""

        def triage(tried: Sequence[_Share]) -> tuple[Sequence[_Share], Sequence[_Share]]:
            self.cautions.append("a worker process died, and its episodes were played again")
            return [share for share in tried if share not in call.results], ()

        def on_culprit(share: _Share) -> None:
            if len(halves := share.split(2)) == 1:
                raise _WorkerDiedError(
                    f"a worker process died in env {self.env.label}, in the episode of seed "
                    f"{call.seeds[share.seeds[0]]}, as happens when native code crashes or memory "
                    "runs out"
                )
            self._play_on_workers(call, halves)

        if self._given is None:
            retrying_alone(
                shares, lambda some: self._submit(call, some), triage=triage, on_culprit=on_culprit
            )
            return
        try:
            self._submit(call, shares)
        except BrokenExecutor as error:
            raise located(
                error, f"in an episode of one of the seeds {call.seeds.tolist()}"
            ) from None

    def _submit(self, call: _Call, shares: Sequence[_Share]) -> None:
        """Hand the shares to workers, and wait for their results."""
        is_first = not self._token
        if not self._sealed:
            self._seal()
        waiting, futures = list(shares), dict[_Share, Future[tuple[Played, Probes | None]]]()

        def hand_out(count: int) -> None:
            for share in (waiting.pop(0) for _ in range(min(count, len(waiting)))):
                genomes, seeds = call.episodes(share)
                order = worker.Order(
                    token=self._token,
                    brief=self._sealed,
                    sender=this_process(),
                    genomes=call.encoding.pack(genomes),
                    seeds=seeds,
                    probes=call.probes,
                    check=self._checks,
                    serial=next(self._serials),
                )
                futures[share] = self._executor().submit(worker.carry_out, order)

        try:
            is_starting = self._given is None and self._pool is None
            with children_ignore_sigint() if is_starting else contextlib.nullcontext():
                hand_out(self._jobs)
            is_large = len(call.genomes) * len(call.seeds) >= _FEWEST_EPISODES_PLAYED_MEANWHILE
            if is_first and is_starting and is_large:
                while waiting and not any(future.done() for future in futures.values()):
                    self._play_here(call, waiting.pop())
            if is_first:
                self.local.close()  # It needs few instances from now on.
            hand_out(len(waiting))
            for share, future in futures.items():
                call.results[share], answer = future.result()
                call.answers += [answer] if answer else []
        except BaseException:
            # Never those of our own pool. loky fails on a cancelled future as it kills its workers,
            # which then live on and keep this process from exiting.
            for future in futures.values() if self._given is not None else ():
                future.cancel()
            self._stop_workers(kill=True)
            raise

    def _seal(self) -> None:
        """Pack the brief as it is now, under a new token, so that workers rebuild from it."""
        setups: list[worker.Setup] = [*self._brief.setups, self._values]
        self._sealed = dataclasses.replace(self._brief, setups=setups).sealed()
        self._token = uuid.uuid4().hex

    def _executor(self) -> Executor:
        """loky's workers do not import the main script, which so needs no guard."""
        if self._given is None and self._pool is None:
            start = {"initializer": start_worker, "initargs": (os.getpid(),)}
            self._pool = ProcessPoolExecutor(self._jobs, env=_ONE_THREAD, **start)
        return self._given or self._pool

    def _stop_workers(self, *, kill: bool) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)
            self._pool = None
