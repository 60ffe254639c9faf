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
    """How many rounds each league has. In a round, each side has one run."""
    sides: tuple[str, str] = KEEPAWAY_SIDES
    """Each side's `env.control`, in the order of their turns."""
    against: Literal["all", "latest"] = "all"
    """Whom a run plays: the fixed policy and `all` the other side's champions, or its `latest`."""
    match_episodes: int = Field(ge=2, le=100_000)
    """How many fresh episodes each pair of teams plays in the cross-play."""
