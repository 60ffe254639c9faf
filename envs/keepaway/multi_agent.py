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
    """The agents, spaces, state and rendering that the parallel and the AEC environment share."""

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        """Make the environment.

        Args:
            render_mode: None, "rgb_array" or "human".
            **settings: Any of `keepers`, `takers`, `rules`, `observation`, `field_size`,
                `max_seconds` and `sight`. `docs/keepaway.md` has their defaults and ranges.

        Raises:
            ValueError: if a setting has a value that is not allowed.
        """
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
        """Return a keeper's observation space, which is the same for all keepers.

        Args:
            agent: The keeper's name, such as "keeper_0".
        """
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return a keeper's action space: 0 holds, and k passes to the k-th nearest teammate.

        Args:
            agent: The keeper's name, such as "keeper_0".
        """
        return self.action_spaces[agent]

    def state(self) -> NDArray[np.float32]:
        """Return the true state of the game, of shape (6 × players + 4,).

        It has the position, velocity and heading of each keeper and then each taker, and last the
        ball's position and velocity. Each is a pair (x, y). Positions are in field sides,
        velocities are shares of top speed, and headings are unit vectors.
        """
        return np.asarray(self.match.states()[0])

    def frames(self) -> Iterator[Frame]:
        """Return one (height, width, 3) picture for each cycle of the last `reset` or `step`.

        Raises:
            ValueError: if `render_mode` is None.
        """
        return self.match.latest_frames()

    def _begin(self, seed: int | None) -> Infos:
        """Start an episode, and return each keeper's info."""
        self.match.reset(self.match.everyone, [seed], {})
        self.agents = self.possible_agents.copy()
        return self._infos(self.match.observe_one()[1])

    def _has_ball(self, index: int) -> bool:
        return self.match.in_play and index == self.match.on_ball

    def _observation(self, index: int, views: NDArray[np.float32]) -> Observation:
        """Return keeper `index`'s row of `views` as an observation, with `has_ball` added."""
        observation = self.settings.unflatten(views[index])
        has_ball = np.array([self._has_ball(index)], np.float32)
        if isinstance(observation, dict):
            return observation | {"has_ball": has_ball}
        return np.concatenate([observation, has_ball])

    def _infos(self, shared: dict[str, Any]) -> Infos:
        """Return for each keeper a copy of the `shared` info, with its action mask added."""
        infos = {}
        for index, agent in enumerate(self.possible_agents):
            mask = np.full(self.settings.keepers, self._has_ball(index), np.int8)
            mask[0] = 1
            infos[agent] = (copy.deepcopy(shared) if shared else {}) | {"action_mask": mask}
        return infos

    def _play(
        self, action: Any
    ) -> tuple[dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the action of the keeper on the ball.

        Returns:
            The rewards, terminations, truncations and infos by agent. Only the action masks differ
            between agents.
        """
        _, reward, terminated, truncated, info = self.match.step_one(action)
        return (
            dict.fromkeys(self.agents, reward),
            dict.fromkeys(self.agents, terminated),
            dict.fromkeys(self.agents, truncated),
            self._infos(info),
        )


class KeepawayParallelEnv(_Keepers, ParallelEnv):
    """Keep-away as a PettingZoo parallel environment, in which each keeper is an agent.

    A step is one decision by the keeper on the ball, and the other keepers' actions are ignored.
    All keepers get the same reward: the seconds of possession since the last decision.

    Example:
        ```python
        from stepstones.envs import keepaway_v0

        env = keepaway_v0.parallel_env(keepers=3, takers=2, rules="robocup")
        observations, infos = env.reset(seed=0)
        while env.agents:
            actions = {a: env.action_space(a).sample(infos[a]["action_mask"]) for a in env.agents}
            observations, rewards, terminations, truncations, infos = env.step(actions)
        print(infos["keeper_0"]["outcome"])
        ```
    """

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        """Start an episode, and play until the first decision.

        Args:
            seed: A whole number from 0 to 2**63 - 1. It fixes this episode, and those of later
                resets without a seed.
            options: Not used. A key in it gets a warning.

        Returns:
            The observations and the infos, each a dict by agent. `info["action_mask"]` allows every
            action to the keeper on the ball, and only 0 to the others.
        """
        known_options(options)
        infos = self._begin(seed)
        return self._observations(), infos

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the action of the keeper on the ball, and go on until the next decision or the end.

        Args:
            actions: Actions by agent. 0 holds the ball, and k passes to the k-th nearest teammate.
                Keepers without the ball may be left out.

        Returns:
            The observations, rewards in seconds, terminations, truncations and infos, each a dict
            by agent. An episode's last infos also have `cycles`, `outcome` and `measures`.

        Raises:
            ValueError: if an agent is unknown, an action is outside its space, or the keeper on the
                ball has no action.
            gymnasium.error.ResetNeeded: if no episode is in play.
        """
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
    """Keep-away as a turn-based (AEC) PettingZoo environment, in which each keeper is an agent.

    The turn always goes to the keeper on the ball, so one keeper may have many turns in a row. All
    keepers get the same reward: the seconds of possession since the last decision.

    Example:
        ```python
        from stepstones.envs import keepaway_v0

        env = keepaway_v0.env(keepers=3, takers=2, rules="robocup")
        env.reset(seed=0)
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, info = env.last()
            env.step(None if terminated or truncated else env.action_space(agent).sample())
        ```
    """

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start an episode, and give the turn to the first keeper who gets the ball.

        Args:
            seed: A whole number from 0 to 2**63 - 1. It fixes this episode, and those of later
                resets without a seed.
            options: Not used. A key in it gets a warning.
        """
        known_options(options)
        self.infos = self._begin(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.agent_selection = self.agents[self.match.on_ball]
        self._skip_agent_selection = None

    def observe(self, agent: str) -> Observation:
        """Return what a keeper observes from its own place, as if it had the ball.

        Args:
            agent: The keeper's name, such as "keeper_0".

        Returns:
            The features, or the bird's-eye view as a dict. Either has one more entry, `has_ball`,
            which is 1 if it is this keeper's turn to decide.
        """
        index = self.possible_agents.index(one_of("agent", agent, self.possible_agents))
        return self._observation(index, self.match.keeper_views())

    def step(self, action: Any) -> None:
        """Play the action of `agent_selection`, and go on until the next decision or the end.

        Args:
            action: 0 holds the ball, and k passes to the k-th nearest teammate. Once the episode
                has ended, it must be None.

        Raises:
            ValueError: if the action is outside the space.
            gymnasium.error.ResetNeeded: if no episode is in play.
        """
        if self.agents and not self.match.in_play:
            self._was_dead_step(action)
            return
        self.rewards, self.terminations, self.truncations, self.infos = self._play(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._accumulate_rewards()
        self.agent_selection = self.agents[self.match.on_ball]
