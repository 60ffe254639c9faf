"""The compiled policy that runs `rtneat` genomes as the original program does.

A *sweep* updates all neurons at once, so a signal crosses one link. A network makes one sweep a
step, after ten on the first observation. A neuron stays 0 until it is *active*: the inputs are, and
activity spreads along the links. While any output is inactive, each sweep is repeated, up to 19
times in all.

A *program* holds up to 16 networks, one in each SIMD lane. It has a *unit* for each neuron that any
of them has, and consists of three arrays:

    code:    the header; each input's entry in the observation; per unit, a count and the sources
    numbers: 16 each of: sweeps in the first step, and in later ones; then per unit, the sweep in
             which it first fires, and its weights
    memory:  16 each of: the bias, the inputs, the units, their next values, the sweeps so far
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.rtneat.genes import (
    ENABLED,
    SOURCE,
    TARGET,
    WEIGHT,
    Genes,
    Integers,
    neurons_of,
    position,
)
from stepstones.compiled import Controller, address_of, functions, helper, inlined, kernel, lanes
from stepstones.contracts import Portable
from stepstones.networks.packing import with_room
from stepstones.networks.plain import Float32
from stepstones.networks.policy import CompiledPolicy, joined

SLOPE = 4.924273  # The steepness of the sigmoid.
UNSET = -1  # The entry of an input that always reads 0.
_WARM_UP, _MOST_REPEATS = 10, 19
_NEVER = 1e30
_WIDTH_AT, _INPUTS_AT, _OUTPUTS_AT, _UNITS_AT, _FIRST_OUTPUT_AT, _HEADER_SIZE = range(6)
WIDTH = lanes.WIDTH


class SweptPolicy(CompiledPolicy):
    """A policy that runs `rtneat` genomes, and rescales their outputs from [0, 1] to [-1, 1].

    Args:
        genomes: The networks, as the module `genes` describes them.
        entries: For each input but the bias, its index in the observation, or `UNSET`.
        inputs: The length of a flattened observation.
        outputs: The number of values in an action.
    """

    def __init__(
        self, genomes: Sequence[Genes], entries: Integers, inputs: int, outputs: int
    ) -> None:
        super().__init__(inputs, outputs)
        self._genes, self._bounds = joined(genomes)
        self._entries = entries

    def controller(self, width: int) -> Controller:
        code, numbers, starts, units = _pack(
            self._genes, self._bounds, self._entries, self.outputs, width
        )
        memory_size = (len(self._entries) + 2 * units + 2) * WIDTH
        return Controller(address_of(swept_controller), code, numbers, starts, memory_size)

    def portable(self) -> Portable:
        _, code, numbers, *_ = self.controller(1)
        inputs, units, lane = len(self._entries), int(code[_UNITS_AT]), numbers[::WIDTH]
        weights, firsts = np.zeros((units, 1 + inputs + units)), []
        first_output = int(code[_FIRST_OUTPUT_AT])
        code, rest = code[_HEADER_SIZE + inputs :], lane[2:]
        for row in weights:
            end = 1 + code[0]
            firsts.append(float(rest[0]))
            row[code[1:end]], code, rest = rest[1:end], code[end:], rest[end:]
        arguments = {
            "weights": weights.tolist(),
            "entries": self._entries.tolist(),
            "firsts": firsts,
            "sweeps": lane[:2].astype(int).tolist(),
            "outputs": list(range(first_output, first_output + self.outputs)),
        }
        return Portable((Float32, Sweeps), arguments)


@helper
def _first_sweeps(sources: Integers, units: Integers, inputs: int, count: int) -> Genes:
    """Return the sweep in which each of one network's `count` units first fires.

    Activity spreads in the order of the neurons, so a link to an earlier neuron costs one sweep.
    """
    first, changed = np.full(count, _NEVER), True
    while changed:
        changed = False
        for link in range(len(units)):
            source, unit = sources[link] - inputs - 1, units[link]
            if unit >= 0:
                sweep = 1.0 if source < 0 else first[source] + (source >= unit)
                if sweep < first[unit]:
                    first[unit], changed = sweep, True
    return first


@inlined
def _sweep_counts(first_of_outputs: Genes) -> tuple[float, float]:
    """Return the number of sweeps in an episode's first step, and in each later step."""
    latest = 1.0
    for first in first_of_outputs:
        latest = max(latest, first)
    if latest > (_WARM_UP + 1) * _MOST_REPEATS:
        return (_WARM_UP + 1.0) * _MOST_REPEATS, float(_MOST_REPEATS)
    return latest + _WARM_UP + 1 - math.ceil(latest / _MOST_REPEATS), 1.0


