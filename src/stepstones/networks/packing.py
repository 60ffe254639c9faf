"""Kernels that check genes, and pack them into the programs that `networks.running` runs.

A program holds `width` networks, one in each SIMD lane. The networks share a list of *neurons*:
each network's hidden nodes take the first ones, and its outputs take the last. The program lists
every link that any of its networks has, with weight 0 in the lanes that lack it. Related genomes
have most links in common, so this wastes little.

    code:    the header, then per neuron: a bit per activation in use, its link count, their sources
    numbers: the caller's prefix, then per neuron, `width` of each: bias, activation, weights
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import helper, inlined, kernel
from stepstones.networks.columns import (
    ACTIVATIONS,
    FLAG,
    MAX_WEIGHT,
    NODE,
    SOURCE,
    TARGET,
    VALUE,
    Genes,
)

HEADER = ("width", "inputs", "outputs", "neurons", "recurrent")
WIDTH_AT, INPUTS_AT, OUTPUTS_AT, NEURONS_AT, RECURRENT_AT = range(len(HEADER))
HEADER_SIZE = len(HEADER)
SILENT = len(ACTIVATIONS)  # An extra activation, whose result is always 0.

Integers = NDArray[np.int64]


@inlined
def _position(ids: Genes, count: int, wanted: float) -> int:
    """Return the index of `wanted` among the first `count` of the sorted `ids`, or -1."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if ids[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < count and ids[low] == wanted else -1


@helper
def graph(genes: Genes) -> tuple[Integers, Integers]:
    """Index a network's genes by node.

    Returns:
        The (nodes + 1,) row of each node, followed by the number of rows. And the (rows,) source
        of each link, as an index among the nodes. A source that is an input keeps its negative
        id, and one that does not exist becomes the number of nodes.
    """
    ids, rows, nodes = np.empty(len(genes)), np.empty(len(genes) + 1, np.int64), 0
    for row in range(len(genes)):
        if genes[row, SOURCE] == NODE:
            ids[nodes], rows[nodes] = genes[row, TARGET], row
            nodes += 1
    rows[nodes] = len(genes)
    sources = np.empty(len(genes), np.int64)
    for row in range(len(genes)):
        sources[row] = int(genes[row, SOURCE])
        if sources[row] >= 0:
            position = _position(ids, nodes, genes[row, SOURCE])
            sources[row] = position if position >= 0 else nodes
    return rows[: nodes + 1], sources


@helper
def _hidden_order(
    genes: Genes, rows: Integers, sources: Integers, outputs: int
) -> tuple[Integers, bool]:
    """Sort the hidden nodes that lead to an output, so that each comes after its sources.

    Returns:
        Those nodes' indices, and True if the search met a loop or a link from an output.
    """
    nodes = len(rows) - 1
    order, stack = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    cursors = np.zeros(nodes, np.int64)  # The next row to look at: 0 if unseen, -1 if finished.
    count, looped = 0, False
    for output in range(outputs):
        stack[0], cursors[output], depth = output, rows[output] + 1, 1
        while depth:
            node = stack[depth - 1]
            row = cursors[node]
            cursors[node] += 1
            if row == rows[node + 1]:
                cursors[node] = -1
                depth -= 1
                if node >= outputs:
                    order[count] = node
                    count += 1
            elif genes[row, FLAG] and sources[row] >= 0:
                source = sources[row]
                looped |= source < outputs or cursors[source] > 0
                if source >= outputs and cursors[source] == 0:
                    stack[depth], cursors[source] = source, rows[source] + 1
                    depth += 1
    return order[:count], looped


_FAULTS = (
    "",
    "an id is not a whole number, or a value is not finite or too large",
    "a gene appears twice",
    "a link starts or ends at a node that does not exist",
    "an activation or an enabled flag is unknown",
    "an output node is missing",
    "it has a loop, or a link from an output",
)


def fault(genes: Genes, inputs: int, outputs: int, recurrent: bool) -> str:
    """Return the reason why sorted genes are not a valid network, or "" if they are valid."""
    return _FAULTS[_fault(genes, inputs, outputs, recurrent)]


@kernel
def _fault(genes: Genes, inputs: int, outputs: int, recurrent: bool) -> int:
    """Return the index in `_FAULTS` of the first fault found, which is 0 if there is none."""
    for row in range(len(genes)):
        for column in (TARGET, SOURCE, FLAG):
            if not abs(genes[row, column]) < 2**31 or genes[row, column] % 1:
                return 1
        if not abs(genes[row, VALUE]) <= MAX_WEIGHT:
            return 1
    rows, sources = graph(genes)
    for row in range(len(genes)):
        same_target = row > 0 and genes[row, TARGET] == genes[row - 1, TARGET]
        is_node = genes[row, SOURCE] == NODE
        if same_target and genes[row, SOURCE] == genes[row - 1, SOURCE]:
            return 2
        if not (is_node or (same_target and -inputs <= sources[row] < len(rows) - 1)):
            return 3
        if not 0 <= genes[row, FLAG] < (SILENT if is_node else 2):
            return 4
    if (
        len(rows) <= outputs
        or genes[0, TARGET] != 0
        or genes[rows[outputs - 1], TARGET] != outputs - 1
    ):
        return 5
    return 6 if not recurrent and _hidden_order(genes, rows, sources, outputs)[1] else 0


