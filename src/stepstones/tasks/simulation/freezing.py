"""Copies a user's functions, with every value that they read frozen at its current value.

numba compiles global and closure variables as constants, and does not notice when they change. So
it is given copies of the functions that can see only the values recorded here. Comparing those
records with the live values then shows whether the compiled code is out of date.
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

# Functions from these packages are not copied: numba either supports them or reports an error.
_LIBRARIES = {"numba", "numpy", "scipy", *sys.stdlib_module_names}
_SCALARS = (bool, int, float, complex, str, bytes, type(None), np.number, np.bool_)
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_MISSING = object()

# A tree of the attributes that code reads from a value: `config.a.b` gives {"a": {"b": {}}}.
Attributes = dict[str, "Attributes"]


class _Record(NamedTuple):
    """A record of one value that a function reads, and of how to read it again."""

    name: str
    read: Callable[[], Any]  # Returns the current value of the same variable or attribute.
    value: Any


class _Use(NamedTuple):
    """The place where a function uses a global or closure variable, and the attributes it reads."""

    line: int  # The line of the first use.
    attributes: Attributes


def refusal(function: str, file: str, line: int, problem: str, hint: str) -> UserError:
    """Return the error for a line of the user's code that cannot be compiled, with a hint."""
    source = linecache.getline(file, line).strip()
    return UserError(
        f"{function}() cannot be compiled: {problem}\n  {file}, line {line}"
        + (f": {source}" if source else "")
        + f"\n{hint} With compiled=False it runs as plain Python."
    )


