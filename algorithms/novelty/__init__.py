"""Novelty search (Lehman & Stanley 2011) on behaviours or genomes, alone or with the objective."""

from typing import Literal

from pydantic import Field

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, Share, optional


class NoveltySettings(PartSettings):
    """The settings of the scorers `novelty`, `local_competition` and `pareto_novelty`."""

    neighbours: int = Field(default=15, ge=1, le=1000)
    """Novelty is the mean distance to this many nearest behaviours."""
    threshold: float = Field(default=0.03, ge=0)
    """A behaviour joins the archive if it is further than this from every archived behaviour."""
    adapt_threshold: bool = False
    """Raise the threshold after a generation with over 4 admissions, lower it after 10 with 0."""
    archive_size: int | None = Field(default=None, ge=1)
    """The most behaviours that the archive keeps. The oldest are removed first."""
    metric: Literal["euclidean", "manhattan"] = optional("euclidean")
    """The distance between behaviours. Manhattan is the mean absolute difference over the axes."""
    scaled: bool = optional(True)
    """Scale each measure by its range. If false, distances are in the measures' own units."""
    counts_itself: bool = optional(False)
    """Count a genome, at distance 0, as one of its own neighbours."""
    lowest_threshold: float = optional(0.25 / 200, ge=0)
    """The lowest value that the threshold adapts to. Lehman's is 0.25 in a maze 200 units wide."""


class HybridSettings(NoveltySettings):
    """The settings of `variant.scorer.name=hybrid`."""

    rho: Share = 0.3
    """The weight of the objective in the score. Novelty has the weight 1 - rho."""


class GenotypicSettings(PartSettings):
    """The settings of `variant.scorer.name=genotypic`."""

    neighbours: int = Field(default=15, ge=1, le=1000)
    """Novelty is the mean distance to this many nearest genomes."""
    admission: Share = 0.02
    """The chance that a genome joins the archive."""
    archive_size: int = Field(default=250, ge=1)
    """The most genomes that the archive keeps. The oldest are removed first."""


class GenotypicHybridSettings(GenotypicSettings):
    """The settings of `variant.scorer.name=genotypic_hybrid`."""

    rho: Share = 0.3
    """The weight of the objective in the score. Novelty has the weight 1 - rho."""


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
