"""The interface through which a simulation calls a policy without returning to Python.

A controller is one compiled function and a batch of programs for it. A program drives `width`
agents at once, so an observation buffer holds input i of agent a at [i * width + a], and an output
buffer likewise. An observation is flattened as `gymnasium.spaces.flatten` does it. Outputs are
the action itself for a Box in [-1, 1], and a preference per action for a Discrete space, where the
first of the highest wins.

A vector environment that can run controllers has two more members:

- `controller_width`, 1 or `lanes.WIDTH`;
- `play(controller, seeds)`, which plays one episode per agent and seed, each as `reset(seed=seed)`
  starts it, and returns a `Played`. It keeps no state, so threads may call it at the same time.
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
    """A batch of programs, and the function that runs them."""

    address: int  # From `address_of`.
    code: NDArray[np.int32]  # All programs' integers, end to end.
    numbers: NDArray[np.float32]  # All programs' floats, end to end.
    starts: NDArray[np.int64]  # (programs, 2): where each begins in `code` and in `numbers`.
    memory_size: int  # Floats that a program keeps between steps; zero at an episode's start.


class Played(NamedTuple):
    """What `play` returns. Every array has shape (programs * width, seeds)."""

    returns: NDArray[np.float64]
    successes: NDArray[np.bool_]
    ticks: NDArray[np.int64]  # Simulated time steps: a maze's steps, Keep-away's cycles.
    measures: dict[str, NDArray[np.float64]]  # A vector measure has a third dimension.
    cautions: tuple[str, ...] = ()  # What the user should be warned of.


@functools.cache
def _compiled(function: Callable[..., None]) -> Any:
    return c_function(function, _SIGNATURE)


def address_of(function: Callable[..., None]) -> int:
    """Compile `function(code, numbers, memory, observation, output)`, which takes five pointers."""
    return int(_compiled(function).address)


@intrinsic
def _call(typing_context: Any, address: Any, buffers: Any, offsets: Any) -> Any:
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
    """Run one program for one step. The three buffers are contiguous float32 arrays."""
    buffers = (controller.code, controller.numbers, memory, observation, output)
    _call(
        controller.address, buffers, (controller.starts[program, 0], controller.starts[program, 1])
    )
