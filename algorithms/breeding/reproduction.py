"""A subclass of neat-python's reproduction that caps the species and breeds an exact number."""

import itertools
import math
from types import SimpleNamespace
from typing import Any

import neat
import numpy as np
from neat.reporting import ReporterSet

from stepstones.algorithms.breeding import BreedingSettings, operators
from stepstones.algorithms.breeding.genome import ArrayGenome, Innovations
from stepstones.networks.policy import joined

_FEWEST_OFFSPRING = 2  # A survivor and a child, so that every species breeds.


class _Culling(neat.DefaultStagnation):
    """A stagnation rule that also removes the weakest species when there are more than `cap`.

    neat-python never merges species, so a higher threshold alone would not reduce their number.
    """

    cap = 1

    def update(self, species_set: Any, generation: int) -> list[tuple[int, Any, bool]]:
        verdicts = super().update(species_set, generation)  # The weakest species is first.
        for _, species, _ in verdicts:
            species.fitness_history = [max(species.fitness_history)]  # Only the maximum is used.
        self.living = [species for _, species, stagnant in verdicts if not stagnant][-self.cap :]
        spared = {species.key for species in self.living}
        return [(key, species, key not in spared) for key, species, _ in verdicts]


class _Planned(ArrayGenome):
    """A placeholder for a child, which gets its genes after all parents have been chosen."""

    __slots__ = ()

    def configure_crossover(self, first: Any, second: Any, config: Any) -> None:
        """Do nothing. neat-python records the parents in `Reproduction.ancestors`."""

    def mutate(self, config: Any) -> None:
        """Do nothing: `_breed_planned` mutates all children in one compiled call."""


class Reproduction(neat.DefaultReproduction):
    """A reproduction scheme for neat-python that breeds the next generation from the species.

    Args:
        settings: The settings for selection.
        survivors: The share of each species' offspring that are its best members, unchanged.
    """

    def __init__(self, settings: BreedingSettings, survivors: float) -> None:
        reporters = ReporterSet()
        stagnation = {
            "species_fitness_func": "max",
            "max_stagnation": str(settings.max_stagnation or 10**9),
            "species_elitism": "1",
        }
        selection = {"survival_threshold": str(settings.parents), "min_species_size": "1"}
        culling = _Culling(_Culling.parse_config(stagnation), reporters)
        super().__init__(self.parse_config(selection), reporters, culling)
        self.innovation_tracker = Innovations()
        self._settings = settings
        self._survivors = survivors

    def reproduce(
        self, config: Any, species: Any, pop_size: int, generation: int
    ) -> dict[int, Any]:
        """Return exactly `pop_size` genomes by their keys: the survivors, and then the children."""
        self.stagnation.cap = max(1, min(self._settings.species, pop_size // _FEWEST_OFFSPRING))
        self._kept: dict[int, Any] = {}
        self.ancestors.clear()  # Otherwise it would keep every genome ever bred.
        if config.genome_type is not ArrayGenome:
            children = super().reproduce(config, species, pop_size, generation)
            return self._kept | dict(children)
        adults = {
            key: adult for each in species.species.values() for key, adult in each.members.items()
        }
        plans = SimpleNamespace(genome_type=_Planned, genome_config=config.genome_config)
        children = super().reproduce(plans, species, pop_size, generation)
        self._breed_planned(children, adults, config.genome_config)
        return self._kept | dict(children)

    def _breed_planned(self, children: dict[int, Any], adults: dict[int, Any], config: Any) -> None:
        """Cross and mutate the parents of all planned children in one compiled call.

        The genes are the same as `ArrayGenome`'s own methods would give, one child at a time.
        """
        couples = np.fromiter(itertools.chain.from_iterable(self.ancestors.values()), np.int64)
        keys, couples = np.unique(couples, return_inverse=True)
        parents, couples = [adults[key] for key in keys.tolist()], couples.reshape(-1, 2)
        first, second = np.array([parent.fitness for parent in parents])[couples.T]
        couples = np.where((first > second)[:, None], couples, couples[:, ::-1])
        genes, bounds = joined([parent.genes for parent in parents])
        rows = bounds[couples.repeat(2, axis=1) + np.array([0, 1, 0, 1])]
        genes, bounds = operators.breed(genes, rows, config.rules, config.stream)
        ends = bounds.tolist()
        for child, start, stop in zip(children.values(), ends, ends[1:], strict=False):
            child.genes = genes[start:stop].copy()  # A view would keep all children in memory.

    def _adjust_spawn_exact(
        self, spawn_amounts: list[int], pop_size: int, min_species_size: int
    ) -> list[int]:
        """Return how many children each species breeds, and store its survivors in `_kept`.

        The amounts are first adjusted until they add up to `pop_size`. neat-python's version of
        this method takes at most one from each species, which is not always enough.
        """
        fewest = min(_FEWEST_OFFSPRING, pop_size)
        most = max(
            self._settings.species_size or pop_size, math.ceil(pop_size / len(spawn_amounts))
        )
        amounts = [min(max(amount, fewest), most) for amount in spawn_amounts]
        while surplus := sum(amounts) - pop_size:
            step, bound = (-1, fewest) if surplus > 0 else (1, most)
            movable = [index for index, amount in enumerate(amounts) if amount != bound]
            for index in sorted(movable, key=amounts.__getitem__, reverse=True)[: abs(surplus)]:
                amounts[index] += step

        for index, species in enumerate(self.stagnation.living):
            count = min(max(1, round(self._survivors * amounts[index])), amounts[index] - 1)
            members = sorted(
                species.members.values(), key=lambda g: (g.fitness, g.key), reverse=True
            )
            self._kept |= {genome.key: genome for genome in members[:count]}
            amounts[index] -= len(members[:count])
        return amounts
