"""The two scorers that every other is compared with: the objective, and noise."""

from stepstones.contracts import Batch, Floats, PartSettings, Registrar, Scorer


class ObjectiveScorer(Scorer[PartSettings]):
    """The score is the objective."""

    is_objective = is_final = True

    def score(self, batch: Batch) -> Floats:
        return batch.objectives


class RandomScorer(Scorer[PartSettings]):
    """The score is uniform noise: the control for any other."""

    is_final = True

    def score(self, batch: Batch) -> Floats:
        return self.rng.random(len(batch))


def register(registrar: Registrar) -> None:
    registrar.scorer("objective", ObjectiveScorer)
    registrar.scorer("random", RandomScorer)