@helper
def _place_genes(genes: Genes, inputs: int, outputs: int, places: Integers) -> int:
    """Write each gene's neuron and source into the (rows, 2) `places`.

    The outputs get the neurons -outputs to -1 for the time being, because the program's number
    of hidden neurons is not yet known. A gene that cannot affect an output gets -outputs - 1. A
    source is an input's index, or inputs + outputs + a neuron. A node's own row has source -1.

    Returns:
        The number of hidden neurons that this network needs.
    """
    rows, sources = graph(genes)
    order, _ = _hidden_order(genes, rows, sources, outputs)
    unused = -outputs - 1
    neurons = np.empty(len(rows) - 1, np.int64)
    for node in range(len(neurons)):
        neurons[node] = node - outputs if node < outputs else unused
    for neuron in range(len(order)):
        neurons[order[neuron]] = neuron
    for node in range(len(neurons)):
        places[rows[node], 0], places[rows[node], 1] = neurons[node], -1
        for row in range(rows[node] + 1, rows[node + 1]):
            source = sources[row]
            places[row, 0] = neurons[node] if genes[row, FLAG] else unused
            places[row, 1] = -1 - source if source < 0 else inputs + outputs + neurons[source]
    return len(order)


@inlined
def _final_place(
    places: Integers, row: int, inputs: int, outputs: int, neurons: int
) -> tuple[int, int]:
    """Return a gene's neuron and source, with the outputs moved to the program's last neurons.

    Both are -1 for a gene that cannot affect an output.
    """
    neuron, source = places[row, 0], places[row, 1]
    if neuron < -outputs:
        return -1, -1
    if source >= inputs:
        source += neurons - outputs if source < inputs + outputs else -outputs
    return (neuron + neurons if neuron < 0 else neuron), source


@helper
def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """Return `array` if it has at least `size` entries, or else a longer copy padded with zeros."""
    if size <= len(array):
        return array
    larger = np.zeros(2 * size, array.dtype)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger


@kernel
def pack(
    genes: Genes,
    bounds: Integers,
    shape: tuple[int, int, int],
    recurrent: bool,
    prefix: NDArray[np.float32],
) -> tuple[NDArray[np.int32], NDArray[np.float32], Integers, int]:
    """Pack networks into programs.

    Args:
        genes: The genes of all genomes, concatenated.
        bounds: (genomes + 1,): genome g is `genes[bounds[g] : bounds[g + 1]]`.
        shape: The programs' width, and the networks' numbers of inputs and outputs.
        recurrent: Whether nodes read the values of the previous step.
        prefix: Numbers to put at the start of each program's own.

    Returns:
        A `Controller`'s `code`, `numbers` and `starts`, and the most neurons in any program.
    """
    width, inputs, outputs = shape
    genomes = len(bounds) - 1
    starts = np.empty((math.ceil(genomes / width), 2), np.int64)
    code, numbers = np.zeros(len(genes), np.int32), np.zeros(2 * len(genes), np.float32)
    places = np.empty((len(genes), 2), np.int64)
    code_end = numbers_end = most_neurons = 0
    for program in range(len(starts)):
        first, last = program * width, min(genomes, (program + 1) * width)
        neurons = outputs
        for genome in range(first, last):
            begin, end = bounds[genome], bounds[genome + 1]
            hidden = _place_genes(genes[begin:end], inputs, outputs, places[begin:end])
            neurons = max(neurons, hidden + outputs)
        most_neurons = max(most_neurons, neurons)

        # Where in `numbers` each neuron's weights from each source go. The last column is its bias.
        offsets = np.zeros((neurons, inputs + neurons + 1), np.int64)
        for row in range(bounds[first], bounds[last]):
            neuron, source = _final_place(places, row, inputs, outputs, neurons)
            if neuron >= 0:
                offsets[neuron, source] = 1
        entries = 2 * neurons + bounds[last] - bounds[first]
        code = with_room(code, code_end + HEADER_SIZE + entries)
        numbers = with_room(
            numbers, numbers_end + len(prefix) + width * min(entries, offsets.size + neurons)
        )
        starts[program, 0], starts[program, 1] = code_end, numbers_end
        for value in (width, inputs, outputs, neurons, int(recurrent)):
            code[code_end] = value
            code_end += 1
        for number in prefix:
            numbers[numbers_end] = number
            numbers_end += 1
        neuron_code = np.empty(neurons, np.int64)
        for neuron in range(neurons):
            neuron_code[neuron], offsets[neuron, -1] = code_end, numbers_end
            numbers[numbers_end + width : numbers_end + 2 * width] = SILENT
            code_end, numbers_end = code_end + 2, numbers_end + 2 * width
            for source in range(inputs + neurons):
                if offsets[neuron, source]:
                    code[neuron_code[neuron] + 1] += 1
                    code[code_end], offsets[neuron, source] = source, numbers_end
                    code_end, numbers_end = code_end + 1, numbers_end + width

        activation = 0
        for lane in range(last - first):
            for row in range(bounds[first + lane], bounds[first + lane + 1]):
                neuron, source = _final_place(places, row, inputs, outputs, neurons)
                if neuron < 0:
                    continue
                numbers[offsets[neuron, source] + lane] = genes[row, VALUE]
                if source < 0:
                    activation = int(genes[row, FLAG])
                # As in neat-python, a recurrent node stays silent unless a link leads into it.
                if source >= 0 or not recurrent:
                    numbers[offsets[neuron, -1] + width + lane] = activation
                    code[neuron_code[neuron]] |= 1 << activation
    return code[:code_end], numbers[:numbers_end], starts, most_neurons
