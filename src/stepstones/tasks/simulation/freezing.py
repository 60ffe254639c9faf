"""Copies of a user's functions, with all that they read fixed at its present value.

numba takes globals and enclosed values for constants, and never looks at them again. So it is given
copies that can see nothing but what was noted here. The notes then tell exactly whether compiled
code is still that of the functions.
"""

import builtins
import contextlib
import dis
import enum
import functools
import itertools
import linecache
import random
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from stepstones.errors import UserError

_LIBRARIES = {"numba", "numpy", "scipy", *sys.stdlib_module_names}  # numba knows these, or fails.
_SCALARS = (bool, int, float, complex, str, bytes, type(None), np.number, np.bool_)
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_MISSING = object()

# The attributes that code reads of a value, and those that it reads of each of them in turn.
Attributes = dict[str, "Attributes"]


class _Note(NamedTuple):
    """One value that was read."""

    name: str
    read: Callable[[], Any]  # Gives the value that stands in the same place now.
    value: Any


class _Use(NamedTuple):
    """How a function uses a global or an enclosed variable."""

    line: int  # Of the first use.
    attributes: Attributes


def refusal(function: str, file: str, line: int, problem: str, hint: str) -> UserError:
    """Return the error for a line of the user's that cannot be compiled."""
    source = linecache.getline(file, line).strip()
    return UserError(
        f"{function}() cannot be compiled: {problem}\n  {file}, line {line}"
        + (f": {source}" if source else "")
        + f"\n{hint} With compiled=False it runs as plain Python."
    )


def line_that_rebinds(code: CodeType, variable: str) -> int | None:
    """Return a line that gives an array's name to another array, so leaving the first as it was.

    `x += 1` and `x = x.reshape(...)` keep the same numbers, and do not count.
    """
    instructions = list(dis.get_instructions(code))
    reshapes = {_line(each, code) for each in instructions if each.argval == "reshape"}
    for before, store in itertools.pairwise(instructions):
        # From Python 3.13 on, one instruction may store twice, or store and then load.
        names = store.argval if isinstance(store.argval, tuple) else (store.argval,)
        stored = names[: store.opname.count("STORE_FAST") + store.opname.count("STORE_DEREF")]
        is_in_place = before.opname == "BINARY_OP" and before.argrepr.endswith("=")
        if variable in stored and not is_in_place and _line(store, code) not in reshapes:
            return _line(store, code)
    return None