def line_that_rebinds(code: CodeType, variable: str) -> int | None:
    """Return the number of the first line that binds `variable` to a new object, or None.

    `x += 1` and `x = x.reshape(...)` do not count, because `x` still refers to the same memory.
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
    """A set of frozen copies of functions, with a record of every value that they read.

    Args:
        decorate: A decorator that is applied to each copy, including those of called functions.

    Attributes:
        key: A cache key. Two snapshots have equal keys only if their copies compute the same.
        codes: The code object of every function that was copied.
    """

    def __init__(self, decorate: Callable[[FunctionType], Any]) -> None:
        self._decorate = decorate
        self.key: list[Any] = []
        self.codes: list[CodeType] = []
        self._records: list[_Record] = []
        self._arrays: list[tuple[str, Any, bytes]] = []
        self._copies: dict[FunctionType, Any] = {}
        self._callers: list[FunctionType] = []

    def changed(self) -> str | None:
        """Return the name of a value that has changed since it was copied, or None if none has."""
        for name, read, value in self._records:
            if (now := read()) is not value and not _is_same(now, value):
                return name
        return next(
            (name for name, array, contents in self._arrays if array.tobytes() != contents), None
        )

    def function(self, function: Any) -> Any:
        """Return the decorated, frozen copy of a function. A numba decorator is removed first."""
        function = getattr(function, "py_func", function)
        if function not in self._copies:
            self._callers.append(function)
            self._copies[function] = self._decorate(self._copy(function))
            self._callers.pop()
        self.key.append(list(self._copies).index(function))
        return self._copies[function]

    def _copy(self, function: FunctionType) -> FunctionType:
        """Return a copy of a function whose globals, closure and defaults are frozen."""
        name, code = function.__name__, function.__code__
        self._record(name, functools.partial(getattr, function, "__code__"))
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
            if (value := self._record(variable, read)) is not _MISSING:
                scope[variable] = self._frozen(variable, value, use)
            elif not hasattr(builtins, variable):
                raise self._refusal(use, f"{variable} is not defined", "Check its spelling.")
            self.key.append(value is _MISSING)
        for variable, use in _enclosed_uses(code).items():
            value = self._record(variable, functools.partial(_contents, cells[variable]))
            enclosed[variable] = self._frozen(variable, value, use)
        closure = tuple(CellType(enclosed.get(variable)) for variable in cells)
        start = _Use(code.co_firstlineno, {})
        defaults = self._record(name, functools.partial(getattr, function, "__defaults__"))
        copy = FunctionType(code, scope, name, self._frozen(name, defaults, start), closure)
        if named := function.__kwdefaults__:
            copy.__kwdefaults__ = {
                key: self._frozen(key, self._record(key, functools.partial(named.get, key)), start)
                for key in named
            }
        return copy

    def _record(self, name: str, read: Callable[[], Any]) -> Any:
        """Call `read`, record the value so that `changed` can compare it, and return it."""
        self._records.append(_Record(name, read, read()))
        return self._records[-1].value

    def _frozen(self, name: str, value: Any, use: _Use) -> Any:
        """Return the frozen form of a value for the copies to read, and add it to `key`.

        Raises:
            UserError: for a list, dict or set, a random generator, or a recursive function.
        """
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
        if isinstance(plain, FunctionType) and not _is_from_a_library(plain):
            if plain in self._callers:
                raise self._refusal(use, f"{name} ends up calling itself", "Write it as a loop.")
            return self.function(plain)
        if use.attributes and not (_is_from_a_library(value) or isinstance(value, enum.EnumMeta)):
            return self._namespace(name, value, use)
        if isinstance(value, list | dict | set):
            hint = "Make it a tuple or a NumPy array, and keep what changes in the state."
            raise self._refusal(use, f"{name} is a {type(value).__name__}", hint)
        self.key.append(id(value))  # `_records` keeps the value alive, so its id is not reused.
        return value

    def _namespace(self, name: str, value: Any, use: _Use) -> ModuleType:
        """Return a stand-in for a user's module, class or object, with frozen attributes.

        It has only the attributes that the code reads. It is a module, because numba compiles a
        module's attributes as constants.
        """
        module = ModuleType(name)
        for attribute, further in use.attributes.items():
            read, path = (
                functools.partial(getattr, value, attribute, _MISSING),
                f"{name}.{attribute}",
            )
            if (found := self._record(path, read)) is _MISSING:
                raise self._refusal(use, f"{path} does not exist", "Check its spelling.")
            setattr(module, attribute, self._frozen(path, found, _Use(use.line, further)))
        return module

    def _refusal(self, use: _Use, problem: str, hint: str) -> UserError:
        code = self._callers[-1].__code__
        return refusal(self._callers[0].__name__, code.co_filename, use.line, problem, hint)


def _is_same(first: Any, second: Any) -> bool:
    """Return whether two constants are equal in type and value.

    Identity is not enough, because a property may return a new object on every read.
    """
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    if isinstance(first, np.ndarray | np.void):
        is_like = (first.dtype, first.shape) == (second.dtype, second.shape)
        return is_like and first.tobytes() == second.tobytes()
    return isinstance(first, _SCALARS) and repr(first) == repr(second)


def _contents(cell: CellType) -> Any:
    """Return the value of a closure variable, or `_MISSING` if it has none."""
    with contextlib.suppress(ValueError):  # The variable is not assigned yet.
        return cell.cell_contents
    return _MISSING


def _is_from_a_library(value: Any) -> bool:
    """Return whether a value is a module, class or function from one of `_LIBRARIES`."""
    module = getattr(value, "__module__", None) if callable(value) else None
    if isinstance(value, ModuleType):
        module = value.__name__
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def _is_unseeded(value: Any, attributes: Attributes) -> bool:
    """Return whether a value draws random numbers that do not follow from the episode's seed.

    That is a generator, a generator's method, or the module `random` or `np.random`.
    """
    if value is random or value is np.random or (value is np and "random" in attributes):
        return True
    return isinstance(getattr(value, "__self__", value), _GENERATORS)


def _global_uses(code: CodeType) -> dict[str, _Use]:
    return _uses(code, lambda instruction: instruction.opname == "LOAD_GLOBAL")


def _enclosed_uses(code: CodeType) -> dict[str, _Use]:
    return _uses(code, lambda each: each.opname == "LOAD_DEREF" and each.argval in code.co_freevars)


def _uses(code: CodeType, is_load: Callable[[dis.Instruction], bool]) -> dict[str, _Use]:
    """Return the `_Use` of each variable whose load instruction `is_load` accepts."""
    uses: dict[str, _Use] = {}
    attributes: Attributes | None = None  # The attribute tree of the value loaded last.
    for instruction in _instructions(code):
        if is_load(instruction):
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
