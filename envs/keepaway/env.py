"""Keep-away as a Gymnasium environment."""

from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium import spaces

from stepstones.envs.keepaway.drawing import Frame
from stepstones.envs.keepaway.games import DrawsFromGenerator
from stepstones.envs.keepaway.match import METADATA, Match
from stepstones.envs.keepaway.settings import Observation, Settings
from stepstones.envs.vector import known_options


class KeepawayEnv(DrawsFromGenerator, gymnasium.Env[Observation, Any]):
    """The keepers as one agent: each step is one decision by whichever of them has the ball.

    Action 0 holds the ball, and action k passes to the k-th nearest teammate. The reward is the
    seconds of possession since the last decision. `settings` are the fields of `Settings`.
    """

    metadata = METADATA

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        self.settings = Settings(**settings)
        self.match = Match(self.settings, render_mode)
        self._games = self.match.games
        self.render_mode = render_mode
        self.observation_space = self.settings.observation_space()
        self.action_space = spaces.Discrete(self.settings.keepers)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        known_options(options)
        self.match.reset(seed)
        super().reset(seed=None if seed is None else int(seed))
        return self._observation(), self.match.info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated, info = self.match.step(action)
        return self._observation(), reward, terminated, truncated, info

    def render(self) -> Any:
        return self.match.render()

    def frames(self) -> Iterator[Frame]:
        """One (height, width, 3) frame for each cycle played during the last `reset` or `step`."""
        return self.match.frames()

    def close(self) -> None:
        self.match.close()

    def _observation(self) -> Observation:
        return self.settings.unflatten(self._games.observations[0])
