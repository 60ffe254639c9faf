"""One team of a team game as the search steps it, with the other scripted or a stored policy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray
from pettingzoo.utils.wrappers import BaseParallelWrapper

from stepstones.contracts import Policy
from stepstones.contracts.interface import MASK
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.team.games import SIGNS, TeamGames
from stepstones.envs.keepaway.team.layout import other_team
from stepstones.envs.keepaway.team.multi_agent import TeamParallelEnv
from stepstones.envs.keepaway.team.vector import TeamVectorEnv


def _choices(policy: Policy, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[np.intp]:
    """The most preferred of the allowed actions, for each player in (..., entries) observations."""
    rows = observations.reshape(-1, observations.shape[-1])
    preferences = np.reshape(policy.act(rows, np.arange(len(rows))), masks.shape)
    return np.asarray(np.where(masks, preferences, -np.inf).argmax(axis=-1))


class OneTeam(BaseParallelWrapper):  # type: ignore[misc]
    """A parallel environment of both teams, of which `opponent` plays all but `team`."""

    def __init__(self, env: TeamParallelEnv, team: str, opponent: Policy) -> None:
        super().__init__(env)
        self.possible_agents = env.settings.agents(team)
        self._opponent, self._others = opponent, env.settings.agents(other_team(team))

    @property
    def agents(self) -> list[str]:
        return [agent for agent in self.env.agents if agent not in self._others]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        self._opponent.start(np.zeros(len(self._others), np.intp))
        return self._for_team(self.env.reset(seed=seed, options=options))

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        return self._for_team(self.env.step({**actions, **self._replies}))

    def _for_team(self, results: Sequence[dict[str, Any]]) -> tuple[Any, ...]:
        views = np.stack([results[0][agent] for agent in self._others])
        masks = np.stack([results[-1][agent][MASK] for agent in self._others])
        self._replies = dict(zip(self._others, _choices(self._opponent, views, masks), strict=True))
        return tuple({agent: each[agent] for agent in self.possible_agents} for each in results)


class OneTeamVector(VectorEnv[Any, Any, Any]):
    """What `Environment.make_vector` is to give: a row for each player of `team` in each game."""

    def __init__(
        self, num_envs: int, arguments: Mapping[str, Any], team: str, opponent: Policy | None
    ) -> None:
        self._envs = TeamVectorEnv(num_envs, autoreset_mode=AutoresetMode.DISABLED, **arguments)
        self.num_envs, self._team, self._opponent = num_envs, team, opponent
        self._replies: dict[str, Any] = {}
        controller = opponent.controller(1) if opponent else None
        self._fixed = {other_team(team): controller} if controller else {}
        self.controller_width = 1 if controller or not opponent else None

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if self._opponent:
            players = self.num_envs * self._envs.settings.size(other_team(self._team))
            self._opponent.start(np.zeros(players, np.intp))
        return self._for_team(*self._envs.reset(seed=seed, options=options))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        chosen = {self._team: np.reshape(actions, (self.num_envs, -1)), **self._replies}
        observations, rewards, terminated, truncated, info = self._envs.step(chosen)
        rows, info = self._for_team(observations, info)
        return rows, rewards[self._team][:, 0], terminated, truncated, info

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """See `stepstones.envs.compiled.controller`."""
        played = TeamGames(self._envs.settings).play({self._team: controller} | self._fixed, seeds)
        return played._replace(returns=SIGNS[self._team] * played.returns)

    def _for_team(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        masks, other = info[MASK], other_team(self._team)
        if self._opponent:
            self._replies = {other: _choices(self._opponent, observations[other], masks[other])}
        rows, team_masks = (
            x[self._team].reshape(-1, x[self._team].shape[-1]) for x in (observations, masks)
        )
        return rows, info | {MASK: team_masks}
