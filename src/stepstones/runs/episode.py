"""Plays one episode of a stored genome, step by step."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Environment
from stepstones.runs.champion import Champion, Player
from stepstones.runs.retest import retest_seeds
from stepstones.search.evaluation import task_of


class Episode:
    """The first episode that `stepstones evaluate` plays with the same seed.

    `objective` is the return so far, and `ended` says whether it was played to its end.
    """

    def __init__(self, champion: Champion, env: Environment, seed: int = 0) -> None:
        self._settings, self._task = env, task_of(env)
        self._seed = int(retest_seeds(seed, 1)[0])
        encoding = champion.encoding(self._task)
        genome = champion.genome_for(encoding)
        self._players = [
            Player(encoding.policy([genome]), self._task.interface)
            for _ in range(self._task.agents)
        ]
        self.objective, self.ended = 0.0, False

    def path(self) -> NDArray[np.float64]:
        """(steps + 1, 2): the `position` that the environment reports at each step."""
        with contextlib.closing(self._settings.make()) as env:
            return np.array([info["position"] for _, info in self.steps(env)])

    def steps(self, env: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The observation and `info` of the reset, and then of each step."""
        observation, info = env.reset(seed=self._seed)
        self.objective, self.ended = 0.0, False
        for player in self._players:
            player.reset()
        yield observation, info
        while not self.ended:
            if getattr(env.unwrapped, "is_team", False):
                action = [act(own) for act, own in zip(self._players, observation, strict=True)]
            else:
                action = self._players[0](observation)
            observation, reward, terminated, truncated, info = env.step(action)
            self.objective += float(reward)
            self.ended = bool(terminated or truncated)
            yield observation, info
