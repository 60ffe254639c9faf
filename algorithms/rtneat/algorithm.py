"""Steady-state NEAT as an `Algorithm`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from stepstones.algorithms.rtneat import genes
from stepstones.algorithms.rtneat.encoding import SweptNetwork
from stepstones.algorithms.rtneat.genes import ENABLED, MUTATED_WEIGHT, WEIGHT, Genes
from stepstones.algorithms.rtneat.population import Population
from stepstones.algorithms.rtneat.settings import RtNeatSettings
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
from stepstones.networks.columns import MAX_NODES

MAX_POPULATION = 5000  # The distance between each pair of members is kept.
MAX_LINKS = 5_000_000  # Of all the founders together.
_LEAST_FITNESS = 0.1


class RtNeat(Algorithm[RtNeatSettings]):
    """Each child takes the place of the worst member. A generation is `population` births."""

    report_curves: ClassVar = {"species": "The number of species."}
    encoding_type = SweptNetwork
    encoding: SweptNetwork

    def __init__(self, settings: RtNeatSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._check()
        self._population = Population(
            settings, self.encoding.inputs, self.encoding.outputs, self.rng
        )
        # The members' ids and scores, and batches that hold them among some who are since removed.
        self._ids, self._scores = np.empty(0, np.int64), np.empty(0)
        self._batches = [Batch.empty(len(self.task.measures), len(self.task.axes))]
        self._births = self._next_review = 0
        self._adopted: tuple[Genes, bool] | None = None

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        self._scorer = scorer

    def adopt(self, genome: Genes, *, exact: bool) -> None:
        self._adopted = genome, exact

    def standing_population(self) -> Batch:
        if len(self._batches) > 1:
            everyone = Batch.joined(self._batches)
            self._batches = [everyone.take(everyone.ids.searchsorted(self._ids))]
        descriptor, survivors = self.context.descriptor, self._batches[0]
        if descriptor is not None and descriptor.learns and len(survivors):
            behaviours = np.asarray(descriptor.describe(survivors.measures), np.float64)
            return dataclasses.replace(survivors, behaviours=behaviours)
        return survivors

    def ask(self, count: int, parents: Sequence[Genes]) -> list[Genes]:
        if not len(self._ids):
            self._parents = np.full((count, 2), NO_PARENT)
            return self._founders(count)
        if self._births >= self._next_review:
            self._next_review += self.settings.review_every
            self._population.review()
            if not self._scorer.is_final:
                scores = self._scorer.rescore(self.standing_population())
                self._scores = np.asarray(scores, np.float64).reshape(self._ids.shape)
        fitness = self._fitness(self._scores)
        children, self._parents = self._population.breed(count, parents, fitness, self._ids)
        return children

    def parent_ids(self, elite_ids: Ids) -> Ids:
        self._parents[: len(elite_ids), 0] = elite_ids
        return self._parents

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        if not len(self._ids):
            self._population.found(batch.genomes)
            self._hold(batch, scores)
            return
        scores = np.concatenate([self._scores, scores])
        kept = self._population.replace(self._fitness(scores))
        self._scores, self._ids = scores[kept], np.concatenate([self._ids, batch.ids])[kept]
        self._batches.append(batch)
        self._births += len(batch)

    def statistics(self) -> dict[str, float]:
        genomes = self.standing_population().genomes
        enabled = np.concatenate(genomes)[:, ENABLED].sum() / len(genomes)
        return {"species": self._population.species, "enabled_links": enabled}

    def state(self) -> State:
        return self._population.state() | {
            "survivors": self.pack_batch(self.standing_population()),
            "scores": self._scores,
            "births": self._births,
            "next_review": self._next_review,
        }

    def restore(self, state: State) -> None:
        survivors = self.unpack_batch(state["survivors"])
        self._population.restore(state, survivors.genomes)
        self._hold(survivors, state["scores"])
        self._births, self._next_review = state["births"], state["next_review"]

    def _hold(self, survivors: Batch, scores: Floats) -> None:
        self._batches, self._ids = [survivors], survivors.ids
        self._scores = np.asarray(scores, np.float64).reshape(len(survivors))
        self.ask_size = self.settings.births_at_once  # Only the founders come all at once.

    def _fitness(self, scores: Floats) -> Floats:
        """Scores as amounts that are not negative, since selection goes by their ratios."""
        best, task = self.settings.best_fitness, self.task
        if not self._scorer.is_objective:
            return scores - min(scores.min(), 0.0)
        if best is not None and task.ceiling is not None:
            return np.maximum(scores + (best - task.ceiling), _LEAST_FITNESS)
        return scores - min(scores.min(), np.inf if task.floor is None else task.floor)

    def _founders(self, count: int) -> list[Genes]:
        shape = self.encoding.inputs, self.settings.hidden, self.encoding.outputs
        genome, exact = self._adopted or (genes.founder(*shape), False)
        founders = self._population.founders(genome, count)
        if self._adopted is None:
            weights = self.rng.uniform(-1, 1, founders.shape[:2])
            founders[..., WEIGHT] = founders[..., MUTATED_WEIGHT] = weights
        elif not exact:
            self._population.vary_weights(founders[1:])
        return [founder.copy() for founder in founders]

    def _check(self) -> None:
        settings, size, variant = self.settings, self.context.population, self.context.variant
        sources, outputs = self.encoding.inputs + 1, self.encoding.outputs
        links = settings.hidden * (sources + outputs) or sources * outputs
        if size > MAX_POPULATION or size * links > MAX_LINKS:
            raise ValueError(
                f"rtneat takes at most {MAX_POPULATION:,} genomes and {MAX_LINKS:,} links in all, "
                f"not population={size} with {links:,} links each"
            )
        if settings.births_at_once > MAX_POPULATION:
            raise ValueError(f"algorithm.births_at_once may be at most {MAX_POPULATION:,}")
        if settings.hidden + outputs > MAX_NODES:
            raise ValueError(f"an rtneat network may have {MAX_NODES:,} neurons at most")
        if variant.survivors:
            raise ValueError(
                f"variant.survivors={variant.survivors} has no meaning for rtneat, where everyone "
                "survives until a child takes their place"
            )
        if settings.best_fitness is not None and self.task.ceiling is None:
            raise ValueError(
                "algorithm.best_fitness needs the highest possible objective, which this "
                "environment does not state"
            )
