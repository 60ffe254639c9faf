"""Scores by the novelty of behaviour: alone, mixed with the objective, or on Pareto fronts."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from stepstones import pareto
from stepstones.algorithms.novelty import HybridSettings, NoveltySettings, manhattan, neighbours
from stepstones.contracts import Batch, Context, Encoding, Floats, Scorer, State

# The adaptive threshold of Lehman's Novelty Search C++ v1.0.
_MANY_ADMISSIONS, _RAISE = 4, 1.2
_PATIENCE, _LOWER = 10, 0.95

Own = TypeVar("Own", bound=NoveltySettings)


def mixed(objectives: Floats, novelties: Floats, rho: float) -> Floats:
    """ρ objective + (1 - ρ) novelty, each scaled to [0, 1] within the generation."""
    objective, novelty = ((v - v.min()) / (np.ptp(v) or 1) for v in (objectives, novelties))
    return np.asarray(rho * objective + (1 - rho) * novelty)


class Novelty(Scorer[Own]):
    """Scores by the mean distance to the nearest behaviours in the archive and the population."""

    report_terms: ClassVar = {
        "archive_size": "The number of earlier finds kept, against which novelty is measured.",
        "archive_threshold": "The novelty that a behaviour needs to join the archive.",
    }
    needs_measures = True
    _is_first_round = True  # Of the rounds of `ask` and `tell` in a generation.

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        self.archive = np.empty((0, len(self.task.axes)))  # The oldest first.
        # The archived measures, if a descriptor may come to describe them otherwise.
        self._keeps_measures = context.descriptor is not None and context.descriptor.learns
        self._measures = np.empty((0, len(self.task.measures)))
        self.threshold = settings.threshold
        self._barren_generations = 0
        self._metric = manhattan if settings.metric == "manhattan" else neighbours
        if not settings.scaled and context.descriptor is not None:
            raise ValueError(
                "variant.scorer.scaled=false compares measures, so it would ignore "
                "variant.descriptor. Set scaled=true, and a threshold to suit, such as 0.03"
            )
        if not settings.scaled:
            self._columns = np.array([self.task.measures.index(name) for name in self.task.axes])

    def on_generation_start(self) -> None:
        self._is_first_round = True

    def score(self, batch: Batch) -> Floats:
        scores = self.rescore(batch)
        self._admit(batch)
        return scores

    def score_among(self, batch: Batch, survivors: Batch) -> Floats:
        """The archive admits only as a generation begins, and from those who are then alive."""
        if self._is_first_round:
            self._is_first_round = False
            self._admit(survivors if len(survivors) else batch)
        if type(self).rescore is Novelty.rescore:  # Then the survivors need no scores themselves.
            return self._novelties(self._points(batch), self._points(survivors))
        return self.rescore(survivors + batch)[len(survivors) :]

    def rescore(self, batch: Batch) -> Floats:
        return self._novelties(self._points(batch))

    def refile(self) -> None:
        if len(self.archive):
            self.archive = np.asarray(self.context.describe(self._measures), np.float64)

    def statistics(self) -> dict[str, float]:
        return {"archive_size": len(self.archive), "archive_threshold": self.threshold}

    def state(self) -> State:
        return {
            "archive": self.archive,
            "measures": self._measures,
            "threshold": self.threshold,
            "barren": self._barren_generations,
        }

    def restore(self, state: State) -> None:
        self.archive, self.threshold = state["archive"], state["threshold"]
        self._measures = state.get("measures", self._measures)  # Release 0.1.0 kept none.
        self._barren_generations = state["barren"]

    def _points(self, batch: Batch) -> Floats:
        return batch.behaviours if self.settings.scaled else batch.measures.take(self._columns, 1)

    def _novelties(self, queries: Floats, *others: Floats) -> Floats:
        points = np.concatenate([self.archive, *others, queries])
        skipped = int(not self.settings.counts_itself)  # The nearest point is the genome itself.
        count = min(self.settings.neighbours + skipped, len(points))
        if len(points) == 1:
            return np.zeros(1)
        return np.asarray(self._metric.sparseness(points, len(queries), skipped, count))

    def _admit(self, batch: Batch) -> NDArray[np.intp]:
        """Add the behaviours that are far from all others to the archive, and return their rows."""
        behaviours, kept = self._points(batch), slice(-(self.settings.archive_size or 0), None)
        new = np.flatnonzero(self._metric.gaps(behaviours, self.archive) > self.threshold)
        new = new[self._metric.spaced(behaviours[new], self.threshold)]
        self.archive = np.concatenate([self.archive, behaviours[new]])[kept]
        if self._keeps_measures:
            self._measures = np.concatenate([self._measures, batch.measures[new]])[kept]
        if self.settings.adapt_threshold:
            self._barren_generations = 0 if len(new) else self._barren_generations + 1
            if len(new) > _MANY_ADMISSIONS:
                self.threshold *= _RAISE
            elif self._barren_generations == _PATIENCE:
                self.threshold = max(self.threshold * _LOWER, self.settings.lowest_threshold)
                self._barren_generations = 0
        return np.asarray(new)


class Hybrid(Novelty[HybridSettings]):
    """Scores by novelty mixed with the objective."""

    def rescore(self, batch: Batch) -> Floats:
        return mixed(batch.objectives, super().rescore(batch), self.settings.rho)


class ParetoNovelty(Novelty[NoveltySettings]):
    """Ranks as NSGA-II does, with the objective and novelty as two objectives (Mouret 2011)."""

    is_elitist = True

    def rescore(self, batch: Batch) -> Floats:
        return pareto.crowded_scores(np.column_stack([batch.objectives, super().rescore(batch)]))


class LocalCompetition(Novelty[NoveltySettings]):
    """Ranks by Pareto fronts of novelty, and of how many of its neighbours a genome outscores.

    This is novelty search with local competition (Lehman & Stanley 2011, at GECCO). The score
    counts fronts from the worst, and adds less than 1 for novelty within a front.
    """

    def __init__(
        self, settings: NoveltySettings, context: Context, algorithm: Encoding[Any]
    ) -> None:
        super().__init__(settings, context, algorithm)
        self._objectives = np.empty(0)  # Of the archived behaviours.

    def rescore(self, batch: Batch) -> Floats:
        novelties = super().rescore(batch)
        front = pareto.front_numbers(np.column_stack([novelties, self.victories(batch)]))
        return np.asarray(front.max() - front + 0.5 * novelties / (novelties.max() or 1))

    def victories(self, batch: Batch) -> Floats:
        """(genomes,): how many of its nearest, in the archive and the batch, it outscores."""
        from scipy.spatial import KDTree

        points, settings = self._points(batch), self.settings
        objectives = np.concatenate([self._objectives, batch.objectives])
        count = min(settings.neighbours + (not settings.counts_itself), len(objectives))
        tree, power = (
            KDTree(np.concatenate([self.archive, points])),
            1 + (settings.metric != "manhattan"),
        )
        nearest = tree.query(points, range(1, count + 1), p=power)[1]
        return np.asarray((objectives[nearest] < batch.objectives[:, None]).sum(axis=1), np.float64)

    def state(self) -> State:
        return super().state() | {"objectives": self._objectives}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._objectives = state["objectives"]

    def _admit(self, batch: Batch) -> NDArray[np.intp]:
        new = super()._admit(batch)
        objectives = np.concatenate([self._objectives, batch.objectives[new]])
        self._objectives = objectives[len(objectives) - len(self.archive) :]
        return new
