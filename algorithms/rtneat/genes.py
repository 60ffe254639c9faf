"""The array that holds an `rtneat` genome, and the functions that make and check one.

It is float64, of shape (links, 6), with its rows in rising order of innovation number:

    source, target, weight, the weight as of its last mutation, 1 if enabled, innovation number

Node 0 is the bias, and the inputs follow. Next come the first hidden neuron, the outputs, and then
every other hidden neuron. A hidden neuron exists if a link names it.
"""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import helper, inlined
from stepstones.networks.columns import MAX_GENES, MAX_NODES, MAX_WEIGHT

Genes: TypeAlias = NDArray[np.float64]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

SOURCE, TARGET, WEIGHT, MUTATED_WEIGHT, ENABLED, NUMBER = range(6)
COLUMNS = NUMBER + 1
BIAS = 0


@inlined
def position(nodes: Integers, node: float) -> int:
    """Return how many of the sorted `nodes` are less than `node`: its index, if it is one."""
    low, high = 0, len(nodes)
    while low < high:
        middle = (low + high) // 2
        if nodes[middle] < node:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def neurons_of(genes: Genes, inputs: int, outputs: int) -> Integers:
    """Return the sorted ids of the outputs and of every hidden neuron that a link leads into."""
    found, count = np.empty(outputs + len(genes), np.int64), outputs
    for output in range(outputs):
        found[output] = inputs + 2 + output
    for row in range(len(genes)):
        place = position(found[:count], genes[row, TARGET])
        if place == count or found[place] != genes[row, TARGET]:
            for later in range(count, place, -1):
                found[later] = found[later - 1]
            found[place] = int(genes[row, TARGET])
            count += 1
    return found[:count]


def output_ids(inputs: int, outputs: int) -> range:
    """Return the node ids of the outputs, which follow the bias, the inputs and one neuron."""
    return range(inputs + 2, inputs + 2 + outputs)


def founder(inputs: int, hidden: int, outputs: int) -> Genes:
    """Return a starting genome with zero weights, with each layer fully linked to the next."""
    ends = output_ids(inputs, outputs)
    between = [inputs + 1, *range(ends.stop, ends.stop + hidden - 1)]
    layers = [range(inputs + 1), *([between] if hidden else []), ends]
    pairs = [(s, t) for one, other in itertools.pairwise(layers) for t in other for s in one]
    return np.array([(*pair, 0, 0, 1, number) for number, pair in enumerate(pairs)], np.float64)


def checked(links: NDArray[Any], inputs: int, outputs: int) -> Genes:
    """Return links that were read from a file as a genome, after checking every value.

    The kernels check no array bounds, so a malformed genome must never reach them.

    Raises:
        ValueError: If the links are not a valid genome. The message says why.
    """
    if links.ndim != 2 or links.shape[1] != COLUMNS or not 0 < len(links) <= MAX_GENES:
        raise ValueError(f"a genome needs 1 to {MAX_GENES:,} links of {COLUMNS} numbers each")
    genes = np.ascontiguousarray(links, np.float64)
    counts, ends = genes[:, [SOURCE, TARGET, NUMBER]], genes[:, [SOURCE, TARGET]]
    if not (np.abs(genes[:, [WEIGHT, MUTATED_WEIGHT]]) <= MAX_WEIGHT).all():
        raise ValueError("a weight is not finite, or is too large")
    if not ((counts >= 0) & (counts < 2**31) & (counts == counts.round())).all():
        raise ValueError("an id or an innovation number is not a whole number in range")
    neurons = {*genes[:, TARGET].tolist(), *output_ids(inputs, outputs)}
    sources = set(genes[:, SOURCE].tolist()) - neurons
    for is_wrong, problem in (
        (not set(genes[:, ENABLED].tolist()) <= {0, 1}, "an enabled flag is not 0 or 1"),
        ((np.diff(genes[:, NUMBER]) <= 0).any(), "its innovation numbers do not rise"),
        (len(set(map(tuple, ends.tolist()))) < len(genes), "a link appears twice"),
        (min(neurons) <= inputs, "a link leads into an input"),
        (max(sources, default=0) > inputs, "a link starts at a node that does not exist"),
        (len(neurons) > MAX_NODES, f"it has over {MAX_NODES:,} neurons"),
    ):
        if is_wrong:
            raise ValueError(f"not a network of {inputs} inputs and {outputs} outputs: {problem}")
    return genes
