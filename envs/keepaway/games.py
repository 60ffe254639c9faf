"""Batches of games as Python sees them, beneath the Gymnasium and PettingZoo interfaces."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.game.simulation import NO_LIMIT, advance, play_programs
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, OUTCOMES
from stepstones.envs.keepaway.world.measures import measures_of
from stepstones.envs.keepaway.world.rules import RULES
from stepstones.envs.keepaway.world.state import GAME_DTYPE, SPOT_SLOTS
from stepstones.envs.vector import whole_number

MAX_SEED = 2**63 - 1
_OUTCOME_NAMES = np.array(OUTCOMES, dtype=object)


class Games:
    """`count` games with the same settings. Until it is seeded, each plays random episodes."""

    def __init__(self, settings: Settings, count: int = 1) -> None:
        self.settings = settings
        self.records: Any = np.zeros(count, GAME_DTYPE)
        self.records["keepers"] = settings.keepers
        self.records["players"] = settings.keepers + settings.takers
        self.records["half_side"] = settings.field_size / 2
        self.records["rules"] = RULES[settings.rules]
        self.records["max_cycles"] = settings.max_cycles
        self.records["birds_eye"] = settings.observation == "bev"
        self.records["spot_slots"] = SPOT_SLOTS
        self.records["next_seed"] = np.frombuffer(secrets.token_bytes(8 * count), np.uint64)
        self.observations = np.zeros((count, settings.flat_size), np.float32)

    def seed(self, slot: int, seed: int) -> None:
        """Fix the episodes that a game plays from its next restart on."""
        self.records["next_seed"][slot] = whole_number("seed", seed, 0, MAX_SEED)

    def advance(
        self, orders: NDArray[np.int64], cycle_limit: int = NO_LIMIT
    ) -> NDArray[np.float64]:
        """Give each game an action, or one of `simulation`'s other orders. Returns the rewards."""
        rewards = np.empty(len(orders))
        advance(self.records, orders, cycle_limit, self.observations, rewards)
        return rewards

    def results(self, ended: NDArray[np.bool_]) -> dict[str, Any]:
        """The last `info` of the games marked `ended`, as arrays that are 0 or None elsewhere."""
        cycles = self.records["cycles"] * ended
        tallies = self.records["tally"]
        measures = measures_of(tallies, np.maximum(cycles, 1), self.settings.keepers)
        return {
            "cycles": cycles,
            "outcome": _OUTCOME_NAMES[self.records["outcome"] * ended],
            "measures": {name: values * ended for name, values in measures.items()},
        }


def play(settings: Settings, controller: Controller, seeds: NDArray[np.int64]) -> Played:
    """Play each of a controller's programs on each seed, without returning to Python."""
    given = np.asarray(seeds)
    if given.ndim != 1 or given.dtype.kind not in "iu" or (given.astype(np.int64) < 0).any():
        raise ValueError(
            f"seeds must be a row of whole numbers from 0 to {MAX_SEED:,}, not {seeds}"
        )
    shape = (len(controller.starts), len(given))
    cycles = np.empty(shape, np.int64)
    tallies: Any = np.empty(shape, GAME_DTYPE["tally"])
    games = Games(settings)
    memory = np.empty(controller.memory_size, np.float32)
    buffers = (memory, games.observations[0], np.zeros(settings.keepers, np.float32))
    play_programs(
        games.records,
        controller,
        given.astype(np.int64),
        buffers,
        cycles.ravel(),
        tallies.ravel(),
    )
    measures = measures_of(tallies, cycles, settings.keepers)
    return Played(cycles / CYCLES_PER_SECOND, np.zeros(shape, np.bool_), cycles, measures)
