"""The genetic algorithm."""

import math
from collections.abc import Sequence

import numpy as np

from stepstones.algorithms.ga import GaSettings
from stepstones.algorithms.weights.encoding import WeightVector
from stepstones.contracts import NO_PARENT, Algorithm, Batch, Context, Floats, Ids, State
from stepstones.networks.columns import MAX_WEIGHT


class Ga(Algorithm[GaSettings]):
    """A child is one parent, moved by noise and by a random step along the line to another.

    Both are elites, for the share that is bred from the map, and otherwise both are among the best
    of the last generation. Of the latter share, the best also pass on unchanged.
    """

    encoding_type = WeightVector

    def __init__(self, settings: GaSettings, context: Context) -> None:
        super().__init__(settings, context)
        # The last generation's best, and their ids, the best first.
        self._ranked, self._ids = np.empty((0, self.encoding.length)), np.empty(0, np.int64)
        self._pairs = np.empty((0, 2), np.intp)  # Each child's parents, among those and the elites.
        self._adopted: tuple[Floats, bool] | None = None

    def ask(self, count: int, parents: Sequence[Floats]) -> list[Floats]:
        if not len(self._ranked):
            self._pairs = np.full((count, 2), NO_PARENT)
            return _genomes(self._founders(count))
        own, bred = self.settings, count - len(parents)
        survivors = min(
            bred, len(self._ranked), max(1, round(self.context.variant.survivors * bred))
        )
        breeders = min(len(self._ranked), math.ceil(own.parent_share * count))
        elites = len(self._ranked) + np.arange(len(parents))  # Each was drawn independently.
        self._pairs = np.concatenate(
            [
                np.arange(survivors).repeat(2).reshape(-1, 2),
                self.rng.integers(breeders, size=(bred - survivors, 2)),
                np.column_stack([elites, np.roll(elites, 1)]),
            ]
        )
        pool = np.concatenate([self._ranked, np.reshape(parents, (-1, self.encoding.length))])
        first, second = pool[self._pairs.T]
        steps = self.rng.normal(0, own.iso_sigma, first.shape)
        steps += self.rng.normal(0, own.line_sigma, (count, 1)) * (second - first)
        steps[:survivors] = 0
        return _genomes(first + steps)

    def parent_ids(self, elite_ids: Ids) -> Ids:
        """The first parent is the one that the child starts from."""
        ids = np.concatenate([self._ids, elite_ids, [NO_PARENT]])[self._pairs]
        ids[ids[:, 0] == ids[:, 1], 1] = NO_PARENT
        return np.asarray(ids, np.int64)

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        share = max(self.settings.parent_share, self.context.variant.survivors)
        best = np.argsort(-scores, kind="stable")[: math.ceil(share * self.context.population)]
        self._ranked, self._ids = np.array([batch.genomes[row] for row in best]), batch.ids[best]

    def adopt(self, genome: Floats, *, exact: bool) -> None:
        self._adopted = genome, exact

    def state(self) -> State:
        return {"ranked": self._ranked, "ids": self._ids}

    def restore(self, state: State) -> None:
        self._ranked, self._ids = state["ranked"], state["ids"]

    def _founders(self, count: int) -> Floats:
        noise = self.rng.standard_normal((count, self.encoding.length))
        if self._adopted is None:
            return noise * self.settings.initial_sigma
        genome, exact = self._adopted
        noise[: count if exact else 1] = 0
        return genome + noise * self.settings.iso_sigma


def _genomes(weights: Floats) -> list[Floats]:
    """Each its own array, so that one elite does not keep a whole generation in memory."""
    return [row.copy() for row in weights.clip(-MAX_WEIGHT, MAX_WEIGHT)]
