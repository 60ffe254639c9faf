"""One game that can be watched: what the single Gymnasium and the PettingZoo forms share."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from stepstones.envs.keepaway.drawing import Frame, draw
from stepstones.envs.keepaway.game.simulation import CARRY_ON, RESTART, observe_from_each_keeper
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import (
    CYCLES_PER_SECOND,
    PLAYING,
    TIMEOUT,
)
from stepstones.envs.vector import one_of, whole_number
from stepstones.envs.window import Window

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": CYCLES_PER_SECOND}


class Match:
    """Plays from decision to decision, and can show the cycles in between."""

    def __init__(self, settings: Settings, render_mode: str | None) -> None:
        self.settings = settings
        self.render_mode = one_of("render_mode", render_mode, (None, *METADATA["render_modes"]))
        self.games = Games(settings)
        self.in_play = False
        self._started = False
        self._replay: tuple[NDArray[np.void], int] | None = None
        self._window = Window("Keep-away", CYCLES_PER_SECOND) if render_mode == "human" else None

    @property
    def on_ball(self) -> int:
        """The keeper who is to decide, or once play has ended the one nearest the ball."""
        return int(self.games.records["on_ball"][0])

    def reset(self, seed: int | None) -> None:
        self.games.seed_by_chance()
        if seed is not None:
            self.games.seed(0, seed)
        self.in_play = self._started = True
        self._advance(RESTART)

    def info(self) -> dict[str, Any]:
        """The `info` that every reset and step has."""
        rows = self.games.turn_info().items()
        return {key: own[0] if own.ndim > 1 else own.item() for key, own in rows}

    def checked_action(self, action: Any) -> int:
        """Return `action` as an int, or raise a ValueError if it is outside the action space."""
        if isinstance(action, np.ndarray) and action.shape == ():
            action = action.item()
        return whole_number("action", action, 0, self.settings.keepers - 1)

    def step(self, action: Any) -> tuple[float, bool, bool, dict[str, Any]]:
        """Returns the reward, terminated, truncated and info."""
        if not self.in_play:
            raise ResetNeeded("no episode is in play: call reset() before step()")
        reward = self._advance(self.checked_action(action))
        outcome = int(self.games.records["outcome"][0])
        if outcome == PLAYING:
            return reward, False, False, self.info()
        self.in_play = False
        info = self.info() | self.games.last_info()
        return reward, outcome != TIMEOUT, outcome == TIMEOUT, info

    def keeper_views(self) -> NDArray[np.float32]:
        """(keepers, flat_size): the flat observation from each keeper's place."""
        self._require_start()
        views = np.empty((self.settings.keepers, self.settings.flat_size), np.float32)
        observe_from_each_keeper(self.games.records, views)
        return views

    def state(self) -> NDArray[np.float32]:
        """This game's row of `Games.states`."""
        self._require_start()
        return np.asarray(self.games.states()[0])

    def render(self) -> Frame | None:
        """The present frame in "rgb_array" mode. In "human" mode, play shows itself."""
        self._require_start()
        return draw(self.games.records[0]) if self.render_mode == "rgb_array" else None

    def frames(self) -> Iterator[Frame]:
        """One frame for each cycle of the last reset or step, showing how that cycle ended."""
        if self.render_mode is None:
            raise ValueError("frames() needs render_mode to be 'rgb_array' or 'human', not None")
        self._require_start()
        assert self._replay is not None
        return self._replayed(*self._replay, int(self.games.records["cycles"][0]))

    def close(self) -> None:
        if self._window is not None:
            self._window.close()

    def _require_start(self) -> None:
        if not self._started:
            raise ResetNeeded("there is no episode yet: call reset() first")

    def _advance(self, order: int) -> float:
        if self.render_mode is not None:
            self._replay = (self.games.records.copy(), order)
        reward = float(self.games.advance(np.array([order], np.int64))[0])
        if self._window is not None and not all(map(self._window.show, self.frames())):
            self._window.close()
            self._window = None  # The viewer closed the window, so play goes on unseen.
        return reward

    def _replayed(self, before: NDArray[np.void], order: int, last_cycle: int) -> Iterator[Frame]:
        # A game's record holds its random stream too, so a copy plays the same cycles again.
        games = copy.deepcopy(self.games)
        games.records[:] = before
        games.advance(np.array([order], np.int64), cycle_limit=0)
        while games.records["cycles"][0] < last_cycle:
            games.advance(np.array([CARRY_ON], np.int64), cycle_limit=1)
            yield draw(games.records[0])
