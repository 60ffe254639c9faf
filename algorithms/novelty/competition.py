"""Novelty search with local competition (Lehman & Stanley 2011, at GECCO)."""

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.novelty.scorers import Novelty
from stepstones.algorithms.novelty.settings import NoveltySettings
from stepstones.contracts import Batch, Context, Encoding, Floats, State


def fronts(first: Floats, second: Floats) -> NDArray[np.intp]:
    """(points,): each one's Pareto front, from 0 for the unbeaten. Higher values are better."""
    found = np.empty(len(first), np.intp)
    lasts: list[tuple[float, float]] = []  # Each front's latest point, as a key that ascends.
    for row in np.lexsort((-second, -first)).tolist():
        key = (-second[row], -first[row])
        found[row] = front = bisect.bisect_left(lasts, key)
        lasts[front : front + 1] = [key]
    return found


class LocalCompetition(Novelty[NoveltySettings]):
    """Ranks by Pareto fronts of novelty, and of how many of its neighbours a genome outscores.

    The score counts fronts from the worst, and adds less than 1 for novelty within a front.
    """

    def __init__(
        self, settings: NoveltySettings, context: Context, algorithm: Encoding[Any]
    ) -> None:
        super().__init__(settings, context, algorithm)
        self._objectives = np.empty(0)  # Of the archived behaviours.

    def rescore(self, batch: Batch) -> Floats:
        novelties = super().rescore(batch)
        front = fronts(novelties, self.victories(batch))
        return np.asarray(front.max() - front + 0.5 * novelties / (novelties.max() or 1))

    def victories(self, batch: Batch) -> Floats:
        """(genomes,): how many of its nearest, in the archive and the batch, it outscores."""
        from scipy.spatial import KDTree

        own, settings = self._points(batch), self.settings
        objectives = np.concatenate([self._objectives, batch.objectives])
        count = min(settings.neighbours + (not settings.counts_itself), len(objectives))
        tree, power = (
            KDTree(np.concatenate([self.archive, own])),
            1 + (settings.metric != "manhattan"),
        )
        nearest = tree.query(own, range(1, count + 1), p=power)[1]
        return np.asarray((objectives[nearest] < batch.objectives[:, None]).sum(axis=1), np.float64)

    def state(self) -> State:
        return super().state() | {"objectives": self._objectives}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._objectives = state["objectives"]

    def _among(self, batch: Batch, survivors: Batch) -> Floats:
        return self.rescore(survivors + batch)[len(survivors) :]

    def _admit(self, batch: Batch) -> NDArray[np.intp]:
        new = super()._admit(batch)
        objectives = np.concatenate([self._objectives, batch.objectives[new]])
        self._objectives = objectives[len(objectives) - len(self.archive) :]
        return new
