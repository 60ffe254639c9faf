"""The kernels that all simulations share: one steps many slots, and one plays whole episodes.

A *slot* is a place for one episode at a time. The kernels contain none of the user's code, so they
can be cached on disk. They call it through the address of a function that `program.py` compiles,
which has the signature `ADVANCE`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, control
from stepstones.envs.compiled.jit import inlined, kernel
from stepstones.envs.compiled.lanes import WIDTH, load, mask_bits, maximum, spread, store, where

Table = NDArray[np.float64]

# The columns of the ledger, the table of each slot's progress. REWARD is the last step's reward.
PHASE, STEPS, RETURN, REWARD, TERMINATED, TRUNCATED = range(6)
LEDGER_WIDTH = 6
# The values of PHASE. If the user's function raises, its slot stays IN_STEP or IN_OBSERVE.
IDLE, STARTING, RUNNING, IN_STEP, IN_OBSERVE = range(5)

_ALL_LANES: int = 2**WIDTH - 1  # A bit mask with every SIMD lane set.
_TABLE = types.float64[:, ::1]
# The signature of the function that advances all slots. Its arguments are whether to step the
# running slots, the step limit, and the five arrays of `Buffers`. It returns how many slots run.
ADVANCE = types.int64(types.boolean, types.int64, *[_TABLE] * 4, types.uint64[:, ::1])


class Buffers(NamedTuple):
    """The arrays that hold a batch of episodes. Each has one row per slot."""

    ledger: Table
    states: Table
    actions: Table  # A discrete action is one number.
    observations: Table
    streams: NDArray[np.uint64]


def new_buffers(slots: int, state_size: int, action_size: int, observation_size: int) -> Buffers:
    """Return buffers in which every slot is idle."""
    widths = LEDGER_WIDTH, state_size, action_size, observation_size
    ledger, states, actions, observations = (np.zeros((slots, width)) for width in widths)
    return Buffers(ledger, states, actions, observations, np.zeros((slots, 1), np.uint64))


class Translation(NamedTuple):
    """An `Interface`'s scaling of observations and outputs, as arrays that a kernel can read.

    NumPy computes in float32 when all its operands are float32. To get the same bits, the kernel
    rounds each result to float32 when `inputs_are_single` or `outputs_are_single` is set.
    """

    inputs: Table  # (2, inputs): the centre and the half width of each input's range.
    inputs_are_single: bool
    outputs: Table  # (4, outputs): the centre, half width, minimum and maximum of each action.
    outputs_are_single: bool
    is_whole: bool  # Whether a Box of actions holds whole numbers.
    is_discrete: bool  # If true, `outputs[2, 0]` is the number of the first action.


@intrinsic
def _call(typing_context: Any, address: Any, moves: Any, max_steps: Any, buffers: Any) -> Any:
    """Call the `ADVANCE` function at `address` by numba's own convention, so errors propagate."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = list(arguments[1:3])
        for index, kind in enumerate(buffers):
            array = context.make_array(kind)(
                context, builder, builder.extract_value(arguments[3], index)
            )
            array.meminfo = array.meminfo.type(None)  # Turns off reference counting.
            values.append(array._getvalue())
        convention, types_of = context.call_conv, (ADVANCE.return_type, ADVANCE.args)
        callee = builder.inttoptr(
            arguments[0], convention.get_function_type(*types_of).as_pointer()
        )
        status, result = convention.call_function(builder, callee, *types_of, values)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.boolean, types.int64, buffers), emit


@kernel
def advance(
    address: int,
    moves: bool,
    max_steps: int,
    ledger: Table,
    states: Table,
    actions: Table,
    observations: Table,
    streams: NDArray[np.uint64],
) -> int:
    """Call the `ADVANCE` function at `address` from Python, and return how many slots still run."""
    running: int = _call(
        address, moves, max_steps, (ledger, states, actions, observations, streams)
    )
    return running


@inlined
def _rounded(value: float, is_single: bool) -> float:
    """Return `value` rounded to float32 if `is_single`, and otherwise unchanged."""
    return float(np.float64(np.float32(value))) if is_single else value


