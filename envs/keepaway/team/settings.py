"""The arguments that every form of team play takes, and the spaces that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gymnasium import spaces

from stepstones.envs.arguments import one_of
from stepstones.envs.keepaway.players.positioning import SPOT_COUNT
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.team.layout import MARK_ROWS, POINT_ROWS, SITUATION, TEAMS
from stepstones.envs.keepaway.world.constants import LONGEST_DISTANCE, STANDARD_FIELD

# The blocks of an observation whose entries can be negative.
_SIGNED_BLOCKS = ("self", "ball", "passer", "teammates", "opponents")


def _consecutive_slices(sizes: dict[str, int]) -> dict[str, slice]:
    """Return a slice for each name, laying parts of the given sizes one after another."""
    stops = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(stop - sizes[name], stop) for name, stop in zip(sizes, stops, strict=True)}


@dataclass(frozen=True, kw_only=True)
class TeamSettings:
    """The arguments of a team game. A value that is not allowed raises a ValueError."""

    keepers: int = 3
    takers: int = 2
    control: str = "keepers"  # Or "takers", or "both". A team that is not controlled is scripted.
    field_size: float = STANDARD_FIELD  # The side of the field, in metres.
    max_seconds: float = 450
    sight: bool = True  # False for exact knowledge.

    def __post_init__(self) -> None:
        one_of("control", self.control, (*TEAMS, "both"))
        assert self.game.has_beliefs  # Building `game` checks the other fields.

    @cached_property
    def game(self) -> Settings:
        """The `Settings` of the underlying game, which has RoboCup rules."""
        shared = ("keepers", "takers", "field_size", "max_seconds", "sight")
        return Settings(rules="robocup", **{name: getattr(self, name) for name in shared})

    @property
    def teams(self) -> tuple[str, ...]:
        """The teams that agents control."""
        return TEAMS if self.control == "both" else (self.control,)

    def size(self, team: str) -> int:
        """Return the number of players in `team`, which is "keepers" or "takers"."""
        return self.keepers if one_of("team", team, TEAMS) == "keepers" else self.takers

    def agents(self, team: str) -> list[str]:
        """Return the names of a team's agents, such as "keeper_0" and "keeper_1"."""
        return [f"{team[:-1]}_{index}" for index in range(self.size(team))]

    def blocks(self, team: str) -> dict[str, slice]:
        """Return the slice of each named block in the observation of a player of `team`."""
        players = self.size(team)
        sizes = {"situation": len(SITUATION), "points": len(POINT_ROWS) * SPOT_COUNT}
        sizes |= {"self": 6, "ball": 4, "passer": 2, "teammates": 4 * (players - 1)}
        sizes["opponents"] = 4 * (self.keepers + self.takers - players)
        if team == "keepers":
            return _consecutive_slices(sizes | {"features": self.game.flat_size})
        return _consecutive_slices(sizes | {"marks": len(MARK_ROWS) * self.keepers})

    def actions(self, team: str) -> dict[str, slice]:
        """Return the slice of a team's actions for each skill: hold, pass, chase, run and mark."""
        is_keeper = one_of("team", team, TEAMS) == "keepers"
        passes, marks = (self.keepers - 1, 0) if is_keeper else (0, self.keepers)
        return _consecutive_slices(
            {"hold": 1, "pass": passes, "chase": 1, "run": SPOT_COUNT, "mark": marks}
        )

    def observation_space(self, team: str) -> spaces.Box:
        """Return the observation space of one player of `team`."""
        blocks = self.blocks(team)
        low = np.zeros(max(block.stop for block in blocks.values()), np.float32)
        for name in _SIGNED_BLOCKS:
            low[blocks[name]] = -LONGEST_DISTANCE
        return spaces.Box(low, np.full_like(low, LONGEST_DISTANCE))

    def action_space(self, team: str) -> "spaces.Discrete[np.int64]":
        """Return the action space of one player of `team`."""
        return spaces.Discrete(self.actions(team)["mark"].stop)