@kernel
def _pack(
    genes: Genes, bounds: Integers, entries: Integers, outputs: int, width: int
) -> tuple[NDArray[np.int32], NDArray[np.float32], Integers, int]:
    """Pack genomes into programs of `width` networks each.

    Returns:
        A controller's code and numbers, the index in each at which every program starts, and the
        most units that any program has.
    """
    inputs, genomes = len(entries), len(bounds) - 1
    starts = np.empty((math.ceil(genomes / width), 2), np.int64)
    code, numbers = np.zeros(0, np.int32), np.zeros(0, np.float32)
    # Per link, the row of memory that it reads, and its unit, which is -1 if it is disabled.
    sources, units = np.empty(len(genes), np.int64), np.empty(len(genes), np.int64)
    code_end = numbers_end = most_units = 0
    for program in range(len(starts)):
        first, last = program * width, min(genomes, (program + 1) * width)
        neurons = neurons_of(genes[bounds[first] : bounds[last]], inputs, outputs)
        count, first_output = len(neurons), position(neurons, inputs + 2)
        most_units = max(most_units, count)
        # For each unit and source, the index of its weights in `numbers`, or 0 if none has any.
        offsets, links = np.zeros((count, 1 + inputs + count), np.int64), 0
        for row in range(bounds[first], bounds[last]):
            source, unit = int(genes[row, SOURCE]), position(neurons, genes[row, TARGET])
            if source > inputs:
                source = 1 + inputs + position(neurons, source)
            sources[row], units[row] = source, unit if genes[row, ENABLED] else -1
            is_unset = 0 < source <= inputs and entries[source - 1] == UNSET
            if genes[row, ENABLED] and not (is_unset or offsets[unit, source]):
                offsets[unit, source] = 1
                links += 1

        code = with_room(code, code_end + _HEADER_SIZE + inputs + count + links)
        numbers = with_room(numbers, numbers_end + (2 + count + links) * WIDTH)
        starts[program, 0], starts[program, 1] = code_end, numbers_end
        for index, value in enumerate((width, inputs, outputs, count, first_output)):
            code[code_end + index] = value
        for index in range(inputs):
            code[code_end + _HEADER_SIZE + index] = entries[index]
        code_end, numbers_end = code_end + _HEADER_SIZE + inputs, numbers_end + 2 * WIDTH
        firsts_at = np.empty(count, np.int64)
        for unit in range(count):
            count_at, firsts_at[unit] = code_end, numbers_end
            code_end, numbers_end = code_end + 1, numbers_end + WIDTH
            for source in range(1 + inputs + count):
                if offsets[unit, source]:
                    code[count_at] += 1
                    code[code_end], offsets[unit, source] = source, numbers_end
                    code_end, numbers_end = code_end + 1, numbers_end + WIDTH

        for lane in range(last - first):
            begin, end = bounds[first + lane], bounds[first + lane + 1]
            firsts = _first_sweeps(sources[begin:end], units[begin:end], inputs, count)
            at = starts[program, 1] + lane
            numbers[at], numbers[at + WIDTH] = _sweep_counts(firsts[first_output:][:outputs])
            for unit in range(count):
                numbers[firsts_at[unit] + lane] = firsts[unit]
            for row in range(begin, end):
                if units[row] >= 0 and offsets[units[row], sources[row]]:
                    rounded = int(1000 * genes[row, WEIGHT] + 0.5) / 1000
                    numbers[offsets[units[row], sources[row]] + lane] = rounded
    return code[:code_end], numbers[:numbers_end], starts, most_units


