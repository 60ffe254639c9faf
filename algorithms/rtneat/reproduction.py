"""Crossover, mutation and the choice of parents, as in Lehman's Novelty Search C++ v1.0.

A child is built in the array `child`, which has spare rows, and each operator returns the child's
new number of links. `innovations` has a row for each innovation number of the run: the link's
source and target, its first weight, and the number of the first link that splitting it made, or 0.
The module `species` describes `pool` and `members`.
"""

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.breeding.randomness import Stream, below, uniform
from stepstones.algorithms.rtneat.genes import (
    BIAS,
    COLUMNS,
    ENABLED,
    MUTATED_WEIGHT,
    NUMBER,
    SOURCE,
    TARGET,
    WEIGHT,
    Floats,
    Genes,
    Integers,
    neurons_of,
    position,
)
from stepstones.algorithms.rtneat.species import BUFFER, NONE, PLACE, SPECIES, Pool
from stepstones.compiled import helper, inlined, kernel
from stepstones.networks.columns import MAX_NODES

SPLIT = 3  # The last column of `innovations`.
COUNTS = ("inputs", "outputs", "innovation_count", "next_neuron")
RATES = (
    *("parents", "mutate_only", "add_node", "add_link"),
    *("mutate_weights", "mutate_power", "weight_limit"),
)
RULES = np.dtype([(name, np.int64) for name in COUNTS] + [(name, np.float64) for name in RATES])

_PICKED = 0.6  # The chance that crossover picks each matching link from a parent, not averages it.
_FORCED_OFF = 0.75  # The chance that a link which either parent has disabled is disabled.
_TOGGLE, _ENABLE_FIRST = 0.1, 0.05  # The chances to toggle a link, and to enable the first.
_LOOP, _TRIES = 0.2, 40  # The chance that a new link must close a loop, and the tries to find one.
_WEIGHT_OUT = 0.3  # A new neuron's outgoing weight, as a share of the split link's weight.
_OTHER_SPECIES = 0.001  # The chance of a mate from another species.
_MUTATE_AFTER_CROSSING = 0.8


@inlined
def copy_link(genes: Genes, row: int, child: Genes, place: int) -> None:
    for column in range(COLUMNS):
        child[place, column] = genes[row, column]


@helper
def cross(first: Genes, second: Genes, child: Genes, stream: Stream) -> int:
    """Give the child every link of both parents, whichever is fitter."""
    picks, size, one, other = uniform(stream) < _PICKED, 0, 0, 0
    while one < len(first) or other < len(second):
        number = first[one, NUMBER] if one < len(first) else np.inf
        other_number = second[other, NUMBER] if other < len(second) else np.inf
        matches = number == other_number
        if other_number < number or (matches and picks and uniform(stream) < 0.5):
            copy_link(second, other, child, size)
        else:
            copy_link(first, one, child, size)
        if matches and not picks:
            child[size, ENABLED] = 1
            for column in (WEIGHT, MUTATED_WEIGHT):
                child[size, column] = (first[one, column] + second[other, column]) / 2
        is_off = matches and not (first[one, ENABLED] and second[other, ENABLED])
        if is_off and uniform(stream) < _FORCED_OFF:
            child[size, ENABLED] = 0
        one, other = one + (number <= other_number), other + (other_number <= number)
        size += 1
    return size


@helper
def mutate_weights(genes: Genes, rules: np.void, stream: Stream) -> None:
    """Change a genome's weights in place, and clip them to the limit.

    In half of the calls, each weight is shifted (70 %), replaced (20 %) or kept. In the others,
    each is shifted, except that the newest fifth of 10 or more links are shifted (50 %), replaced
    (20 %) or kept.
    """
    is_harsh, limit = uniform(stream) < 0.5, rules["weight_limit"]
    for row in range(len(genes)):
        added, replaced = 1.0, 0.0
        if is_harsh:
            added, replaced = 0.7, 0.2
        elif len(genes) >= 10 and row > 0.8 * len(genes):
            added, replaced = 0.5, 0.2
        change, draw = (2 * uniform(stream) - 1) * rules["mutate_power"], uniform(stream)
        weight = genes[row, WEIGHT]
        if draw < added + replaced:
            weight = weight + change if draw < added else change
        genes[row, WEIGHT] = genes[row, MUTATED_WEIGHT] = min(max(weight, -limit), limit)


