"""Compiles a simulation's `step` and `observe` into one checked function that steps many slots."""

import collections
import contextlib
import math
import re
import threading
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from gymnasium.spaces import Discrete
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning
from numba.extending import lower_builtin, register_jitable, type_callable
from numba.np import arrayobj

from stepstones.envs.compiled.internals import HelperCompiler
from stepstones.envs.compiled.jit import inlined
from stepstones.envs.splitmix import mixed
from stepstones.errors import UserError, describe, kind_of
from stepstones.tasks.simulation import episodes
from stepstones.tasks.simulation.description import Description
from stepstones.tasks.simulation.episodes import (
    IDLE,
    IN_OBSERVE,
    IN_STEP,
    LEDGER_WIDTH,
    PHASE,
    RETURN,
    REWARD,
    RUNNING,
    STARTING,
    STEPS,
    TERMINATED,
    TRUNCATED,
    Buffers,
)
from stepstones.tasks.simulation.freezing import Snapshot, refusal
from stepstones.tasks.simulation.stream import Stream

Sizes = tuple[int, int, int]

_LARGEST_INPUT = float(np.finfo(np.float32).max)
_CACHE_SIZE = 32  # The number of compiled functions that `_cache` keeps.
_STEP_RETURNS = "it must return (reward, terminated), a number and a bool"
_OBSERVE_RETURNS = "it must write into `out`, and return nothing"

# Hints for compile errors. The first one whose key occurs in numba's message is shown.
_HINTS = {
    "Stream": "`rng` has random(), uniform(low, high), normal() and integers(n), for one number.",
    "readonly": "Constants cannot be changed: keep what changes in the state.",
    "unify": "A variable, and what a function returns, must keep one type on every path.",
    "function clip": "For one number, write min(max(x, low), high).",
    "": "Keep to numbers, tuples, NumPy arrays, `math`, and plain functions of those.",
}

_lock = threading.Lock()
_cache: collections.OrderedDict[Hashable, tuple[int, Any]] = collections.OrderedDict()


class _InvalidResultError(Exception):
    """An error for an invalid result from one of the user's functions, such as a NaN reward."""


class Program:
    """A simulation's `step` and `observe`, compiled from their current code and constants.

    Compiled code is cached in memory, so equal functions are compiled once per process. With
    `compiled=False` the functions are called as plain Python.

    Attributes:
        address: The address of the compiled function, for the kernels in `episodes`. It is 0 with
            `compiled=False`.
    """

    def __init__(self, simulation: Description) -> None:
        self._simulation, self.address = simulation, 0
        self._snapshot = Snapshot(_lazily_compiled)
        functions = simulation.step, simulation.observe or _first_entries
        step, observe = (getattr(function, "py_func", function) for function in functions)
        layout = isinstance(simulation.action_space, Discrete), sizes_of(simulation)
        if not simulation.compiled:
            self._plain = _make_advance(_checked_step(step), _checked_observe(observe), *layout)
            return
        step, observe = self._snapshot.function(step), self._snapshot.function(observe)
        key = (layout, *self._snapshot.key)
        with _lock:
            if key not in _cache:
                with _short_shape_errors():
                    address, code = _compile(step, observe, layout, self._snapshot)
                _cache[key] = address, (code, self._snapshot)
            _cache.move_to_end(key)
            self.address, self._owner = _cache[key]
            if len(_cache) > _CACHE_SIZE:
                _cache.popitem(last=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._simulation,)

    def current(self) -> "Program":
        """Return this program, or a new one if a function or anything that it reads has changed."""
        return self if self._snapshot.changed() is None else Program(self._simulation)

    def require_constants(self) -> None:
        """Raise a UserError if a constant of the compiled code has changed.

        Call it after the user's `reset`, which the error blames, and call `current` before that.
        """
        if name := self._snapshot.changed():
            raise UserError(
                f"{_name(self._simulation.reset)}() changed {name}, which compiled code takes for "
                "a constant. Keep all that differs between episodes in the state"
            )

    def advance(self, moves: bool, max_steps: int, buffers: Buffers) -> None:
        """Write the first observation of starting slots and, if `moves`, step the running ones."""
        if self.address:
            episodes.advance(self.address, moves, max_steps, *buffers)
        else:
            with np.errstate(over="ignore"):  # The random stream's integers wrap around.
                self._plain(moves, max_steps, *buffers)

    def failure(
        self, error: Exception, buffers: Buffers, episode: Callable[[int], str]
    ) -> Exception:
        """Return the error to raise in place of one that `advance` or `episodes.play` raised.

        If one of the user's functions failed, the result names that function, the step and the
        episode. `episode` maps a slot to its episode's name. Any other error is returned as it is.
        """
        phases, simulation = buffers.ledger[:, PHASE], self._simulation
        if not (phases >= IN_STEP).any():
            return error
        slot = int(np.argmax(phases >= IN_STEP))
        is_in_step, steps = phases[slot] == IN_STEP, int(buffers.ledger[slot, STEPS])
        unobserved = simulation.step if steps else simulation.reset
        function = simulation.step if is_in_step else simulation.observe or unobserved
        place = f"step {steps} of {episode(slot)}" if steps else episode(slot)
        advice = ". compiled=False shows the line" if self.address else ""
        return _failure(function, place, error, advice)


