"""The Python side of a batch of Keep-away games: the `Slots` that every form wraps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from numpy.typing import NDArray

from stepstones.envs.arguments import (
    MAX_SEED,
    discrete_action,
    discrete_actions,
    episode_seeds,
    whole_number,
)
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.drawing import draw
from stepstones.envs.keepaway.game.simulation import (
    CARRY_ON,
    IDLE,
    NO_LIMIT,
    RESTART,
    advance,
    observe_from_each_keeper,
    play_programs,
)
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import (
    BALL_TOP_SPEED,
    CYCLES_PER_SECOND,
    LONGEST_DISTANCE,
    OUT,
    OUTCOMES,
    PLAYER_TOP_SPEED,
    PLAYING,
    TAKEN,
    TIMEOUT,
)
from stepstones.envs.keepaway.world.measures import measures_of
from stepstones.envs.keepaway.world.robocup.state import ROBOCUP_DTYPE
from stepstones.envs.keepaway.world.rules import RULES
from stepstones.envs.keepaway.world.state import GAME_DTYPE, LONG_AGO, SPOT_SLOTS
from stepstones.envs.slots import Flags, Info, Outcomes, Slots, Step
from stepstones.envs.window import Frame

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": CYCLES_PER_SECOND}
VECTOR_METADATA = METADATA | {"render_modes": ["rgb_array"]}
MAX_GAMES = 100_000  # A game's record takes about 6 kB, and under RoboCup rules 60 kB.

# Limits on one batch of `play_programs`: the number of programs, and the floats in their memories.
_MAX_BATCH_PROGRAMS, _MAX_BATCH_FLOATS = 256, 4_000_000

_OUTCOME_NAMES = np.array(OUTCOMES, dtype=object)


class Games(Slots):
    """A batch of `count` games with the same settings. A step is one decision in each game.

    Attributes:
        records: (count,) NumPy records, each a game's whole state as `world.state` lays it out.
        observations: (count, flat_size): the observation of each game's deciding keeper.
    """

    title, frames_per_second = "Keep-away", CYCLES_PER_SECOND

    def __init__(self, settings: Settings, count: int = 1, render_mode: str | None = None) -> None:
        super().__init__(whole_number("num_envs", count, 1, MAX_GAMES), render_mode)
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
        self.observations = np.zeros((count, settings.flat_size), np.float32)
        self._is_seeded = False

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self.settings.observation_space(), Discrete(self.settings.keepers)

    def draw_from(self, generator: np.random.Generator) -> None:
        for field in ("random_state", "next_seed"):
            self.records[field] = generator.integers(2**64, size=self.count, dtype=np.uint64)
        self._is_seeded = True

    def _apply_options(self, chosen: Flags, options: Info) -> None:
        if not self._is_seeded:  # Seeding at the first reset makes earlier copies differ.
            self.draw_from(np.random.default_rng())

    def seed(self, slot: int, seed: int) -> None:
        self.records["next_seed"][slot] = whole_number("seed", seed, 0, MAX_SEED)

    def advance(self, orders: NDArray[np.int64], cycle_limit: int = NO_LIMIT) -> Any:
        """Give each game an order, play on, and return the (count,) rewards in seconds.

        An order is an action, or `RESTART`, `CARRY_ON` or `IDLE`. A game stops at its next
        decision, at its end, or after `cycle_limit` cycles.
        """
        rewards = np.empty(len(orders))
        advance(self.records, orders, cycle_limit, self.observations, rewards)
        return rewards

    def restart(self, chosen: Flags) -> None:
        self.advance(np.where(chosen, RESTART, IDLE))

    def _step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        orders = self._orders(actions)
        orders[ended] = RESTART if restarts else IDLE
        rewards = self.advance(orders)
        # An episode that ends before its first decision still gets one step.
        outcomes = self.records["outcome"] * (orders != RESTART)
        return rewards, (outcomes == TAKEN) | (outcomes == OUT), outcomes == TIMEOUT

    def _orders(self, actions: Any) -> NDArray[np.int64]:
        """Return a batch of actions as a fresh array of orders, or raise a ValueError."""
        return discrete_actions("actions", actions, (self.count,), self.settings.keepers)

    def _step_one(self, action: Any) -> Step:
        reward = self.advance(self._order(action)).item()
        observation, info = self.observe_one()
        outcome = self.records["outcome"].item()
        if outcome == PLAYING:
            return observation, reward, False, False, info
        results = self.results(self.everyone)
        info["cycles"], info["outcome"] = int(results["cycles"][0]), results["outcome"][0]
        info["measures"] = {name: values.item() for name, values in results["measures"].items()}
        return observation, reward, outcome != TIMEOUT, outcome == TIMEOUT, info

    def _order(self, action: Any) -> NDArray[np.int64]:
        """Return a single game's action as an array of one order, or raise a ValueError."""
        return np.array([discrete_action("action", action, self.settings.keepers)], np.int64)

    def observe(self) -> Any:
        return self.settings.unflatten(self.observations)

    def observe_one(self) -> tuple[Any, Info]:
        info = {key: rows[0] if rows.ndim > 1 else rows.item() for key, rows in self.info().items()}
        return self.settings.unflatten(self.observations[0]), info

    def info(self) -> Info:
        """Return the `info` of every reset and step. It is empty except under RoboCup rules.

        `keeper`, (count,), is the keeper whose beliefs the observation shows. `since_touch`,
        (count, keepers), is the seconds since each keeper last held or passed the ball, or 0 if it
        has not yet done so.
        """
        if not self.settings.has_beliefs:
            return {}
        touched_at = self.records["minds"]["intent_at"][:, : self.settings.keepers]
        cycles = (self.records["cycles"][:, None] - touched_at) * (touched_at != LONG_AGO)
        return {"keeper": self.records["on_ball"].copy(), "since_touch": cycles / CYCLES_PER_SECOND}

    def results(self, ended: Flags) -> Info:
        cycles = self.records["cycles"] * ended
        tallies = self.records["tally"]
        measures = measures_of(tallies, np.maximum(cycles, 1), self.settings.keepers)
        return {
            "cycles": cycles,
            "outcome": _OUTCOME_NAMES[self.records["outcome"] * ended],
            "measures": {name: values * ended for name, values in measures.items()},
        }

    def states(self) -> NDArray[np.float32]:
        """Return the true state of each game, of shape (count, 6 × players + 4).

        A row has each player's position, velocity and heading, then the ball's position and
        velocity. Each is a pair (x, y). Positions are in field sides, velocities are shares of top
        speed, and headings are unit vectors.
        """
        self.require_start()
        players = self.settings.keepers + self.settings.takers
        bodies = self.records["bodies"][:, : players + 1]
        top_speeds = np.array([PLAYER_TOP_SPEED] * players + [BALL_TOP_SPEED])
        places = bodies["position"] / self.settings.field_size
        vectors = np.stack([places, bodies["velocity"] / top_speeds, bodies["heading"]], axis=-1)
        states = vectors.view(np.float64).reshape(len(bodies), -1)[:, :-2].astype(np.float32)
        return states.clip(-LONGEST_DISTANCE, LONGEST_DISTANCE)

    def draw(self, slot: int) -> Frame:
        self.require_start()
        return draw(self.records[slot])


