"""Digests of the code behind a run, so that an edit is noticed before an old result is reused.

Code in a module counts file by file, with what the file imports; comments and layout do not count.
A script also holds the call that starts the run, and a notebook has no file. So their classes and
functions count one by one, each with the global and enclosed values that it reads.
"""

import ast
import contextlib
import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import joblib
import numpy as np
from pydantic import BaseModel

from stepstones.envs.compiled.sources import Source, dependencies, source_of

_FRAMEWORKS = ("gymnasium", "pettingzoo")  # In these, only the file that defines a class counts.
_SCRIPTS = ("__main__", "__mp_main__")
_DEEPEST = 12  # Levels of containers and attributes.
_DEEPEST_MEMBER = 4  # Levels of what a callback holds.
_SCALARS = (str, bytes, int, float, complex, type(None), np.generic, range)


class Mark(NamedTuple):
    """One piece of code."""

    digest: str
    place: str  # How a message names it.


def fingerprint(things: Iterable[Any]) -> dict[str, Mark]:
    """A mark for each file, class, function and value that these things depend on.

    Our own code has none, and an installed library only if it defines one of `things` itself.
    """
    walk = _Walk(containers=True)
    for thing in things:
        if isinstance(thing, type | FunctionType | ModuleType):
            walk.visit(thing, is_root=True)
        else:
            walk.mark("arguments", thing, "an argument of the environment")
    return walk.marks


class Stopper:
    """Recognises a callback. A run that it has finished stays finished for it, and for no other.

    It is the same callback if its code is, and so is each value that it holds or reads, apart from
    those that running it changes.
    """

    def __init__(self, callback: Any) -> None:
        walk = _Walk(containers=False)
        walk.mark(getattr(callback, "__qualname__", ""), callback, "")
        digest = _digest(repr([(key, mark.digest) for key, mark in walk.marks.items()]))
        self._mark = f"{getattr(callback, '__name__', type(callback).__name__)} {digest}"
        self._values = _values_read_by(callback)

    def record(self, callback: Any) -> dict[str, Any]:
        """Return the summary's entries for a run that `callback`, as it is now, has finished."""
        now = _values_read_by(callback)
        steady = {path: digest for path, digest in self._values.items() if now.get(path) == digest}
        return {"stopped_by": self._mark, "stopper_values": steady}

    def matches(self, record: Mapping[str, Any]) -> bool:
        """Return True if those entries are this callback's."""
        values = record.get("stopper_values", {})
        return record.get("stopped_by") == self._mark and values.items() <= self._values.items()


def _values_read_by(callback: Any) -> dict[str, str]:
    """Return a digest of each value that a callback holds or reads, by its dotted path."""
    digests: dict[str, str] = {}

    def visit(path: str, value: Any, depth: int) -> None:
        if members := _members(value):
            for name, member in members.items() if depth < _DEEPEST_MEMBER else ():
                visit(f"{path}.{name}", member, depth + 1)
        elif not (callable(value) or isinstance(value, ModuleType)):
            with contextlib.suppress(Exception):  # Such as an open file.
                digests[path] = joblib.hash(value)

    visit("", callback, 0)
    return digests


def _members(value: Any) -> dict[str, Any]:
    """Return by name what a function reads, or what an object of a user's class holds."""
    if isinstance(value, functools.partial):
        arguments = {str(index): argument for index, argument in enumerate(value.args)}
        return {"func": value.func, **arguments, **value.keywords}
    if isinstance(value, MethodType):
        return {"func": value.__func__, "self": value.__self__}
    defined = value if isinstance(value, FunctionType | type) else type(value)
    module = defined.__module__ or _SCRIPTS[0]  # Code that `exec` made may have none.
    source, package = source_of(module), module.partition(".")[0]
    if package in (*sys.stdlib_module_names, "stepstones") or (source and source.is_installed):
        return {}
    if isinstance(value, FunctionType):
        names = [name for _, name in _names_used(value.__code__) if name in value.__globals__]
        members = {name: value.__globals__[name] for name in names}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable is not yet assigned.
                members[name] = cell.cell_contents
        return members | {"defaults": (value.__defaults__, value.__kwdefaults__)}
    if isinstance(value, type):
        return {name: item for name, item in vars(value).items() if _is_member(value, name, item)}
    slots = [name for name, item in vars(defined).items() if inspect.ismemberdescriptor(item)]
    held = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return {"class": defined, **held, **getattr(value, "__dict__", {})}


