"""Novelty as the thesis's public code computes it."""

from typing import Any, ClassVar

import numpy as np
from scipy.stats import rankdata

from stepstones.contracts import Batch, Context, Encoding, Floats, Scorer, State
from stepstones.studies.breytenbach.as_coded import CodedNoveltySettings
from stepstones.studies.breytenbach.as_coded.measures import coded_measures, require_keepaway

_NEIGHBOURS = 15
_ADMISSIONS, _THRESHOLD = 10, 0.03  # The most novel of a generation are archived if above this.
_BLOCK = 64  # Genomes whose distances are held in memory at once.


class CodedNovelty(Scorer[CodedNoveltySettings]):
    """A scorer that gives each genome the novelty that the thesis's code would.

    A behaviour is the raw hold time, pass counter and dispersion. The distance to a peer (another
    genome of the generation) is the mean amount by which the peer's three numbers exceed the
    genome's. The distance to an archived behaviour is the mean amount by which the genome's exceed
    it. Novelty is the mean over the 15 nearest peers and the whole archive, which has no cap.
    """

    report_terms: ClassVar = {
        "archive_size": "The number of earlier finds kept, against which novelty is measured.",
        "novelty_correlation": "Spearman's correlation of novelty with hold time in a generation.",
    }
    needs_measures = True

    def __init__(
        self, settings: CodedNoveltySettings, context: Context, algorithm: Encoding[Any]
    ) -> None:
        super().__init__(settings, context, algorithm)
        require_keepaway(context, f"scorer {settings.name}")
        self.archive = np.empty((0, 3 if settings.behaviour == "code" else len(self.task.axes)))
        self._correlation = 0.0

    def score(self, batch: Batch) -> Floats:
        novelties = self.rescore(batch)
        most_novel = np.argsort(-novelties, kind="stable")[:_ADMISSIONS]
        admitted = most_novel[novelties[most_novel] > _THRESHOLD]
        self.archive = np.concatenate([self.archive, self._behaviours(batch)[admitted]])
        self._correlation = _rank_correlation(novelties, batch.objectives)
        return novelties

    def rescore(self, batch: Batch) -> Floats:
        behaviours, novelties = self._behaviours(batch), np.zeros(len(batch))
        for start in range(0, len(batch), _BLOCK):
            rows = np.arange(start, min(start + _BLOCK, len(batch)))
            to_peers = self._distances(behaviours - behaviours[rows, None])
            to_peers = to_peers[rows[:, None] != np.arange(len(batch))].reshape(len(rows), -1)
            to_archive = self._distances(behaviours[rows, None] - self.archive)
            if self.settings.neighbours == "code":
                counted = np.hstack([np.sort(to_peers)[:, :_NEIGHBOURS], to_archive])
            else:
                counted = np.sort(np.hstack([to_peers, to_archive]))[:, :_NEIGHBOURS]
            novelties[rows] = counted.sum(axis=1) / max(counted.shape[1], 1)
        return novelties

    def statistics(self) -> dict[str, float]:
        return {"archive_size": len(self.archive), "novelty_correlation": self._correlation}

    def state(self) -> State:
        return {"archive": self.archive}

    def restore(self, state: State) -> None:
        self.archive = state["archive"]

    def _behaviours(self, batch: Batch) -> Floats:
        if self.settings.behaviour == "text":
            return batch.behaviours
        return np.column_stack([batch.objectives, coded_measures(batch, self.task.measures)[:, :2]])

    def _distances(self, differences: Floats) -> Floats:
        """Return (genomes, others) distances from (genomes, others, entries) differences."""
        if self.settings.distance == "text":
            return np.asarray(np.linalg.norm(differences, axis=2))
        return np.asarray(np.maximum(differences, 0).mean(axis=2))


def _rank_correlation(first: Floats, second: Floats) -> float:
    """Return Spearman's correlation, or 0 if either array is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])
