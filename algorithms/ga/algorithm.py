"""The genetic algorithm and its two variation operators."""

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

_CROSSOVER_CHANCE = 0.9  # As in Deb et al. (2002).
_WEIGHT_SPAN = 10.0  # Our choice: the range that `sbx` assumes for a weight, as in NEAT's ± 5.


class Ga(Algorithm[GaSettings]):
    """The algorithm `ga`, which breeds each child from two parents.

    For the share of a generation that is bred from the map, both parents are elites. For the rest,
    both are among the best of the last generation, and the very best genomes also survive
    unchanged.

    With an elitist scorer, selection is that of NSGA-II instead. The best `population` genomes
    among the parents and their children are kept, and each parent wins a tournament of two.
    """

    encoding_type = WeightVector
    encoding: WeightVector

    def __init__(self, settings: GaSettings, context: Context) -> None:
        super().__init__(settings, context)
        # The genomes that may become parents, and their ids, best first.
        self._ranked, self._ids = np.empty((0, self.encoding.length)), np.empty(0, np.int64)
        # Each child's two parents, as indices into `_ranked` followed by the map's elites.
        self._pairs = np.empty((0, 2), np.intp)
        self._adopted: tuple[Floats, bool] | None = None
        self._elitist_scorer: Scorer[Any] | None = None
        # With an elitist scorer: the parents, which compete with their children.
        self._kept = Batch.empty(len(self.task.measures), len(self.task.axes))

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
        # The elites were drawn independently, so each can be paired with the one before it.
        elites = len(self._ranked) + np.arange(len(parents))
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
        """Return the ids of each child's parents, as (count, 2). The first is the one it varies."""
        ids = np.concatenate([self._ids, elite_ids, [NO_PARENT]])[self._pairs]
        ids[ids[:, 0] == ids[:, 1], 1] = NO_PARENT
        return np.asarray(ids, np.int64)

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        share = max(self.settings.parent_share, self.context.variant.survivors)
        if self._elitist_scorer:
            batch, share = batch + self._kept, 1.0  # Children come first, so they win ties.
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
        """Return the first generation, drawn around the adopted genome or the bounds' centre."""
        noise = self.rng.standard_normal((count, self.encoding.length))
        if self._adopted is None:
            return self.encoding.centre + noise * self.settings.initial_sigma
        genome, exact = self._adopted
        noise[: count if exact else 1] = 0
        return genome + noise * self.settings.iso_sigma

    def _choose(self, bred: int, count: int) -> tuple[int, NDArray[np.int64]]:
        """Choose the survivors and parents for the genomes that are not bred from the map.

        Args:
            bred: The number of genomes that are not bred from the map.
            count: The number of all genomes that were asked for.

        Returns:
            The number of survivors, and the (bred - survivors, 2) ranks of the others' parents.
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

        Crossover changes about half of the entries. Each new value lies near one parent's, and the
        closer the parents' values are, the nearer. Mutation changes one entry on average, by a
        random share of that entry's range (Deb & Goyal 1996).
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
    """Draw an array of -1 and 1, with equal odds."""
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)
