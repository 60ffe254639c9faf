"""Steady-state NEAT as in Lehman's Novelty Search C++ v1.0, after Stanley et al.'s rtNEAT."""

from typing import Any, Self

from pydantic import Field, NonNegativeInt, model_validator

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share


class RtNeatSettings(PartSettings):
    """The settings of `algorithm=rtneat`. The defaults are those of Novelty Search C++ v1.0."""

    inputs: tuple[NonNegativeInt | None, ...] | None = Field(default=None, min_length=1)
    """For each network input except the bias, the index of the observation value that it reads, or
    null for an input that is always 0. By default there is one input for each value.
    """
    hidden: int = Field(default=1, ge=0, le=1000)
    """The number of hidden neurons at the start, in one layer. With 0, inputs link to outputs."""
    births_at_once: int = Field(default=12, ge=1)
    """The number of children that are bred and evaluated together. The original program has 1, and
    12 is faster because the processor evaluates them in parallel.
    """
    review_every: int = Field(default=12, ge=1)
    """The number of births between two reviews. A review scores every living genome again, and
    sorts them into species again.
    """
    best_fitness: float | None = Field(default=None, gt=0.1)
    """The fitness of the best possible objective. Under selection by objective, all objectives are
    shifted to match, and no fitness is below 0.1. By default fitness counts from the task's floor.
    """
    species: int = Field(default=16, ge=1, le=1000)
    """The number of species that the threshold is adjusted to give."""
    threshold: float = Field(default=4.0, gt=0)
    """The first value of the species threshold. Genomes nearer than this may share a species."""
    parents: Share = 0.4
    """The share of each species, taken from its best, that may breed."""
    mutate_only: Share = 0.3
    """The chance that a child has one parent."""
    add_node: Share = 0.005
    """The chance that a mutation splits a link with a neuron."""
    add_link: Share = 0.1
    """The chance that a mutation which adds no neuron tries to add a link."""
    mutate_weights: Share = 0.6
    """The chance that a mutation which does neither changes the weights. It is drawn once for the
    child, not for each weight.
    """
    mutate_power: float = Field(default=0.8, ge=0, le=1000)
    """The largest change of a weight. Each change is uniform between minus and plus this."""
    weight_limit: float = Field(default=3.0, ge=1, le=1000)
    """The largest size of a weight. Weights are clipped to between minus and plus this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.births_at_once > self.review_every:
            raise ValueError(
                f"births_at_once={self.births_at_once} may be at most "
                f"review_every={self.review_every}"
            )
        return self


def _novelty(**settings: Any) -> dict[str, Any]:
    """Return presets that give both the `novelty` and the `hybrid` scorer these settings."""
    return {"scorer": {"novelty": settings, "hybrid": settings}}


_PRESETS = {
    **_novelty(metric="manhattan", counts_itself=True, adapt_threshold=True),
    "every_variant": {"survivors": 0},
    "environments": {
        "maze": {
            **_novelty(scaled=False, threshold=6.0, lowest_threshold=0.25),
            # Lehman's program writes the radar over the rear rangefinder, and leaves an input 0.
            "algorithm": {
                "rtneat": {"inputs": [0, 1, 2, 3, 4, 6, 7, 8, 9, None], "best_fitness": 300.0}
            },
        }
    },
}


def register(registrar: Registrar) -> None:
    registrar.algorithm("rtneat", f"{__name__}.algorithm:RtNeat", RtNeatSettings, presets=_PRESETS)
