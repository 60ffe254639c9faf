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
from stepstones.envs.keepaway.world.constants import (
    BALL_TOP_SPEED,
    CYCLES_PER_SECOND,
    LONGEST_DISTANCE,
    OUTCOMES,
    PLAYER_TOP_SPEED,
)
from stepstones.envs.keepaway.world.measures import measures_of
from stepstones.envs.keepaway.world.robocup.state import ROBOCUP_DTYPE
from stepstones.envs.keepaway.world.rules import RULES
from stepstones.envs.keepaway.world.state import GAME_DTYPE, LONG_AGO, SPOT_SLOTS
from stepstones.envs.vector import whole_number

# Limits on the programs that share games: their number, and their memories together.
_MOST_TOGETHER, _MOST_FLOATS = 256, 4_000_000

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

    def advance(self, orders: NDArray[np.int64], cycle_limit: int = NO_LIMIT) -> Any:
        """Give each game an action, or one of `simulation`'s other orders. Returns the rewards."""
        rewards = np.empty(len(orders))
        with self._compiling():
            advance(self.records, orders, cycle_limit, self.observations, rewards)
        return rewards

    def _compiling(self) -> contextlib.AbstractContextManager[Any]:
        """Surrounds a kernel's call. Only the first can have to compile."""
        has_played, self._has_played = self._has_played, True
        return contextlib.nullcontext() if has_played else telling_of_compiles()

    def states(self) -> NDArray[np.float32]:
        """(games, 6 × players + 4): the truth.

        It has each player's position, velocity and heading, then the ball's position and velocity.
        Each is a pair (x, y): in sides of the field, in shares of top speed, and a unit vector.
        """
        players = self.settings.keepers + self.settings.takers
        bodies = self.records["bodies"][:, : players + 1]
        top_speeds = np.array([PLAYER_TOP_SPEED] * players + [BALL_TOP_SPEED])
        places = bodies["position"] / self.settings.field_size
        vectors = np.stack([places, bodies["velocity"] / top_speeds, bodies["heading"]], axis=-1)
        states = vectors.view(np.float64).reshape(len(bodies), -1)[:, :-2].astype(np.float32)
        return states.clip(-LONGEST_DISTANCE, LONGEST_DISTANCE)

    def last_info(self) -> dict[str, Any]:
        """What the last `info` adds, for a single game that has ended."""
        results = self.results(np.ones(1, np.bool_))
        return {
            "cycles": int(results["cycles"][0]),
            "outcome": results["outcome"][0],
            "measures": {name: float(values[0]) for name, values in results["measures"].items()},
        }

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


def checked_seeds(seeds: NDArray[np.int64]) -> NDArray[np.int64]:
    """The seeds that a vector environment's `play` was given, or a ValueError."""
    given = np.asarray(seeds)
    if given.ndim != 1 or given.dtype.kind not in "iu" or (given.astype(np.int64) < 0).any():
        raise ValueError(
            f"seeds must be a row of whole numbers from 0 to {MAX_SEED:,}, not {seeds}"
        )
    return given.astype(np.int64)


def play(settings: Settings, controller: Controller, seeds: NDArray[np.int64]) -> Played:
    """Play each of a controller's programs on each seed, without returning to Python."""
    seeds = checked_seeds(seeds)
    shape = (len(controller.starts), len(seeds))
    cycles = np.empty(shape, np.int64)
    tallies: Any = np.empty(shape, GAME_DTYPE["tally"])
    together = max(1, min(shape[0], _MOST_TOGETHER, _MOST_FLOATS // max(controller.memory_size, 1)))
    games = Games(settings, together)
    memories = np.empty((together, controller.memory_size), np.float32)
    buffers = (memories, games.observations[0], np.zeros(settings.keepers, np.float32))
    for rows in (slice(first, first + together) for first in range(0, shape[0], together)):
        own = controller._replace(starts=controller.starts[rows])
        play_programs(games.records, own, seeds, buffers, cycles[rows], tallies[rows])
    measures = measures_of(tallies, cycles, settings.keepers)
    return Played(cycles / CYCLES_PER_SECOND, np.zeros(shape, np.bool_), cycles, measures)
