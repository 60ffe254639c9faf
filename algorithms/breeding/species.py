"""neat-python's speciation, with the distances compiled."""

from typing import Any

import neat
import numpy as np
from neat.species import Species
from numpy.typing import NDArray

from stepstones.algorithms.breeding.distance import distances
from stepstones.compiled import helper, kernel
from stepstones.networks.genes import Genes
from stepstones.networks.policy import joined


@helper
def _chosen(
    genes: Genes, bounds: NDArray[np.int64], genomes: NDArray[np.int64]
) -> tuple[Genes, NDArray[np.int64]]:
    """Some of the joined genomes, joined again."""
    own_bounds = np.zeros(len(genomes) + 1, np.int64)
    for index, genome in enumerate(genomes):
        own_bounds[index + 1] = own_bounds[index] + bounds[genome + 1] - bounds[genome]
    own = np.empty((own_bounds[-1], 4))
    for index, genome in enumerate(genomes):
        for row in range(own_bounds[index], own_bounds[index + 1]):
            for column in range(4):
                own[row, column] = genes[bounds[genome] + row - own_bounds[index], column]
    return own, own_bounds


@kernel
def assign(
    genes: Genes,
    bounds: NDArray[np.int64],
    to_old_representatives: NDArray[np.float64],
    threshold: float,
    coefficients: tuple[float, float],
    most_species: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each genome's species and each species' representative, as `DefaultSpeciesSet` picks them.

    `to_old_representatives` is (species, genomes). Old species keep their positions. It gives up
    on reaching `most_species`.
    """
    old, count = to_old_representatives.shape
    labels, representatives = np.full(count, -1), np.empty(count, np.int64)
    for species in range(old):
        best, least = -1, np.inf
        for genome in range(count):
            if labels[genome] < 0 and to_old_representatives[species, genome] < least:
                best, least = genome, to_old_representatives[species, genome]
        labels[best], representatives[species] = species, best

    # A genome joins the nearest species founded before its turn, so each founder is compared
    # with the genomes after it. Those of the old species are all known, and go in one call.
    free, nearest = labels < 0, np.full(count, threshold)
    species, founded, turn = 0, old, 0
    while turn < count and founded < most_species:
        if species < founded:
            own, own_bounds = _chosen(genes, bounds, representatives[species:founded])
            for gaps in distances(own, own_bounds, genes, bounds[turn:], coefficients):
                for genome in range(turn, count):
                    if free[genome] and gaps[genome - turn] < nearest[genome]:
                        labels[genome], nearest[genome] = species, gaps[genome - turn]
                species += 1
        else:
            if labels[turn] < 0:
                labels[turn], representatives[founded] = founded, turn
                founded += 1
            turn += 1
    return labels, representatives[:founded]


class CompiledSpeciesSet(neat.DefaultSpeciesSet):
    """Gives the same species as `DefaultSpeciesSet`."""

    def speciate(self, config: Any, population: dict[int, Any], generation: int) -> None:
        keys, species_keys = sorted(population), sorted(self.species)
        packed = joined([population[key].genes for key in keys])
        coefficients = config.genome_config.coefficients
        gaps = np.empty((0, len(keys)))
        if species_keys:
            old = joined([self.species[key].representative.genes for key in species_keys])
            gaps = distances(*old, *packed, coefficients)
        threshold = float(self.species_set_config.compatibility_threshold)
        labels, representatives = assign(*packed, gaps, threshold, coefficients, len(keys) + 1)

        species_keys += [next(self.indexer) for _ in representatives[len(species_keys) :]]
        for species_key, index in zip(species_keys, representatives.tolist(), strict=True):
            if species_key not in self.species:
                self.species[species_key] = Species(species_key, generation)
            first = population[keys[index]]
            self.species[species_key].update(first, {first.key: first})
        self.genome_to_species = {
            key: species_keys[label] for key, label in zip(keys, labels.tolist(), strict=True)
        }
        for key, species_key in self.genome_to_species.items():
            self.species[species_key].members[key] = population[key]
