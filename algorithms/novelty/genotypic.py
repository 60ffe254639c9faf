"""Scorers that measure novelty between genomes, using the algorithm's own distance."""

from typing import Any, ClassVar, TypeVar

import numpy as np

from stepstones.algorithms.novelty import GenotypicHybridSettings, GenotypicSettings
from stepstones.algorithms.novelty.scorers import mixed
from stepstones.contracts import Batch, Context, Encoding, Floats, Scorer, State

MAX_PAIRS = 50_000_000  # The most pairs of genomes that one generation may compare.

SettingsT = TypeVar("SettingsT", bound=GenotypicSettings)


class GenotypicNovelty(Scorer[SettingsT]):
    """A scorer that gives each genome its mean distance to the nearest other genomes.

    Those are taken from the archive and the population. Genomes join the archive at random and not
    by a threshold, because each algorithm's distances have a different scale.
    """

    report_terms: ClassVar = {
        "archive_size": "The number of earlier finds kept, against which novelty is measured.",
    }

    def __init__(self, settings: SettingsT, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        if type(algorithm).distances is Encoding.distances:
            raise ValueError(
                f"variant {context.variant.name} needs distances between genomes, and algorithm "
                f"{algorithm.settings.name} has none"
            )
        if context.population * (context.population + settings.archive_size) > MAX_PAIRS:
            raise ValueError(
                f"population={context.population} with variant.scorer.archive_size="
                f"{settings.archive_size} would compare over {MAX_PAIRS:,} pairs a generation"
            )
        self.archive: list[Any] = []  # The oldest first.

    def score(self, batch: Batch) -> Floats:
        scores = self.rescore(batch)
        admitted = np.flatnonzero(self.rng.random(len(batch)) < self.settings.admission)
        self.archive = (self.archive + batch.take(admitted).genomes)[-self.settings.archive_size :]
        return scores

    def rescore(self, batch: Batch) -> Floats:
        others = self.archive + batch.genomes
        count = min(self.settings.neighbours + 1, len(others))
        if count == 1:
            return np.zeros(1)
        # The nearest is the genome itself.
        distances = np.sort(self.algorithm.distances(batch.genomes, others))[:, 1:count]
        return np.asarray(distances.mean(axis=1))

    def statistics(self) -> dict[str, float]:
        return {"archive_size": len(self.archive)}

    def state(self) -> State:
        return {"archive": self.algorithm.pack(self.archive)}

    def restore(self, state: State) -> None:
        self.archive = self.algorithm.unpack(state["archive"])


class GenotypicHybrid(GenotypicNovelty[GenotypicHybridSettings]):
    """A scorer that mixes genotypic novelty with the objective, as `mixed` describes."""

    def rescore(self, batch: Batch) -> Floats:
        return mixed(batch.objectives, super().rescore(batch), self.settings.rho)
