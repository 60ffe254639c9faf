"""Keep-away as a Gymnasium environment, and as a vector environment stepped in one call."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.forms import SlotEnv, SlotsVectorEnv
from stepstones.envs.keepaway.games import METADATA, VECTOR_METADATA, Games, Match, play
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.window import Frame


class KeepawayEnv(SlotEnv):
    """A Gymnasium environment in which one agent decides for whichever keeper has the ball.

    Action 0 holds the ball, and action k passes to the k-th nearest teammate. The reward is the
    seconds of possession since the last decision.

    Args:
        render_mode: None, "rgb_array" or "human".
        **settings: The fields of `Settings`.
    """

    metadata = METADATA

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        self.settings = Settings(**settings)
        self.match = Match(self.settings, render_mode)
        super().__init__(self.match)

    def frames(self) -> Iterator[Frame]:
        """Return a (height, width, 3) frame for each cycle of the last `reset` or `step`."""
        return self.match.latest_frames()


class KeepawayVectorEnv(SlotsVectorEnv):
    """A vector environment of `num_envs` games of `KeepawayEnv`. A step is one decision in each.

    `settings` are the fields of `Settings`. `SlotsVectorEnv` explains the other arguments.
    """

    metadata = VECTOR_METADATA
    controller_width = 1

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.settings = Settings(**settings)
        games = Games(self.settings, num_envs, render_mode)
        super().__init__(games, autoreset_mode, max_episode_steps)

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play one whole episode for each of a controller's programs and each of the `seeds`."""
        return play(self.settings, controller, seeds)
