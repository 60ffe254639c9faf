"""Plays genomes' episodes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Algorithm, Policy
from stepstones.contracts.batch import Batch
from stepstones.contracts.environment import AnyVectorEnv, EnvSettings
from stepstones.contracts.task import Task
from stepstones.envs.compiled.controller import Controller, Played

# Search, the choice of a champion, its test, the corrected map and `stepstones evaluate` each draw
# seeds from a range of their own, so no two of them ever play the same episode.
STREAMS = ("search", "selection", "test", "correction", "retest")
_SEEDS_A_STREAM = 2**29  # All five fit in 32 bits, which some environments need.
_PIECES_A_THREAD = 16  # Episodes differ in length; small pieces keep every thread busy.


def episode_seeds(seed: int, stream: str, count: int, generation: int = 0) -> NDArray[np.int64]:
    """(count,) seeds. Every genome of a generation plays the same ones, for a fair comparison."""
    index = STREAMS.index(stream)
    rng = np.random.default_rng([seed, index, generation])
    return index * _SEEDS_A_STREAM + rng.integers(_SEEDS_A_STREAM, size=count)


class Evaluator:
    """Steps a batched policy against a vector environment.

    If both are compiled, the same episodes are played without returning to Python at each step.
    """

    def __init__(self, env: EnvSettings, task: Task, *, threads: int = 1) -> None:
        self.task = task
        self.ticks = 0  # Time steps simulated so far.
        self._settings = env
        self._threads = threads
        self._vectors: dict[int, AnyVectorEnv] = {}

    def evaluate(
        self,
        algorithm: Algorithm[Any],
        genomes: Sequence[Any],
        seeds: NDArray[np.int64],
        first_id: int = 0,
    ) -> Batch:
        """Each genome's means over the episodes that `seeds` start."""
        played = self.play(algorithm.policy(genomes), len(genomes), seeds, algorithm.settings.name)
        measures = np.empty((len(genomes), len(self.task.measures)))
        for column, name in enumerate(self.task.measures):
            measures[:, column] = played.measures[name].mean(axis=1)
        objectives = played.returns.mean(axis=1)
        if not (np.isfinite(objectives).all() and np.isfinite(measures).all()):
            raise ValueError(
                f"env {self._settings.name} gave a reward or measure that is not finite"
            )
        ids = first_id + np.arange(len(genomes))
        successes = played.successes.mean(axis=1)
        return Batch(
            list(genomes), ids, objectives, successes, measures, self.task.behaviours(measures)
        )

    def play(self, policy: Policy, genomes: int, seeds: NDArray[np.int64], author: str) -> Played:
        """Arrays of shape (genomes, seeds). `author` is the algorithm to blame for bad outputs."""
        width = getattr(self.vector(1), "controller_width", None)
        controller = policy.controller(width) if width else None
        if controller is None:
            owners, all_seeds = np.arange(genomes).repeat(len(seeds)), np.tile(seeds, genomes)
            size = self._settings.max_slots
            pieces = [
                self._stepped(policy, owners[at : at + size], all_seeds[at : at + size], author)
                for at in range(0, len(owners), size)
            ]
        else:
            pieces = self._fused(controller, seeds)

        def join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate(arrays).reshape(-1, len(seeds))[:genomes]

        returns, successes, ticks, measures = zip(*pieces, strict=True)
        joined = {name: join([piece[name] for piece in measures]) for name in self.task.measures}
        played = Played(join(returns), join(successes), join(ticks), joined)
        self.ticks += int(played.ticks.sum())
        return played

    def vector(self, slots: int) -> Any:
        """A vector environment of that size. The last few sizes are kept."""
        if slots not in self._vectors:
            if len(self._vectors) == 4:
                self._vectors.pop(next(size for size in self._vectors if size != 1)).close()
            self._vectors[slots] = self._settings.make_vector(slots)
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
        measures = {name: np.zeros(slots) for name in self.task.measures}
        played = Played(np.zeros(slots), np.zeros(slots, bool), np.zeros(slots, np.int64), measures)
        observations, _ = env.reset(seed=seeds.tolist())
        policy.start(owners.repeat(agents))
        actions = interface.actions(np.zeros((slots * agents, interface.outputs)))
        live, steps = np.ones(slots, bool), 0
        while live.any():
            rows = np.flatnonzero(live.repeat(agents))
            outputs = np.asarray(policy.act(interface.flatten(observations, rows), rows))
            require_finite(
                outputs, (len(rows), interface.outputs), f"algorithm {author}", "outputs"
            )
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


def require_finite(values: NDArray[Any], shape: tuple[int, ...], author: str, what: str) -> None:
    """Raise a ValueError that names the plugin, unless its array is finite and has this shape."""
    if values.shape != shape:
        raise ValueError(f"{author} returned {what} of shape {values.shape}, not {shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{author} returned {what} with NaN or infinity")