@inlined
def _write_inputs(translation: Translation, observations: Table, inputs: Any) -> None:
    """Scale each SIMD lane's observation, and write it into `inputs`, of shape (inputs, WIDTH)."""
    for entry in range(len(inputs)):
        centre, half_width = translation.inputs[0, entry], translation.inputs[1, entry]
        if translation.inputs_are_single:
            for lane in range(WIDTH):
                inputs[entry, lane] = observations[lane, entry]
            store(inputs, entry * WIDTH, (load(inputs, entry * WIDTH) - centre) / half_width)
        else:
            for lane in range(WIDTH):
                inputs[entry, lane] = (observations[lane, entry] - centre) / half_width


@inlined
def _write_actions(translation: Translation, outputs: Any, actions: Table) -> int:
    """Turn `outputs`, of shape (outputs, WIDTH), into a row of `actions` for each SIMD lane.

    Returns:
        A bit mask of the lanes whose outputs have no NaN.
    """
    table, is_single = translation.outputs, translation.outputs_are_single
    highest, best, numbers = load(outputs, 0), spread(0.0), _ALL_LANES
    for entry in range(len(outputs)):
        output = load(outputs, entry * WIDTH)
        numbers &= mask_bits(output >= -math.inf)
        best, highest = where(output > highest, entry, best), maximum(output, highest)
    if translation.is_discrete:
        store(outputs, 0, best)
        for lane in range(WIDTH):
            actions[lane, 0] = table[2, 0] + outputs[0, lane]
        return numbers
    for entry in range(len(outputs)):
        for lane in range(WIDTH):
            offset = table[1, entry] * min(max(outputs[entry, lane], -1.0), 1.0)
            value = _rounded(table[0, entry] + _rounded(offset, is_single), is_single)
            value = np.rint(value) if translation.is_whole else value
            actions[lane, entry] = min(max(value, table[2, entry]), table[3, entry])
    return numbers


@kernel
def play(
    address: int,
    max_steps: int,
    controller_fields: tuple[Any, ...],
    translation_fields: tuple[Any, ...],
    buffers: tuple[Any, ...],
    start: NDArray[np.float64],
    stream: np.uint64,
    measured: NDArray[np.intp],
    results: Table,
) -> bool:
    """Play one episode for each agent of a controller, all from the same state and random stream.

    The named tuples are passed as plain tuples, which numba unboxes much faster.

    Args:
        address: The address of the simulation's `ADVANCE` function.
        max_steps: The steps after which an episode is truncated.
        controller_fields: The fields of a `Controller`.
        translation_fields: The fields of a `Translation`.
        buffers: The fields of `Buffers` with `WIDTH` slots.
        start: The first state of every episode.
        stream: The seed of every episode's random stream.
        measured: The indices of the state's entries that are measures.
        results: Receives a row for each agent: its return, its steps, and the `measured` entries
            of its last state.

    Returns:
        False as soon as the controller outputs NaN in a running episode, and otherwise True.
    """
    controller, translation = Controller(*controller_fields), Translation(*translation_fields)
    ledger, states, actions, observations, streams = buffers
    inputs = np.zeros((translation.inputs.shape[1], WIDTH), np.float32)
    outputs = np.zeros((translation.outputs.shape[1], WIDTH), np.float32)
    memory = np.zeros(controller.memory_size, np.float32)
    for program in range(len(controller.starts)):
        for entry in range(len(memory)):
            memory[entry] = 0.0
        for lane in range(WIDTH):
            ledger[lane, PHASE], streams[lane, 0] = STARTING, stream
            for entry in range(len(start)):
                states[lane, entry] = start[entry]
        while _call(address, True, max_steps, buffers):
            _write_inputs(translation, observations, inputs)
            control(controller, program, memory, inputs, outputs)
            numbers = _write_actions(translation, outputs, actions)
            if numbers != _ALL_LANES:
                for lane in range(WIDTH):
                    if ledger[lane, PHASE] == RUNNING and not numbers >> lane & 1:
                        return False
        for lane in range(WIDTH):
            agent = program * WIDTH + lane
            results[agent, 0], results[agent, 1] = ledger[lane, RETURN], ledger[lane, STEPS]
            for column in range(len(measured)):
                results[agent, 2 + column] = states[lane, measured[column]]
    return True
