"""Scorers that need no behaviour: by the objective, by several objectives, and by noise."""

from typing import Any

from stepstones import pareto
from stepstones.contracts import Batch, Context, Encoding, Floats, PartSettings, Registrar, Scorer
from stepstones.contracts.objectives import Objectives


class ObjectiveScorer(Scorer[PartSettings]):
    """The score is the objective."""

    is_objective = is_final = True

    def score(self, batch: Batch) -> Floats:
        return batch.objectives


class ParetoScorer(Scorer[PartSettings]):
    """Ranks by the Pareto fronts of the run's `objectives`, and then by crowding, as NSGA-II."""

    is_elitist = True

    def __init__(self, settings: PartSettings, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        self._objectives = Objectives(context, algorithm)

    def score(self, batch: Batch) -> Floats:
        return self.rescore(batch)

    def rescore(self, batch: Batch) -> Floats:
        return pareto.crowded_scores(self._objectives.points(batch))


class RandomScorer(Scorer[PartSettings]):
    """The score is uniform noise: the control for any other."""

    is_final = True

    def score(self, batch: Batch) -> Floats:
        return self.rng.random(len(batch))


def register(registrar: Registrar) -> None:
    registrar.scorer("objective", ObjectiveScorer)
    registrar.scorer("nsga2", ParetoScorer)
    registrar.scorer("random", RandomScorer)
