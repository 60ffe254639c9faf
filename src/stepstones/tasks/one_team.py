"""The vector environment in which a search plays one Keep-away team against its opponents."""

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
    """An opponent that plays each game with the member of a mixture that the game's seed picks.

    All games must begin together, because `begin` clears the memories of all.

    Args:
        mixture: The opponents and their weights.
        policies: Each opponent's policy, or None for the scripted team.
        interface: The observations and actions of one player of the opposing team.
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
            self._groups = self._start_champions(games, players)
        actions = np.full(games * players, SCRIPTED, np.int64)
        for actor, rows in self._groups:
            outputs = actor.outputs(np.arange(len(rows)), observations, {MASK: masks}, rows)
            actions[rows] = self._interface.actions(outputs)
        return actions.reshape(games, players)

    def _start_champions(self, games: int, players: int) -> list[tuple[Actor, NDArray[np.intp]]]:
        """Start each champion that some game picked, and return its actor and its players' rows."""
        unseeded, groups = self.mixture.pick(0), []
        picks = np.repeat([self._picks.get(game, unseeded) for game in range(games)], players)
        for index, policy in enumerate(self.policies):
            if policy is not None and len(rows := np.flatnonzero(picks == index)):
                policy.start(np.zeros(len(rows), np.intp))
                groups.append((Actor(policy, self._interface), rows))
        return groups


class OneTeamVector(VectorEnv[Any, Any, Any]):
    """A vector environment of team Keep-away, in the form that `Environment.make_vector` requires.

    Observations, masks and actions have a row for each controlled player in each game. Rewards and
    the flags that end an episode have one entry per game.

    Args:
        num_envs: The number of games.
        settings: The game's settings, whose `control` names one team.
        opponent: The player of the other team, or None if that is only the scripted team.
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
        """Play a whole compiled episode for each of the controller's programs and each seed.

        The seeds are grouped by the opponent that they pick, and the results are put back in the
        order of `seeds`. `stepstones.envs.compiled.controller` describes the interface.
        """
        opponent = self._opponent
        picks = np.array([opponent.mixture.pick(seed) if opponent else 0 for seed in seeds])
        by_opponent = [
            self._play_against(pick, controller, seeds[picks == pick]) for pick in np.unique(picks)
        ]
        order = picks.argsort(kind="stable").argsort()

        def by_seed(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate(arrays, axis=1).take(order, axis=1)

        returns, successes, ticks, measures, _ = zip(*by_opponent, strict=True)
        named = {name: by_seed([each[name] for each in measures]) for name in measures[0]}
        return Played(
            SIGNS[self._team] * by_seed(returns), by_seed(successes), by_seed(ticks), named
        )

    def _play_against(self, pick: int, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play the episodes of `seeds` against the opponent with the index `pick`."""
        settings, controllers = self._envs.settings, {self._team: controller}
        if (other := self._controllers.get(pick)) is not None:
            settings = dataclasses.replace(settings, control="both")
            controllers[other_team(self._team)] = other
        return TeamGames(settings).play(controllers, seeds)

    def _rows(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the team's observations and the info, reshaped to one row per player."""
        by_game = observations[self._team], info[MASK][self._team]
        rows, masks = (each.reshape(-1, each.shape[-1]) for each in by_game)
        return rows, info | {MASK: masks}