def sizes_of(simulation: Description) -> Sizes:
    """Return the number of entries in a state, in an action and in an observation."""
    actions, observations = simulation.action_space.shape, simulation.observation_space.shape
    return int(simulation.state_size), math.prod(actions or ()), math.prod(observations)


def fill_state(simulation: Description, state: Any, rng: np.random.Generator, episode: str) -> None:
    """Zero `state`, call the user's `reset` on it, and check the result.

    Raises:
        UserError: if `reset` fails, returns a value or leaves NaN. The message includes `episode`,
            which comes from `episode_name`.
    """
    state.fill(0.0)
    try:
        result = simulation.reset(state, rng)
        if result is not None and result is not state:
            raise _InvalidResultError("it must change `state` in place, and return nothing")
        if math.isnan(state.min()):
            raise _InvalidResultError("it left NaN in the state")
    except Exception as error:
        raise _failure(simulation.reset, episode, error) from error


def episode_name(seed: int, number: int = 1) -> str:
    """Return the words by which an error names the `number`-th episode since `seed` was set."""
    return f"the episode of seed {seed}" if number == 1 else f"episode {number} from seed {seed}"


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _failure(function: Any, place: str, error: Exception, advice: str = "") -> UserError:
    """Return the error that names a function, the episode, and the user's line if that is known."""
    start = f"{_name(function)}() failed in {place}"
    if isinstance(error, _InvalidResultError):
        return UserError(f"{start}: {error}")
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
    advice = advice or (f" ({file}, line {frames[-1].lineno})" if frames else "")
    return UserError(f"{start}: {describe(error).rstrip(': ')}{advice}")


# The functions below run both compiled and as plain Python.


def _make_advance(step: Any, observe: Any, is_discrete: bool, sizes: Sizes) -> Callable[..., int]:
    """Return the function that advances every slot, with the signature `episodes.ADVANCE`.

    It marks a slot `IN_STEP` or `IN_OBSERVE` while the user's function runs, so that after an error
    `Program.failure` can tell which slot and which function failed.
    """
    state_size, action_size, observation_size = sizes
    action_of = _action_number if is_discrete else _action_row

    def advance(
        moves: bool,
        max_steps: int,
        ledger: Any,
        states: Any,
        actions: Any,
        observations: Any,
        streams: Any,
    ) -> int:
        running = 0
        for slot in range(len(ledger)):
            row = _row(ledger, slot, LEDGER_WIDTH)
            if row[PHASE] == IDLE or (row[PHASE] == RUNNING and not moves):
                row[REWARD] = 0.0
                continue
            state, stream = _row(states, slot, state_size), _row(streams, slot, 1)
            observation = _row(observations, slot, observation_size)
            reward, terminated = 0.0, False
            if row[PHASE] == STARTING:
                row[STEPS] = row[RETURN] = 0.0
                stream[0] = mixed(stream[0])
            else:
                row[PHASE] = IN_STEP
                row[STEPS] += 1
                action = action_of(_row(actions, slot, action_size))
                reward, terminated = step(state, action, Stream(stream))
                has_nan = False
                for entry in range(len(state)):
                    has_nan |= state[entry] != state[entry]
                if has_nan:
                    raise _InvalidResultError("it left NaN in the state")
                if not abs(row[RETURN] + reward) < math.inf:
                    raise _InvalidResultError("the reward is NaN or infinite")
            row[PHASE] = IN_OBSERVE
            for entry in range(len(observation)):
                observation[entry] = 0.0
            observe(state, observation)
            is_finite = True
            for entry in range(len(observation)):
                is_finite &= abs(observation[entry]) <= _LARGEST_INPUT
            if not is_finite:
                raise _InvalidResultError(
                    "the observation has NaN, infinity, or more than float32 holds"
                )
            truncated = row[STEPS] >= max_steps
            row[RETURN] += reward
            row[REWARD], row[TERMINATED], row[TRUNCATED] = reward, terminated, truncated
            row[PHASE] = IDLE if terminated or truncated else RUNNING
            running += row[PHASE] == RUNNING
        return running

    return advance


