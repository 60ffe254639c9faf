"""Team play in batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from stepstones.envs.keepaway.team.games import TeamGames
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.envs.keepaway.vector import MAX_GAMES, Flags, GamesVectorEnv, checked_actions
from stepstones.envs.vector import whole_number


class TeamVectorEnv(GamesVectorEnv):
    """`num_envs` team games, of which one compiled call plays a cycle each.

    It is a Gymnasium vector environment whose observations, actions, rewards and
    `info["action_mask"]` are dicts by team, of arrays shaped (num_envs, agents, ...).
    `terminated` and `truncated` have shape (num_envs,). `settings` are the fields of
    `TeamSettings`, and `GamesVectorEnv` explains the other arguments.

    Attributes:
        settings: Its `TeamSettings`.
        single_state_space: The space of a row of `state()`.
    """

    _games: TeamGames

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.settings = own = TeamSettings(**settings)
        games = TeamGames(own, whole_number("num_envs", num_envs, 1, MAX_GAMES))
        observations, actions = (
            spaces.Dict({team: batch_space(space(team), own.size(team)) for team in own.teams})
            for space in (own.observation_space, own.action_space)
        )
        super().__init__(
            games, observations, actions, autoreset_mode, max_episode_steps, render_mode
        )
        self.single_state_space = own.game.state_space()

    def state(self) -> NDArray[np.float32]:
        """(num_envs, 6 × players + 4): the true state of each game, in the keepers' frame."""
        self._require_start()
        return self._games.states()

    def scripted_actions(self) -> dict[str, NDArray[np.int64]]:
        """What the benchmark's players would choose now, as `step` takes it. Nothing changes."""
        self._require_start()
        return self._games.scripted_actions()

    def _orders(self, actions: Any) -> NDArray[np.int64]:
        teams = self.settings.teams
        if not isinstance(actions, Mapping) or set(actions) != set(teams):
            given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise ValueError(f"actions must be a dict with the keys {list(teams)}, not {given}")
        for team in teams:
            *shape, count = self._games.sides[team].masks.shape
            name = f"the {team}' actions"
            self._games.set_actions(team, checked_actions(name, actions[team], tuple(shape), count))
        return np.zeros(self.num_envs, np.int64)

    def _observations(self) -> dict[str, NDArray[np.float32]]:
        return {team: self._games.sides[team].observations.copy() for team in self.settings.teams}

    def _turn_info(self, slots: Flags | None) -> dict[str, Any]:
        masks = {team: self._games.sides[team].masks.copy() for team in self.settings.teams}
        return {"action_mask": masks, "_action_mask": np.ones(self.num_envs, np.bool_)}
