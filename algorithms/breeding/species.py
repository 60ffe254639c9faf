"""Compiled versions of neat-python's compatibility distance and speciation.

Comparing two sorted genomes gene by gene needs an unpredictable branch at every gene. So a block
of genomes is laid out as a table, with one row for each distinct gene. Each gene of another genome
is then looked up once, and compared with the whole block by SIMD instructions.
"""

from typing import Any

import neat
import numpy as np
from neat.species import Species
from numpy.typing import NDArray

from stepstones.algorithms.breeding.operators import key_of
from stepstones.compiled import helper, inlined, kernel
from stepstones.contracts import Floats
from stepstones.networks.genes import FLAG, NODE, SOURCE, VALUE, Genes
from stepstones.networks.policy import joined

Integers = NDArray[np.int64]

_BLOCK = 32  # The number of genomes in one table.
_ABSENT = -1.0  # The flag that marks a gene which a genome lacks.


@inlined
def _bucket(buckets: Integers, key: int) -> int:
    """Return the index of the hash bucket that holds `key`, or of the empty one where it would go.

    A bucket holds a key and that gene's row in the table. Row 0 marks an empty bucket.
    """
    mask = len(buckets) - 1
    at = int((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)) & mask
    while buckets[at, 1] and buckets[at, 0] != key:
        at = (at + 1) & mask
    return at


@helper
def _tabulate(genes: Genes, bounds: Integers) -> tuple[Integers, Floats, Floats, Floats]:
    """Lay out a block of genomes as a table with one row for each distinct gene.

    Returns:
        The hash buckets that give a gene's row; the genes' values and their flags, each of shape
        (rows, genomes); and the (2, genomes) counts of links and of nodes.
    """
    genomes, size, rows = len(bounds) - 1, 64, 1
    while size < 2 * (bounds[-1] - bounds[0]):
        size *= 2
    buckets = np.zeros((size, 2), np.int64)
    for gene in range(bounds[0], bounds[-1]):
        at = _bucket(buckets, key_of(genes, gene))
        if not buckets[at, 1]:
            buckets[at, 0], buckets[at, 1] = key_of(genes, gene), rows
            rows += 1
    values, flags = np.zeros((rows, genomes)), np.full((rows, genomes), _ABSENT)
    counts = np.zeros((2, genomes))
    for genome in range(genomes):
        for gene in range(bounds[genome], bounds[genome + 1]):
            row = buckets[_bucket(buckets, key_of(genes, gene)), 1]
            values[row, genome], flags[row, genome] = genes[gene, VALUE], genes[gene, FLAG]
            counts[int(genes[gene, SOURCE] == NODE), genome] += 1
    return buckets, values, flags, counts


@kernel
def distances(
    genes: Genes,
    bounds: Integers,
    others: Genes,
    other_bounds: Integers,
    coefficients: tuple[float, float],
) -> Floats:
    """Return the compatibility distance between each genome and each other, as (genomes, others).

    The distance is that of `neat.DefaultGenome`: a term for the links plus a term for the nodes.
    Each set of genomes is given as concatenated genes and their bounds, as `joined` returns them.
    `coefficients` are the weights of unmatched genes and of differences between matching genes.
    """
    result = np.zeros((len(bounds) - 1, len(other_bounds) - 1))
    for first in range(0, len(result), _BLOCK):
        buckets, values, flags, counts = _tabulate(genes, bounds[first : first + _BLOCK + 1])
        width = counts.shape[1]
        gaps, shared, other_counts = np.zeros((2, width)), np.zeros((2, width)), np.zeros(2)
        for other in range(result.shape[1]):
            for gene in range(other_bounds[other], other_bounds[other + 1]):
                kind = int(others[gene, SOURCE] == NODE)
                other_counts[kind] += 1
                row = buckets[_bucket(buckets, key_of(others, gene)), 1]
                value, flag = others[gene, VALUE], others[gene, FLAG]
                for genome in range(width if row else 0):
                    gap = abs(values[row, genome] - value) + (flags[row, genome] != flag)
                    matches = flags[row, genome] != _ABSENT
                    gaps[kind, genome] += gap if matches else 0.0
                    shared[kind, genome] += 1.0 if matches else 0.0
            for kind in range(2):
                for genome in range(width):
                    unmatched = counts[kind, genome] + other_counts[kind] - 2 * shared[kind, genome]
                    term = coefficients[0] * unmatched + coefficients[1] * gaps[kind, genome]
                    longer = max(counts[kind, genome], other_counts[kind], 1.0)
                    result[first + genome, other] += term / longer
                    gaps[kind, genome] = shared[kind, genome] = 0.0
                other_counts[kind] = 0
    return result


@helper
def _chosen(
    genes: Genes, bounds: NDArray[np.int64], genomes: NDArray[np.int64]
) -> tuple[Genes, NDArray[np.int64]]:
    """Return the genes and bounds of the genomes at these indices, as `joined` would."""
    chosen_bounds = np.zeros(len(genomes) + 1, np.int64)
    for index, genome in enumerate(genomes):
        chosen_bounds[index + 1] = chosen_bounds[index] + bounds[genome + 1] - bounds[genome]
    chosen = np.empty((chosen_bounds[-1], 4))
    for index, genome in enumerate(genomes):
        for row in range(chosen_bounds[index], chosen_bounds[index + 1]):
            for column in range(4):
                chosen[row, column] = genes[bounds[genome] + row - chosen_bounds[index], column]
    return chosen, chosen_bounds


@kernel
def assign(
    genes: Genes,
    bounds: NDArray[np.int64],
    to_old_representatives: NDArray[np.float64],
    threshold: float,
    coefficients: tuple[float, float],
    most_species: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Divide genomes into species, as `neat.DefaultSpeciesSet` does.

    Args:
        genes: The genes of all genomes, concatenated.
        bounds: The (genomes + 1,) rows that bound each genome.
        to_old_representatives: (species, genomes): the distance from the representative of each
            existing species to each genome.
        threshold: A genome joins a species only if it is nearer than this to its representative.
        coefficients: The coefficients of `distances`.
        most_species: Stop early once there are this many species. Some genomes may then have -1.

    Returns:
        The index of each genome's species, and the index of the genome that represents each
        species. Existing species come first, in their given order.
    """
    old, count = to_old_representatives.shape
    labels, representatives = np.full(count, -1), np.empty(count, np.int64)
    for species in range(old):
        best, least = -1, np.inf
        for genome in range(count):
            if labels[genome] < 0 and to_old_representatives[species, genome] < least:
                best, least = genome, to_old_representatives[species, genome]
        labels[best], representatives[species] = species, best

    # A genome joins the nearest species that was founded before its turn, so each representative
    # is compared with the genomes after it. All existing species are compared in one call.
    free, nearest = labels < 0, np.full(count, threshold)
    species, founded, turn = 0, old, 0
    while turn < count and founded < most_species:
        if species < founded:
            chosen, chosen_bounds = _chosen(genes, bounds, representatives[species:founded])
            for gaps in distances(chosen, chosen_bounds, genes, bounds[turn:], coefficients):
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
    """A species set that gives the same species as `neat.DefaultSpeciesSet`, in compiled code."""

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
