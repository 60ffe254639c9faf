"""Kernels that run the programs which `networks.packing` makes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import Controller, control, functions, inlined, kernel, lanes
from stepstones.networks.columns import ACTIVATIONS
from stepstones.networks.packing import (
    HEADER_SIZE,
    INPUTS_AT,
    NEURONS_AT,
    OUTPUTS_AT,
    RECURRENT_AT,
    WIDTH_AT,
)

WIDTH = lanes.WIDTH
SIGMOID, TANH, RELU, IDENTITY, GAUSSIAN, BIPOLAR, ABS, SINE = range(len(ACTIVATIONS))
# Sums are clipped to this. In a loop they could otherwise reach infinity, and an absent link,
# which has weight 0, would then give NaN.
_LARGEST_SUM = 1e12


@inlined
def _activate(kind: int, total: lanes.Lanes) -> lanes.Lanes:
    """Return the activation function `ACTIVATIONS[kind]` of a weighted sum.

    Sigmoid and tanh are as steep as neat-python's. Gaussian, bipolar, abs and sine follow Table 6
    of Breytenbach's thesis.
    """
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
    """Load 16 lanes from `numbers[at]` on. At width 1, every lane gets that one number."""
    return lanes.spread(numbers[at]) if width == 1 else lanes.load(numbers, at)


@inlined
def propagate(
    code: lanes.Buffer, numbers: lanes.Buffer, prefix: int, values: lanes.Buffer, size: int
) -> int:
    """Run a program once on `size` samples, and return the index of its outputs in `values`.

    `size` is a multiple of 16. `values` is a flat (inputs + neurons, size) array with the inputs
    filled in, and a recurrent program needs `neurons` more rows. `prefix` is how many entries of
    `numbers` come before the program's own.
    """
    width, inputs, neurons = np.int64(code[WIDTH_AT]), code[INPUTS_AT], code[NEURONS_AT]
    # A recurrent node reads last step's values, so new ones wait in the extra rows until the end.
    first_written = inputs + neurons * code[RECURRENT_AT]
    code_at, numbers_at = HEADER_SIZE, prefix
    for neuron in range(neurons):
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
            lanes.store(values, (first_written + neuron) * size + sample, result)
        code_at, numbers_at = code_at + 2 + links, numbers_at + (2 + links) * width
    if code[RECURRENT_AT]:
        for at in range(inputs * size, (inputs + neurons) * size, WIDTH):
            lanes.store(values, at, lanes.load(values, at + neurons * size))
    return int((inputs + neurons - code[OUTPUTS_AT]) * size)


def network_controller(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Run one step of a program. Each output is multiplied by numbers[0], and numbers[1] added."""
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
    """Run one step of a controller of width 1 for each row of `observations`, into `outputs`.

    `slots` gives each row's slot, and `programs` and `memories` have a row for each slot. `fields`
    is the controller as a plain tuple, whose type numba identifies ten times faster.
    """
    controller = Controller(*fields)
    for row in range(len(slots)):
        slot = slots[row]
        control(controller, programs[slot], memories[slot], observations[row], outputs[row])
