"""Compiled versions of neat-python's crossover and mutation, for genes kept in one sorted array.

Two genomes' links match if they join the same two nodes, so no innovation numbers are stored.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.breeding.randomness import Stream, uniform
from stepstones.compiled import helper, inlined, kernel
from stepstones.networks.columns import FLAG, MAX_NODES, NODE, SOURCE, TARGET, VALUE, Genes

_MOST_NEW_GENES = 4  # One mutation can add a node with its two links, and one more link.
# The settings that `mutate` reads. `activations` is a bit mask of those that a new node may take.
RULES = np.dtype(
    [(name, np.int64) for name in ("inputs", "outputs", "recurrent", "activations", "next_node")]
    + [(name, np.float64) for name in ("initial_weight", "weight_limit", "mutate_rate")]
    + [(name, np.float64) for name in ("mutate_power", "replace_rate", "toggle_rate")]
    + [(name, np.float64) for name in ("add_link", "add_node", "delete_link", "delete_node")]
)


@inlined
def _normal(stream: Stream) -> float:
    """Draw a standard normal number, by Marsaglia's polar method."""
    while True:
        first, second = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        square = first * first + second * second
        if 0 < square < 1:
            return first * math.sqrt(-2 * math.log(square) / square)


@inlined
def _new_weight(rules: np.void, stream: Stream) -> float:
    """Draw a weight uniformly from the initial range, or from the weight limit if that is less."""
    return float((2 * uniform(stream) - 1) * min(rules["initial_weight"], rules["weight_limit"]))


@inlined
def key_of(genes: Genes, row: int) -> int:
    """Return one integer that identifies a gene by its target and source, and sorts as rows do."""
    return (int(genes[row, TARGET]) << 32) + int(genes[row, SOURCE])


@kernel
def cross(fitter: Genes, other: Genes, stream: Stream) -> Genes:
    """Return a child that has the fitter parent's nodes and links.

    A gene that both parents have takes its value and its flag from either at random. If a link is
    disabled in either parent, it is then disabled in the child with a chance of 3 in 4.
    """
    child, match = fitter.copy(), 0
    for row in range(len(child)):
        while match < len(other) and key_of(other, match) < key_of(child, row):
            match += 1
        if match < len(other) and key_of(other, match) == key_of(child, row):
            disabled = child[row, SOURCE] != NODE and not (child[row, FLAG] and other[match, FLAG])
            coins = int(uniform(stream) * 16)
            child[row, VALUE] = other[match, VALUE] if coins & 1 else child[row, VALUE]
            child[row, FLAG] = other[match, FLAG] if coins & 2 else child[row, FLAG]
            if disabled and coins & 12:  # Three times in four.
                child[row, FLAG] = 0
    return child


@helper
def _rows_of(genes: Genes, nodes: bool) -> NDArray[np.int64]:
    """Return the indices of the rows that are nodes or, if `nodes` is false, of the links."""
    rows, count = np.empty(len(genes), np.int64), 0
    for row in range(len(genes)):
        rows[count] = row
        count += (genes[row, SOURCE] == NODE) == nodes
    return rows[:count]


@helper
def _with_gene(genes: Genes, gene: tuple[float, float, float, float]) -> Genes:
    """Return a copy of the genes with `gene` inserted in sorted order."""
    grown, key, place = np.empty((len(genes) + 1, 4)), (int(gene[0]) << 32) + int(gene[1]), 0
    for row in range(len(genes)):
        before = key_of(genes, row) < key
        place += before
        for column in range(4):
            grown[row + (not before), column] = genes[row, column]
    for column in range(4):
        grown[place, column] = gene[column]
    return grown


@helper
def _without(genes: Genes, link_row: int, node: float) -> Genes:
    """Return a copy of the genes without the row `link_row`, and without `node` and its links.

    Pass -1 to remove no link, and NaN to remove no node.
    """
    kept, count = np.empty(genes.shape), 0
    for row in range(len(genes)):
        for column in range(4):
            kept[count, column] = genes[row, column]
        count += row != link_row and genes[row, TARGET] != node and genes[row, SOURCE] != node
    return kept[:count]


@helper
def _add_node(genes: Genes, rules: np.void, stream: Stream) -> Genes:
    """Disable a random link, and return the genes with a new node and two links in its place.

    The genes are unchanged if they have no link, or already have `MAX_NODES` nodes.
    """
    links = _rows_of(genes, False)
    if not len(links) or len(genes) - len(links) >= MAX_NODES:
        return genes
    row, node = links[int(uniform(stream) * len(links))], float(rules["next_node"])
    rules["next_node"] += 1
    activation = int(uniform(stream) * 16)
    while not rules["activations"] >> activation & 1:
        activation = int(uniform(stream) * 16)
    genes[row, FLAG] = 0
    target, source, weight = genes[row, TARGET], genes[row, SOURCE], genes[row, VALUE]
    genes = _with_gene(genes, (node, NODE, 0.0, float(activation)))
    genes = _with_gene(genes, (node, source, 1.0, 1.0))
    return _with_gene(genes, (target, node, weight, 1.0))