@inlined
def _row_of_link(genes: Genes, source: float, target: float) -> int:
    """Return the row of that link, or -1. `genes` may also be `innovations`."""
    for row in range(len(genes)):
        if genes[row, SOURCE] == source and genes[row, TARGET] == target:
            return row
    return -1


@inlined
def _record(innovations: Genes, rules: np.void, source: float, target: float, weight: float) -> int:
    """Add a link that is new to the run to `innovations`, and return its innovation number."""
    number = int(rules["innovation_count"])
    innovations[number, SOURCE], innovations[number, TARGET] = source, target
    innovations[number, WEIGHT], innovations[number, SPLIT] = weight, 0
    rules["innovation_count"] += 1
    return number


@helper
def _insert(
    child: Genes, size: int, innovations: Genes, number: int, weight: float, mutated_weight: float
) -> int:
    """Insert the link with that innovation number, in sorted order, unless the child has it."""
    source, target, place = innovations[number, SOURCE], innovations[number, TARGET], size
    if _row_of_link(child[:size], source, target) >= 0:
        return size
    while place and child[place - 1, NUMBER] > number:
        copy_link(child, place - 1, child, place)
        place -= 1
    child[place, SOURCE], child[place, TARGET], child[place, NUMBER] = source, target, number
    child[place, WEIGHT], child[place, MUTATED_WEIGHT] = weight, mutated_weight
    child[place, ENABLED] = 1
    return size + 1


@helper
def add_node(child: Genes, size: int, innovations: Genes, rules: np.void, stream: Stream) -> int:
    """Split a random enabled link that is not from the bias, by putting a new neuron into it."""
    rows, count = np.empty(size, np.int64), 0
    for row in range(size):
        rows[count] = row
        count += child[row, ENABLED] > 0 and child[row, SOURCE] != BIAS
    if not count or len(neurons_of(child[:size], rules["inputs"], rules["outputs"])) >= MAX_NODES:
        return size
    row = rows[below(count, stream)]
    child[row, ENABLED], weight, split = 0, child[row, WEIGHT], int(child[row, NUMBER])
    if not innovations[split, SPLIT]:
        neuron = float(rules["next_neuron"])
        rules["next_neuron"] += 1
        innovations[split, SPLIT] = _record(innovations, rules, child[row, SOURCE], neuron, 1.0)
        _record(innovations, rules, neuron, child[row, TARGET], _WEIGHT_OUT * weight)
    number = int(innovations[split, SPLIT])
    size = _insert(child, size, innovations, number, 1.0, 0.0)
    return _insert(child, size, innovations, number + 1, _WEIGHT_OUT * weight, 0.0)


@helper
def _leads_to(genes: Genes, neurons: Integers, start: int, end: int) -> bool:
    """Return whether enabled links lead from neuron `start` to `end`, or the two are the same."""
    reached, changed = np.zeros(len(neurons), np.bool_), True
    reached[position(neurons, start)] = True
    while changed:
        changed = False
        for row in range(len(genes)):
            if genes[row, ENABLED] and genes[row, SOURCE] >= neurons[0]:
                target = position(neurons, genes[row, TARGET])
                if reached[position(neurons, genes[row, SOURCE])] and not reached[target]:
                    reached[target] = changed = True
    return bool(reached[position(neurons, end)])


@helper
def add_link(child: Genes, size: int, innovations: Genes, rules: np.void, stream: Stream) -> int:
    """Add a random link, if 40 tries find one. In one call of five, it must close a loop."""
    genes, inputs = child[:size], rules["inputs"]
    neurons, wants_loop = neurons_of(genes, inputs, rules["outputs"]), uniform(stream) < _LOOP
    for _ in range(_TRIES):
        target = neurons[below(len(neurons), stream)]
        source = below(1 + inputs + len(neurons), stream)
        if wants_loop and uniform(stream) < 0.5:
            source = target
        elif source > inputs:
            source = neurons[source - inputs - 1]
        if _row_of_link(genes, source, target) >= 0:
            continue
        if wants_loop != (source > inputs and _leads_to(genes, neurons, target, source)):
            continue
        number = _row_of_link(innovations[: rules["innovation_count"]], source, target)
        if number >= 0:
            return _insert(child, size, innovations, number, innovations[number, WEIGHT], 0.0)
        weight = 2 * uniform(stream) - 1
        number = _record(innovations, rules, source, target, weight)
        return _insert(child, size, innovations, number, weight, weight)
    return size