def _first_entries(state: Any, out: Any) -> None:
    """Copy the state's first entries into `out`. This is the default `observe`."""
    for entry in range(len(out)):
        out[entry] = state[entry]


@register_jitable
def _action_row(row: Any) -> Any:
    return row


@register_jitable
def _action_number(row: Any) -> int:
    return int(row[0])


def _row(table: Any, slot: int, size: int) -> Any:
    """Return `table[slot]`. Only the compiled version below needs `size`, the table's width."""
    return table[slot]


@type_callable(_row)
def _type_of_row(context: Any) -> Any:
    return lambda table, slot, size: table.copy(ndim=1)


@lower_builtin(_row, types.Array, types.Integer, types.Integer)
def _compiled_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit `_row` for compiled code, as an array view of constant length that owns no memory.

    The compiler can then remove most bounds checks and all reference counting on the row.
    """
    _, slot, size = arguments
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, item = context.make_array(signature.return_type)(context, builder), size.type(8)
    data = builder.gep(table.data, [builder.mul(slot, size)])
    context.populate_array(
        row, data=data, shape=[size], strides=[item], itemsize=item, meminfo=None
    )
    return row._getvalue()


# In plain Python, the results of the user's functions are checked at each call.


def _checked_step(step: Callable[..., Any]) -> Callable[..., tuple[float, bool]]:
    """Wrap `step` so that it raises unless it returns a number and a bool."""

    def checked(state: Any, action: Any, rng: Stream) -> tuple[float, bool]:
        match result := step(state, action, rng):
            case tuple(
                [int() | float() | np.integer() | np.floating() | np.bool_(), bool() | np.bool_()]
            ):
                return float(result[0]), bool(result[1])
        raise _InvalidResultError(f"{_STEP_RETURNS}, not {kind_of(result)}")

    return checked


def _checked_observe(observe: Callable[..., Any]) -> Callable[..., None]:
    """Wrap `observe` so that it raises if it returns a value."""

    def checked(state: Any, out: Any) -> None:
        if observe(state, out) is not None:
            raise _InvalidResultError(_OBSERVE_RETURNS)

    return checked


# In compiled code, their result types are checked once, at compile time.


def _lazily_compiled(function: FunctionType) -> Any:
    """Decorate a function to be compiled, with bounds checks, when compiled code first calls it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(boundscheck=True, pipeline_class=HelperCompiler, **options)(function)


@register_jitable
def _refuse_shapes(source: Any, target: Any) -> None:
    raise ValueError("a slice is assigned values of another shape")


@contextlib.contextmanager
def _short_shape_errors() -> Iterator[None]:
    """Temporarily replace numba's error for `state[:] = ...` of a wrong shape with a fixed message.

    numba's message formats both shapes, and that code takes seconds to compile. The compiler lock
    is held, so no other thread sees the replacement. If this version of numba lacks the private
    function, nothing is replaced.
    """
    name = "raise_with_shape_context"
    with global_compiler_lock, contextlib.ExitStack() as stack:
        if hasattr(arrayobj, name):
            stack.callback(setattr, arrayobj, name, getattr(arrayobj, name))
            setattr(arrayobj, name, _refuse_shapes)
        yield


