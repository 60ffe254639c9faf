"""The scorers that use no behaviour: the objective, Pareto rank, and random noise."""

from typing import Any

from stepstones import pareto
from stepstones.contracts import Batch, Context, Encoding, Floats, PartSettings, Registrar, Scorer
from stepstones.contracts.objectives import Objectives
from stepstones.contracts.settings import optional


class ObjectiveScorer(Scorer[PartSettings]):
    """A scorer that gives each genome its objective as its score."""

    is_objective = is_final = True

    def score(self, batch: Batch) -> Floats:
        return batch.objectives


class ParetoScorer(Scorer[PartSettings]):
    """A scorer that ranks by Pareto fronts of the `objectives`, then by crowding, as NSGA-II."""

    is_elitist = True

    def __init__(self, settings: PartSettings, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        self._objectives = Objectives(context, algorithm)

    def score(self, batch: Batch) -> Floats:
        return self.rescore(batch)

    def rescore(self, batch: Batch) -> Floats:
        return pareto.crowded_scores(self._objectives.points(batch))


class RandomSettings(PartSettings):
    """The settings of the `random` scorer."""

    redraw: bool = optional(False)
    """Whether a steady-state algorithm, such as `rtneat`, draws every living genome's score again
    at each review. By default a genome there keeps the score that it was born with. Generational
    algorithms draw all scores anew in each generation, whatever this says."""


class RandomScorer(Scorer[RandomSettings]):
    """A scorer that draws each score uniformly from 0 to 1, as a control for any other scorer."""

    def __init__(
        self, settings: RandomSettings, context: Context, algorithm: Encoding[Any]
    ) -> None:
        super().__init__(settings, context, algorithm)
        self.is_final = not settings.redraw

    def score(self, batch: Batch) -> Floats:
        return self.rng.random(len(batch))

    def score_among(self, batch: Batch, survivors: Batch) -> Floats:
        return self.score(batch)

    def rescore(self, batch: Batch) -> Floats:
        return self.score(batch)


def register(registrar: Registrar) -> None:
    registrar.scorer("objective", ObjectiveScorer)
    registrar.scorer("nsga2", ParetoScorer)
    registrar.scorer("random", RandomScorer, RandomSettings)
