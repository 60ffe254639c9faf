"""The functions, spaces and numbers that describe a simulation, and their checks."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from types import FunctionType
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from stepstones.contracts import Interface
from stepstones.contracts.environment import MAX_MEASURES
from stepstones.envs.arguments import one_of, real_number, whole_number
from stepstones.errors import UserError, kind_of, refusals, unknown
from stepstones.tasks.simulation.freezing import line_that_rebinds

MAX_STEPS = 10_000_000
_MAX_STATE_SIZE = 1_000_000
_PARAMETERS = {
    "reset": ("state", "rng"),
    "step": ("state", "action", "rng"),
    "observe": ("state", "out"),
    "draw": ("state",),
}


@dataclass(frozen=True, eq=False)
class Description:
    """The checked arguments of a `Simulation`, whose docstring explains each of them.

    Raises:
        UserError: if an argument is invalid.
    """

    reset: Callable[..., Any]
    step: Callable[..., Any]
    observe: Callable[..., Any] | None = None
    _: KW_ONLY
    state_size: int
    observation_space: Box
    action_space: "Discrete[Any] | Box"
    max_steps: int
    measures: Mapping[str, int | Sequence[int]] = field(default_factory=dict)
    axes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    floor: float | None = None
    noisy: bool = True
    target: float | None = None
    draw: Callable[..., Any] | None = None
    render_fps: float = 50
    compiled: bool = True
    name: str | None = None

    def __post_init__(self) -> None:
        with refusals():
            _check_numbers(self)
            _check_functions(self)
            _check_spaces(self)
            _check_measures(self)


def interface_of(simulation: Description) -> Interface:
    """Return a policy's inputs and outputs, which are scaled as for any Gymnasium environment."""
    return Interface.of(simulation.observation_space, simulation.action_space, scale=True)


def _check_numbers(simulation: Description) -> None:
    whole_number("state_size", simulation.state_size, 1, _MAX_STATE_SIZE)
    whole_number("max_steps", simulation.max_steps, 1, MAX_STEPS)
    real_number("render_fps", simulation.render_fps, 0.1, 100_000)
    for name in ("noisy", "compiled"):
        one_of(name, getattr(simulation, name), (True, False))
    for name in ("floor", "target"):
        value = getattr(simulation, name)
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if not (value is None or (is_number and math.isfinite(value))):
            raise UserError(f"{name} must be a finite number or None, not {kind_of(value)}")
    if not isinstance(simulation.name, str | None):
        raise UserError(f"name must be text, not {kind_of(simulation.name)}")


def _check_functions(simulation: Description) -> None:
    """Raise a UserError if a function has the wrong parameters, or is of a kind numba refuses."""
    for name, parameters in _PARAMETERS.items():
        function, wanted = getattr(simulation, name), f"{name}({', '.join(parameters)})"
        if function is None and name in ("observe", "draw"):
            continue
        function = getattr(function, "py_func", function)  # Unwraps a numba function.
        try:
            inspect.signature(function).bind(*parameters)
        except TypeError as error:
            raise UserError(f"{name} must be a function {wanted}: {error}") from None
        is_compiled = simulation.compiled and name in ("step", "observe")
        if is_compiled and not isinstance(function, FunctionType):
            raise UserError(
                f"{name} must be a plain function to be compiled, not {kind_of(function)}. To give "
                "it settings, define it inside a function that takes them"
            )
        if isinstance(function, FunctionType) and name != "draw":
            _check_writes_in_place(function, 1 if name == "observe" else 0)


def _check_writes_in_place(function: FunctionType, position: int) -> None:
    """Raise a UserError if a function rebinds its parameter at `position`, as in `state = ...`.

    Such an assignment leaves the caller's array unchanged, which is never what the user meant.
    """
    code = function.__code__
    for array in code.co_varnames[: code.co_argcount][position : position + 1]:
        if line := line_that_rebinds(code, array):
            raise UserError(
                f"{function.__name__}() assigns to the name `{array}` ({code.co_filename}, line "
                f"{line}), which does not change the array. Write {array}[:] = ..., or use "
                "another name"
            )


def _check_spaces(simulation: Description) -> None:
    observations, actions = simulation.observation_space, simulation.action_space
    if not (isinstance(observations, Box) and observations.dtype in (np.float32, np.float64)):
        raise UserError(
            f"observation_space must be a Box of float32 or float64, not {observations}"
        )
    if not isinstance(actions, Discrete | Box) or actions.dtype in (np.float16, np.bool_):
        raise UserError(
            "action_space must be Discrete, or a Box of float32, float64 or whole numbers, not "
            f"{actions}"
        )
    inputs = interface_of(simulation).inputs
    if simulation.observe is None and inputs > simulation.state_size:
        raise UserError(
            f"an observation has {inputs} entries and the state only {simulation.state_size}: "
            "give a function observe(state, out), or a larger state_size"
        )


def _check_measures(simulation: Description) -> None:
    measures, axes = simulation.measures, simulation.axes
    if not (isinstance(measures, Mapping) and all(isinstance(name, str) for name in measures)):
        raise UserError(
            f'measures must give indices by name, as {{"x": 0}}, not {kind_of(measures)}'
        )
    size, count = simulation.state_size, 0
    for name, entries in measures.items():
        is_vector = isinstance(entries, list | tuple | range | np.ndarray) and np.size(entries) > 0
        for entry in np.ravel(entries).tolist() if is_vector else [entries]:
            whole_number(f"the index of the measure {name}", entry, -size, size - 1)
            count += 1
    if count > MAX_MEASURES:
        raise UserError(f"measures may have {MAX_MEASURES:,} numbers, not {count:,}")
    if not (isinstance(axes, Mapping) and all(isinstance(axis, Mapping) for axis in axes.values())):
        raise UserError(f'axes must be as {{"x": {{"low": 0, "high": 1}}}}, not {axes!r}')
    for name in axes.keys() - measures.keys():
        raise UserError(f"axes has an {unknown('measure', name, measures)}")
