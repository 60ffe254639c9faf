"""Keep-away as a native Gymnasium vector environment."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.keepaway.drawing import draw
from stepstones.envs.keepaway.game.simulation import IDLE, RESTART
from stepstones.envs.keepaway.games import MAX_SEED, DrawsFromGenerator, Games, play
from stepstones.envs.keepaway.settings import Observation, Settings
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, OUT, TAKEN, TIMEOUT
from stepstones.envs.vector import (
    checked_autoreset_mode,
    final_entries,
    known_options,
    masked_info,
    one_of,
    only_slots,
    reset_mask,
    slot_seeds,
    step_limit,
    whole_number,
)

MAX_GAMES = 100_000  # A game's record takes about 6 kB, and under RoboCup rules 60 kB.

Flags = NDArray[np.bool_]


class GamesVectorEnv(DrawsFromGenerator, VectorEnv[Any, Any, Any]):
    """Seeding, autoreset and limits, for a batch of games that one compiled call steps.

    With `autoreset_mode=DISABLED`, a finished slot repeats its last observation and flags with
    reward 0 until it is reset. `max_episode_steps` cuts an episode after so many steps, as in
    `gym.make`.
    """

    def __init__(
        self,
        games: Games,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None,
        render_mode: str | None,
    ) -> None:
        self._games, self.num_envs = games, len(games.records)
        self.render_mode = one_of("render_mode", render_mode, (None, "rgb_array"))
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": CYCLES_PER_SECOND,
            "autoreset_mode": checked_autoreset_mode(autoreset_mode),
        }
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, self.num_envs)
        self.action_space = batch_space(action_space, self.num_envs)
        self._step_limit = step_limit(max_episode_steps)
        self._steps = np.zeros(self.num_envs, np.int64)
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._started = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        chosen = reset_mask(known_options(options, "reset_mask"), self.num_envs)
        if not (self._started or chosen.all()):
            raise ResetNeeded("the first reset must cover every slot")
        if seed is not None and np.ndim(seed) == 0:  # type: ignore[arg-type]
            super().reset(seed=whole_number("seed", seed, 0, MAX_SEED))
        self._games.seed_by_chance()
        for slot, slot_seed in enumerate(slot_seeds(seed, self.num_envs)):
            if slot_seed is not None and chosen[slot]:
                self._games.seed(slot, slot_seed)
        self._restart(chosen)
        self._started = True
        return self._observations(), self._turn_info(chosen)

    def step(self, actions: Any) -> tuple[Any, Any, Flags, Flags, dict[str, Any]]:
        self._require_start()
        orders = self._orders(actions)
        mode = self.metadata["autoreset_mode"]
        orders[self._ended] = RESTART if mode == AutoresetMode.NEXT_STEP else IDLE
        rewards = self._games.advance(orders)
        # An episode that ends before its first decision still gets one step.
        outcomes = self._games.records["outcome"] * (orders != RESTART)
        terminated, truncated = (outcomes == TAKEN) | (outcomes == OUT), outcomes == TIMEOUT
        just_over = (terminated | truncated) & ~self._ended
        if self._step_limit is not None:
            self._steps = (self._steps + (orders >= 0)) * (orders != RESTART)
            truncated |= self._steps >= self._step_limit
        self._ended = terminated | truncated
        info = masked_info(self._games.results(just_over), just_over) if just_over.any() else {}
        if mode == AutoresetMode.SAME_STEP and self._ended.any():
            info |= self._turn_info(self._ended)
            info = final_entries(self.observation_space, self._observations(), info, self._ended)
            self._restart(self._ended)
        info |= self._turn_info(None)
        return self._observations(), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        self._require_start()
        return tuple(map(draw, self._games.records)) if self.render_mode else None

    def _restart(self, chosen: Flags) -> None:
        self._games.advance(np.where(chosen, RESTART, IDLE))
        self._ended = self._ended & ~chosen
        self._steps[chosen] = 0

    def _require_start(self) -> None:
        if not self._started:
            raise ResetNeeded("there are no episodes yet: call reset() first")

    @abstractmethod
    def _orders(self, actions: Any) -> NDArray[np.int64]:
        """(num_envs,): a fresh array of orders for `Games.advance`, or a ValueError."""

    @abstractmethod
    def _observations(self) -> Any:
        """A fresh batch of observations."""

    @abstractmethod
    def _turn_info(self, slots: Flags | None) -> dict[str, Any]:
        """The `info` of every reset and step, for at least these slots; None is all."""


def checked_actions(
    name: str, actions: Any, shape: tuple[int, ...], count: int
) -> NDArray[np.int64]:
    """A fresh array of actions, or a ValueError unless it has this shape and 0 to `count` - 1."""
    given = np.asarray(actions)
    if given.shape != shape or given.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be integers of shape {shape}, not {given.dtype} of shape {given.shape}"
        )
    outside = (given < 0) | (given >= count)
    if outside.any():
        place = tuple(np.argwhere(outside)[0])
        raise ValueError(
            f"{name} must be from 0 to {count - 1}, not {given[place]} in slot {place[0]}"
        )
    return given.astype(np.int64)


class KeepawayVectorEnv(GamesVectorEnv):
    """`num_envs` games of `KeepawayEnv`, in which a step is a decision.

    `settings` are the fields of `Settings`, and `GamesVectorEnv` explains the other arguments.
    """

    controller_width = 1

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.settings = Settings(**settings)
        games = Games(self.settings, whole_number("num_envs", num_envs, 1, MAX_GAMES))
        both = self.settings.observation_space(), spaces.Discrete(self.settings.keepers)
        super().__init__(games, *both, autoreset_mode, max_episode_steps, render_mode)
        self._everyone = np.ones(self.num_envs, np.bool_)

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """See `stepstones.envs.compiled.controller`. The slots' own games are left alone."""
        return play(self.settings, controller, seeds)

    def _orders(self, actions: Any) -> NDArray[np.int64]:
        return checked_actions("actions", actions, (self.num_envs,), self.settings.keepers)

    def _observations(self) -> Observation:
        return self.settings.unflatten(self._games.observations)

    def _turn_info(self, slots: Flags | None) -> dict[str, Any]:
        info = self._games.turn_info()
        return masked_info(info, self._everyone) if slots is None else only_slots(info, slots)
