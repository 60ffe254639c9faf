"""Steps a policy against a vector environment."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Environment, Policy, Runner, Task
from stepstones.contracts.environment import AnyVectorEnv
from stepstones.contracts.interface import MASK
from stepstones.envs.compiled.controller import Played


class VectorRunner(Runner):
    """Plays each episode in a slot of what `Environment.make_vector` gives."""

    def __init__(self, env: Environment, task: Task) -> None:
        self._env, self._task = env, task
        self._vectors: dict[int, AnyVectorEnv] = {}

    def vector(self, slots: int) -> Any:
        """A vector environment of that size. The last few sizes are kept."""
        if slots not in self._vectors:
            if len(self._vectors) == 4:
                self._vectors.pop(next(size for size in self._vectors if size != 1)).close()
            self._vectors[slots] = self._env.make_vector(slots)
        return self._vectors[slots]

    def close(self) -> None:
        while self._vectors:
            self._vectors.popitem()[1].close()

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Played:
        interface, agents, slots = self._task.interface, self._task.agents, len(owners)
        env = self.vector(slots)
        sizes = self._task.measure_sizes.items()
        measures = {name: np.zeros((slots, size) if size else slots) for name, size in sizes}
        played = Played(np.zeros(slots), np.zeros(slots, bool), np.zeros(slots, np.int64), measures)
        observations, info = env.reset(seed=seeds.tolist())
        policy.start(owners.repeat(agents))
        outputs = np.zeros((slots * agents, interface.outputs))
        live, steps = np.ones(slots, bool), 0
        while live.any():
            rows = np.flatnonzero(live.repeat(agents))
            outputs[rows] = policy.act(interface.flatten(observations, rows), rows)
            if interface.mask_in_info:
                outputs[rows] = np.where(info[MASK][rows], outputs[rows], -np.inf)
            observations, rewards, terminated, truncated, info = env.step(
                interface.actions(outputs)
            )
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
