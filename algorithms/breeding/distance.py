"""neat-python's distance between genomes, compiled.

Walking two genomes side by side stalls at every gene. So a few genomes are laid out as a table with
a row per distinct gene, and each gene of the others is looked up once and meets them all in SIMD.
"""

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.breeding.operators import key_of
from stepstones.compiled import helper, inlined, kernel
from stepstones.contracts import Floats
from stepstones.networks.genes import FLAG, NODE, SOURCE, VALUE, Genes

Integers = NDArray[np.int64]

_BLOCK = 32  # Genomes in a table.
_ABSENT = -1.0  # In place of the flag of a gene that a genome lacks.


@inlined
def _bucket(buckets: Integers, key: int) -> int:
    """Where a key is or would go. A bucket holds a key and its table row, which is 0 if empty."""
    mask = len(buckets) - 1
    at = int((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)) & mask
    while buckets[at, 1] and buckets[at, 0] != key:
        at = (at + 1) & mask
    return at


@helper
def _tabulate(genes: Genes, bounds: Integers) -> tuple[Integers, Floats, Floats, Floats]:
    """A hash table of genes, their (rows, genomes) values and flags, and (2, genomes) counts.

    Counts are of links and then of nodes.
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
    """(genomes, others): `DefaultGenome.distance`, a term for links plus a term for nodes.

    Both sets of genomes are as `joined` gives them. `coefficients` are (disjoint, weight).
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