class _Walk:
    def __init__(self, *, containers: bool) -> None:
        self.marks: dict[str, Mark] = {}
        self._containers = containers
        self._visited: dict[int, Any] = {}

    def mark(self, key: str, value: Any, place: str) -> None:
        digest = _digest(self._text(value, 0))
        while key in self.marks and self.marks[key].digest != digest:
            key += "'"  # As for a second lambda.
        self.marks.setdefault(key, Mark(digest, place))

    def visit(self, thing: Any, *, is_root: bool = False) -> None:
        """Mark a module, a class or a function."""
        if id(thing) in self._visited and not is_root:
            return
        self._visited[id(thing)] = thing
        if isinstance(thing, ModuleType):
            self._module(thing.__name__, is_root)
        elif _is_importable(thing):
            self._module(thing.__module__, is_root)
        elif isinstance(thing, type):
            self._class(thing)
        else:
            self._function(thing)

    def _module(self, name: str, is_root: bool) -> None:
        own, source = name.partition(".")[0], source_of(name)

        def counts(module: str, source: Source) -> bool:
            package = module.partition(".")[0]
            return package not in ("stepstones", *_FRAMEWORKS, *_SCRIPTS) and (
                not source.is_installed or (is_root and package == own)
            )

        if source and (counts(name, source) or (is_root and own in _FRAMEWORKS)):
            for module, each in dependencies(name, counts, in_functions=True).items():
                self.marks[module] = Mark(_source_digest(each.text), str(each.path))

    def _class(self, cls: type) -> None:
        members = {name: value for name, value in vars(cls).items() if _is_member(cls, name, value)}
        methods = sorted(name for name, value in members.items() if hasattr(value, "__get__"))
        self.mark(cls.__qualname__, (tuple(methods), cls.__bases__), _place(cls))
        for name, value in sorted(members.items()):
            self.mark(f"{cls.__qualname__}.{name}", value, _place(cls, f".{name}"))

    def _function(self, function: FunctionType) -> None:
        code, place = function.__code__, _place(function)
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        self.mark(f"{function.__qualname__}()", (code, defaults), place)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable is not yet assigned.
                key = f"{function.__qualname__}() {name}"
                self.mark(key, cell.cell_contents, f"{name}, which is read by {place}")
        for operation, name in _names_used(code):
            if operation == "IMPORT_NAME":
                self._module(name, is_root=False)
            elif name in function.__globals__:
                self.mark(name, function.__globals__[name], f"{name}, which is read by {place}")

    def _text(self, value: Any, depth: int) -> str:
        """A value as text that is the same in every process. Code in it gets marks of its own."""
        if isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, type | FunctionType | ModuleType):
            self.visit(value)
            return value.__name__
        if isinstance(value, list | set | Mapping | np.ndarray) and not self._containers:
            return ""
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            return _digest(value.tobytes())
        texts = [self._text(each, depth + 1) for each in _contents(value) if depth < _DEEPEST]
        return repr(sorted(texts) if isinstance(value, set | frozenset) else texts)


def _contents(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, functools.partial):
        return value.func, value.args, *value.keywords.items()
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset
    attributes = getattr(value, "__dict__", {})
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in attributes:
        return [value.__wrapped__]  # As of numba's and functools' decorators.
    public = [item for item in attributes.items() if not item[0].startswith("_")]
    return type(value), *sorted(public, key=lambda item: item[0])


def _is_member(cls: type, name: str, value: Any) -> bool:
    """Whether an attribute is the author's, and not one that Python or pydantic adds."""
    is_data = not (name.startswith(("__", "_abc_")) or issubclass(cls, BaseModel))
    return is_data or (isinstance(value, FunctionType) and value.__module__ == cls.__module__)


def _is_importable(thing: Any) -> bool:
    found = sys.modules.get(thing.__module__)
    for step in thing.__qualname__.split("."):
        found = getattr(found, step, None)
    return found is thing and thing.__module__ not in _SCRIPTS


def _names_used(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each global that code reads and each module that it imports, nested functions included."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME") and instruction.argval:
            yield instruction.opname, instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _place(thing: Any, member: str = "") -> str:
    file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    return f"{thing.__qualname__}{member}" + (f" in {file}" if file else "")


@functools.lru_cache(maxsize=1024)
def _source_digest(text: bytes) -> str:
    with contextlib.suppress(SyntaxError):
        return _digest(ast.unparse(ast.parse(text)))
    return _digest(text)


def _digest(content: str | bytes) -> str:
    data = content if isinstance(content, bytes) else content.encode(errors="replace")
    return hashlib.sha256(data).hexdigest()[:16]
