"""Crossover and mutation, with the chances of Lehman's Novelty Search C++ v1.0.

A child is built in `child`, which has room to spare, and each operator returns its new number of
links. `history` has a row for each innovation number of the run: the link's source and target, the
weight that it began with, and the number of the first link that splitting it made, or 0.
"""

import numpy as np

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
    Genes,
    Integers,
    neurons_of,
    position,
)
from stepstones.compiled import helper, inlined
from stepstones.networks.columns import MAX_NODES

SPLIT = 3  # The last column of `history`.
COUNTS = ("inputs", "outputs", "innovations", "next_neuron")
RATES = (
    *("parents", "mutate_only", "add_node", "add_link"),
    *("mutate_weights", "mutate_power", "weight_limit"),
)
RULES = np.dtype([(name, np.int64) for name in COUNTS] + [(name, np.float64) for name in RATES])

_PICKED, _FORCED_OFF = 0.6, 0.75  # A matching link is picked, not averaged; stays disabled.
_TOGGLE, _ENABLE_FIRST = 0.1, 0.05
_LOOP, _TRIES = 0.2, 40
_WEIGHT_OUT = 0.3  # Of a new neuron, as a share of the split link's.


@inlined
def copy_link(genes: Genes, row: int, child: Genes, place: int) -> None:
    for column in range(COLUMNS):
        child[place, column] = genes[row, column]


@helper
def cross(first: Genes, second: Genes, child: Genes, stream: Stream) -> int:
    """The child has every link of both parents, whichever is fitter."""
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
    """Half of the calls are harsh on every link. The rest are so only on the newest fifth."""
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
def _has_link(genes: Genes, source: float, target: float) -> int:
    """The row of that link, or -1. It also reads `history`, whose first columns are the same."""
    for row in range(len(genes)):
        if genes[row, SOURCE] == source and genes[row, TARGET] == target:
            return row
    return -1


@inlined
def _record(history: Genes, rules: np.void, source: float, target: float, weight: float) -> int:
    """Give a link that the run has not seen its innovation number."""
    number = int(rules["innovations"])
    history[number, SOURCE], history[number, TARGET] = source, target
    history[number, WEIGHT], history[number, SPLIT] = weight, 0
    rules["innovations"] += 1
    return number


@helper
def _insert(
    child: Genes, size: int, history: Genes, number: int, weight: float, mutated_weight: float
) -> int:
    """Add the link of that innovation number in its place, unless the child has it."""
    source, target, place = history[number, SOURCE], history[number, TARGET], size
    if _has_link(child[:size], source, target) >= 0:
        return size
    while place and child[place - 1, NUMBER] > number:
        copy_link(child, place - 1, child, place)
        place -= 1
    child[place, SOURCE], child[place, TARGET], child[place, NUMBER] = source, target, number
    child[place, WEIGHT], child[place, MUTATED_WEIGHT] = weight, mutated_weight
    child[place, ENABLED] = 1
    return size + 1


@helper
def add_node(child: Genes, size: int, history: Genes, rules: np.void, stream: Stream) -> int:
    """Split an enabled link that is not from the bias."""
    rows, count = np.empty(size, np.int64), 0
    for row in range(size):
        rows[count] = row
        count += child[row, ENABLED] > 0 and child[row, SOURCE] != BIAS
    if not count or len(neurons_of(child[:size], rules["inputs"], rules["outputs"])) >= MAX_NODES:
        return size
    row = rows[below(count, stream)]
    child[row, ENABLED], weight, split = 0, child[row, WEIGHT], int(child[row, NUMBER])
    if not history[split, SPLIT]:
        neuron = float(rules["next_neuron"])
        rules["next_neuron"] += 1
        history[split, SPLIT] = _record(history, rules, child[row, SOURCE], neuron, 1.0)
        _record(history, rules, neuron, child[row, TARGET], _WEIGHT_OUT * weight)
    number = int(history[split, SPLIT])
    size = _insert(child, size, history, number, 1.0, 0.0)
    return _insert(child, size, history, number + 1, _WEIGHT_OUT * weight, 0.0)


@helper
def _leads_to(genes: Genes, neurons: Integers, start: int, end: int) -> bool:
    """Whether enabled links lead from the neuron `start` to the neuron `end`, or they are one."""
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
def add_link(child: Genes, size: int, history: Genes, rules: np.void, stream: Stream) -> int:
    """Draw whether the new link is to close a loop, and then look for one that fits."""
    genes, inputs = child[:size], rules["inputs"]
    neurons, wants_loop = neurons_of(genes, inputs, rules["outputs"]), uniform(stream) < _LOOP
    for _ in range(_TRIES):
        target = neurons[below(len(neurons), stream)]
        source = below(1 + inputs + len(neurons), stream)
        if wants_loop and uniform(stream) < 0.5:
            source = target
        elif source > inputs:
            source = neurons[source - inputs - 1]
        if _has_link(genes, source, target) >= 0:
            continue
        if wants_loop != (source > inputs and _leads_to(genes, neurons, target, source)):
            continue
        number = _has_link(history[: rules["innovations"]], source, target)
        if number >= 0:
            return _insert(child, size, history, number, history[number, WEIGHT], 0.0)
        weight = 2 * uniform(stream) - 1
        number = _record(history, rules, source, target, weight)
        return _insert(child, size, history, number, weight, weight)
    return size


@inlined
def _toggle(genes: Genes, chosen: int) -> None:
    """A link is disabled only if its source keeps another that is enabled."""
    enabled = 0.0
    for row in range(len(genes)):
        enabled += genes[row, ENABLED] * (genes[row, SOURCE] == genes[chosen, SOURCE])
    genes[chosen, ENABLED] = not genes[chosen, ENABLED] or enabled == 1


@helper
def mutate(child: Genes, size: int, history: Genes, rules: np.void, stream: Stream) -> int:
    """Add a neuron, or else a link, or else change weights and flags."""
    if uniform(stream) < rules["add_node"]:
        return add_node(child, size, history, rules, stream)
    if uniform(stream) < rules["add_link"]:
        return add_link(child, size, history, rules, stream)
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
