"""Steady-state NEAT as in Lehman's Novelty Search C++ v1.0, after Stanley et al.'s rtNEAT."""

from typing import Any, Self

from pydantic import Field, NonNegativeInt, model_validator

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share


class RtNeatSettings(PartSettings):
    """`algorithm=rtneat`. The defaults are those of Lehman's Novelty Search C++ v1.0."""

    inputs: tuple[NonNegativeInt | None, ...] | None = Field(default=None, min_length=1)
    """For each input but the bias, its entry in the observation, or null for 0. By default, all."""
    hidden: int = Field(default=1, ge=0, le=1000)
    """Hidden neurons at the start, in one layer. With none, inputs link straight to outputs."""
    births_at_once: int = Field(default=12, ge=1)
    """Children that are bred and played together. The original has 1; 12 fill the SIMD lanes."""
    review_every: int = Field(default=12, ge=1)
    """Births after which everyone is scored again, and sorted into species again."""
    best_fitness: float | None = Field(default=None, gt=0.1)
    """Selection by objective shifts it so that the highest possible is this, and the least 0.1."""
    species: int = Field(default=16, ge=1, le=1000)
    """The number of species that the threshold moves towards."""
    threshold: float = Field(default=4.0, gt=0)
    """The distance between genomes that parts species at the start."""
    parents: Share = 0.4
    """The best share of a species, which may breed."""
    mutate_only: Share = 0.3
    """The chance that a child has one parent."""
    add_node: Share = 0.005
    """The chance that a mutation splits a link with a neuron."""
    add_link: Share = 0.1
    """Failing that, the chance that it tries to add a link."""
    mutate_weights: Share = 0.6
    """Failing both, the chance that it changes the weights: one chance for the whole child."""
    mutate_power: float = Field(default=0.8, ge=0, le=1000)
    """Each change of a weight is uniform within ± this."""
    weight_limit: float = Field(default=3.0, ge=1, le=1000)
    """Weights stay within ± this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.births_at_once > self.review_every:
            raise ValueError(
                f"births_at_once={self.births_at_once} may be at most "
                f"review_every={self.review_every}"
            )
        return self


def _novelty(**settings: Any) -> dict[str, Any]:
    return {"scorer": {"novelty": settings, "hybrid": settings}}


_PRESETS = {
    **_novelty(metric="manhattan", counts_itself=True, adapt_threshold=True),
    "every_variant": {"survivors": 0},
    "environments": {
        "maze": {
            **_novelty(scaled=False, threshold=6.0, lowest_threshold=0.25),
            # That program writes the radar over the rear rangefinder, and leaves an input unset.
            "algorithm": {
                "rtneat": {"inputs": [0, 1, 2, 3, 4, 6, 7, 8, 9, None], "best_fitness": 300.0}
            },
        }
    },
}


def register(registrar: Registrar) -> None:
    registrar.algorithm("rtneat", f"{__name__}.algorithm:RtNeat", RtNeatSettings, presets=_PRESETS)
