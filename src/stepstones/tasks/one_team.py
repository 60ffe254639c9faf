"""One team of team Keep-away as the search plays it, against a mixture of opponents."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from stepstones.contracts import Interface, Policy
from stepstones.contracts.acting import Actor
from stepstones.contracts.interface import MASK
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.team.games import SIGNS, TeamGames
from stepstones.envs.keepaway.team.layout import other_team
from stepstones.envs.keepaway.team.opponent import Opponent
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.envs.keepaway.team.simulation import SCRIPTED, Side
from stepstones.envs.keepaway.team.vector import TeamVectorEnv
from stepstones.envs.slots import Flags
from stepstones.tasks.opponents import Mixture


class MixedOpponent(Opponent):
    """Plays each game by the opponent that its seed picks. All games must begin together.

    Args:
        mixture: The opponents.
        policies: Each one's policy, or None for the scripted team.
        interface: The spaces of a player of that team.
    """

    def __init__(
        self, mixture: Mixture, policies: Sequence[Policy | None], interface: Interface
    ) -> None:
        self.mixture, self.policies, self._interface = mixture, policies, interface
        self._picks: dict[int, int] = {}
        self._groups: list[tuple[Actor, NDArray[np.intp]]] | None = None

    def seed(self, game: int, seed: int) -> None:
        self._picks[game] = self.mixture.pick(seed)

    def begin(self, games: Flags) -> None:
        self._groups = None

    def actions(self, side: Side) -> NDArray[np.int64]:
        games, players, _ = side.masks.shape
        observations, masks = (each.reshape(games * players, -1) for each in side)
        if self._groups is None:
            self._groups = self._started(games, players)
        actions = np.full(games * players, SCRIPTED, np.int64)
        for actor, rows in self._groups:
            outputs = actor.outputs(np.arange(len(rows)), observations, {MASK: masks}, rows)
            actions[rows] = self._interface.actions(outputs)
        return actions.reshape(games, players)

    def _started(self, games: int, players: int) -> list[tuple[Actor, NDArray[np.intp]]]:
        """Clear the memories, and return each champion that plays, with the rows of its players."""
        unseeded, groups = self.mixture.pick(0), []
        picks = np.repeat([self._picks.get(game, unseeded) for game in range(games)], players)
        for index, policy in enumerate(self.policies):
            if policy is not None and len(rows := np.flatnonzero(picks == index)):
                policy.start(np.zeros(len(rows), np.intp))
                groups.append((Actor(policy, self._interface), rows))
        return groups


class OneTeamVector(VectorEnv[Any, Any, Any]):
    """What `Environment.make_vector` is to give: a row for each controlled player in each game.

    Args:
        num_envs: How many games there are.
        settings: The game, with one team under `control`.
        opponent: Who plays the other team, or None if that is always scripted.
    """

    def __init__(
        self, num_envs: int, settings: TeamSettings, opponent: MixedOpponent | None
    ) -> None:
        self._envs = TeamVectorEnv(
            num_envs,
            autoreset_mode=AutoresetMode.DISABLED,
            opponent=opponent,
            **dataclasses.asdict(settings),
        )
        self.num_envs, self._team, self._opponent = num_envs, settings.control, opponent
        policies = dict(enumerate(opponent.policies if opponent else ()))
        self._controllers = {i: p.controller(1) for i, p in policies.items() if p is not None}
        self.controller_width = None if None in self._controllers.values() else 1

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._rows(*self._envs.reset(seed=seed, options=options))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        chosen = {self._team: np.reshape(actions, (self.num_envs, -1))}
        observations, rewards, terminated, truncated, info = self._envs.step(chosen)
        rows, info = self._rows(observations, info)
        return rows, rewards[self._team][:, 0], terminated, truncated, info

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play whole episodes, as `stepstones.envs.compiled.controller` describes."""
        opponent = self._opponent
        picks = np.array([opponent.mixture.pick(seed) if opponent else 0 for seed in seeds])
        pieces = [
            self._against(pick, controller, seeds[picks == pick]) for pick in np.unique(picks)
        ]
        order = picks.argsort(kind="stable").argsort()

        def by_seed(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate(arrays, axis=1).take(order, axis=1)

        returns, successes, ticks, measures, _ = zip(*pieces, strict=True)
        named = {name: by_seed([each[name] for each in measures]) for name in measures[0]}
        return Played(
            SIGNS[self._team] * by_seed(returns), by_seed(successes), by_seed(ticks), named
        )

    def _against(self, pick: int, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        settings, controllers = self._envs.settings, {self._team: controller}
        if (other := self._controllers.get(pick)) is not None:
            settings = dataclasses.replace(settings, control="both")
            controllers[other_team(self._team)] = other
        return TeamGames(settings).play(controllers, seeds)

    def _rows(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        by_game = observations[self._team], info[MASK][self._team]
        rows, masks = (each.reshape(-1, each.shape[-1]) for each in by_game)
        return rows, info | {MASK: masks}
