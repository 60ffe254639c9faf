"""The RoboCup benchmark's learner: SMDP Sarsa with tile coding (Stone, Sutton & Kuhlmann, 2005).

Each keeper learns separately. One of its steps lasts from one of its decisions to its next, and the
reward is the seconds since it was last on the ball. There is no discount, and there are no
eligibility traces.

The learner uses only the public vector environment. `examples/sarsa.py` shows it in use.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper, kernel

__all__ = ["Sarsa"]

Array = NDArray[Any]

_TILINGS = 32  # Each feature has this many one-dimensional tilings.
_STEP_SIZE = 0.125  # It is divided by the number of active tiles.
_EXPLORATION = 0.01  # ε.
# Tile widths in metres and degrees: the benchmark's at 3 v 2, in the order of our features.
_WIDTHS_AT_3V2 = (2, 2, 3, 3, 3, 2, 3, 2, 3, 4, 4, 10, 10)
_OTHER_WIDTHS = (3, 10)  # Ours: the widths for distances and for angles in any other game.


@helper
def _value(weights: Array, tiles: Array) -> float:
    """Return one action's value: the sum of its weights, (features, tiles), at the active tiles.

    `tiles` has the first active tile of each feature. The tilings of a feature are evenly offset
    and stored interleaved, so its active tiles are that one and the `_TILINGS` - 1 after it.
    """
    total = 0.0
    for feature, first in enumerate(tiles):
        total += weights[feature, first : first + _TILINGS].sum()
    return total


@kernel
def _choose(weights: Array, tiles: Array, exploration: float, chance: float) -> tuple[int, float]:
    """Return an ε-greedy action and its value, from (actions, features, tiles) weights.

    `exploration` is ε. `chance` is a uniform random number from 0 to 1. It decides whether to
    explore, and also picks the random action or breaks a tie between the best.
    """
    values = np.array([_value(of_action, tiles) for of_action in weights])
    if chance < exploration:
        action = int(chance / exploration * len(values))
    else:
        best = np.flatnonzero(values == values.max())
        action = best[int((chance - exploration) / (1 - exploration) * len(best))]
    return action, values[action]


@kernel
def _update(weights: Array, action: int, tiles: Array, target: float) -> None:
    """Move the value of `action` at the active `tiles` towards `target`, in place."""
    change = _STEP_SIZE * (target - _value(weights[action], tiles)) / (len(tiles) * _TILINGS)
    for feature, first in enumerate(tiles):
        for tile in range(first, first + _TILINGS):
            weights[action, feature, tile] += change


class _Team:
    """One team's learners: each keeper's weights, and its last decision, which awaits a reward."""

    def __init__(self, shape: tuple[int, ...], seed: int) -> None:
        self.weights = list(np.zeros(shape))  # For each keeper: (actions, features, tiles).
        self.generator = np.random.default_rng(seed)
        self.seconds = 0.0  # The total length of its episodes so far.
        self.open_steps: dict[int, tuple[int, Array]] = {}  # Each keeper's last action and tiles.

    def decide(self, keeper: int, tiles: Array, reward: float) -> int:
        """Return a keeper's next action, and learn from the `reward` of its previous one."""
        weights = self.weights[keeper]
        action, value = _choose(weights, tiles, _EXPLORATION, self.generator.random())
        if keeper in self.open_steps:
            _update(weights, *self.open_steps[keeper], reward + value)
        self.open_steps[keeper] = action, tiles
        return action

    def end_episode(self, seconds: float, rewards: Array) -> None:
        """Learn from each keeper's last action, given the final (keepers,) `rewards`."""
        for keeper, step in self.open_steps.items():
            _update(self.weights[keeper], *step, rewards[keeper])
        self.open_steps.clear()
        self.seconds += seconds


class Sarsa:
    """Teams of Sarsa learners, one team for each game of a vector environment.

    The teams share nothing, so each is an independent run. Making this object resets `envs`.

    Args:
        envs: A Keep-away vector environment with RoboCup rules, the "features" observation and
            `autoreset_mode="Disabled"`.
        seeds: One seed for each game, which fixes that team's episodes and its exploration.

    Attributes:
        episodes: For each team, a list of (hold time in seconds, outcome) of its episodes so far.

    Raises:
        ValueError: if `envs` is of another kind, or the number of seeds is not `envs.num_envs`.

    Example:
        ```python
        from stepstones.envs.keepaway.sarsa import Sarsa

        envs = gym.make_vec("stepstones/KeepawayRoboCup-3v2-v0", 2, autoreset_mode="Disabled")
        sarsa = Sarsa(envs, seeds=[0, 1])
        sarsa.learn(hours=0.05)
        seconds, outcome = sarsa.episodes[0][-1]  # The first team's latest episode.
        ```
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
        """Train every team until it has played for `hours` of simulated time.

        Args:
            hours: The total for each team, earlier calls included. The episode in which a team
                reaches it is played to its end.
        """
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
        """Return one team's greedy actions, without exploring or learning.

        Args:
            team: The team's index, which is that of its game in `envs`.
            observations: "features" observations, of shape (n, features).
            keepers: Shape (n,): the keeper who decides in each row, as `info["keeper"]` gives it.

        Returns:
            The actions, of shape (n,). Of actions with equal values, the lowest is chosen.
        """
        weights = self._teams[team].weights
        pairs = zip(keepers, self._tiles(observations), strict=True)
        return np.array([_choose(weights[keeper], tiles, 0.0, 0.0)[0] for keeper, tiles in pairs])

    def _slots_in_play(self, hours: float) -> list[int]:
        """Reset each finished game whose team has time left, and return the games now in play."""
        if any(self._ended):
            due = np.array([team.seconds < 3600 * hours for team in self._teams]) & self._ended
            if due.any():
                self._observations, info = self._envs.reset(options={"reset_mask": due})
                self._info["keeper"][due] = info["keeper"][due]
                self._ended = (~due & self._ended).tolist()
        return [slot for slot, ended in enumerate(self._ended) if not ended]

    def _tiles(self, observations: Array) -> Array:
        """Return the index of each feature's first active tile, in the shape of `observations`."""
        tiles: Array = (observations * self._scales).astype(np.int64)
        return tiles
