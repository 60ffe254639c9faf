"""Plain Python environments in the form that the evaluator steps."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.spaces import Space, flatten
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from stepstones.envs.vector import slot_seeds
from stepstones.errors import UserError, kind_of

AnyEnv = gymnasium.Env[Any, Any]


class Team(gymnasium.Env[tuple[Any, ...], Sequence[Any]]):
    """A PettingZoo parallel environment as one agent, whose reward is the mean of the team's.

    Observations and actions are tuples with an entry per possible agent. An agent that is out of
    the game keeps its last observation, and its action is dropped.
    """

    is_team = True

    def __init__(self, env: Any) -> None:
        self._env = env
        self._agents = list(env.possible_agents)
        self.metadata = env.metadata
        self.render_mode = getattr(env, "render_mode", None)
        observations = [env.observation_space(agent) for agent in self._agents]
        actions = [env.action_space(agent) for agent in self._agents]
        for spaces in (observations, actions):
            if any(space != spaces[0] for space in spaces):
                raise UserError(f"agents that share a policy need equal spaces, not {spaces}")
        self.observation_space = gymnasium.spaces.Tuple(observations)
        self.action_space = gymnasium.spaces.Tuple(actions)

    @staticmethod
    def spaces_of(env: AnyEnv) -> tuple[Space[Any], Space[Any], int]:
        """One agent's observation and action spaces, and the number of agents, for any env."""
        team = env.unwrapped
        if isinstance(team, Team):
            agent = team._agents[0]
            return (
                team._env.observation_space(agent),
                team._env.action_space(agent),
                len(team._agents),
            )
        return env.observation_space, env.action_space, 1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        observations, _ = self._env.reset(seed=seed, options=options)
        self._seen = dict.fromkeys(self._agents, next(iter(observations.values())))
        return self._observe(observations), {}

    def step(
        self, action: Sequence[Any]
    ) -> tuple[tuple[Any, ...], float, bool, bool, dict[str, Any]]:
        chosen = dict(zip(self._agents, action, strict=True))
        observations, rewards, _, truncations, infos = self._env.step(
            {agent: chosen[agent] for agent in self._env.agents}
        )
        over = not self._env.agents
        truncated = over and any(truncations.values())
        reward = sum(rewards.values()) / len(self._agents)
        info: dict[str, Any] = next(iter(infos.values()), {})
        return self._observe(observations), reward, over and not truncated, truncated, info

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _observe(self, observations: dict[Any, Any]) -> tuple[Any, ...]:
        self._seen |= observations
        return tuple(self._seen[agent] for agent in self._agents)


def as_gymnasium(env: Any, name: str) -> AnyEnv:
    """A Gymnasium environment as it is, and a PettingZoo one as a `Team`."""
    if isinstance(env, pettingzoo.ParallelEnv):
        return Team(env)
    if not isinstance(env, gymnasium.Env):
        raise UserError(
            f"env {name} must be a gymnasium.Env or a pettingzoo.ParallelEnv, not {kind_of(env)}"
        )
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), Space):
            raise UserError(f"env {name} must have a Gymnasium space as its {space}")
    return env


def layers_of(env: Any) -> Iterator[Any]:
    """An environment's wrappers from the outside in, and then the environment."""
    yield env
    inner = env._env if isinstance(env, Team) else vars(env).get("env", vars(env).get("aec_env"))
    if isinstance(inner, gymnasium.Env | pettingzoo.ParallelEnv | pettingzoo.AECEnv):
        yield from layers_of(inner)


class IdlingVectorEnv(VectorEnv[Any, Any, Any]):
    """Steps environments one by one. Unlike in Gymnasium's own, a finished one just idles.

    Observations and actions have a row per agent: the agents of slot 0 first.
    """

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}  # noqa: RUF012

    def __init__(
        self, envs: list[AnyEnv], measure: Callable[[Any, dict[str, Any]], dict[str, float]]
    ) -> None:
        """`measure` takes an episode's last observation, flattened, and its last info."""
        self.num_envs = len(envs)
        self.single_observation_space, self.single_action_space, self._agents = Team.spaces_of(
            envs[0]
        )
        self._envs = envs
        self._measure = measure
        self._is_team = isinstance(envs[0].unwrapped, Team)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seeds = slot_seeds(seed, self.num_envs)
        self._latest = [env.reset(seed=seeds[slot])[0] for slot, env in enumerate(self._envs)]
        self._ended = np.zeros((2, self.num_envs), np.bool_)
        return self._observations(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        rewards = np.zeros(self.num_envs)
        infos: dict[str, Any] = {}
        actions = actions.astype(self.single_action_space.dtype)
        if self._is_team:
            actions = actions.reshape(self.num_envs, self._agents, *actions.shape[1:])
        for slot in np.flatnonzero(~self._ended.any(axis=0)).tolist():
            observation, rewards[slot], *ended, info = self._envs[slot].step(actions[slot])
            self._latest[slot] = observation
            if any(ended):
                self._ended[:, slot] = ended
                first = observation[0] if self._is_team else observation
                measures = self._measure(flatten(self.single_observation_space, first), info)
                final = {"measures": measures, "is_success": bool(info.get("is_success"))}
                infos = self._add_info(infos, final, slot)
        return self._observations(), rewards, self._ended[0].copy(), self._ended[1].copy(), infos

    def close_extras(self, **kwargs: Any) -> None:
        for env in self._envs:
            env.close()

    def _observations(self) -> Any:
        rows = [row for team in self._latest for row in team] if self._is_team else self._latest
        space = self.single_observation_space
        if space.shape is not None:
            return np.array(rows)
        batch: Any = create_empty_array(space, len(rows))
        return concatenate(space, rows, batch)
