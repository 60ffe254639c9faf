"""Compiles genes into programs for `networks.running`.

A program holds `width` networks, one to a lane. Their nodes are dealt onto shared slots, hidden
ones first, and it lists each link that any of them has, with weight 0 in the lanes that lack it.
Related genomes have most links in common, so this wastes little.

    code:    the header, then per slot: a bit per activation in use, its link count, their sources
    numbers: the caller's prefix, then per slot, `width` of each: bias, activation, weights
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

HEADER = ("width", "inputs", "outputs", "slots", "recurrent")
WIDTH_AT, INPUTS_AT, OUTPUTS_AT, SLOTS_AT, RECURRENT_AT = range(len(HEADER))
HEADER_SIZE = len(HEADER)
SILENT = len(ACTIVATIONS)  # The activation of a slot that stays 0.

Integers = NDArray[np.int64]


@inlined
def _position(ids: Genes, count: int, wanted: float) -> int:
    """Where `wanted` is among the first `count` of the sorted `ids`, or -1."""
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
    """Each node's row, with one more for the end; and per row, a link's source as a node index.

    A source that is an input keeps its negative id. One that does not exist is the node count.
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
    """The hidden nodes that reach an output, each after its sources; and whether any loop does."""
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
    """Why sorted genes are no network, or "" if they are one."""
    return _FAULTS[_fault(genes, inputs, outputs, recurrent)]


@kernel
def _fault(genes: Genes, inputs: int, outputs: int, recurrent: bool) -> int:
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
    """Write each useful gene's slot and source into `places`, (rows, 2). Returns the hidden count.

    Outputs get the slots -outputs to -1, to be moved once the block's hidden count is known. A
    source is an input's index, or `inputs` + outputs + a slot; a node's own row has source -1.
    """
    rows, sources = graph(genes)
    order, _ = _hidden_order(genes, rows, sources, outputs)
    unused = -outputs - 1
    slots = np.empty(len(rows) - 1, np.int64)
    for node in range(len(slots)):
        slots[node] = node - outputs if node < outputs else unused
    for slot in range(len(order)):
        slots[order[slot]] = slot
    for node in range(len(slots)):
        places[rows[node], 0], places[rows[node], 1] = slots[node], -1
        for row in range(rows[node] + 1, rows[node + 1]):
            source = sources[row]
            places[row, 0] = slots[node] if genes[row, FLAG] else unused
            places[row, 1] = -1 - source if source < 0 else inputs + outputs + slots[source]
    return len(order)


@inlined
def _final_place(
    places: Integers, row: int, inputs: int, outputs: int, slots: int
) -> tuple[int, int]:
    """A gene's slot and source with the outputs in the last slots; slot -1 if it is of no use."""
    slot, source = places[row, 0], places[row, 1]
    if slot < -outputs:
        return -1, -1
    if source >= inputs:
        source += slots - outputs if source < inputs + outputs else -outputs
    return (slot + slots if slot < 0 else slot), source


@helper
def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array if it has `size` entries, or else a longer copy that ends in zeros."""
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
    """A controller's code, numbers and starts, and the most slots that a program has.

    Genome g is `genes[bounds[g] : bounds[g + 1]]`. `shape` is (width, inputs, outputs).
    """
    width, inputs, outputs = shape
    genomes = len(bounds) - 1
    starts = np.empty((math.ceil(genomes / width), 2), np.int64)
    code, numbers = np.zeros(len(genes), np.int32), np.zeros(2 * len(genes), np.float32)
    places = np.empty((len(genes), 2), np.int64)
    code_end = numbers_end = most_slots = 0
    for program in range(len(starts)):
        first, last = program * width, min(genomes, (program + 1) * width)
        slots = outputs
        for genome in range(first, last):
            begin, end = bounds[genome], bounds[genome + 1]
            hidden = _place_genes(genes[begin:end], inputs, outputs, places[begin:end])
            slots = max(slots, hidden + outputs)
        most_slots = max(most_slots, slots)

        # Per slot and source, where its weights go; the last column stands for the node itself.
        offsets = np.zeros((slots, inputs + slots + 1), np.int64)
        for row in range(bounds[first], bounds[last]):
            slot, source = _final_place(places, row, inputs, outputs, slots)
            if slot >= 0:
                offsets[slot, source] = 1
        entries = 2 * slots + bounds[last] - bounds[first]
        code = with_room(code, code_end + HEADER_SIZE + entries)
        numbers = with_room(
            numbers, numbers_end + len(prefix) + width * min(entries, offsets.size + slots)
        )
        starts[program, 0], starts[program, 1] = code_end, numbers_end
        for value in (width, inputs, outputs, slots, int(recurrent)):
            code[code_end] = value
            code_end += 1
        for number in prefix:
            numbers[numbers_end] = number
            numbers_end += 1
        slot_code = np.empty(slots, np.int64)
        for slot in range(slots):
            slot_code[slot], offsets[slot, -1] = code_end, numbers_end
            numbers[numbers_end + width : numbers_end + 2 * width] = SILENT
            code_end, numbers_end = code_end + 2, numbers_end + 2 * width
            for source in range(inputs + slots):
                if offsets[slot, source]:
                    code[slot_code[slot] + 1] += 1
                    code[code_end], offsets[slot, source] = source, numbers_end
                    code_end, numbers_end = code_end + 1, numbers_end + width

        activation = 0
        for lane in range(last - first):
            for row in range(bounds[first + lane], bounds[first + lane + 1]):
                slot, source = _final_place(places, row, inputs, outputs, slots)
                if slot < 0:
                    continue
                numbers[offsets[slot, source] + lane] = genes[row, VALUE]
                if source < 0:
                    activation = int(genes[row, FLAG])
                # As in neat-python, a recurrent node stays silent unless a link leads into it.
                if source >= 0 or not recurrent:
                    numbers[offsets[slot, -1] + width + lane] = activation
                    code[slot_code[slot]] |= 1 << activation
    return code[:code_end], numbers[:numbers_end], starts, most_slots
