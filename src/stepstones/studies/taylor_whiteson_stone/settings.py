"""The settings of the study `robocup`."""

from pydantic import Field, PositiveFloat, field_validator

from stepstones.studies.base import Protocol


class RoboCupProtocol(Protocol):
    seeds: int = Field(ge=1)
    games: dict[str, float] = Field(min_length=1)
    """The games to play: for each option of `env`, the side of its field in metres."""
    algorithms: tuple[str, ...] = Field(min_length=1)
    hours: tuple[PositiveFloat, ...] = Field(min_length=1)
    """The simulated hours of learning after which each method is tested."""
    good_share: float = Field(gt=0)
    """A run counts as having learnt once it reaches this share of the hand-coded hold time."""
    baseline_episodes: int = Field(ge=2)

    @field_validator("hours")
    @classmethod
    def _rising(cls, hours: tuple[float, ...]) -> tuple[float, ...]:
        if list(hours) != sorted(set(hours)):
            raise ValueError("each must be more than the one before")
        return hours
