"""Novelty search (Lehman & Stanley 2011) on behaviours or genomes, alone or with the objective."""

from typing import Literal

from pydantic import Field

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share, optional


class NoveltySettings(PartSettings):
    """`variant.scorer.name=novelty`."""

    neighbours: int = Field(default=15, ge=1, le=1000)
    """How many of the nearest behaviours novelty is the mean distance to."""
    threshold: float = Field(default=0.03, ge=0)
    """How far from every archived behaviour a new one must be to join them."""
    adapt_threshold: bool = False
    """Raise it after a generation with over 4 admissions; lower it after 10 with none."""
    archive_size: int | None = Field(default=None, ge=1)
    """The most behaviours that the archive keeps; the oldest leave."""
    metric: Literal["euclidean", "manhattan"] = optional("euclidean")
    """The distance between behaviours. Manhattan is the mean absolute difference over the axes."""
    scaled: bool = optional(True)
    """Scale each measure by its range. If not, distances and thresholds are in its own unit."""
    counts_itself: bool = optional(False)
    """Count a genome, at distance 0, as one of its own neighbours."""
    lowest_threshold: float = optional(0.25 / 200, ge=0)
    """The least that the threshold adapts to. Lehman's is 0.25 in a maze 200 units wide."""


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


def register(registrar: Registrar) -> None:
    for name, part, settings in (
        ("novelty", "scorers:Novelty", NoveltySettings),
        ("hybrid", "scorers:Hybrid", HybridSettings),
        ("local_competition", "scorers:LocalCompetition", NoveltySettings),
        ("pareto_novelty", "scorers:ParetoNovelty", NoveltySettings),
        ("genotypic", "genotypic:GenotypicNovelty", GenotypicSettings),
        ("genotypic_hybrid", "genotypic:GenotypicHybrid", GenotypicHybridSettings),
    ):
        registrar.scorer(name, f"{__name__}.{part}", settings)