class Snapshot:
    """Copies functions, and notes every value that they read.

    Args:
        decorate: Is applied to each copy, those of the functions that it calls included.

    Attributes:
        key: Is equal for two snapshots only if their copies compute the same.
        codes: The code of every function that was copied.
    """

    def __init__(self, decorate: Callable[[FunctionType], Any]) -> None:
        self._decorate = decorate
        self.key: list[Any] = []
        self.codes: list[CodeType] = []
        self._notes: list[_Note] = []
        self._arrays: list[tuple[str, Any, bytes]] = []
        self._copies: dict[FunctionType, Any] = {}
        self._callers: list[FunctionType] = []

    def changed(self) -> str | None:
        """Return the name of a value that is no longer what the copies have, or None."""
        for name, read, value in self._notes:
            if (now := read()) is not value and not _is_same(now, value):
                return name
        return next((name for name, array, was in self._arrays if array.tobytes() != was), None)

    def function(self, function: Any) -> Any:
        """Return the decorated copy of a function. One that numba has decorated is undressed."""
        function = getattr(function, "py_func", function)
        if function not in self._copies:
            self._callers.append(function)
            self._copies[function] = self._decorate(self._copy(function))
            self._callers.pop()
        self.key.append(list(self._copies).index(function))
        return self._copies[function]

    def _copy(self, function: FunctionType) -> FunctionType:
        name, code = function.__name__, function.__code__
        self._note(name, functools.partial(getattr, function, "__code__"))
        self.codes.append(code)
        self.key += [code, code.co_filename]
        for attribute, following in itertools.pairwise(_instructions(code)):
            is_flat = attribute.opname == "LOAD_ATTR" and attribute.argval == "flat"
            if is_flat and following.opname != "GET_ITER":
                use = _Use(_line(attribute, code), {})
                raise self._refusal(use, "an index into .flat is not checked", "Index ravel().")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        scope, enclosed = {"__name__": function.__module__ or "__main__"}, {}
        for variable, use in _global_uses(code).items():
            read = functools.partial(function.__globals__.get, variable, _MISSING)
            if (value := self._note(variable, read)) is not _MISSING:
                scope[variable] = self._frozen(variable, value, use)
            elif not hasattr(builtins, variable):
                raise self._refusal(use, f"{variable} is not defined", "Check its spelling.")
            self.key.append(value is _MISSING)
        for variable, use in _enclosed_uses(code).items():
            value = self._note(variable, functools.partial(_contents, cells[variable]))
            enclosed[variable] = self._frozen(variable, value, use)
        closure = tuple(CellType(enclosed.get(variable)) for variable in cells)
        start = _Use(code.co_firstlineno, {})
        defaults = self._note(name, functools.partial(getattr, function, "__defaults__"))
        copy = FunctionType(code, scope, name, self._frozen(name, defaults, start), closure)
        if named := function.__kwdefaults__:
            copy.__kwdefaults__ = {
                key: self._frozen(key, self._note(key, functools.partial(named.get, key)), start)
                for key in named
            }
        return copy

    def _note(self, name: str, read: Callable[[], Any]) -> Any:
        self._notes.append(_Note(name, read, read()))
        return self._notes[-1].value

    def _frozen(self, name: str, value: Any, use: _Use) -> Any:
        """Return what stands for a value in the copies."""
        if _is_unseeded(value, use.attributes):
            hint = "Draw from the argument `rng`, so that an episode follows from its seed."
            raise self._refusal(use, f"{name} draws random numbers that no seed fixes", hint)
        if isinstance(value, _SCALARS):
            self.key.append((type(value), repr(value)))
            return value
        if isinstance(value, np.ndarray | np.void) and not value.dtype.hasobject:
            self._arrays.append((name, value, value.tobytes()))
            self.key.append((type(value), value.dtype, value.shape, self._arrays[-1][-1]))
            return value.copy()
        if isinstance(value, tuple):
            self.key.append((type(value), len(value)))
            items = [self._frozen(name, item, _Use(use.line, {})) for item in value]
            return getattr(type(value), "_make", tuple)(items)
        plain = getattr(value, "py_func", value)
        if isinstance(plain, FunctionType) and not _is_of_a_library(plain):
            if plain in self._callers:
                raise self._refusal(use, f"{name} ends up calling itself", "Write it as a loop.")
            return self.function(plain)
        if use.attributes and not (_is_of_a_library(value) or isinstance(value, enum.EnumMeta)):
            return self._namespace(name, value, use)
        if isinstance(value, list | dict | set):
            hint = "Make it a tuple or a NumPy array, and keep what changes in the state."
            raise self._refusal(use, f"{name} is a {type(value).__name__}", hint)
        self.key.append(id(value))  # The notes keep it alive, so no other value gets this id.
        return value

    def _namespace(self, name: str, value: Any, use: _Use) -> ModuleType:
        """Return a module with those attributes of a user's module, class or object that count."""
        module = ModuleType(name)
        for attribute, further in use.attributes.items():
            read, path = (
                functools.partial(getattr, value, attribute, _MISSING),
                f"{name}.{attribute}",
            )
            if (found := self._note(path, read)) is _MISSING:
                raise self._refusal(use, f"{path} does not exist", "Check its spelling.")
            setattr(module, attribute, self._frozen(path, found, _Use(use.line, further)))
        return module

    def _refusal(self, use: _Use, problem: str, hint: str) -> UserError:
        code = self._callers[-1].__code__
        return refusal(self._callers[0].__name__, code.co_filename, use.line, problem, hint)


def _is_same(first: Any, second: Any) -> bool:
    """Whether two constants are alike. A property, for one, gives a new object each time."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    if isinstance(first, np.ndarray | np.void):
        is_like = (first.dtype, first.shape) == (second.dtype, second.shape)
        return is_like and first.tobytes() == second.tobytes()
    return isinstance(first, _SCALARS) and repr(first) == repr(second)


def _contents(cell: CellType) -> Any:
    with contextlib.suppress(ValueError):  # The variable is not assigned yet.
        return cell.cell_contents
    return _MISSING


def _is_of_a_library(value: Any) -> bool:
    """Whether a value is a module, class or function of NumPy, of numba or of Python itself."""
    module = getattr(value, "__module__", None) if callable(value) else None
    if isinstance(value, ModuleType):
        module = value.__name__
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def _is_unseeded(value: Any, attributes: Attributes) -> bool:
    """Whether a value is a generator, or one of the modules and functions that hide one."""
    if value is random or value is np.random or (value is np and "random" in attributes):
        return True
    return isinstance(getattr(value, "__self__", value), _GENERATORS)


def _global_uses(code: CodeType) -> dict[str, _Use]:
    return _uses(code, lambda instruction: instruction.opname == "LOAD_GLOBAL")


def _enclosed_uses(code: CodeType) -> dict[str, _Use]:
    return _uses(code, lambda each: each.opname == "LOAD_DEREF" and each.argval in code.co_freevars)


def _uses(code: CodeType, counts: Callable[[dis.Instruction], bool]) -> dict[str, _Use]:
    """Return how code uses each variable that the instructions which count load."""
    uses: dict[str, _Use] = {}
    attributes: Attributes | None = None  # Those of what was loaded last.
    for instruction in _instructions(code):
        if counts(instruction):
            first_use = _Use(_line(instruction, code), {})
            attributes = uses.setdefault(instruction.argval, first_use).attributes
        elif attributes is not None and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes = attributes.setdefault(instruction.argval, {})
        elif instruction.opname != "EXTENDED_ARG":
            attributes = None
    return uses


def _line(instruction: dis.Instruction, code: CodeType) -> int:
    return (instruction.positions and instruction.positions.lineno) or code.co_firstlineno


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of a function, and of those that are defined inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
