"""Team play as PettingZoo environments."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray
from pettingzoo import ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from stepstones.envs.arguments import discrete_action, known_options
from stepstones.envs.forms import SingleForm
from stepstones.envs.keepaway.games import METADATA
from stepstones.envs.keepaway.team.games import SIGNS, TeamGames, require_keys
from stepstones.envs.keepaway.team.measures import EVENTS
from stepstones.envs.keepaway.team.opponent import Opponent, Policy
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.envs.keepaway.team.simulation import SCRIPTED

ByAgent = dict[str, Any]


class TeamParallelEnv(SingleForm, ParallelEnv):
    """Every controlled player acts in every cycle.

    Args:
        render_mode: None, "rgb_array" or "human".
        opponent: A `policy(observations, info)` that plays the team that you do not control.
        settings: The fields of `TeamSettings`.

    Attributes:
        settings: Its `TeamSettings`, whose `blocks` and `actions` name the parts of the spaces.
    """

    _slots: TeamGames

    def __init__(
        self,
        *,
        render_mode: str | None = None,
        opponent: Opponent | Policy | None = None,
        **settings: Any,
    ) -> None:
        self.settings = game = TeamSettings(**settings)
        self.metadata = METADATA | {"name": "keepaway_team_v0", "is_parallelizable": True}
        super().__init__(TeamGames(game, 1, render_mode, opponent=opponent))
        # Each agent's team, and its number within that and among all players.
        self._places = {
            agent: (team, index, players.start + index)
            for team, players in self._slots.players.items()
            for index, agent in enumerate(game.agents(team))
        }
        self.possible_agents = list(self._places)
        self.agents: list[str] = []
        teams = {agent: place[0] for agent, place in self._places.items()}
        self.observation_spaces = {a: game.observation_space(team) for a, team in teams.items()}
        self.action_spaces = {agent: game.action_space(team) for agent, team in teams.items()}
        self.state_space = game.game.state_space()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self._slots.reset(self._slots.everyone, [seed], known_options(options))
        self.agents = self.possible_agents.copy()
        return dict(zip(self._places, self._slots.observe_one()[0], strict=True)), self._infos({})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._slots.require_play()
        require_keys(actions, self._places)
        chosen = [SCRIPTED] * (self.settings.keepers + self.settings.takers)
        for agent, (_, _, player) in self._places.items():
            chosen[player] = self.checked_action(agent, actions[agent])
        views, seconds, terminated, truncated, results = self._slots.step_one(chosen)
        if terminated or truncated:
            self.agents = []
        return (
            dict(zip(self._places, views, strict=True)),
            {agent: SIGNS[place[0]] * seconds for agent, place in self._places.items()},
            dict.fromkeys(self._places, terminated),
            dict.fromkeys(self._places, truncated),
            self._infos(results),
        )

    def checked_action(self, agent: str, action: Any) -> int:
        """Return `action` as an int, or raise a ValueError if it is outside the agent's space."""
        return discrete_action(f"{agent}'s action", action, int(self.action_spaces[agent].n))

    def scripted_actions(self) -> dict[str, int]:
        """Return what the benchmark's players would choose now, as `step` takes it."""
        chosen, places = self._slots.scripted_actions(), self._places
        return {agent: int(chosen[places[agent][0]][0, places[agent][1]]) for agent in self.agents}

    def state(self) -> NDArray[np.float32]:
        """Return each player's true position, velocity and heading, then the ball's first two."""
        return np.asarray(self._slots.states()[0])

    def _infos(self, results: dict[str, Any]) -> ByAgent:
        events, infos = self._slots.events[0].T.tolist(), {}
        for agent, (team, index, player) in self._places.items():
            info = infos[agent] = {"action_mask": self._slots.sides[team].masks[0, index].copy()}
            info.update(zip(EVENTS, events[player], strict=True))
            if results:
                info.update(copy.deepcopy(results))
        return infos


class TeamAECEnv(parallel_to_aec_wrapper):
    """The players choose in turn, on the same state, and the cycle is played after the last.

    It takes the arguments of `TeamParallelEnv`, which is its `unwrapped`.
    """

    def __init__(self, **arguments: Any) -> None:
        super().__init__(TeamParallelEnv(**arguments))
        self.agents: list[str] = []

    def step(self, action: Any) -> None:
        if not self.agents:
            raise ResetNeeded("no episode is in play: call reset() before step()")
        if self.env.agents:
            action = self.env.checked_action(self.agent_selection, action)
        super().step(action)

    def scripted_actions(self) -> dict[str, int]:
        """Return what each of the benchmark's players would choose in this cycle."""
        return dict(self.env.scripted_actions())
