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
    """Team play as a PettingZoo parallel environment, in which a step is one cycle of 0.1 s.

    Each player of a controlled team is an agent, named like "keeper_0" or "taker_1". In each step
    a keeper's reward is 0.1, and a taker's is -0.1.

    Args:
        render_mode: None, "rgb_array" or "human".
        opponent: A function `policy(observations, info)` that plays the team that you do not
            control. With None, the benchmark's scripted players do.
        **settings: Any of `keepers`, `takers`, `control`, `field_size`, `max_seconds` and `sight`.
            `docs/team.md` has their defaults.

    Attributes:
        settings: The checked settings. `settings.blocks(team)` says where each part of an
            observation is, and `settings.actions(team)` which actions belong to each skill.

    Raises:
        ValueError: if a setting is not allowed, or there is an `opponent` with `control="both"`.

    Example:
        ```python
        from stepstones.envs import keepaway_team_v0

        env = keepaway_team_v0.parallel_env(keepers=3, takers=2, control="keepers")
        observations, infos = env.reset(seed=0)
        while env.agents:
            actions = {a: env.action_space(a).sample(infos[a]["action_mask"]) for a in env.agents}
            observations, rewards, terminations, truncations, infos = env.step(actions)
        ```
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
        # For each agent: its team, its index in that team, and its index among all players.
        self._indices = {
            agent: (team, index, players.start + index)
            for team, players in self._slots.players.items()
            for index, agent in enumerate(game.agents(team))
        }
        self.possible_agents = list(self._indices)
        self.agents: list[str] = []
        teams = {agent: team for agent, (team, _, _) in self._indices.items()}
        self.observation_spaces = {a: game.observation_space(team) for a, team in teams.items()}
        self.action_spaces = {agent: game.action_space(team) for agent, team in teams.items()}
        self.state_space = game.game.state_space()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """Return an agent's observation space, a float32 Box of shape (entries,).

        Args:
            agent: The agent's name, such as "keeper_0".
        """
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return an agent's action space, a Discrete space in which each action names a skill.

        Args:
            agent: The agent's name, such as "keeper_0".
        """
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode.

        Args:
            seed: A whole number from 0 to 2**63 - 1. It fixes this episode, and those of later
                resets without a seed.
            options: Not used. A key in it gets a warning.

        Returns:
            The observations and the infos, each a dict by agent. `info["action_mask"]` is 1 for
            each action that the agent may take now.
        """
        self._slots.reset(self._slots.everyone, [seed], known_options(options))
        self.agents = self.possible_agents.copy()
        return dict(zip(self._indices, self._slots.observe_one()[0], strict=True)), self._infos({})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play one cycle.

        Args:
            actions: An action for every agent. A masked action makes a player hold the ball if it
                has it, and otherwise stand and watch.

        Returns:
            The observations, rewards, terminations, truncations and infos, each a dict by agent.
            An info has `action_mask` and the flags `pass_made`, `pass_received` and
            `pass_intercepted`. An episode's last one also has `cycles`, `outcome` and `measures`.

        Raises:
            ValueError: if an agent is missing or unknown, or an action is outside its space.
            gymnasium.error.ResetNeeded: if no episode is in play.
        """
        self._slots.require_play()
        require_keys(actions, self._indices)
        chosen = [SCRIPTED] * (self.settings.keepers + self.settings.takers)
        for agent, (_, _, player) in self._indices.items():
            chosen[player] = self.checked_action(agent, actions[agent])
        views, seconds, terminated, truncated, results = self._slots.step_one(chosen)
        if terminated or truncated:
            self.agents = []
        return (
            dict(zip(self._indices, views, strict=True)),
            {agent: SIGNS[team] * seconds for agent, (team, _, _) in self._indices.items()},
            dict.fromkeys(self._indices, terminated),
            dict.fromkeys(self._indices, truncated),
            self._infos(results),
        )

    def checked_action(self, agent: str, action: Any) -> int:
        """Return an action as an int, after checking that it is in the agent's action space.

        Args:
            agent: The agent's name, such as "keeper_0".
            action: A Python or NumPy integer. The action mask is not checked.

        Raises:
            ValueError: if the action is outside the space.
        """
        return discrete_action(f"{agent}'s action", action, int(self.action_spaces[agent].n))

    def scripted_actions(self) -> dict[str, int]:
        """Return the actions that the benchmark's scripted players would choose now, by agent."""
        chosen = self._slots.scripted_actions()
        return {
            agent: int(chosen[team][0, index])
            for agent, (team, index, _) in self._indices.items()
            if agent in self.agents
        }

    def state(self) -> NDArray[np.float32]:
        """Return the true state of the game, of shape (6 × players + 4,).

        It has the position, velocity and heading of each keeper and then each taker, and last the
        ball's position and velocity. Each is a pair (x, y). Positions are in field sides,
        velocities are shares of top speed, and headings are unit vectors.
        """
        return np.asarray(self._slots.states()[0])

    def _infos(self, results: dict[str, Any]) -> ByAgent:
        """Return each agent's info: its mask, its events and a copy of any final `results`."""
        events, infos = self._slots.events[0].T.tolist(), {}
        for agent, (team, index, player) in self._indices.items():
            info = infos[agent] = {"action_mask": self._slots.sides[team].masks[0, index].copy()}
            info.update(zip(EVENTS, events[player], strict=True))
            if results:
                info.update(copy.deepcopy(results))
        return infos


class TeamAECEnv(parallel_to_aec_wrapper):
    """Team play as a turn-based (AEC) PettingZoo environment.

    The agents choose one after another, all on the same state. The cycle is played when the last
    one has chosen.

    Args:
        **arguments: The arguments of `parallel_env`. The environment that they make is `unwrapped`.

    Example:
        ```python
        from stepstones.envs import keepaway_team_v0

        env = keepaway_team_v0.env(control="takers", max_seconds=2)
        env.reset(seed=0)
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, info = env.last()
            done = terminated or truncated
            env.step(None if done else env.action_space(agent).sample(info["action_mask"]))
        ```
    """

    def __init__(self, **arguments: Any) -> None:
        super().__init__(TeamParallelEnv(**arguments))
        self.agents: list[str] = []

    def step(self, action: Any) -> None:
        """Take the action of `agent_selection`, and play the cycle if it was the last to choose.

        Args:
            action: An action in that agent's space. Once the episode has ended, it must be None.

        Raises:
            ValueError: if the action is outside the space.
            gymnasium.error.ResetNeeded: if no episode is in play.
        """
        if not self.agents:
            raise ResetNeeded("no episode is in play: call reset() before step()")
        if self.env.agents:
            action = self.env.checked_action(self.agent_selection, action)
        super().step(action)

    def scripted_actions(self) -> dict[str, int]:
        """Return the actions that the benchmark's scripted players would choose now, by agent."""
        return dict(self.env.scripted_actions())
