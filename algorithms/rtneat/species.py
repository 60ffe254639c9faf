"""Species: who belongs to which, and who makes room for a newborn.

`members` is (members, 3), the oldest first: each one's slot, species, and place in that species.
Species are numbered in the order of their founding. A `pool` is three arrays by slot: the genes,
(slots, room, 6); how many links each has; and the distances found so far, which are -1 otherwise.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.rtneat.genes import MUTATED_WEIGHT, NUMBER, Floats, Genes, Integers
from stepstones.compiled import helper, inlined, kernel

Pool: TypeAlias = tuple[Genes, Integers, NDArray[np.float32]]

SLOT, SPECIES, PLACE = range(3)
NONE = -1  # The species of a member that has yet to join one, or has been removed.
_WEIGHT_COEFFICIENT = 3.0


@helper
def distance(first: Genes, second: Genes) -> float:
    """The unmatched links, plus 3 times the mean difference in weight of the matching ones."""
    one = other = matches = 0
    difference = 0.0
    while one < len(first) and other < len(second):
        number, other_number = first[one, NUMBER], second[other, NUMBER]
        if number == other_number:
            matches += 1
            difference += abs(first[one, MUTATED_WEIGHT] - second[other, MUTATED_WEIGHT])
        one, other = one + (number <= other_number), other + (other_number <= number)
    unmatched = len(first) + len(second) - 2 * matches
    return unmatched + _WEIGHT_COEFFICIENT * difference / max(matches, 1)


@kernel
def distances(genes: Genes, bounds: Integers, others: Genes, other_bounds: Integers) -> Floats:
    """(genomes, others), for genomes that lie end to end between their `bounds`."""
    result = np.empty((len(bounds) - 1, len(other_bounds) - 1))
    for one in range(len(bounds) - 1):
        for other in range(len(other_bounds) - 1):
            second = others[other_bounds[other] : other_bounds[other + 1]]
            result[one, other] = distance(genes[bounds[one] : bounds[one + 1]], second)
    return result


@inlined
def _find_head(members: Integers, heads: Integers, species: int) -> None:
    heads[species] = NONE
    for row in range(len(members)):
        if members[row, SPECIES] == species:
            head = heads[species]
            if head == NONE or members[row, PLACE] < members[head, PLACE]:
                heads[species] = row


@helper
def _census(members: Integers) -> tuple[Integers, Integers, int, int]:
    """Number the species from 0, without gaps.

    Returns:
        The row of each species' first member, and each one's size, both with room for more
        species; how many there are; and a place that comes after everyone's.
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
    """Put each member from row `first` on, in turn, into a species. Returns how many there are.

    That is the first species whose first member is nearer than the threshold, or else a new one.
    With `replace`, each of them then removes whoever has the least fitness for the size of their
    species; of equals, the oldest. That may be the newcomer itself.
    """
    genes, links, known = pool
    heads, sizes, count, place = _census(members)
    for row in range(first, len(members)):
        slot, before, species = members[row, SLOT], members[row, SPECIES], 0
        while species < count:
            head = members[heads[species], SLOT]
            # Genomes are at least as far apart as their numbers of links.
            if heads[species] != NONE and abs(links[slot] - links[head]) < threshold:
                if known[head, slot] < 0:
                    one, other = genes[slot, : links[slot]], genes[head, : links[head]]
                    known[head, slot] = distance(one, other)
                if known[head, slot] < threshold:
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
    """Take in the children that are in the first `free` slots, and free those of the removed.

    Returns:
        The rows that live on, and the number of species. Those rows, and `fitness`, run over the
        members and then over the children.
    """
    size, everyone = len(members), np.full((len(fitness), 3), NONE)
    for row in range(len(fitness)):
        everyone[row, SLOT] = members[row, SLOT] if row < size else free[row - size]
        if row < size:
            everyone[row, SPECIES], everyone[row, PLACE] = (
                members[row, SPECIES],
                members[row, PLACE],
            )
    count = speciate(pool, everyone, fitness, threshold, size, len(fitness) > size)
    rows, kept = np.empty(size, np.int64), 0
    for row in range(len(everyone)):
        if everyone[row, SPECIES] == NONE:
            free[row - kept] = everyone[row, SLOT]
        else:
            for column in range(3):
                members[kept, column] = everyone[row, column]
            rows[kept] = row
            kept += 1
    return rows, count
