"""The settings of a league."""

from typing import ClassVar, Literal

from pydantic import Field

from stepstones.studies.base import Protocol

KEEPAWAY_SIDES = ("takers", "keepers")


class LeagueProtocol(Protocol):
    """The settings of `stepstones study league`."""

    sizes: ClassVar[frozenset[str]] = frozenset({"seeds", "rounds"})

    seeds: int = Field(ge=1, le=1000)
    """How many independent leagues there are."""
    rounds: int = Field(ge=1, le=100)
    """In a round, each side has one run."""
    sides: tuple[str, str] = KEEPAWAY_SIDES
    """Each side's `env.control`, in the order of their turns."""
    against: Literal["all", "latest"] = "all"
    """A run meets the fixed policy and all the other side's champions, or only the latest one."""
    match_episodes: int = Field(ge=2, le=100_000)
    """Fresh episodes for each pair of teams in the cross-play."""
