"""Plays genomes' episodes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Evaluator, Policy
from stepstones.contracts.environment import Environment
from stepstones.contracts.task import Task
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.errors import UserError, kind_of, refusals
from stepstones.search import checks
from stepstones.search.stepping import VectorRunner

_PIECES_A_THREAD = 16  # Episodes differ in length; small pieces keep every thread busy.


def task_of(env: Environment, *, whole_range: bool = True) -> Task:
    """The environment's task; without `whole_range`, as genomes of release 0.1.0 play it.

    Raises a UserError if the environment refuses its settings.
    """
    with refusals():
        task = env.task()
    if not isinstance(task, Task):
        raise UserError(
            f"env {env.name} returned {kind_of(task)} from task(), not a stepstones.Task"
        )
    return (
        task if whole_range else task.model_copy(update={"interface": task.interface.as_released()})
    )


def joined(pieces: Sequence[Played], axis: int = 0) -> Played:
    """Several results, end to end."""
    returns, successes, ticks, measures, cautions = zip(*pieces, strict=True)
    named = {name: np.concatenate([own[name] for own in measures], axis) for name in measures[0]}
    arrays = [np.concatenate(each, axis) for each in (returns, successes, ticks)]
    return Played(arrays[0], arrays[1], arrays[2], named, tuple(dict.fromkeys(sum(cautions, ()))))


def _arranged(played: Played, arrange: Callable[[NDArray[Any]], NDArray[Any]]) -> Played:
    returns, successes, ticks = map(arrange, (played.returns, played.successes, played.ticks))
    measures = {name: arrange(values) for name, values in played.measures.items()}
    return Played(returns, successes, ticks, measures, played.cautions)


class LocalEvaluator(Evaluator):
    """Plays episodes in this process.

    If the environment and the policy are both compiled, whole episodes are played without returning
    to Python, on `threads` threads. Otherwise a `Runner` steps the same episodes.
    """

    def __init__(self, env: Environment, task: Task, *, threads: int = 1) -> None:
        super().__init__(env, task)
        self._threads = threads
        self._runner = env.runner(task) or VectorRunner(env, task)
        self._others: list[Evaluator] = []

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        policy, author = checks.policy(encoding, genomes), f"algorithm {encoding.settings.name}"
        return self.play_policy(policy, len(genomes), seeds, author)

    def play_policy(
        self, policy: Policy, genomes: int, seeds: NDArray[np.int64], author: str
    ) -> Played:
        """As `play`, for a policy of so many genomes. `author` is to blame for bad outputs."""
        runner = self._runner
        compiled = runner.vector(1) if isinstance(runner, VectorRunner) else None
        width = getattr(compiled, "controller_width", None)
        controller = policy.controller(width) if width else None
        if controller is None:
            owners, all_seeds = np.arange(genomes).repeat(len(seeds)), np.tile(seeds, genomes)
            checked, size = checks.CheckedPolicy(policy, self.task, author), self.env.max_slots
            pieces = [
                runner.play(checked, owners[at : at + size], all_seeds[at : at + size])
                for at in range(0, len(owners), size)
            ]
            shape = genomes, len(seeds)
            played = _arranged(joined(pieces), lambda rows: rows.reshape(shape + rows.shape[1:]))
        else:
            played = _arranged(
                self._fused(compiled, controller, seeds), lambda rows: rows[:genomes]
            )
        for name, values in {"reward": played.returns, **played.measures}.items():
            if not np.isfinite(values).all():
                seed = seeds[np.argwhere(~np.isfinite(values))[0, 1]]
                raise UserError(
                    f"env {self.env.label} gave a {name} that is not finite, in the episode of "
                    f"seed {seed}"
                )
        return played

    def for_env(self, env: Environment) -> Evaluator:
        self._others.append(LocalEvaluator(env, self.task, threads=self._threads))
        return self._others[-1]

    def close(self) -> None:
        self._runner.close()
        for other in self._others:
            other.close()

    def _fused(self, env: Any, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        # Programs of many agents are over so soon that starting threads would cost more.
        if self._threads == 1 or env.controller_width > 1:
            return cast(Played, env.play(controller, seeds))
        count = min(len(controller.starts), self._threads * _PIECES_A_THREAD)
        pieces = [controller._replace(starts=s) for s in np.array_split(controller.starts, count)]
        with ThreadPoolExecutor(self._threads) as pool:
            return joined(list(pool.map(env.play, pieces, [seeds] * count)))
