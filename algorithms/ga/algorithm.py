"""The genetic algorithm, and its two kinds of variation."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.ga import GaSettings
from stepstones.algorithms.weights.encoding import WeightVector
from stepstones.contracts import (
    NO_PARENT,
    Algorithm,
    Batch,
    Context,
    EliteMap,
    Floats,
    Ids,
    Scorer,
    State,
)

_CROSSOVER_CHANCE = 0.9  # That of Deb et al. (2002).
_WEIGHT_SPAN = 10.0  # Ours: what a network's weight is taken to range over, as NEAT's does.


class Ga(Algorithm[GaSettings]):
    """Breeds each child from two parents.

    For the share of a generation that is bred from the map, both are elites. Otherwise both are
    among the best of the last generation, and the very best also pass on unchanged.

    Under an elitist scorer this is NSGA-II's selection instead. The best `population` of the
    parents and their children are kept, and each parent is the better of two of those.
    """

    encoding_type = WeightVector
    encoding: WeightVector

    def __init__(self, settings: GaSettings, context: Context) -> None:
        super().__init__(settings, context)
        # Those who may breed, and their ids, the best first.
        self._ranked, self._ids = np.empty((0, self.encoding.length)), np.empty(0, np.int64)
        self._pairs = np.empty((0, 2), np.intp)  # Each child's parents, among those and the elites.
        self._adopted: tuple[Floats, bool] | None = None
        self._elitist_scorer: Scorer[Any] | None = None
        self._kept = Batch.empty(len(self.task.measures), len(self.task.axes))  # For that scorer.

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        if not scorer.is_elitist:
            return
        self._elitist_scorer, variant = scorer, self.context.variant
        if variant.survivors or not self.settings.is_default("parent_share"):
            raise ValueError(
                f"under variant {variant.name} all parents compete with their children, so "
                "variant.survivors and algorithm.parent_share have no effect"
            )

    def ask(self, count: int, parents: Sequence[Floats]) -> list[Floats]:
        if not len(self._ranked):
            self._pairs = np.full((count, 2), NO_PARENT)
            return self.encoding.genomes(self._founders(count))
        survivors, couples = self._choose(count - len(parents), count)
        elites = len(self._ranked) + np.arange(len(parents))  # Each was drawn independently.
        self._pairs = np.concatenate(
            [
                np.arange(survivors).repeat(2).reshape(-1, 2),
                couples,
                np.column_stack([elites, np.roll(elites, 1)]),
            ]
        )
        pool = np.concatenate([self._ranked.ravel(), *parents]).reshape(-1, self.encoding.length)
        first, second = pool[self._pairs.T]
        vary = self._iso_line if self.settings.variation == "iso_line" else self._sbx
        children = vary(first, second)
        children[:survivors] = first[:survivors]
        return self.encoding.genomes(children)

    def parent_ids(self, elite_ids: Ids) -> Ids:
        """The first parent is the one that the child starts from."""
        ids = np.concatenate([self._ids, elite_ids, [NO_PARENT]])[self._pairs]
        ids[ids[:, 0] == ids[:, 1], 1] = NO_PARENT
        return np.asarray(ids, np.int64)

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        share = max(self.settings.parent_share, self.context.variant.survivors)
        if self._elitist_scorer:
            batch, share = batch + self._kept, 1.0  # Of equals, a child wins.
            if self.context.descriptor is not None and self.context.descriptor.learns:
                batch = dataclasses.replace(batch, behaviours=self.context.describe(batch.measures))
            scores = np.reshape(self._elitist_scorer.rescore(batch), len(batch)).astype(np.float64)
        order = np.argsort(-scores, kind="stable")
        best = batch.take(order[: math.ceil(share * self.context.population)])
        self._ranked, self._ids = np.array(best.genomes), best.ids
        if self._elitist_scorer:
            self._kept = best

    def kept_ids(self) -> Ids:
        return self._kept.ids

    def adopt(self, genome: Floats, *, exact: bool) -> None:
        self._adopted = genome, exact

    def state(self) -> State:
        kept = {"kept": self._kept.arrays()} if self._elitist_scorer else {}
        return {"ranked": self._ranked, "ids": self._ids, **kept}

    def restore(self, state: State) -> None:
        self._ranked, self._ids = state["ranked"], state["ids"]
        if self._elitist_scorer:
            self._kept = Batch(list(self._ranked), **state["kept"])

    def _founders(self, count: int) -> Floats:
        noise = self.rng.standard_normal((count, self.encoding.length))
        if self._adopted is None:
            return self.encoding.centre + noise * self.settings.initial_sigma
        genome, exact = self._adopted
        noise[: count if exact else 1] = 0
        return genome + noise * self.settings.iso_sigma

    def _choose(self, bred: int, count: int) -> tuple[int, NDArray[np.int64]]:
        """Return how many of `bred` genomes are survivors, and the ranks of the others' parents.

        `count` also includes those that are bred from the map.
        """
        ranked = len(self._ranked)
        if self._elitist_scorer:
            return 0, self.rng.integers(ranked, size=(bred, 2, 2)).min(axis=2)
        survivors = min(bred, ranked, max(1, round(self.context.variant.survivors * bred)))
        breeders = min(ranked, math.ceil(self.settings.parent_share * count))
        return survivors, self.rng.integers(breeders, size=(bred - survivors, 2))

    def _iso_line(self, first: Floats, second: Floats) -> Floats:
        """Move each first parent by noise, and by a random step along the line to the second."""
        steps = self.rng.normal(0, self.settings.iso_sigma, first.shape)
        line = second - first
        line *= self.rng.normal(0, self.settings.line_sigma, (len(first), 1))
        steps += line
        steps += first
        return steps

    def _sbx(self, first: Floats, second: Floats) -> Floats:
        """Apply simulated binary crossover (Deb & Agrawal 1995), and then polynomial mutation.

        Crossover changes half of the entries. Each lands about one of the two parents' values,
        by a spread that shrinks as they agree. Mutation changes one entry on average, by a share
        of its range (Deb & Goyal 1996).
        """
        settings, rng, shape = self.settings, self.rng, first.shape
        crosses = (rng.random(shape) < 0.5) & (rng.random((len(first), 1)) < _CROSSOVER_CHANCE)
        spreads = (1 - rng.random(shape)) ** (_signs(rng, shape) / (settings.crossover_eta + 1))
        crossed = (first + second) / 2 + _signs(rng, shape) * spreads * (second - first) / 2

        mutates = rng.random(shape) < min(1 / self.encoding.length, 0.5)
        shares = _signs(rng, shape) * (1 - rng.random(shape) ** (1 / (settings.mutation_eta + 1)))
        spans = _WEIGHT_SPAN if self.task.bounds is None else np.ptp(self.task.bounds, axis=0)
        return np.asarray(np.where(crosses, crossed, first) + mutates * shares * spans)


def _signs(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)
