"""Batches of team games as Python sees them, beneath the PettingZoo and batched interfaces."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.games import Games, checked_seeds
from stepstones.envs.keepaway.team import baselines
from stepstones.envs.keepaway.team.layout import TEAMS
from stepstones.envs.keepaway.team.measures import TEAM_MEASURES, team_measures_of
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

SIGNS = {"keepers": 1.0, "takers": -1.0}  # Of each team's reward.


class TeamGames(Games):
    """`count` team games with the same settings.

    Attributes:
        sides: For each team, its agents' present observations and masks.
    """

    def __init__(self, settings: TeamSettings, count: int = 1) -> None:
        super().__init__(settings.game, count)
        self.team_settings = settings
        self.sides: dict[str, Side] = {}
        for team in TEAMS:
            rows = count, settings.size(team) * (team in settings.teams)
            observations = np.zeros(rows + settings.observation_space(team).shape, np.float32)
            masks = np.zeros((*rows, settings.action_space(team).n), np.int8)
            self.sides[team] = Side(observations, masks)
        self._actions = np.full((count, settings.keepers + settings.takers), SCRIPTED, np.int64)
        self._sums = np.zeros((count, len(TEAM_MEASURES)))

    def set_actions(self, team: str, actions: Any) -> None:
        """Note a team's (count, agents) checked actions, for the next cycle."""
        keepers = self.settings.keepers
        self._actions[:, slice(keepers) if team == "keepers" else slice(keepers, None)] = actions

    def advance(self, orders: NDArray[np.int64], cycle_limit: int = 1) -> Any:
        """For an order of 0, play one cycle. Returns each team's (count, agents) rewards."""
        seconds, settings = np.empty(len(orders)), self.team_settings
        with self._compiling():
            sides = self.sides["keepers"], self.sides["takers"]
            buffers = self._actions, sides, self.observations[0]
            advance_teams(self.records, orders, *buffers, self._sums, seconds)
        return {
            team: (SIGNS[team] * seconds[:, None] + 0.0).repeat(settings.size(team), axis=1)
            for team in settings.teams
        }

    def scripted_actions(self) -> dict[str, NDArray[np.int64]]:
        """Each controlled team's (count, agents) actions, as the benchmark's players choose."""
        settings = self.team_settings
        return {
            team: baselines.scripted(settings, team)(self.sides[team].observations)
            for team in settings.teams
        }

    def results(self, ended: NDArray[np.bool_]) -> dict[str, Any]:
        results = super().results(ended)
        cycles = np.maximum(results["cycles"], 1)
        results["measures"] |= team_measures_of(self._sums * ended[:, None], cycles)
        return results

    def play(self, controllers: Mapping[str, Controller], seeds: NDArray[np.int64]) -> Played:
        """Play whole episodes in the first game, without returning to Python.

        `controllers` has one for each controlled team, and all but one have a single program.
        Returns are the keepers'.
        """
        seeds, anyones = checked_seeds(seeds), next(iter(controllers.values()))
        shape = max(len(each.starts) for each in controllers.values()), len(seeds)
        brains = []
        for team, side in self.sides.items():
            controller, (_, agents, actions) = controllers.get(team, anyones), side.masks.shape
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
