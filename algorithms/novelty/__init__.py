"""Novelty search (Lehman & Stanley 2011) on behaviours or genomes, alone or with the objective."""

from stepstones.algorithms.novelty import settings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    for name, part, own in (
        ("novelty", "scorers:Novelty", settings.NoveltySettings),
        ("hybrid", "scorers:Hybrid", settings.HybridSettings),
        ("local_competition", "competition:LocalCompetition", settings.NoveltySettings),
        ("genotypic", "genotypic:GenotypicNovelty", settings.GenotypicSettings),
        ("genotypic_hybrid", "genotypic:GenotypicHybrid", settings.GenotypicHybridSettings),
    ):
        registrar.scorer(name, f"{__name__}.{part}", own)
