"""Scorers that reward novel behaviour: alone, mixed with the objective, or on Pareto fronts."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from stepstones import pareto
from stepstones.algorithms.novelty import HybridSettings, NoveltySettings, manhattan, neighbours
from stepstones.contracts import Batch, Context, Encoding, Floats, Scorer, State

# The adaptive threshold of Lehman's Novelty Search C++ v1.0.
_MANY_ADMISSIONS, _RAISE_FACTOR = 4, 1.2
_PATIENCE, _LOWER_FACTOR = 10, 0.95

SettingsT = TypeVar("SettingsT", bound=NoveltySettings)


def mixed(objectives: Floats, novelties: Floats, rho: float) -> Floats:
    """Return rho × objective + (1 - rho) × novelty, after scaling each array to span [0, 1].

    An array whose values are all equal is scaled to 0.
    """
    objective, novelty = ((v - v.min()) / (np.ptp(v) or 1) for v in (objectives, novelties))
    return np.asarray(rho * objective + (1 - rho) * novelty)


class Novelty(Scorer[SettingsT]):
    """A scorer that gives each genome the mean distance from its behaviour to the nearest others.

    Those are taken from the population, and from an archive of earlier behaviours.
    """

    report_terms: ClassVar = {
        "archive_size": "The number of earlier finds kept, against which novelty is measured.",
        "archive_threshold": "How far a behaviour must be from every archived one to join the "
        "archive.",
    }
    needs_measures = True
    _is_first_round = True  # True until a generation's first call of `score_among`.

    def __init__(self, settings: SettingsT, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        self.archive = np.empty((0, len(self.task.axes)))  # The oldest first.
        # A descriptor that learns changes the behaviours, so `refile` needs the archived measures.
        self._keeps_measures = context.descriptor is not None and context.descriptor.learns
        self._measures = np.empty((0, len(self.task.measures)))
        self.threshold = settings.threshold
        self._idle_generations = 0  # Generations in a row that added nothing to the archive.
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
        """Score the new genomes of a steady-state search against the survivors and the archive.

        The archive is updated only in the first call of each generation. It is offered the
        survivors, or the new genomes if there are no survivors yet.
        """
        if self._is_first_round:
            self._is_first_round = False
            self._admit(survivors if len(survivors) else batch)
        if type(self).rescore is Novelty.rescore:  # Plain novelty needs no survivors' scores.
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
            "barren": self._idle_generations,
        }

    def restore(self, state: State) -> None:
        self.archive, self.threshold = state["archive"], state["threshold"]
        self._measures = state.get("measures", self._measures)  # 0.1.0 stored no measures.
        self._idle_generations = state["barren"]

    def _points(self, batch: Batch) -> Floats:
        """Return what distances are measured between: behaviours, or unscaled measures."""
        return batch.behaviours if self.settings.scaled else batch.measures.take(self._columns, 1)

    def _novelties(self, queries: Floats, *others: Floats) -> Floats:
        """Return each query's novelty among the archive, `others` and the queries themselves."""
        points = np.concatenate([self.archive, *others, queries])
        skipped = int(not self.settings.counts_itself)  # The nearest point is the genome itself.
        count = min(self.settings.neighbours + skipped, len(points))
        if len(points) == 1:
            return np.zeros(1)
        return np.asarray(self._metric.sparseness(points, len(queries), skipped, count))

    def _admit(self, batch: Batch) -> NDArray[np.intp]:
        """Archive the behaviours that are far from all archived ones, and return their batch rows.

        With `adapt_threshold`, this also adjusts the threshold.
        """
        behaviours, kept = self._points(batch), slice(-(self.settings.archive_size or 0), None)
        new = np.flatnonzero(self._metric.gaps(behaviours, self.archive) > self.threshold)
        new = new[self._metric.spaced(behaviours[new], self.threshold)]
        self.archive = np.concatenate([self.archive, behaviours[new]])[kept]
        if self._keeps_measures:
            self._measures = np.concatenate([self._measures, batch.measures[new]])[kept]
        if self.settings.adapt_threshold:
            self._idle_generations = 0 if len(new) else self._idle_generations + 1
            if len(new) > _MANY_ADMISSIONS:
                self.threshold *= _RAISE_FACTOR
            elif self._idle_generations == _PATIENCE:
                self.threshold = max(self.threshold * _LOWER_FACTOR, self.settings.lowest_threshold)
                self._idle_generations = 0
        return np.asarray(new)


class Hybrid(Novelty[HybridSettings]):
    """A scorer that mixes novelty with the objective, as `mixed` describes."""

    def rescore(self, batch: Batch) -> Floats:
        return mixed(batch.objectives, super().rescore(batch), self.settings.rho)


class ParetoNovelty(Novelty[NoveltySettings]):
    """A scorer that ranks as NSGA-II does, by the objective and novelty (Mouret 2011)."""

    is_elitist = True

    def rescore(self, batch: Batch) -> Floats:
        return pareto.crowded_scores(np.column_stack([batch.objectives, super().rescore(batch)]))


class LocalCompetition(Novelty[NoveltySettings]):
    """A scorer for novelty search with local competition (Lehman & Stanley 2011, at GECCO).

    Genomes are sorted into Pareto fronts by their novelty, and by how many of their neighbours have
    a lower objective. The score is the number of the front, counted from 0 for the worst, plus up
    to 0.5 for novelty, which breaks ties within a front.
    """

    def __init__(
        self, settings: NoveltySettings, context: Context, algorithm: Encoding[Any]
    ) -> None:
        super().__init__(settings, context, algorithm)
        self._objectives = np.empty(0)  # The objective of each archived behaviour.

    def rescore(self, batch: Batch) -> Floats:
        novelties = super().rescore(batch)
        front = pareto.front_numbers(np.column_stack([novelties, self.victories(batch)]))
        return np.asarray(front.max() - front + 0.5 * novelties / (novelties.max() or 1))

    def victories(self, batch: Batch) -> Floats:
        """Return how many of each genome's nearest neighbours have a lower objective than it has.

        Neighbours are taken from the archive and the batch. The result has shape (genomes,).
        """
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