class Match(Games):
    """A single game, which can also draw the cycles between decisions and observe as any keeper."""

    def __init__(self, settings: Settings, render_mode: str | None) -> None:
        super().__init__(settings, 1, render_mode)
        self._replay_start: Any = None  # The record before the last `advance`, and its orders.

    @property
    def on_ball(self) -> int:
        """The index of the deciding keeper or, after the end, of the keeper nearest the ball."""
        return int(self.records["on_ball"][0])

    def advance(self, orders: NDArray[np.int64], cycle_limit: int = NO_LIMIT) -> Any:
        if self.render_mode:
            self._replay_start = self.records.copy(), orders
        return Games.advance(self, orders, cycle_limit)

    def keeper_views(self) -> NDArray[np.float32]:
        """Return the flat observation from each keeper's place, as (keepers, flat_size)."""
        self.require_start()
        views = np.empty((self.settings.keepers, self.settings.flat_size), np.float32)
        observe_from_each_keeper(self.records, views)
        return views

    def latest_frames(self) -> Iterator[Frame]:
        """Return one frame for each cycle of the last reset or step, drawn at the cycle's end."""
        if self.render_mode is None:
            raise ValueError("frames() needs render_mode to be 'rgb_array' or 'human', not None")
        self.require_start()
        record, orders = self._replay_start
        return self._replayed(record, orders, int(self.records["cycles"][0]))

    def _replayed(self, record: Any, orders: NDArray[np.int64], last_cycle: int) -> Iterator[Frame]:
        """Play `orders` again from a saved `record`, and yield a frame after each cycle."""
        # A record includes the state of its random generator, so a copy replays the same cycles.
        games = Games(self.settings)
        games.records[:] = record
        games.advance(orders, cycle_limit=0)
        while games.records["cycles"][0] < last_cycle:
            games.advance(np.array([CARRY_ON], np.int64), cycle_limit=1)
            yield draw(games.records[0])


def play(settings: Settings, controller: Controller, seeds: NDArray[np.int64]) -> Played:
    """Play each of a controller's programs on each seed, in compiled code.

    Returns:
        Arrays of shape (programs, seeds). The returns are hold times in seconds.
    """
    seeds = episode_seeds(seeds)
    shape = (len(controller.starts), len(seeds))
    cycles = np.empty(shape, np.int64)
    tallies: Any = np.empty(shape, GAME_DTYPE["tally"])
    fit_in_memory = _MAX_BATCH_FLOATS // max(controller.memory_size, 1)
    batch_size = max(1, min(shape[0], _MAX_BATCH_PROGRAMS, fit_in_memory))
    games = Games(settings, batch_size)
    memories = np.empty((batch_size, controller.memory_size), np.float32)
    buffers = (memories, games.observations[0], np.zeros(settings.keepers, np.float32))
    for rows in (slice(first, first + batch_size) for first in range(0, shape[0], batch_size)):
        batch = controller._replace(starts=controller.starts[rows])
        play_programs(games.records, batch, seeds, buffers, cycles[rows], tallies[rows])
    measures = measures_of(tallies, cycles, settings.keepers)
    return Played(cycles / CYCLES_PER_SECOND, np.zeros(shape, np.bool_), cycles, measures)
