"""Shares a run's episodes among processes, or over any executor."""

import contextlib
import dataclasses
import itertools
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
from stepstones.errors import UserError, located
from stepstones.processes import children_ignore_sigint, start_worker
from stepstones.search import workers
from stepstones.search.evaluation import LocalEvaluator, joined

_SHARES_A_WORKER = 2  # More would balance better, and leave fewer episodes to step side by side.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class _Share(NamedTuple):
    """Some genomes, on some seeds."""

    genomes: Sequence[Any]
    seeds: NDArray[np.int64]


class SharedEvaluator(Evaluator):
    """Each worker keeps its environments between generations. No result depends on who plays it.

    Args:
        brief: What the workers need to know.
        jobs: How many workers to share the work among.
        executor: Where to run it. By default, on processes of its own.
        patience: Seconds to play in this process before starting those, which takes a few.
    """

    def __init__(
        self, brief: workers.Brief, jobs: int, executor: Executor | None, patience: float
    ) -> None:
        super().__init__(brief.env, brief.task)
        self._brief, self._jobs, self._given = brief, jobs, executor
        self._patience = 0 if executor else patience
        if executor is None and multiprocessing.current_process().daemon:
            self._patience = np.inf  # It may have no children.
        self._local = LocalEvaluator(brief.env, brief.task)
        self._pool: Any = None
        self._others: list[Evaluator] = []
        self._sealed: bytes | None = None
        self._token, self._serials = uuid.uuid4().hex, itertools.count()

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        count = self._jobs * _SHARES_A_WORKER
        by_genome = len(genomes) >= min(count, len(seeds))
        edges = np.unique(
            np.linspace(0, len(genomes if by_genome else seeds), count + 1, dtype=int)
        )
        shares = [
            _Share(genomes[a:b], seeds) if by_genome else _Share(genomes, seeds[a:b])
            for a, b in itertools.pairwise(edges.tolist())
        ]
        return joined(self._play_all(encoding, shares), axis=0 if by_genome else 1)

    def for_env(self, env: Environment) -> Evaluator:
        brief = dataclasses.replace(self._brief, env=env)
        self._others.append(SharedEvaluator(brief, self._jobs, self._given, self._patience))
        return self._others[-1]

    def close(self) -> None:
        for evaluator in (self._local, *self._others):
            evaluator.close()
        workers.release(self._token)  # Of an executor's threads.
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
        if self._given is not None and self._sealed:
            with contextlib.suppress(RuntimeError):  # It may be broken or shut down.
                for _ in range(self._jobs):
                    self._given.submit(workers.release, self._token)

    def _play_all(self, encoding: Encoding[Any], shares: list[_Share]) -> list[Played]:
        results: list[Played] = []
        while self._patience > 0 and len(results) < len(shares):
            start = time.perf_counter()
            results.append(self._local.play(encoding, *shares[len(results)]))
            self._patience -= time.perf_counter() - start
        if len(results) == len(shares):
            return results
        self._local.close()
        try:
            return results + self._elsewhere(encoding, shares[len(results) :])
        except workers.UnsendableError as error:
            if self._given is not None:
                raise
            self._patience = np.inf
            self.cautions.append(f"{error}, so this run uses one core")
            return results + self._play_all(encoding, shares[len(results) :])

    def _elsewhere(self, encoding: Encoding[Any], shares: list[_Share]) -> list[Played]:
        """If one of our workers dies, try again; and then episode by episode, to name the one."""
        for _ in range(2):
            with contextlib.suppress(_WorkerDiedError):
                return self._submitted(encoding, shares)
            self.cautions.append("a worker process died, and its episodes were played again")
        return [
            joined(
                [
                    joined([self._alone(encoding, genome, seed) for seed in share.seeds], axis=1)
                    for genome in share.genomes
                ],
                axis=0,
            )
            for share in shares
        ]

    def _alone(self, encoding: Encoding[Any], genome: Any, seed: int) -> Played:
        try:
            return self._submitted(encoding, [_Share([genome], np.array([seed]))])[0]
        except _WorkerDiedError:
            raise UserError(
                f"a worker process died in env {self.env.label}, in the episode of seed {seed}, as "
                "happens when native code crashes or memory runs out"
            ) from None

    def _submitted(self, encoding: Encoding[Any], shares: list[_Share]) -> list[Played]:
        self._sealed = self._sealed or self._brief.sealed()
        futures: list[Future[Played]] = []
        try:
            is_starting = self._given is None and self._pool is None
            with children_ignore_sigint() if is_starting else contextlib.nullcontext():
                for genomes, seeds in shares:
                    share = (
                        self._token,
                        self._sealed,
                        encoding.pack(genomes),
                        seeds,
                        next(self._serials),
                    )
                    futures.append(self._executor().submit(workers.play_share, *share))
            return [future.result() for future in futures]
        except BaseException as error:
            for future in futures:
                future.cancel()
            if self._pool is not None:
                self._pool.shutdown(kill_workers=True)
                self._pool = None
            if isinstance(error, BrokenExecutor) and self._given is None:
                raise _WorkerDiedError from error
            if isinstance(error, BrokenExecutor):
                seeds = np.unique([seed for share in shares for seed in share.seeds]).tolist()
                raise located(error, f"in an episode of one of the seeds {seeds}") from None
            raise

    def _executor(self) -> Executor:
        """loky's workers do not import the main script, which so needs no guard."""
        if self._given is None and self._pool is None:
            start = {"initializer": start_worker, "initargs": (os.getpid(),)}
            self._pool = ProcessPoolExecutor(self._jobs, env=_ONE_THREAD, **start)
        return self._given or self._pool


class _WorkerDiedError(Exception):
    pass
