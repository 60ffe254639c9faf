"""Computes digests of a run's code, so that an edit is detected before an old result is reused.

Code in an importable module is digested file by file, together with the files that it imports.
Comments and layout are ignored. That would not work for a script, which also holds the call that
starts the run, or for a notebook, which has no file. Their classes and functions are digested one
by one, each with the global and closure variables that it reads.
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
_MAX_DEPTH = 12  # How many levels of containers and attributes are digested.
_MAX_MEMBER_DEPTH = 4  # The same, for the values that a callback holds.
_SCALARS = (str, bytes, int, float, complex, type(None), np.generic, range)


class CodeDigest(NamedTuple):
    """The digest of one file, class, function or value."""

    digest: str
    place: str  # How an error message names the code.


def fingerprint(things: Iterable[Any]) -> dict[str, CodeDigest]:
    """Return a digest for each file, class, function and value that `things` depend on, by key.

    The code of stepstones is left out. So is an installed library, unless it defines one of
    `things` directly.
    """
    walker = _CodeWalker(containers=True)
    for thing in things:
        if isinstance(thing, type | FunctionType | ModuleType):
            walker.visit(thing, is_root=True)
        else:
            walker.add("arguments", thing, "an argument of the environment")
    return walker.digests


class CallbackIdentity:
    """The identity of a callback, by which a run that it ended is recognised later.

    Such a run stays finished for the same callback, and continues for any other. Two callbacks
    are the same if their code is the same, and so are the values that they hold or read. Values
    that the callback changes as it runs, such as a counter, are ignored.
    """

    def __init__(self, callback: Any) -> None:
        walker = _CodeWalker(containers=False)
        walker.add(getattr(callback, "__qualname__", ""), callback, "")
        digest = _digest(repr([(key, each.digest) for key, each in walker.digests.items()]))
        self._identity = f"{getattr(callback, '__name__', type(callback).__name__)} {digest}"
        self._values = _values_read_by(callback)

    def record(self, callback: Any) -> dict[str, Any]:
        """Return the summary's entries for a run that `callback` has just ended."""
        now = _values_read_by(callback)
        steady = {path: digest for path, digest in self._values.items() if now.get(path) == digest}
        return {"stopped_by": self._identity, "stopper_values": steady}

    def matches(self, record: Mapping[str, Any]) -> bool:
        """Return True if a summary's entries, as `record` gave them, identify this callback."""
        values = record.get("stopper_values", {})
        return record.get("stopped_by") == self._identity and values.items() <= self._values.items()


def _values_read_by(callback: Any) -> dict[str, str]:
    """Return a digest of each value that a callback holds or reads, by its dotted path."""
    digests: dict[str, str] = {}

    def visit(path: str, value: Any, depth: int) -> None:
        if members := _members(value):
            for name, member in members.items() if depth < _MAX_MEMBER_DEPTH else ():
                visit(f"{path}.{name}", member, depth + 1)
        elif not (callable(value) or isinstance(value, ModuleType)):
            with contextlib.suppress(Exception):  # Skip what cannot be hashed, as an open file.
                digests[path] = joblib.hash(value)

    visit("", callback, 0)
    return digests


def _members(value: Any) -> dict[str, Any]:
    """Return, by name, the variables that a user's function reads or a user's object holds."""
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