def _compile(
    step: Any, observe: Any, layout: tuple[bool, Sizes], snapshot: Snapshot
) -> tuple[int, Any]:
    """Compile the `ADVANCE` function, and return its address and the object that owns its code.

    A `step` or `observe` with a wrong return type is replaced by one that raises when called, so
    that the error is the same as in plain Python.
    """
    row, rng = types.float64[::1], numba.typeof(Stream(np.zeros(1, np.uint64)))
    is_discrete = layout[0]
    returned = _result_type(step, (row, types.int64 if is_discrete else row, rng), snapshot)
    pair = returned.type if isinstance(returned, types.Optional) else returned
    is_pair = isinstance(pair, types.BaseTuple) and len(pair) == 2
    numbers = types.Float, types.Integer, types.Boolean
    if is_pair and isinstance(pair[0], numbers) and isinstance(pair[1], types.Boolean):
        step = _never_none(step) if returned is not pair else step
    else:
        step = _failing_step(f"{_STEP_RETURNS}, not {types.unliteral(pair)}")
    if _result_type(observe, (row, row), snapshot) != types.none:
        observe = _failing_observe
    advance = _make_advance(step, observe, *layout)
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "boundscheck": False}
    compiled = numba.njit(episodes.ADVANCE, **options)(advance).overloads[episodes.ADVANCE.args]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), compiled


def _result_type(function: Any, arguments: tuple[Any, ...], snapshot: Snapshot) -> Any:
    """Compile one of the user's functions for these argument types, and return its result type."""
    try:
        with warnings.catch_warnings(action="ignore", category=NumbaWarning):
            return function.typingctx.resolve_function_type(
                numba.typeof(function), arguments, {}
            ).return_type
    except Exception as error:
        raise _compile_error(function.py_func, str(error), snapshot) from None


def _never_none(step: Any) -> Any:
    """Wrap a `step` that may end without `return`, so that it raises if it does."""
    message = f"{_STEP_RETURNS}, not None"

    def checked(state: Any, action: Any, rng: Stream) -> tuple[float, bool]:
        result = step(state, action, rng)
        if result is None:
            raise _InvalidResultError(message)
        reward, terminated = result
        return reward, terminated

    return inlined(checked)


def _failing_step(message: str) -> Any:
    """Return a compiled `step` that always raises an error with this message."""

    def step(state: Any, action: Any, rng: Stream) -> tuple[float, bool]:
        if len(state):  # Always true, but numba needs a `return` to infer the result type.
            raise _InvalidResultError(message)
        return 0.0, True

    return inlined(step)


@inlined
def _failing_observe(state: Any, out: Any) -> None:
    raise _InvalidResultError(_OBSERVE_RETURNS)


def _compile_error(function: FunctionType, message: str, snapshot: Snapshot) -> UserError:
    """Return a short UserError for numba's long `message`, at the user's innermost line."""
    message = re.sub(r"\x1b\[[\d;]*m", "", message)
    files = {Path(code.co_filename).resolve(): code.co_filename for code in snapshot.codes}
    places = re.findall(r'File "(.+)", line (\d+)|(?:at|from) (\S.*) \((\d+)\)$', message, re.M)
    found = ((Path(a or c).resolve(), int(b or d)) for a, b, c, d in places)
    start = function.__code__.co_filename, function.__code__.co_firstlineno
    file, line = next(((files[path], line) for path, line in found if path in files), start)
    lines = (each.strip() for each in message.splitlines())
    reasons = [each for each in lines if each and not each.startswith(("Failed in", "- "))]
    problem = reasons[0] if reasons else "numba gave no reason"
    if call := next((each for each in reasons[1:2] if each.startswith(">>>")), None):
        problem = f"numba has no {call[4:]}"
    hint = next(hint for words, hint in _HINTS.items() if words in " ".join(reasons[:2]))
    return refusal(function.__name__, file, line, problem[:200], hint)
