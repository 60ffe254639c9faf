"""The kernels that sort genomes into species, and choose whom a child replaces.

`members` has shape (members, 3), with the oldest first. Its columns are each member's buffer in the
pool, its species, and its place in that species. Species are numbered in the order of their
founding. The member with the lowest place is the species' *head*, with which others are compared.

A `pool` stores one genome in each *buffer*, as three arrays: the links, of shape (buffers, most
links, 6); the number of links in each buffer; and a cache of the distance between each pair of
buffers, which is -1 until it is computed.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.rtneat.genes import MUTATED_WEIGHT, NUMBER, Floats, Genes, Integers
from stepstones.compiled import helper, inlined, kernel

Pool: TypeAlias = tuple[Genes, Integers, NDArray[np.float32]]

BUFFER, SPECIES, PLACE = range(3)
NONE = -1  # The species of a member that has yet to join one, or has been removed.
_WEIGHT_COEFFICIENT = 3.0


@helper
def distance(first: Genes, second: Genes) -> float:
    """Return the number of unmatched links, plus 3 times the matching ones' mean weight gap."""
    one = other = matches = 0
    difference = 0.0
    while one < len(first) and other < len(second):
        number, other_number = first[one, NUMBER], second[other, NUMBER]
        if number == other_number:
            matches += 1
            difference += abs(first[one, MUTATED_WEIGHT] - second[other, MUTATED_WEIGHT])
            one, other = one + 1, other + 1
        elif number < other_number:
            one += 1
        else:
            other += 1
    unmatched = len(first) + len(second) - 2 * matches
    return unmatched + _WEIGHT_COEFFICIENT * difference / max(matches, 1)


@kernel
def distances(genes: Genes, bounds: Integers, others: Genes, other_bounds: Integers) -> Floats:
    """Return the distance from each genome to each other one, of shape (genomes, others).

    Each set of genomes is one array of links, in which genome i is rows `bounds[i]:bounds[i + 1]`.
    """
    result = np.empty((len(bounds) - 1, len(other_bounds) - 1))
    for one in range(len(bounds) - 1):
        for other in range(len(other_bounds) - 1):
            second = others[other_bounds[other] : other_bounds[other + 1]]
            result[one, other] = distance(genes[bounds[one] : bounds[one + 1]], second)
    return result


@inlined
def _find_head(members: Integers, heads: Integers, species: int) -> None:
    """Set `heads[species]` to the row of that species' head, or to NONE if it is empty."""
    heads[species] = NONE
    for row in range(len(members)):
        if members[row, SPECIES] == species:
            head = heads[species]
            if head == NONE or members[row, PLACE] < members[head, PLACE]:
                heads[species] = row


@helper
def _census(members: Integers) -> tuple[Integers, Integers, int, int]:
    """Renumber the species from 0 without gaps, and count their members.

    Returns:
        The row of each species' head, and each species' size, both with room for more species;
        the number of species; and a place that is higher than any member's.
    """
    room = 2 * len(members) + 1
    numbers, count, last_place = np.zeros(room, np.int64), 0, 0
    for row in range(len(members)):
        numbers[members[row, SPECIES]] = 1
        last_place = max(last_place, members[row, PLACE])
    for species in range(room - 1):
        numbers[species], count = count, count + numbers[species]
    heads, sizes = np.zeros(room, np.int64), np.zeros(room, np.int64)
    for row in range(len(members)):
        if members[row, SPECIES] != NONE:
            members[row, SPECIES] = species = numbers[members[row, SPECIES]]
            if not sizes[species] or members[row, PLACE] < members[heads[species], PLACE]:
                heads[species] = row
            sizes[species] += 1
    return heads, sizes, count, last_place + 1


@kernel
def speciate(
    pool: Pool, members: Integers, fitness: Floats, threshold: float, first: int, replace: bool
) -> int:
    """Put each member from row `first` on into a species, in turn. Return the number of species.

    A member joins the first species whose head is nearer than the threshold, or else founds one.
    With `replace`, each such member then removes the one with the lowest fitness divided by its
    species' size. That may be the newcomer itself. Of equals, the oldest is removed.
    """
    genes, links, known = pool
    heads, sizes, count, place = _census(members)
    for row in range(first, len(members)):
        buffer, before, species = members[row, BUFFER], members[row, SPECIES], 0
        while species < count:
            head = members[heads[species], BUFFER]
            # Genomes are at least as far apart as their numbers of links.
            if heads[species] != NONE and abs(links[buffer] - links[head]) < threshold:
                if known[head, buffer] < 0:
                    one, other = genes[buffer, : links[buffer]], genes[head, : links[head]]
                    known[head, buffer] = distance(one, other)
                if known[head, buffer] < threshold:
                    break
            species += 1
        if species == count:
            heads[count] = row
            count += 1
        if species != before:
            members[row, SPECIES], members[row, PLACE] = species, place + row
            sizes[species] += 1
            if before != NONE and heads[before] == row:
                _find_head(members, heads, before)
        if replace:
            worst, least = row, np.inf
            for rival in range(row + 1):
                group = members[rival, SPECIES]
                if group != NONE and fitness[rival] / sizes[group] < least:
                    worst, least = rival, fitness[rival] / sizes[group]
            species, members[worst, SPECIES] = members[worst, SPECIES], NONE
            sizes[species] -= 1
            if heads[species] == worst:
                _find_head(members, heads, species)
    return _census(members)[2]


@kernel
def replace_worst(
    pool: Pool, members: Integers, free: Integers, fitness: Floats, threshold: float
) -> tuple[Integers, int]:
    """Add the children that are in the first `free` buffers, each in place of the worst member.

    `fitness` has a value for each member and then for each child. Afterwards `free` lists the
    buffers of the removed genomes.

    Returns:
        The indices into `fitness` of the survivors, and the number of species.
    """
    size, everyone = len(members), np.full((len(fitness), 3), NONE)
    for row in range(len(fitness)):
        everyone[row, BUFFER] = members[row, BUFFER] if row < size else free[row - size]
        if row < size:
            everyone[row, SPECIES], everyone[row, PLACE] = (
                members[row, SPECIES],
                members[row, PLACE],
            )
    count = speciate(pool, everyone, fitness, threshold, size, len(fitness) > size)
    rows, kept = np.empty(size, np.int64), 0
    for row in range(len(everyone)):
        if everyone[row, SPECIES] == NONE:
            free[row - kept] = everyone[row, BUFFER]
        else:
            for column in range(3):
                members[kept, column] = everyone[row, column]
            rows[kept] = row
            kept += 1
    return rows, count
