"""A PettingZoo environment as a Gymnasium one."""

from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.spaces import Space, Tuple

from stepstones.errors import UserError


class Team(gymnasium.Env[tuple[Any, ...], Sequence[Any]]):
    """A parallel environment as one agent, whose reward is the mean of the team's.

    Observations and actions are tuples with an entry for each possible agent, and so is
    `info["agents"]`. An agent that is out of the game keeps its last observation and info, and its
    action is dropped. `info["first_played"]` says whether the first agent took part in the step.
    """

    is_team = True

    def __init__(self, env: Any) -> None:
        self.parallel_env = env
        self._agents = list(env.possible_agents)
        self.metadata = getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)
        observations = [env.observation_space(agent) for agent in self._agents]
        actions = [env.action_space(agent) for agent in self._agents]
        for spaces in (observations, actions):
            if any(space != spaces[0] for space in spaces):
                raise UserError(f"agents that share a policy need equal spaces, not {spaces}")
        self.observation_space, self.action_space = Tuple(observations), Tuple(actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        observations, infos = self.parallel_env.reset(seed=seed, options=options)
        self._observations = dict.fromkeys(self._agents, next(iter(observations.values())))
        self._infos: dict[Any, Any] = {agent: {} for agent in self._agents}
        return self._observe(observations, infos)

    def step(
        self, action: Sequence[Any]
    ) -> tuple[tuple[Any, ...], float, bool, bool, dict[str, Any]]:
        env, chosen = self.parallel_env, dict(zip(self._agents, action, strict=True))
        actions = {agent: chosen[agent] for agent in env.agents}
        observations, rewards, _, truncations, infos = env.step(actions)
        over = not env.agents
        truncated = over and any(truncations.values())
        observation, info = self._observe(observations, infos)
        info["first_played"] = self._agents[0] in actions
        info["is_success"] = over and any(own.get("is_success") for own in info["agents"])
        reward = sum(rewards.values()) / len(self._agents)
        return observation, reward, over and not truncated, truncated, info

    def render(self) -> Any:
        return self.parallel_env.render()

    def close(self) -> None:
        self.parallel_env.close()

    def _observe(
        self, observations: dict[Any, Any], infos: dict[Any, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        self._observations |= observations
        self._infos |= infos
        agents = self._agents
        info = {"agents": tuple(self._infos[agent] for agent in agents)}
        return tuple(self._observations[agent] for agent in agents), info


def agent_spaces(env: gymnasium.Env[Any, Any]) -> tuple[Space[Any], Space[Any], int]:
    """One agent's observation and action spaces, and the number of agents."""
    observations, actions = env.observation_space, env.action_space
    if isinstance(env, Team) and isinstance(observations, Tuple) and isinstance(actions, Tuple):
        return observations[0], actions[0], len(actions)
    return observations, actions, 1
