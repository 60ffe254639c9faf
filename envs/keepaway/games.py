"""Batches of games as Python sees them, beneath the Gymnasium and PettingZoo interfaces."""

import contextlib
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.compiled.notice import telling_of_compiles
from stepstones.envs.keepaway.game.simulation import NO_LIMIT, advance, play_programs
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, OUTCOMES
from stepstones.envs.keepaway.world.measures import measures_of
from stepstones.envs.keepaway.world.robocup.state import ROBOCUP_DTYPE
from stepstones.envs.keepaway.world.rules import RULES
from stepstones.envs.keepaway.world.state import GAME_DTYPE, LONG_AGO, SPOT_SLOTS
from stepstones.envs.vector import whole_number

MAX_SEED = 2**63 - 1
_OUTCOME_NAMES = np.array(OUTCOMES, dtype=object)


class Games:
    """`count` games with the same settings."""

    def __init__(self, settings: Settings, count: int = 1) -> None:
        self.settings = settings
        self.records: Any = np.zeros(count, ROBOCUP_DTYPE if settings.has_beliefs else GAME_DTYPE)
        self.records["rules"] = RULES[settings.rules]
        self.records["max_cycles"] = settings.max_cycles
        self.records["birds_eye"] = settings.observation == "bev"
        players, scenes = settings.keepers + settings.takers, [self.records]
        if settings.has_beliefs:
            self.records["sight"] = settings.sight is None or settings.sight
            scenes.append(self.records["beliefs"][:, :players])
            scenes[-1]["owner"] = range(players)
        for scene in scenes:
            scene["keepers"], scene["players"] = settings.keepers, players
            scene["half_side"], scene["spot_slots"] = settings.field_size / 2, SPOT_SLOTS
        self._is_seeded = self._has_played = False
        self.observations = np.zeros((count, settings.flat_size), np.float32)

    def draw_from(self, generator: np.random.Generator) -> None:
        """Take all chance from `generator`: the rest of each game's episode, and later ones."""
        for field in ("random_state", "next_seed"):
            self.records[field] = generator.integers(2**64, size=len(self.records), dtype=np.uint64)
        self._is_seeded = True

    def seed_by_chance(self) -> None:
        """Seed the games if nothing has. Left until the first reset, it makes copies differ."""
        if not self._is_seeded:
            self.draw_from(np.random.default_rng())

    def seed(self, slot: int, seed: int) -> None:
        """Fix the episodes that a game plays from its next restart on."""
        self.records["next_seed"][slot] = whole_number("seed", seed, 0, MAX_SEED)

    def advance(
        self, orders: NDArray[np.int64], cycle_limit: int = NO_LIMIT
    ) -> NDArray[np.float64]:
        """Give each game an action, or one of `simulation`'s other orders. Returns the rewards."""
        rewards = np.empty(len(orders))
        with contextlib.nullcontext() if self._has_played else telling_of_compiles():
            advance(self.records, orders, cycle_limit, self.observations, rewards)
        self._has_played = True
        return rewards

    def turn_info(self) -> dict[str, NDArray[Any]]:
        """The `info` that every reset and step has under RoboCup rules, with a row for each game.

        `keeper` is whose beliefs the observation shows. `since_touch` is, for each keeper, the
        seconds since it last held or passed the ball, and 0 if it has yet to.
        """
        if not self.settings.has_beliefs:
            return {}
        touched_at = self.records["minds"]["intent_at"][:, : self.settings.keepers]
        cycles = (self.records["cycles"][:, None] - touched_at) * (touched_at != LONG_AGO)
        return {"keeper": self.records["on_ball"].copy(), "since_touch": cycles / CYCLES_PER_SECOND}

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


class DrawsFromGenerator:
    """Makes an environment's `np_random` count, although its games have streams of their own."""

    _games: Games
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None

    @property
    def np_random(self) -> np.random.Generator:
        """Set this to give the rest of the episode, and later ones, another future."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._games.draw_from(generator)
        self._np_random, self._np_random_seed = generator, -1  # Gymnasium's mark for unknown.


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