@inlined
def _sweep(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    sweeps: lanes.Lanes,
    due: lanes.Mask,
) -> lanes.Mask:
    """Make sweep number `sweeps` in the lanes that are `due`. Return the lanes where it differs."""
    inputs, units = np.int64(code[_INPUTS_AT]), np.int64(code[_UNITS_AT])
    code_at, numbers_at = _HEADER_SIZE + inputs, 2 * WIDTH
    for unit in range(units):
        total, links = lanes.spread(0.0), code[code_at]
        for link in range(1, links + 1):
            weight = lanes.load(numbers, numbers_at + link * WIDTH)
            total = lanes.multiply_add(
                lanes.load(memory, code[code_at + link] * WIDTH), weight, total
            )
        fires = sweeps >= lanes.load(numbers, numbers_at)
        value = lanes.where(fires, 1.0 / (1.0 + functions.exp(total * -SLOPE)), 0.0)
        lanes.store(memory, (1 + inputs + units + unit) * WIDTH, value)
        code_at, numbers_at = code_at + 1 + links, numbers_at + (1 + links) * WIDTH
    change = lanes.spread(0.0)
    for at in range((1 + inputs) * WIDTH, (1 + inputs + units) * WIDTH, WIDTH):
        old, new = lanes.load(memory, at), lanes.load(memory, at + units * WIDTH)
        lanes.store(memory, at, lanes.where(due, new, old))
        change = lanes.maximum(lanes.absolute(new - old), change)
    return change > 0.0


def swept_controller(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Compute one step's outputs for every network of a program."""
    width, inputs = code[_WIDTH_AT], np.int64(code[_INPUTS_AT])
    lanes.store(memory, 0, lanes.spread(1.0))
    for index in range(inputs):
        entry, at = code[_HEADER_SIZE + index], (1 + index) * WIDTH
        if entry != UNSET and width == 1:
            lanes.store(memory, at, lanes.spread(observation[entry]))
        elif entry != UNSET:
            lanes.store(memory, at, lanes.load(observation, entry * WIDTH))
    sweeps_at = (1 + inputs + 2 * code[_UNITS_AT]) * WIDTH
    sweeps = lanes.load(memory, sweeps_at)
    left = lanes.where(sweeps > 0.0, lanes.load(numbers, WIDTH), lanes.load(numbers, 0))
    while lanes.mask_bits(left > 0.5):
        sweeps = lanes.where(left > 0.5, sweeps + 1.0, sweeps)
        changed = _sweep(code, numbers, memory, sweeps, left > 0.5)
        # After a sweep that changes nothing, the rest of this step's would change nothing either.
        left = lanes.where(left > 1.5, lanes.where(changed, left - 1.0, 0.0), 0.0)
    lanes.store(memory, sweeps_at, sweeps)
    for index in range(code[_OUTPUTS_AT]):
        at = (1 + inputs + code[_FIRST_OUTPUT_AT] + index) * WIDTH
        if width == 1:
            output[index] = memory[at] * np.float32(2) - np.float32(1)
        else:
            lanes.store(output, index * WIDTH, lanes.load(memory, at) * 2.0 - 1.0)


# The same network in plain NumPy, whose source an export copies.
class Sweeps:
    """A network of sigmoid neurons that are all updated at once, in one or more sweeps a step.

    `weights` has a row for each neuron, over the bias, the inputs and the neurons. `entries` says
    where each input is in the observation, or -1 for one that reads 0. A neuron stays 0 until the
    sweep in `firsts`. `sweeps` are those of an episode's first step, and of each later one.
    """

    def __init__(self, weights: Any, entries: Any, firsts: Any, sweeps: Any, outputs: Any) -> None:
        self.weights, self.firsts = np.array(weights), np.array(firsts)
        self.entries, self.sweeps, self.outputs = entries, sweeps, outputs
        self.values, self.done = np.zeros(len(firsts), np.float32), 0

    def __call__(self, observation: Any) -> Any:
        inputs = np.append(1.0, np.append(observation, 0.0)[self.entries])
        for _ in range(self.sweeps[self.done > 0]):
            self.done += 1
            totals, before = np.float32(0), self.values
            for value, weights in zip(np.append(inputs, before), self.weights.T, strict=True):
                totals = Float32.multiply_add(value, weights, totals)
            self.values = (self.done >= self.firsts) * Float32.sigmoid(totals, 4.924273)
            if np.array_equal(self.values, before):  # Further sweeps would change nothing either.
                break
        return 2 * self.values[self.outputs] - 1
