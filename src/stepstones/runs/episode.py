"""Plays one episode of a stored genome, step by step."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Environment
from stepstones.contracts.player import moments
from stepstones.runs.champion import Champion
from stepstones.runs.retest import retest_seeds


class Episode:
    """One episode of a stored genome: the first that `stepstones evaluate` plays with this seed.

    Attributes:
        objective: The sum of the rewards so far.
        ended: Whether the episode has been played to its end.
    """

    def __init__(self, champion: Champion, env: Environment, seed: int = 0) -> None:
        self._settings, self._player = env, champion.player(champion.task_in(env))
        self._seed = int(retest_seeds(seed, 1)[0])
        self.objective, self.ended = 0.0, False

    def path(self) -> NDArray[np.float64]:
        """Return the (steps + 1, 2) `position` that the environment reports at each step."""
        with contextlib.closing(self._settings.make()) as env:
            return np.array([info["position"] for _, info in self.steps(env)])

    def steps(self, env: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Yield the observation and `info` of the reset, and then of each step."""
        self.objective = 0.0
        for observation, reward, ended, info in moments(env, self._player, self._seed):
            self.objective, self.ended = self.objective + reward, ended
            yield observation, info
