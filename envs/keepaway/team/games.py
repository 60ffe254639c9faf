"""The Python side of a batch of team games: the `Slots` that every form of team play wraps."""

import functools
import itertools
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from gymnasium.spaces import Dict
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from stepstones.envs.arguments import discrete_actions, episode_seeds, whole_number
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.game.simulation import RESTART
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.team import baselines
from stepstones.envs.keepaway.team.layout import TEAMS, other_team
from stepstones.envs.keepaway.team.measures import EVENTS, TEAM_MEASURES, team_measures_of
from stepstones.envs.keepaway.team.opponent import Opponent, Policy, PolicyOpponent
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.envs.keepaway.team.simulation import (
    SCRIPTED,
    Brain,
    Side,
    advance_teams,
    play_teams,
)
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND
from stepstones.envs.keepaway.world.measures import measures_of
from stepstones.envs.slots import Flags, Info, Outcomes

SIGNS = {"keepers": 1.0, "takers": -1.0}  # The sign of each team's reward.
MAX_THREADS = 256
_MIN_GAMES_PER_THREAD = 32  # Waking a thread takes longer than playing fewer games.


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return a cached thread pool. The process id is in the key, since a fork loses its threads."""
    return ThreadPoolExecutor(threads, "keepaway")


def require_keys(actions: Any, keys: Mapping[str, Any]) -> None:
    """Raise a ValueError unless `actions` is a dict with exactly these keys."""
    if not isinstance(actions, Mapping) or actions.keys() != keys.keys():
        given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
        raise ValueError(f"actions must be a dict with the keys {list(keys)}, not {given}")


class TeamGames(Games):
    """A batch of `count` team games with the same settings. A step is one cycle in each game.

    Args:
        settings: The games' settings.
        count: The number of games.
        render_mode: As for `Slots`.
        threads: The most threads that share the games of a step.
        opponent: Plays the team that agents do not control. With None, that team is scripted.

    Attributes:
        players: For each controlled team, the slice of its players' indices.
        sides: For both teams, the current observations and action masks.
        events: (count, len(EVENTS), players): what happened to each player in the last step.
    """

    def __init__(
        self,
        settings: TeamSettings,
        count: int = 1,
        render_mode: str | None = None,
        threads: int = 1,
        opponent: Opponent | Policy | None = None,
    ) -> None:
        super().__init__(settings.game, count, render_mode)
        self.team_settings = settings
        players = settings.keepers + settings.takers
        slices = {"keepers": slice(0, settings.keepers), "takers": slice(settings.keepers, players)}
        self.players = {team: slices[team] for team in settings.teams}
        self.sides: dict[str, Side] = {}
        for team in TEAMS:
            rows = count, settings.size(team) * (team in settings.teams or opponent is not None)
            observations = np.zeros(rows + settings.observation_space(team).shape, np.float32)
            masks = np.zeros((*rows, settings.action_space(team).n), np.int8)
            self.sides[team] = Side(observations, masks)
        self._opponent: Opponent | None = None
        if opponent is not None:
            if settings.control == "both":
                raise ValueError('an opponent needs control="keepers" or "takers", not "both"')
            other = other_team(settings.control)
            self._other_side, self._other_players = self.sides[other], slices[other]
            self._opponent = (
                opponent
                if isinstance(opponent, Opponent)
                else PolicyOpponent(opponent, self._other_side)
            )
        self.events = np.zeros((count, len(EVENTS), players), np.bool_)
        self._passers = np.zeros(count, np.int64)
        self._actions = np.full((count, players), SCRIPTED, np.int64)
        self._sums = np.zeros((count, len(TEAM_MEASURES)))
        threads = min(
            whole_number("threads", threads, 1, MAX_THREADS), count // _MIN_GAMES_PER_THREAD
        )
        bounds = np.linspace(0, count, max(threads, 1) + 1, dtype=int).tolist()
        self._chunks = list(itertools.pairwise(bounds))

    def spaces(self) -> tuple[Dict, Dict]:
        settings = self.team_settings
        observations, actions = (
            Dict({team: batch_space(space(team), settings.size(team)) for team in self.players})
            for space in (settings.observation_space, settings.action_space)
        )
        return observations, actions

    def seed(self, slot: int, seed: int) -> None:
        super().seed(slot, seed)
        if self._opponent:
            self._opponent.seed(slot, seed)

    def advance(self, orders: NDArray[np.int64], cycle_limit: int = 1) -> Any:
        """Give each game an order, and return the (count,) seconds that this call played.

        Order 0 plays one cycle on the stored actions. The others are `RESTART` and `IDLE`.
        """
        if self._opponent and (orders == 0).any():
            self._actions[:, self._other_players] = self._opponent.actions(self._other_side)
        if self._opponent and (restarts := orders == RESTART).any():
            self._opponent.begin(restarts)
        seconds, sides = np.empty(self.count), (self.sides["keepers"], self.sides["takers"])
        given = self.records, orders, self._actions, sides, self.observations
        arguments: Any = *given, self._sums, self._passers, self.events, seconds
        if len(self._chunks) == 1:
            advance_teams(0, self.count, *arguments)
            return seconds
        pool = _pool(len(self._chunks) - 1, os.getpid())
        others = [pool.submit(advance_teams, *chunk, *arguments) for chunk in self._chunks[1:]]
        try:
            advance_teams(*self._chunks[0], *arguments)
        finally:
            for other in others:
                other.result()
        return seconds

    def _apply_options(self, chosen: Flags, options: Info) -> None:
        super()._apply_options(chosen, options)
        self.events[chosen] = False  # An autoreset keeps them: they belong to the last cycle.

    def _step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        seconds, terminated, truncated = super()._step(actions, ended, restarts)
        rewards = {
            team: (SIGNS[team] * seconds[:, None] + 0.0).repeat(players.stop - players.start, 1)
            for team, players in self.players.items()
        }
        return rewards, terminated, truncated

    def _orders(self, actions: Any) -> NDArray[np.int64]:
        """Check and store a dict of each team's (count, agents) actions, and return orders of 0."""
        require_keys(actions, self.players)
        for team, players in self.players.items():
            shape = self.sides[team].masks.shape
            checked = discrete_actions(f"the {team}' actions", actions[team], shape[:2], shape[2])
            self._actions[:, players] = checked
        self.events.fill(False)
        return np.zeros(self.count, np.int64)

    def _order(self, action: Any) -> NDArray[np.int64]:
        """Store a list with each player's checked action or `SCRIPTED`, and return order 0."""
        self._actions[0] = action
        self.events.fill(False)
        return np.zeros(1, np.int64)

    def observe(self) -> dict[str, NDArray[np.float32]]:
        return {team: self.sides[team].observations.copy() for team in self.players}

    def observe_one(self) -> tuple[list[NDArray[np.float32]], Info]:
        """Return a list of the agents' observations, and an empty info."""
        return [row.copy() for team in self.players for row in self.sides[team].observations[0]], {}

    def scripted_actions(self) -> dict[str, NDArray[np.int64]]:
        """Return the scripted players' (count, agents) actions, for each controlled team."""
        self.require_start()
        return {
            team: baselines.scripted(self.team_settings, team)(self.sides[team].observations)
            for team in self.players
        }

    def results(self, ended: Flags) -> Info:
        results = super().results(ended)
        cycles = np.maximum(results["cycles"], 1)
        results["measures"] |= team_measures_of(self._sums * ended[:, None], cycles)
        return results

    def play(self, controllers: Mapping[str, Controller], seeds: NDArray[np.int64]) -> Played:
        """Play whole episodes in compiled code, using the first game's record.

        Args:
            controllers: A controller for each controlled team. At most one has several programs.
            seeds: The episodes' seeds. Each program plays them all.

        Returns:
            Arrays of shape (programs, seeds). The returns are the keepers', in seconds.
        """
        seeds, placeholder = episode_seeds(seeds), next(iter(controllers.values()))
        shape = max(len(each.starts) for each in controllers.values()), len(seeds)
        brains = []
        for team, side in self.sides.items():
            controller, (_, agents, actions) = controllers.get(team, placeholder), side.masks.shape
            memories = np.empty((agents, controller.memory_size), np.float32)
            brains.append(Brain(controller, memories, np.zeros(actions, np.float32)))
        cycles, sums = np.empty(shape, np.int64), np.empty((*shape, len(TEAM_MEASURES)))
        tallies: Any = np.empty(shape, self.records.dtype["tally"])
        buffers = self._actions[0], tuple(self.sides.values()), self.observations[0]
        results = cycles.ravel(), tallies.ravel(), sums.reshape(cycles.size, -1)
        play_teams(self.records, (brains[0], brains[1]), seeds, buffers, *results)
        measures = measures_of(tallies, cycles, self.settings.keepers)
        measures |= team_measures_of(sums, cycles)
        return Played(cycles / CYCLES_PER_SECOND, np.zeros(shape, np.bool_), cycles, measures)
