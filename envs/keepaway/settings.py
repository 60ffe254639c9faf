"""The arguments that every form of Keep-away takes, and the spaces that follow from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from stepstones.envs.arguments import one_of, real_number, whole_number
from stepstones.envs.keepaway.world.constants import (
    CYCLES_PER_SECOND,
    GRID_CELLS,
    GRID_SIDE,
    LONGEST_DISTANCE,
    MAX_TEAM,
    OBSERVER_VALUE,
    STANDARD_FIELD,
    TAKER_VALUE,
    TEAMMATE_VALUE,
)
from stepstones.envs.keepaway.world.rules import RULES

Observation = NDArray[np.float32] | dict[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of a Keep-away game. A value that is not allowed raises a ValueError."""

    keepers: int = 3
    takers: int = 2
    rules: str = "thesis"  # Or "strict", a harder form of those rules, or "robocup", the benchmark.
    observation: str = "features"  # Or "bev", the bird's-eye view.
    field_size: float = STANDARD_FIELD  # The side of the field, in metres.
    max_seconds: float = 450  # From the thesis's Table 6. It is rounded up to a whole cycle.
    sight: bool | None = None  # False for exact knowledge. Only RoboCup rules have sight.

    def __post_init__(self) -> None:
        whole_number("keepers", self.keepers, 2, MAX_TEAM)
        whole_number("takers", self.takers, 1, MAX_TEAM)
        one_of("rules", self.rules, tuple(RULES))
        one_of("observation", self.observation, ("features", "bev"))
        real_number("field_size", self.field_size, 10, 50)
        real_number("max_seconds", self.max_seconds, 1 / CYCLES_PER_SECOND, 1_000_000)
        if not (self.sight is None or isinstance(self.sight, bool | np.bool_)):
            raise ValueError(f"sight must be True, False or None, not {self.sight!r}")
        if self.sight and not self.has_beliefs:
            raise ValueError(f"sight must be False or None under {self.rules} rules, not True")

    @property
    def has_beliefs(self) -> bool:
        """True under RoboCup rules, where each player acts on its own beliefs about the game."""
        return self.rules == "robocup"

    @property
    def max_cycles(self) -> int:
        """The number of 0.1 s cycles after which an episode is truncated."""
        return math.ceil(round(self.max_seconds * CYCLES_PER_SECOND, 6))

    @property
    def flat_size(self) -> int:
        """The length of a flattened observation."""
        if self.observation == "bev":
            return GRID_CELLS + 2 * self.keepers
        return 4 * self.keepers + 2 * self.takers - 3

    def observation_space(self, *, has_ball: bool = False) -> spaces.Space[Any]:
        """Return the observation space. `has_ball` adds the PettingZoo forms' extra entry."""
        teammates = self.keepers - 1
        if self.observation == "features":
            high = np.ones(self.flat_size + has_ball, np.float32)
            high[: self.flat_size - teammates] = LONGEST_DISTANCE
            return spaces.Box(np.zeros_like(high), high)
        # A bound is reached if a whole team, and the lines to all its players, fall in one cell.
        lowest = self.takers * (TAKER_VALUE - 1)
        highest = OBSERVER_VALUE + teammates * (TEAMMATE_VALUE + 1)
        view = spaces.Dict(
            grid=spaces.Box(lowest, highest, (GRID_SIDE, GRID_SIDE), np.float32),
            keeper_cells=spaces.Box(0, GRID_SIDE - 1, (self.keepers, 2), np.int64),
        )
        if has_ball:
            view["has_ball"] = spaces.Box(0, 1, (1,), np.float32)
        return view

    def state_space(self) -> spaces.Box:
        """Return the space of a row of `Games.states`: 6 values a player, and 4 for the ball."""
        place = [LONGEST_DISTANCE] * 2
        high = np.array([*place, 1, 1, 1, 1] * (self.keepers + self.takers) + [*place, 1, 1])
        return spaces.Box(-high.astype(np.float32), high.astype(np.float32))

    def unflatten(self, flat: NDArray[np.float32]) -> Observation:
        """Return a copy of (..., flat_size) observations, laid out as the space is."""
        if self.observation == "features":
            return flat.copy()
        batch = flat.shape[:-1]
        return {
            "grid": flat[..., :GRID_CELLS].copy().reshape(*batch, GRID_SIDE, GRID_SIDE),
            "keeper_cells": flat[..., GRID_CELLS:].astype(np.int64).reshape(*batch, -1, 2),
        }
