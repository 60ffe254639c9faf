"""Keep-away as PettingZoo environments, in which each keeper is an agent."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv

from stepstones.envs.arguments import discrete_action, known_options, one_of
from stepstones.envs.forms import SingleForm
from stepstones.envs.keepaway.games import METADATA, Match
from stepstones.envs.keepaway.settings import Observation, Settings
from stepstones.envs.window import Frame

Infos = dict[str, dict[str, Any]]


class _Keepers(SingleForm):
    """The agents, spaces, state and rendering of both forms."""

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        """`settings` are the fields of `Settings`."""
        self.settings = Settings(**settings)
        self.match = Match(self.settings, render_mode)
        # Turns follow the ball rather than a fixed order, so AEC play cannot be made parallel.
        self.metadata = METADATA | {"name": "keepaway_v0", "is_parallelizable": False}
        super().__init__(self.match)
        self.possible_agents = [f"keeper_{index}" for index in range(self.settings.keepers)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: self.settings.observation_space(has_ball=True) for agent in self.possible_agents
        }
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(self.settings.keepers) for agent in self.possible_agents
        }
        self.state_space = self.settings.state_space()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> NDArray[np.float32]:
        """Return each player's position, velocity and heading, then the ball's first two."""
        return np.asarray(self.match.states()[0])

    def frames(self) -> Iterator[Frame]:
        """Return a (height, width, 3) frame for each cycle of the last `reset` or `step`."""
        return self.match.latest_frames()

    def _begin(self, seed: int | None) -> Infos:
        self.match.reset(self.match.everyone, [seed], {})
        self.agents = self.possible_agents.copy()
        return self._infos(self.match.observe_one()[1])

    def _has_ball(self, index: int) -> bool:
        return self.match.in_play and index == self.match.on_ball

    def _observation(self, index: int, views: NDArray[np.float32]) -> Observation:
        observation = self.settings.unflatten(views[index])
        has_ball = np.array([self._has_ball(index)], np.float32)
        if isinstance(observation, dict):
            return observation | {"has_ball": has_ball}
        return np.concatenate([observation, has_ball])

    def _infos(self, shared: dict[str, Any]) -> Infos:
        infos = {}
        for index, agent in enumerate(self.possible_agents):
            mask = np.full(self.settings.keepers, self._has_ball(index), np.int8)
            mask[0] = 1
            infos[agent] = (copy.deepcopy(shared) if shared else {}) | {"action_mask": mask}
        return infos

    def _play(
        self, action: Any
    ) -> tuple[dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the decision of the keeper on the ball. Everybody shares what follows."""
        _, reward, terminated, truncated, info = self.match.step_one(action)
        return (
            dict.fromkeys(self.agents, reward),
            dict.fromkeys(self.agents, terminated),
            dict.fromkeys(self.agents, truncated),
            self._infos(info),
        )


class KeepawayParallelEnv(_Keepers, ParallelEnv):
    """All keepers act at each decision, but only the action of the one on the ball counts."""

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        known_options(options)
        infos = self._begin(seed)
        return self._observations(), infos

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        self.match.require_play()
        for agent, action in actions.items():
            one_of("agent", agent, self.agents)
            discrete_action("action", action, self.settings.keepers)
        holder = self.agents[self.match.on_ball]
        if holder not in actions:
            raise ValueError(f"actions must include {holder!r}, who has the ball")
        rewards, terminations, truncations, infos = self._play(actions[holder])
        if not self.match.in_play:
            self.agents = []
        return self._observations(), rewards, terminations, truncations, infos

    def _observations(self) -> dict[str, Observation]:
        views = self.match.keeper_views()
        return {
            agent: self._observation(index, views)
            for index, agent in enumerate(self.possible_agents)
        }


class KeepawayAECEnv(_Keepers, AECEnv):
    """The turn goes to the keeper on the ball."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        known_options(options)
        self.infos = self._begin(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.agent_selection = self.agents[self.match.on_ball]
        self._skip_agent_selection = None

    def observe(self, agent: str) -> Observation:
        index = self.possible_agents.index(one_of("agent", agent, self.possible_agents))
        return self._observation(index, self.match.keeper_views())

    def step(self, action: Any) -> None:
        if self.agents and not self.match.in_play:
            self._was_dead_step(action)
            return
        self.rewards, self.terminations, self.truncations, self.infos = self._play(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._accumulate_rewards()
        self.agent_selection = self.agents[self.match.on_ball]
