"""The interface through which a simulation calls a policy without returning to Python.

A *controller* is one compiled function and a batch of *programs*. A program is the data, such as a
network's structure and weights, that makes the function act as one policy.

A program drives `width` agents at once. The observation buffer holds input i of agent a at index
i × width + a, and the output buffer is laid out in the same way. An observation is flattened as
`gymnasium.spaces.flatten` does it. For a Box action space the outputs are the action, in [-1, 1].
For a Discrete space there is one output for each action, and the first of the highest is taken.

A vector environment that can run controllers has two more members:

- `controller_width`, which is 1 or `lanes.WIDTH`;
- `play(controller, seeds)`, which plays one episode for each agent and seed, starting each as
  `reset(seed=seed)` does, and returns a `Played`. It keeps no state, so it is thread-safe.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import c_function, inlined

_FLOATS = types.CPointer(types.float32)
_SIGNATURE = types.void(types.CPointer(types.int32), _FLOATS, _FLOATS, _FLOATS, _FLOATS)


class Controller(NamedTuple):
    """A compiled function, and the data of a batch of policies that it can run.

    The data of one policy is called a *program*. A simulation calls the function with pointers to
    the start of one program's integers and floats.

    Attributes:
        address: The function's address, from `address_of`.
        code: The int32 values of all programs, one program after another.
        numbers: The float32 values of all programs, one program after another.
        starts: Shape (programs, 2), int64: the index at which each program begins in `code` and in
            `numbers`.
        memory_size: How many floats a program keeps between steps. They are 0 when an episode
            starts.

    Example:
        ```python
        from stepstones.compiled import Controller, address_of


        def scale_first_input(code, numbers, memory, observation, output):
            output[0] = numbers[0] * observation[0]


        controller = Controller(  # Two programs, with one weight each.
            address=address_of(scale_first_input),
            code=np.zeros(0, np.int32),
            numbers=np.array([0.5, -2.0], np.float32),
            starts=np.array([[0, 0], [0, 1]], np.int64),
            memory_size=0,
        )
        ```
    """

    address: int
    code: NDArray[np.int32]
    numbers: NDArray[np.float32]
    starts: NDArray[np.int64]
    memory_size: int


class Played(NamedTuple):
    """The results of a batch of episodes, as an environment gives them to a search.

    From `Runner.play`, every array has shape (episodes,). From `Evaluator.play` the shape is
    (genomes, seeds). From a compiled simulation it is (programs × width, seeds), where the width
    is how many genomes one program runs.

    Attributes:
        returns: The sum of each episode's rewards.
        successes: Whether each episode reached the task's goal.
        ticks: Each episode's time steps, which are a maze's steps or Keep-away's cycles.
        measures: The values of each measure, by name. A vector measure has one more dimension.
        cautions: Warnings to show to the user.

    Example:
        ```python
        played = stepstones.Played(  # What a runner returns for two episodes.
            returns=np.array([1.0, 3.0]),
            successes=np.array([False, True]),
            ticks=np.array([400, 120]),
            measures={"x": np.array([20.0, 31.0])},
        )
        ```
    """

    returns: NDArray[np.float64]
    successes: NDArray[np.bool_]
    ticks: NDArray[np.int64]
    measures: dict[str, NDArray[np.float64]]
    cautions: tuple[str, ...] = ()


@functools.cache
def _compiled(function: Callable[..., None]) -> Any:
    return c_function(function, _SIGNATURE)


def address_of(function: Callable[..., None]) -> int:
    """Compile a controller's function, and return its address.

    Args:
        function: A function `(code, numbers, memory, observation, output)` that numba can compile,
            and that writes its result to `output`. `code` points to int32 values, and the other
            four to float32 values.

    Returns:
        The address of the compiled function, for `Controller.address`. It holds only in this
        process.
    """
    return int(_compiled(function).address)


@intrinsic
def _call(typing_context: Any, address: Any, buffers: Any, offsets: Any) -> Any:
    """Call the C function at `address` with pointers to `buffers`, the first moved by `offsets`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = []
        for index, array_type in enumerate(buffers):
            value = builder.extract_value(arguments[1], index)
            pointers.append(context.make_array(array_type)(context, builder, value).data)
        for index in range(len(offsets)):
            offset = builder.extract_value(arguments[2], index)
            pointers[index] = builder.gep(pointers[index], [offset])
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(arguments[0], function_type.as_pointer()), pointers)

    return types.void(address, buffers, offsets), emit


@inlined
def control(
    controller: Controller,
    program: int,
    memory: NDArray[np.float32],
    observation: NDArray[np.float32],
    output: NDArray[np.float32],
) -> None:
    """Run one of a controller's programs for one step. Only compiled code can call this.

    The three buffers must be contiguous float32 arrays.

    Args:
        controller: The function and its programs.
        program: The index of the program to run.
        memory: The program's `memory_size` floats, which it updates.
        observation: The inputs.
        output: Receives the outputs.
    """
    buffers = (controller.code, controller.numbers, memory, observation, output)
    _call(
        controller.address, buffers, (controller.starts[program, 0], controller.starts[program, 1])
    )
