"""Evaluators that play episodes in this process."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Environment, Evaluator, Policy, Runner, Task
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.errors import UserError, kind_of, refusals
from stepstones.search import checks
from stepstones.search.evaluators.vectors import VectorEvaluator
from stepstones.search.stepping import VectorRunner

_PIECES_PER_THREAD = 16  # Episodes differ in length; small pieces keep every thread busy.
# A multi-agent batch uses threads only after one took this long, since they are slow to start.
_SECONDS_FOR_THREADS = 0.01


def task_of(env: Environment) -> Task:
    """Return the environment's task, or raise a UserError if its settings are invalid."""
    with refusals():
        task = env.task()
    if not isinstance(task, Task):
        raise UserError(
            f"env {env.name} returned {kind_of(task)} from task(), not a stepstones.Task"
        )
    return task


def local_evaluator(env: Environment, task: Task, threads: int = 1) -> Evaluator:
    """Return the fastest evaluator for an environment. Only compiled episodes use `threads`."""
    if task.bounds is not None:
        return VectorEvaluator(env, task)
    runner = env.runner(task)
    return SteppedEvaluator(env, task, runner) if runner else CompiledEvaluator(env, task, threads)


class SteppedEvaluator(Evaluator):
    """An evaluator that steps episodes from Python, and so suits any policy and environment."""

    def __init__(self, env: Environment, task: Task, runner: Runner) -> None:
        super().__init__(env, task)
        self._runner, self._threads = runner, 1
        self._derived: list[Evaluator] = []

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        policy, source = checks.policy(encoding, genomes), f"algorithm {encoding.settings.name}"
        return self.play_policy(policy, len(genomes), seeds, source)

    def play_policy(
        self, policy: Policy, genomes: int, seeds: NDArray[np.int64], source: str
    ) -> Played:
        """Play a policy of `genomes` genomes on every seed, and return results as `play` does.

        `source` names the policy's maker in the error for invalid outputs.
        """
        played = self._episodes(checks.CheckedPolicy(policy, self.task, source), genomes, seeds)
        for name, values in {"reward": played.returns, **played.measures}.items():
            if not np.isfinite(values).all():
                seed = seeds[np.argwhere(~np.isfinite(values))[0, 1]]
                raise UserError(
                    f"env {self.env.label} gave a {name} that is not finite, in the episode of "
                    f"seed {seed}"
                )
        return played

    def for_env(self, env: Environment) -> Evaluator:
        self._derived.append(local_evaluator(env, self.task, self._threads))
        return self._derived[-1]

    def close(self) -> None:
        self._runner.close()
        for evaluator in self._derived:
            evaluator.close()

    def _episodes(self, policy: Policy, genomes: int, seeds: NDArray[np.int64]) -> Played:
        """Play every genome on every seed, at most `env.max_slots` episodes at a time."""
        owners, all_seeds = np.arange(genomes).repeat(len(seeds)), np.tile(seeds, genomes)
        size, shape = self.env.max_slots, (genomes, len(seeds))
        pieces = [
            # Copy the results, since a runner may reuse its arrays for the next piece.
            mapped(self._runner.play(policy, owners[at:][:size], all_seeds[at:][:size]), np.array)
            for at in range(0, len(owners), size)
        ]
        return mapped(joined(pieces), lambda rows: rows.reshape(shape + rows.shape[1:]))


@runtime_checkable
class PlaysControllers(Protocol):
    """A vector environment that plays whole episodes in compiled code.

    `stepstones.envs.compiled.controller` describes these two members.
    """

    controller_width: int

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played: ...


class CompiledEvaluator(SteppedEvaluator):
    """An evaluator that plays whole episodes in compiled code, on `threads` threads.

    If the vector environment or the policy is not compiled, it steps the same episodes from Python.
    """

    def __init__(self, env: Environment, task: Task, threads: int) -> None:
        self._vectors = VectorRunner(env, task)
        super().__init__(env, task, self._vectors)
        self._threads = threads
        self._is_compiled: bool | None = None  # It is unknown until a vector environment is made.
        self._has_played = self._is_slow = False

    def _episodes(self, policy: Policy, genomes: int, seeds: NDArray[np.int64]) -> Played:
        simulation = self._vectors.vector(1)
        if self._is_compiled is None:
            self._is_compiled = isinstance(simulation, PlaysControllers)
        width = simulation.controller_width if self._is_compiled else None
        if (controller := policy.controller(width) if width else None) is None:
            return super()._episodes(policy, genomes, seeds)
        return mapped(self._whole_episodes(simulation, controller, seeds), lambda a: a[:genomes])

    def _whole_episodes(
        self, simulation: PlaysControllers, controller: Controller, seeds: NDArray[np.int64]
    ) -> Played:
        """Play a controller's genomes on every seed, on several threads if that is worth it."""
        if self._threads == 1 or not (self._is_slow or simulation.controller_width == 1):
            start = time.thread_time()
            played = simulation.play(controller, seeds)
            # The first batch's time is ignored, since it may include compiling.
            self._is_slow = self._has_played and time.thread_time() - start > _SECONDS_FOR_THREADS
            self._has_played = True
            return played
        count = min(len(controller.starts), self._threads * _PIECES_PER_THREAD)
        pieces = [controller._replace(starts=s) for s in np.array_split(controller.starts, count)]
        with ThreadPoolExecutor(self._threads) as pool:
            return joined(list(pool.map(simulation.play, pieces, [seeds] * count)))


def joined(pieces: Sequence[Played]) -> Played:
    """Return several results concatenated along their first dimension."""
    returns, successes, ticks, measures, cautions = zip(*pieces, strict=True)
    named = {name: np.concatenate([each[name] for each in measures]) for name in measures[0]}
    arrays = [np.concatenate(each) for each in (returns, successes, ticks)]
    return Played(arrays[0], arrays[1], arrays[2], named, tuple(dict.fromkeys(sum(cautions, ()))))


def mapped(played: Played, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Played:
    """Return the results with a function applied to each of their arrays."""
    returns, successes, ticks = map(function, (played.returns, played.successes, played.ticks))
    measures = {name: function(values) for name, values in played.measures.items()}
    return Played(returns, successes, ticks, measures, played.cautions)
