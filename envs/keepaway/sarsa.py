"""The RoboCup benchmark's learner: SMDP Sarsa with tile coding (Stone, Sutton & Kuhlmann, 2005).

Each keeper learns alone, from one of its decisions to its next, with no discount and no traces. Its
reward is the time since it was last on the ball.
Nothing here goes beyond the public vector environment. `examples/sarsa.py` shows it in use.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper, kernel

__all__ = ["Sarsa"]

Array = NDArray[Any]

_TILINGS = 32  # For each feature alone.
_STEP_SIZE = 0.125  # Shared among the active tiles.
_EXPLORATION = 0.01
_WIDTHS_AT_3V2 = (2, 2, 3, 3, 3, 2, 3, 2, 3, 4, 4, 10, 10)  # Metres and degrees, as our features.
_OTHER_WIDTHS = (3, 10)  # Ours: metres and degrees in any other game.


@helper
def _value(weights: Array, tiles: Array) -> float:
    """Evenly offset tilings of one number interleave, so its active tiles lie side by side."""
    total = 0.0
    for feature, first in enumerate(tiles):
        total += weights[feature, first : first + _TILINGS].sum()
    return total


@kernel
def _choose(weights: Array, tiles: Array, exploration: float, chance: float) -> tuple[int, float]:
    """An ε-greedy action and its value. `chance`, from 0 to 1, also settles ties."""
    values = np.array([_value(of_action, tiles) for of_action in weights])
    if chance < exploration:
        action = int(chance / exploration * len(values))
    else:
        best = np.flatnonzero(values == values.max())
        action = best[int((chance - exploration) / (1 - exploration) * len(best))]
    return action, values[action]


@kernel
def _update(weights: Array, action: int, tiles: Array, target: float) -> None:
    change = _STEP_SIZE * (target - _value(weights[action], tiles)) / (len(tiles) * _TILINGS)
    for feature, first in enumerate(tiles):
        for tile in range(first, first + _TILINGS):
            weights[action, feature, tile] += change


class _Team:
    """One team's learners, and the step that each keeper has open."""

    def __init__(self, shape: tuple[int, ...], seed: int) -> None:
        self.weights = list(np.zeros(shape))  # For each keeper: (actions, features, tiles).
        self.generator = np.random.default_rng(seed)
        self.seconds = 0.0  # Of all its episodes.
        self.open_steps: dict[int, tuple[int, Array]] = {}  # Each keeper's last action and tiles.

    def decide(self, keeper: int, tiles: Array, reward: float) -> int:
        weights = self.weights[keeper]
        action, value = _choose(weights, tiles, _EXPLORATION, self.generator.random())
        if keeper in self.open_steps:
            _update(weights, *self.open_steps[keeper], reward + value)
        self.open_steps[keeper] = action, tiles
        return action

    def end_episode(self, seconds: float, rewards: Array) -> None:
        for keeper, step in self.open_steps.items():
            _update(self.weights[keeper], *step, rewards[keeper])
        self.open_steps.clear()
        self.seconds += seconds


class Sarsa:
    """A team of learners for each slot of a vector environment. The teams share nothing.

    Args:
        envs: RoboCup Keep-away with features, and with `autoreset_mode=DISABLED`.
        seeds: For each slot, the seed of its episodes and of its exploration.

    Attributes:
        episodes: For each team, the hold time in seconds and the outcome of each episode so far.
    """

    def __init__(self, envs: VectorEnv[Any, Any, Any], seeds: Sequence[int]) -> None:
        task = getattr(envs.unwrapped, "settings", None)
        if task is None or (task.rules, task.observation) != ("robocup", "features"):
            raise ValueError("envs must be Keep-away with rules='robocup' and features")
        if envs.metadata["autoreset_mode"] != AutoresetMode.DISABLED:
            raise ValueError("envs must be made with autoreset_mode='Disabled'")
        if len(seeds) != envs.num_envs:
            raise ValueError(f"seeds must be one per slot, {envs.num_envs}, not {len(seeds)}")
        counts = (task.flat_size - task.keepers + 1, task.keepers - 1)
        is_3v2 = (task.keepers, task.takers) == (3, 2)
        widths = _WIDTHS_AT_3V2 if is_3v2 else np.repeat(_OTHER_WIDTHS, counts)
        self._scales = _TILINGS * np.repeat((task.field_size, 180), counts) / widths
        tiles = self._tiles(task.observation_space().high).max() + _TILINGS
        shape = (task.keepers, task.keepers, task.flat_size, tiles)
        self._envs, self._teams = envs, [_Team(shape, seed) for seed in seeds]
        self._observations, self._info = envs.reset(seed=list(seeds))  # type: ignore[arg-type]
        self._ended = [False] * len(seeds)
        self.episodes: list[list[tuple[float, str]]] = [[] for _ in seeds]

    def learn(self, hours: float) -> None:
        """Play on until each team has had this many simulated hours in all, in whole episodes."""
        actions = np.zeros(len(self._teams), np.int64)
        while slots := self._slots_in_play(hours):
            tiles, keepers = self._tiles(self._observations), self._info["keeper"].tolist()
            for slot in slots:
                reward = self._info["since_touch"].item(slot, keepers[slot])
                actions[slot] = self._teams[slot].decide(keepers[slot], tiles[slot], reward)
            self._observations, _, terminated, truncated, info = self._envs.step(actions)
            self._info, self._ended = info, (terminated | truncated).tolist()
            for slot in (slot for slot in slots if self._ended[slot]):
                seconds = info["cycles"].item(slot) / 10
                self._teams[slot].end_episode(seconds, info["since_touch"][slot])
                self.episodes[slot].append((seconds, info["outcome"][slot]))

    def act(self, team: int, observations: Array, keepers: Array) -> Array:
        """One team's greedy actions, (n,), for (n, features) and the (n,) `info["keeper"]`."""
        weights = self._teams[team].weights
        pairs = zip(keepers, self._tiles(observations), strict=True)
        return np.array([_choose(weights[keeper], tiles, 0.0, 0.0)[0] for keeper, tiles in pairs])

    def _slots_in_play(self, hours: float) -> list[int]:
        """Start another episode for each team that has ended one and has time left."""
        if any(self._ended):
            due = np.array([team.seconds < 3600 * hours for team in self._teams]) & self._ended
            if due.any():
                self._observations, info = self._envs.reset(options={"reset_mask": due})
                self._info["keeper"][due] = info["keeper"][due]
                self._ended = (~due & self._ended).tolist()
        return [slot for slot, ended in enumerate(self._ended) if not ended]

    def _tiles(self, observations: Array) -> Array:
        """The first active tile of each feature."""
        tiles: Array = (observations * self._scales).astype(np.int64)
        return tiles