@inlined
def _toggle(genes: Genes, chosen: int) -> None:
    """Enable a disabled link, or disable an enabled one if its source has another enabled link."""
    enabled = 0.0
    for row in range(len(genes)):
        enabled += genes[row, ENABLED] * (genes[row, SOURCE] == genes[chosen, SOURCE])
    genes[chosen, ENABLED] = not genes[chosen, ENABLED] or enabled == 1


@helper
def mutate(child: Genes, size: int, innovations: Genes, rules: np.void, stream: Stream) -> int:
    """Add a neuron, or else add a link, or else change the weights and which links are enabled."""
    if uniform(stream) < rules["add_node"]:
        return add_node(child, size, innovations, rules, stream)
    if uniform(stream) < rules["add_link"]:
        return add_link(child, size, innovations, rules, stream)
    if uniform(stream) < rules["mutate_weights"]:
        mutate_weights(child[:size], rules, stream)
    if uniform(stream) < _TOGGLE:
        _toggle(child[:size], below(size, stream))
    if uniform(stream) < _ENABLE_FIRST:
        for row in range(size):
            if not child[row, ENABLED]:
                child[row, ENABLED] = 1
                break
    return size


@helper
def _by_species(members: Integers, fitness: Floats) -> tuple[Integers, Integers, Floats]:
    """Group the members by species, for the choice of parents.

    Returns:
        The members' rows, sorted by species; the index in those at which each species begins,
        followed by their length; and the cumulative sum of the species' mean fitness.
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
    """Sort a species' rows in place, fittest first, and return them. The fittest becomes head."""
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
    """Return the rows of a child's two parents. The second is NONE if it has only one."""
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
    buffers: Integers,
    from_map: int,
    innovations: Genes,
    all_rules: NDArray[np.void],
    stream: Stream,
) -> Integers:
    """Breed a child into each of `buffers`. The first `from_map` hold elites, which are mutated.

    `fitness` and `ids` have a value for each member. `all_rules` is an array of one `RULES` record.

    Returns:
        The ids of each child's parents, of shape (buffers, 2). The fitter is first, and NONE stands
        for an elite or for no parent.
    """
    (genes, sizes, known), rules = pool, all_rules[0]
    parents = np.full((len(buffers), 2), NONE)
    groups = _by_species(members, fitness)
    for birth, buffer in enumerate(buffers):
        child, mutates = genes[buffer], True
        if birth >= from_map:
            first, second = _choose_parents(members, fitness, groups, rules, stream)
            one = genes[members[first, BUFFER], : sizes[members[first, BUFFER]]]
            if second == NONE:
                sizes[buffer] = len(one)
                for row in range(len(one)):
                    copy_link(one, row, child, row)
            else:
                other = genes[members[second, BUFFER], : sizes[members[second, BUFFER]]]
                sizes[buffer] = cross(one, other, child, stream)
                mutates = uniform(stream) < _MUTATE_AFTER_CROSSING or first == second
                if fitness[second] > fitness[first]:
                    first, second = second, first
                parents[birth, 1] = ids[second]
            parents[birth, 0] = ids[first]
        if mutates:
            sizes[buffer] = mutate(child, sizes[buffer], innovations, rules, stream)
        for other_buffer in range(len(known)):
            known[buffer, other_buffer] = known[other_buffer, buffer] = -1
    return parents


@kernel
def vary_weights(genomes: Genes, all_rules: NDArray[np.void], stream: Stream) -> None:
    """Mutate the weights of each genome in an array of shape (genomes, links, 6), in place."""
    for index in range(len(genomes)):
        mutate_weights(genomes[index], all_rules[0], stream)