class _CodeWalker:
    """A traversal of code and the values that it reads, which collects their `digests`.

    With `containers=False`, the contents of lists, sets, dicts and arrays are ignored.
    """

    def __init__(self, *, containers: bool) -> None:
        self.digests: dict[str, CodeDigest] = {}
        self._containers = containers
        self._visited: dict[int, Any] = {}

    def add(self, key: str, value: Any, place: str) -> None:
        """Store a value's digest under `key`. `place` describes the value in error messages."""
        digest = _digest(self._text(value, 0))
        while key in self.digests and self.digests[key].digest != digest:
            key += "'"  # Two things can share a key, as two lambdas do.
        self.digests.setdefault(key, CodeDigest(digest, place))

    def visit(self, thing: Any, *, is_root: bool = False) -> None:
        """Add the digests of a module, a class or a function, and of all that it depends on."""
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
        root_package, source = name.partition(".")[0], source_of(name)

        def counts(module: str, source: Source) -> bool:
            package = module.partition(".")[0]
            return package not in ("stepstones", *_FRAMEWORKS, *_SCRIPTS) and (
                not source.is_installed or (is_root and package == root_package)
            )

        if source and (counts(name, source) or (is_root and root_package in _FRAMEWORKS)):
            for module, each in dependencies(name, counts, in_functions=True).items():
                self.digests[module] = CodeDigest(_source_digest(each.text), str(each.path))

    def _class(self, cls: type) -> None:
        members = {name: value for name, value in vars(cls).items() if _is_member(cls, name, value)}
        methods = sorted(name for name, value in members.items() if hasattr(value, "__get__"))
        self.add(cls.__qualname__, (tuple(methods), cls.__bases__), _place(cls))
        for name, value in sorted(members.items()):
            self.add(f"{cls.__qualname__}.{name}", value, _place(cls, f".{name}"))

    def _function(self, function: FunctionType) -> None:
        code, place = function.__code__, _place(function)
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        self.add(f"{function.__qualname__}()", (code, defaults), place)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable is not yet assigned.
                key = f"{function.__qualname__}() {name}"
                self.add(key, cell.cell_contents, f"{name}, which is read by {place}")
        for operation, name in _names_used(code):
            if operation == "IMPORT_NAME":
                self._module(name, is_root=False)
            elif name in function.__globals__:
                self.add(name, function.__globals__[name], f"{name}, which is read by {place}")

    def _text(self, value: Any, depth: int) -> str:
        """Return a text for `value` that is the same in every process.

        Any class, function or module inside it appears by name, and is visited separately.
        """
        if isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, type | FunctionType | ModuleType):
            self.visit(value)
            return value.__name__
        if isinstance(value, list | set | Mapping | np.ndarray) and not self._containers:
            return ""
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            return _digest(value.tobytes())
        texts = [self._text(each, depth + 1) for each in _contents(value) if depth < _MAX_DEPTH]
        return repr(sorted(texts) if isinstance(value, set | frozenset) else texts)


def _contents(value: Any) -> Iterable[Any]:
    """Return the values that make up `value`, such as a list's items or an object's attributes."""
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
        return [value.__wrapped__]  # The decorators of numba and functools set this.
    public = [item for item in attributes.items() if not item[0].startswith("_")]
    return type(value), *sorted(public, key=lambda item: item[0])


def _is_member(cls: type, name: str, value: Any) -> bool:
    """Return True if the class's author wrote this attribute, and not Python or pydantic."""
    is_data = not (name.startswith(("__", "_abc_")) or issubclass(cls, BaseModel))
    return is_data or (isinstance(value, FunctionType) and value.__module__ == cls.__module__)


def _is_importable(thing: Any) -> bool:
    """Return True if another process could import this class or function by its name."""
    found = sys.modules.get(thing.__module__)
    for step in thing.__qualname__.split("."):
        found = getattr(found, step, None)
    return found is thing and thing.__module__ not in _SCRIPTS


def _names_used(code: CodeType) -> Iterator[tuple[str, str]]:
    """Yield (opcode name, name) for each global that `code` reads and each module that it imports.

    Nested functions are included.
    """
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME") and instruction.argval:
            yield instruction.opname, instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _place(thing: Any, member: str = "") -> str:
    """Return how an error message names a class or a function, with its file if it has one."""
    file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    return f"{thing.__qualname__}{member}" + (f" in {file}" if file else "")


@functools.lru_cache(maxsize=1024)
def _source_digest(text: bytes) -> str:
    """Return a digest of a source file that ignores comments and layout."""
    with contextlib.suppress(SyntaxError):
        return _digest(ast.unparse(ast.parse(text)))
    return _digest(text)


def _digest(content: str | bytes) -> str:
    data = content if isinstance(content, bytes) else content.encode(errors="replace")
    return hashlib.sha256(data).hexdigest()[:16]