@helper
def _feeds(genes: Genes, start: float, end: float) -> bool:
    """Return True if `start` is `end` or has a path to it. Disabled links count too."""
    upstream, count, done = np.empty(len(genes) + 1), 1, 0
    upstream[0] = end
    while done < count:
        if upstream[done] == start:
            return True
        for row in range(len(genes)):
            if genes[row, TARGET] == upstream[done] and genes[row, SOURCE] >= 0:
                seen = 0
                upstream[count] = genes[row, SOURCE]
                while upstream[seen] != upstream[count]:
                    seen += 1
                count += seen == count
        done += 1
    return False


@helper
def _add_link(genes: Genes, rules: np.void, stream: Stream) -> Genes:
    """Try once to add a link from a random input or hidden node to a random node.

    The genes are unchanged if the link exists, or would make a loop in a feed-forward network.
    """
    nodes, inputs, outputs = _rows_of(genes, True), rules["inputs"], rules["outputs"]
    target = genes[nodes[int(uniform(stream) * len(nodes))], TARGET]
    pick = int(uniform(stream) * (inputs + len(nodes) - outputs))
    source = -1.0 - pick if pick < inputs else genes[nodes[outputs + pick - inputs], TARGET]
    for row in range(len(genes)):
        if genes[row, TARGET] == target and genes[row, SOURCE] == source:
            return genes
    if not rules["recurrent"] and _feeds(genes, target, source):
        return genes
    return _with_gene(genes, (target, source, _new_weight(rules, stream), 1.0))


@kernel
def mutate(genes: Genes, rule_table: NDArray[np.void], stream: Stream) -> Genes:
    """Mutate a genome's structure and then its weights, and return the mutated genes.

    `rule_table` is an array of one `RULES` record. The array `genes` may be overwritten, so use
    only the result.
    """
    rules = rule_table[0]
    if uniform(stream) < rules["add_node"]:
        genes = _add_node(genes, rules, stream)
    if uniform(stream) < rules["delete_node"]:
        hidden = _rows_of(genes, True)[rules["outputs"] :]
        if len(hidden):
            node = genes[hidden[int(uniform(stream) * len(hidden))], TARGET]
            genes = _without(genes, np.int64(-1), node)  # type: ignore[arg-type]
    if uniform(stream) < rules["add_link"]:
        genes = _add_link(genes, rules, stream)
    if uniform(stream) < rules["delete_link"]:
        links = _rows_of(genes, False)
        if len(links):
            genes = _without(genes, links[int(uniform(stream) * len(links))], math.nan)

    limit = rules["weight_limit"]
    for row in range(len(genes)):
        chance = uniform(stream)
        if chance < rules["mutate_rate"]:
            value = genes[row, VALUE] + rules["mutate_power"] * _normal(stream)
            genes[row, VALUE] = min(max(value, -limit), limit)
        elif chance < rules["mutate_rate"] + rules["replace_rate"]:
            genes[row, VALUE] = _new_weight(rules, stream)
        if genes[row, SOURCE] != NODE and uniform(stream) < rules["toggle_rate"]:
            genes[row, FLAG] = uniform(stream) < 0.5
    return genes


@kernel
def breed(
    genes: Genes, couples: NDArray[np.int64], rule_table: NDArray[np.void], stream: Stream
) -> tuple[Genes, NDArray[np.int64]]:
    """Breed one child from each couple, by `cross` and then `mutate`.

    Args:
        genes: The genes of all parents, concatenated.
        couples: (children, 4): the start and stop rows of the fitter parent in `genes`, and then
            those of the other parent.
        rule_table: An array of one `RULES` record.
        stream: The state of the random generator.

    Returns:
        The children's genes, concatenated, and the (children + 1,) rows that bound each child.
    """
    bounds, room = np.zeros(len(couples) + 1, np.int64), 0
    for child in range(len(couples)):
        room += couples[child, 1] - couples[child, 0] + _MOST_NEW_GENES
    children = np.empty((room, 4))
    for child in range(len(couples)):
        rows = couples[child]
        crossed = cross(genes[rows[0] : rows[1]], genes[rows[2] : rows[3]], stream)
        mutated = mutate(crossed, rule_table, stream)
        bounds[child + 1] = bounds[child] + len(mutated)
        for row in range(len(mutated)):
            for column in range(4):
                children[bounds[child] + row, column] = mutated[row, column]
    return children, bounds
