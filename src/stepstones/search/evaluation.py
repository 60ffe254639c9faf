"""Plays genomes' episodes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Evaluator, Policy
from stepstones.contracts.environment import AnyVectorEnv, Environment
from stepstones.contracts.task import Task
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.errors import UserError, kind_of, refusals
from stepstones.search import checks

_PIECES_A_THREAD = 16  # Episodes differ in length; small pieces keep every thread busy.


def task_of(env: Environment) -> Task:
    """The environment's task. Raises a UserError if it refuses its settings."""
    with refusals():
        task = env.task()
    if not isinstance(task, Task):
        raise UserError(
            f"env {env.name} returned {kind_of(task)} from task(), not a stepstones.Task"
        )
    return task


def joined(pieces: Sequence[Played], arrange: Callable[[NDArray[Any]], NDArray[Any]]) -> Played:
    """Several results end to end, with `arrange` applied to each array."""
    returns, successes, ticks, measures = zip(*pieces, strict=True)

    def join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return arrange(np.concatenate(arrays))

    named = {name: join([piece[name] for piece in measures]) for name in measures[0]}
    return Played(join(returns), join(successes), join(ticks), named)


class LocalEvaluator(Evaluator):
    """Steps a batched policy against a vector environment, in this process.

    If both are compiled, the same episodes are played without returning to Python at each step,
    on `threads` threads.
    """

    def __init__(self, env: Environment, task: Task, *, threads: int = 1) -> None:
        super().__init__(env, task)
        self._threads = threads
        self._vectors: dict[int, AnyVectorEnv] = {}

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        policy, author = checks.policy(encoding, genomes), f"algorithm {encoding.settings.name}"
        return self.play_policy(policy, len(genomes), seeds, author)

    def play_policy(
        self, policy: Policy, genomes: int, seeds: NDArray[np.int64], author: str
    ) -> Played:
        """As `play`, for a policy of so many genomes. `author` is to blame for bad outputs."""
        width = getattr(self.vector(1), "controller_width", None)
        controller = policy.controller(width) if width else None
        if controller is None:
            owners, all_seeds = np.arange(genomes).repeat(len(seeds)), np.tile(seeds, genomes)
            size = self.env.max_slots
            pieces = [
                self._stepped(policy, owners[at : at + size], all_seeds[at : at + size], author)
                for at in range(0, len(owners), size)
            ]
            played = joined(pieces, lambda rows: rows.reshape(genomes, len(seeds), *rows.shape[1:]))
        else:
            played = joined(self._fused(controller, seeds), lambda rows: rows[:genomes])
        for name, values in {"reward": played.returns, **played.measures}.items():
            if not np.isfinite(values).all():
                seed = seeds[np.argwhere(~np.isfinite(values))[0, 1]]
                raise UserError(
                    f"env {self.env.name} gave a {name} that is not finite, in the episode of "
                    f"seed {seed}"
                )
        return played

    def vector(self, slots: int) -> Any:
        """A vector environment of that size. The last few sizes are kept."""
        if slots not in self._vectors:
            if len(self._vectors) == 4:
                self._vectors.pop(next(size for size in self._vectors if size != 1)).close()
            self._vectors[slots] = self.env.make_vector(slots)
        return self._vectors[slots]

    def close(self) -> None:
        while self._vectors:
            self._vectors.popitem()[1].close()

    def _fused(self, controller: Controller, seeds: NDArray[np.int64]) -> list[Played]:
        env = self.vector(1)
        # Programs of many agents are over so soon that starting threads would cost more.
        if self._threads == 1 or env.controller_width > 1:
            return [env.play(controller, seeds)]
        count = min(len(controller.starts), self._threads * _PIECES_A_THREAD)
        pieces = [controller._replace(starts=s) for s in np.array_split(controller.starts, count)]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(env.play, pieces, [seeds] * count))

    def _stepped(
        self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64], author: str
    ) -> Played:
        interface, agents, slots = self.task.interface, self.task.agents, len(owners)
        env = self.vector(slots)
        sizes = self.task.measure_sizes.items()
        measures = {name: np.zeros((slots, size) if size else slots) for name, size in sizes}
        played = Played(np.zeros(slots), np.zeros(slots, bool), np.zeros(slots, np.int64), measures)
        observations, _ = env.reset(seed=seeds.tolist())
        policy.start(owners.repeat(agents))
        actions = interface.actions(np.zeros((slots * agents, interface.outputs)))
        live, steps = np.ones(slots, bool), 0
        while live.any():
            rows = np.flatnonzero(live.repeat(agents))
            outputs = policy.act(interface.flatten(observations, rows), rows)
            outputs = checks.finite(outputs, (len(rows), interface.outputs), author, "outputs")
            actions[rows] = interface.actions(outputs)
            observations, rewards, terminated, truncated, info = env.step(actions)
            played.returns[:] += rewards
            steps += 1
            ended = live & (terminated | truncated)
            if ended.any():
                live &= ~ended
                played.ticks[ended] = info["cycles"][ended] if "cycles" in info else steps
                played.successes[ended] = info["is_success"][ended] if "is_success" in info else 0
                for name, values in measures.items():
                    values[ended] = info["measures"][name][ended]
        return played
