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

from stepstones.envs.keepaway.drawing import Frame, draw
from stepstones.envs.keepaway.game.simulation import RESTART
from stepstones.envs.keepaway.games import DrawsFromGenerator
from stepstones.envs.keepaway.match import METADATA
from stepstones.envs.keepaway.team.games import TeamGames
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, PLAYING, TIMEOUT
from stepstones.envs.vector import known_options, one_of, whole_number
from stepstones.envs.window import Window

ByAgent = dict[str, Any]


class TeamParallelEnv(DrawsFromGenerator, ParallelEnv):
    """Every controlled player acts in every cycle. `settings` are the fields of `TeamSettings`.

    Attributes:
        settings: Its `TeamSettings`, whose `blocks` and `actions` name the parts of the spaces.
    """

    _games: TeamGames

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        self.settings = own = TeamSettings(**settings)
        self.render_mode = one_of("render_mode", render_mode, (None, *METADATA["render_modes"]))
        self.metadata = METADATA | {"name": "keepaway_team_v0", "is_parallelizable": True}
        self._games, self._started = TeamGames(own), False
        self._places = {
            agent: (team, index)
            for team in own.teams
            for index, agent in enumerate(own.agents(team))
        }
        self.possible_agents = list(self._places)
        self.agents: list[str] = []
        teams = {agent: team for agent, (team, _) in self._places.items()}
        self.observation_spaces = {a: own.observation_space(team) for a, team in teams.items()}
        self.action_spaces = {agent: own.action_space(team) for agent, team in teams.items()}
        self.state_space = own.game.state_space()
        self._window = Window("Keep-away", CYCLES_PER_SECOND) if render_mode == "human" else None

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        known_options(options)
        self._games.seed_by_chance()
        if seed is not None:
            self._games.seed(0, seed)
        self._advance(RESTART)
        self.agents, self._started = self.possible_agents.copy(), True
        return self._observations(), self._infos({})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise ResetNeeded("no episode is in play: call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != self._places.keys():
            given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise ValueError(f"actions must be a dict with the keys {self.agents}, not {given}")
        for team in self.settings.teams:
            agents = self.settings.agents(team)
            self._games.set_actions(team, [self.checked_action(a, actions[a]) for a in agents])
        rewards = {agent: float(own) for agent, own in self._by_agent(self._advance(0)).items()}
        outcome = int(self._games.records["outcome"][0])
        terminations = dict.fromkeys(self.agents, outcome not in (PLAYING, TIMEOUT))
        truncations = dict.fromkeys(self.agents, outcome == TIMEOUT)
        infos = self._infos({} if outcome == PLAYING else self._games.last_info())
        self.agents = self.agents if outcome == PLAYING else []
        return self._observations(), rewards, terminations, truncations, infos

    def checked_action(self, agent: str, action: Any) -> int:
        """Return `action` as an int, or raise a ValueError if it is outside the agent's space."""
        if isinstance(action, np.ndarray) and action.shape == ():
            action = action.item()
        return whole_number(f"{agent}'s action", action, 0, int(self.action_spaces[agent].n) - 1)

    def scripted_actions(self) -> dict[str, int]:
        """What the benchmark's players would choose now, as `step` takes it. Nothing changes."""
        self._require_start()
        chosen = self._by_agent(self._games.scripted_actions())
        return {agent: int(chosen[agent]) for agent in self.agents}

    def state(self) -> NDArray[np.float32]:
        """Every player's true position, velocity and heading, then the ball's first two."""
        self._require_start()
        return np.asarray(self._games.states()[0])

    def render(self) -> Frame | None:
        """The present frame in "rgb_array" mode. In "human" mode, play shows itself."""
        self._require_start()
        return draw(self._games.records[0]) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()

    def _advance(self, order: int) -> Any:
        rewards = self._games.advance(np.array([order], np.int64))
        if self._window is not None and not self._window.show(draw(self._games.records[0])):
            self._window.close()
            self._window = None  # The viewer closed the window, so play goes on unseen.
        return rewards

    def _by_agent(self, by_team: Mapping[str, NDArray[Any]]) -> ByAgent:
        return {agent: by_team[team][0, index] for agent, (team, index) in self._places.items()}

    def _observations(self) -> ByAgent:
        views = self._by_agent(
            {team: side.observations for team, side in self._games.sides.items()}
        )
        return {agent: view.copy() for agent, view in views.items()}

    def _infos(self, shared: dict[str, Any]) -> ByAgent:
        masks = self._by_agent({team: side.masks for team, side in self._games.sides.items()})
        return {
            a: {"action_mask": mask.copy(), **copy.deepcopy(shared)} for a, mask in masks.items()
        }

    def _require_start(self) -> None:
        if not self._started:
            raise ResetNeeded("there is no episode yet: call reset() first")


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
        """What each of the benchmark's players would choose in this cycle."""
        return dict(self.env.scripted_actions())
