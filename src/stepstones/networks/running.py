"""Runs the programs of `networks.packing`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import Controller, control, functions, inlined, kernel, lanes
from stepstones.networks.columns import ACTIVATIONS
from stepstones.networks.packing import (
    HEADER_SIZE,
    INPUTS_AT,
    OUTPUTS_AT,
    RECURRENT_AT,
    SLOTS_AT,
    WIDTH_AT,
)

WIDTH = lanes.WIDTH
SIGMOID, TANH, RELU, IDENTITY, GAUSSIAN, BIPOLAR, ABS, SINE = range(len(ACTIVATIONS))
# Unbounded activations in a loop would reach infinity, and 0 × infinity in an absent link is NaN.
_LARGEST_SUM = 1e12


@inlined
def _activate(kind: int, total: lanes.Lanes) -> lanes.Lanes:
    """Sigmoid and tanh are as steep as neat-python's; the last four are the thesis's Table 6."""
    if kind in (SIGMOID, TANH, BIPOLAR):
        logistic = 1.0 / (1.0 + functions.exp(total * (-4.9 if kind == BIPOLAR else -5.0)))
        return logistic if kind == SIGMOID else lanes.multiply_add(logistic, 2.0, -1.0)
    if kind == GAUSSIAN:
        return functions.exp(total * total * -2.5)
    if kind == SINE:
        return functions.sin(total)
    total = functions.clip(total, -_LARGEST_SUM, _LARGEST_SUM)
    if kind == RELU:
        return lanes.maximum(total, 0.0)
    return lanes.absolute(total) if kind == ABS else total


@inlined
def _number(numbers: lanes.Buffer, at: Any, width: np.int64) -> lanes.Lanes:
    return lanes.spread(numbers[at]) if width == 1 else lanes.load(numbers, at)


@inlined
def propagate(
    code: lanes.Buffer, numbers: lanes.Buffer, prefix: int, values: lanes.Buffer, size: int
) -> int:
    """One pass of a program over `size` samples, a multiple of 16. Returns where its outputs begin.

    `values` is (inputs + slots, size) with the inputs filled in; a recurrent program needs `slots`
    more rows. `prefix` is how many numbers come before the program's own.
    """
    width, inputs, slots = np.int64(code[WIDTH_AT]), code[INPUTS_AT], code[SLOTS_AT]
    # A recurrent node reads last step's values, so new ones wait in the extra rows until the end.
    first_written = inputs + slots * code[RECURRENT_AT]
    code_at, numbers_at = HEADER_SIZE, prefix
    for slot in range(slots):
        kinds_in_use, links = code[code_at], code[code_at + 1]
        kinds = _number(numbers, numbers_at + width, width)
        for sample in range(0, size, WIDTH):
            total = _number(numbers, numbers_at, width)
            for link in range(links):
                source = lanes.load(values, code[code_at + 2 + link] * size + sample)
                weight = _number(numbers, numbers_at + (2 + link) * width, width)
                total = lanes.multiply_add(source, weight, total)
            result, remaining = lanes.spread(0.0), np.int64(kinds_in_use)
            while remaining:
                kind = lanes.lowest_bit(remaining)
                remaining &= remaining - 1
                result = lanes.where(
                    lanes.absolute(kinds - kind) < 0.5, _activate(kind, total), result
                )
            lanes.store(values, (first_written + slot) * size + sample, result)
        code_at, numbers_at = code_at + 2 + links, numbers_at + (2 + links) * width
    if code[RECURRENT_AT]:
        for at in range(inputs * size, (inputs + slots) * size, WIDTH):
            lanes.store(values, at, lanes.load(values, at + slots * size))
    return int((inputs + slots - code[OUTPUTS_AT]) * size)


def network_controller(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """The controller whose outputs are the network's, times numbers[0], plus numbers[1]."""
    width = np.int64(code[WIDTH_AT])
    for index in range(code[INPUTS_AT]):
        lanes.store(memory, index * WIDTH, _number(observation, index * width, width))
    first = propagate(code, numbers, 2, memory, WIDTH)
    for index in range(code[OUTPUTS_AT]):
        at = first + index * WIDTH
        if width == 1:
            output[index] = memory[at] * numbers[0] + numbers[1]
        else:
            lanes.store(output, index * WIDTH, lanes.load(memory, at) * numbers[0] + numbers[1])


@kernel
def act(
    fields: tuple[Any, ...],
    programs: NDArray[np.intp],
    slots: NDArray[np.intp],
    memories: NDArray[np.float32],
    observations: NDArray[np.float32],
    outputs: NDArray[np.float32],
) -> None:
    """One step of a controller of width 1 for each row of `observations`, which is in `slots`.

    `fields` is the controller as a plain tuple, whose type numba finds ten times sooner.
    """
    controller = Controller(*fields)
    for row in range(len(slots)):
        slot = slots[row]
        control(controller, programs[slot], memories[slot], observations[row], outputs[row])
