"""The settings of the novelty scorers."""

from pydantic import Field

from stepstones.contracts.settings import PartSettings, Share


class NoveltySettings(PartSettings):
    """`variant.scorer.name=novelty`. Distances are Euclidean, each measure scaled by its range."""

    neighbours: int = Field(default=15, ge=1, le=1000)
    """How many of the nearest behaviours novelty is the mean distance to."""
    threshold: float = Field(default=0.03, ge=0)
    """How far from every archived behaviour a new one must be to join them."""
    adapt_threshold: bool = False
    """Raise it after a generation with over 4 admissions; lower it after 10 with none."""
    archive_size: int | None = Field(default=None, ge=1)
    """The most behaviours that the archive keeps; the oldest leave."""


class HybridSettings(NoveltySettings):
    """`variant.scorer.name=hybrid`."""

    rho: Share = 0.3
    """The objective's share of the score."""


class GenotypicSettings(PartSettings):
    """`variant.scorer.name=genotypic`."""

    neighbours: int = Field(default=15, ge=1, le=1000)
    """How many of the nearest genomes novelty is the mean distance to."""
    admission: Share = 0.02
    """The chance that a genome joins the archive."""
    archive_size: int = Field(default=250, ge=1)
    """The most genomes that the archive keeps; the oldest leave."""


class GenotypicHybridSettings(GenotypicSettings):
    """`variant.scorer.name=genotypic_hybrid`."""

    rho: Share = 0.3
    """The objective's share of the score."""
