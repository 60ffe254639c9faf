"""Chooses parents, and breeds children into free slots. `species` describes the arguments."""

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.breeding.randomness import Stream, below, uniform
from stepstones.algorithms.rtneat.genes import Genes, Integers
from stepstones.algorithms.rtneat.operators import copy_link, cross, mutate, mutate_weights
from stepstones.algorithms.rtneat.species import NONE, PLACE, SLOT, SPECIES, Pool
from stepstones.compiled import helper, kernel
from stepstones.contracts import Floats

_OTHER_SPECIES = 0.001  # The chance of a mate from another species.
_MUTATE_AFTER_CROSSING = 0.8


@helper
def _by_species(members: Integers, fitness: Floats) -> tuple[Integers, Integers, Floats]:
    """The members' rows, species by species; where each one's begin; its summed mean fitness.

    That sum runs over the species so far, so the last is the whole.
    """
    count = 0
    for row in range(len(members)):
        count = max(count, members[row, SPECIES] + 1)
    bounds, sums = np.zeros(count + 2, np.int64), np.zeros(count)
    for row in range(len(members)):
        bounds[members[row, SPECIES] + 2] += 1
        sums[members[row, SPECIES]] += fitness[row]
    whole = 0.0
    for species in range(count):
        sums[species] = whole = whole + sums[species] / bounds[species + 2]
        bounds[species + 2] += bounds[species + 1]
    rows = np.empty(len(members), np.int64)
    for row in range(len(members)):  # This moves each bound down by one species.
        rows[bounds[members[row, SPECIES] + 1]] = row
        bounds[members[row, SPECIES] + 1] += 1
    return rows, bounds[:-1], sums


@helper
def _rank(rows: Integers, members: Integers, fitness: Floats) -> Integers:
    """Sort a species' rows, the fittest first. Its best thus becomes its first member."""
    for end in range(1, len(rows)):
        row, place = rows[end], end
        while place and fitness[rows[place - 1]] < fitness[row]:
            rows[place] = rows[place - 1]
            place -= 1
        rows[place] = row
    for place in range(len(rows)):
        members[rows[place], PLACE] = place
    return rows


@helper
def _choose_parents(
    members: Integers,
    fitness: Floats,
    groups: tuple[Integers, Integers, Floats],
    rules: np.void,
    stream: Stream,
) -> tuple[int, int]:
    """Two rows, the second of which is NONE for a child of one parent."""
    rows, bounds, sums = groups
    mark, species = uniform(stream) * sums[-1], 0
    while species < len(sums) - 1 and sums[species] < mark:
        species += 1
    ranked = _rank(rows[bounds[species] : bounds[species + 1]], members, fitness)
    eligible = int(rules["parents"] * (len(ranked) - 1)) + 1
    first = ranked[below(eligible, stream)]
    if uniform(stream) < rules["mutate_only"] or eligible == 1:
        return first, NONE
    if uniform(stream) < _OTHER_SPECIES and len(sums) > 1:
        other = (species + 1 + below(len(sums) - 1, stream)) % len(sums)
        return first, _rank(rows[bounds[other] : bounds[other + 1]], members, fitness)[0]
    return first, ranked[below(eligible, stream)]


@kernel
def breed(
    pool: Pool,
    members: Integers,
    fitness: Floats,
    ids: Integers,
    slots: Integers,
    from_map: int,
    history: Genes,
    all_rules: NDArray[np.void],
    stream: Stream,
) -> Integers:
    """Breed a child into each of `slots`. The first `from_map` hold elites, to be mutated.

    `fitness` and `ids` are the members'. `all_rules` is one `operators.RULES`.

    Returns:
        (slots, 2): the ids of each child's parents, the fitter first, or NONE.
    """
    (genes, sizes, known), rules = pool, all_rules[0]
    parents = np.full((len(slots), 2), NONE)
    groups = _by_species(members, fitness)
    for birth, slot in enumerate(slots):
        child, mutates = genes[slot], True
        if birth >= from_map:
            first, second = _choose_parents(members, fitness, groups, rules, stream)
            one = genes[members[first, SLOT], : sizes[members[first, SLOT]]]
            if second == NONE:
                sizes[slot] = len(one)
                for row in range(len(one)):
                    copy_link(one, row, child, row)
            else:
                other = genes[members[second, SLOT], : sizes[members[second, SLOT]]]
                sizes[slot] = cross(one, other, child, stream)
                mutates = uniform(stream) < _MUTATE_AFTER_CROSSING or first == second
                if fitness[second] > fitness[first]:
                    first, second = second, first
                parents[birth, 1] = ids[second]
            parents[birth, 0] = ids[first]
        if mutates:
            sizes[slot] = mutate(child, sizes[slot], history, rules, stream)
        for other_slot in range(len(known)):
            known[slot, other_slot] = known[other_slot, slot] = -1
    return parents


@kernel
def vary_weights(genomes: Genes, all_rules: NDArray[np.void], stream: Stream) -> None:
    """Mutate the weights of each of (genomes, links, 6)."""
    for index in range(len(genomes)):
        mutate_weights(genomes[index], all_rules[0], stream)
