"""Computes a digest of everything that decides a function's machine code.

numba compiles a function together with the functions that it calls, and freezes the constants that
they read. The digest follows the same references, from the live objects. So an edit to a callee or
a constant in any file changes it. Comments, docstrings, layout, unrelated code and the place where
the package is installed do not.

A module that extends numba is digested whole, since no reference leads to what it registers.
"""

import ast
import contextlib
import dis
import enum
import functools
import hashlib
import sys
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry

from stepstones.envs.compiled.sources import Source, dependencies, source_of

_VERSIONED = {"numba", "llvmlite", "numpy"}  # The cache's key has these libraries' versions.
_PLAIN = (type(None), bool, int, float, complex, str, bytes, slice, range, type(...))

_first_descriptions: weakref.WeakKeyDictionary[FunctionType, str] = weakref.WeakKeyDictionary()


class NoDigestError(Exception):
    """The error for a function that reads a value with no stable description. It is not cached."""


def digest_of(*values: Any) -> str:
    """Return a hexadecimal digest of these values, and of all that their functions refer to.

    Raises:
        NoDigestError: if a value has no description that holds in another process, or if a
            constant has changed since this process may have compiled it into a function.
    """
    return _hash("\n".join(_Walk().describe_all(values)).encode())


def functions_in(function: FunctionType) -> int:
    """Return the number of functions that compiling `function` involves, itself included."""
    return len(_Walk().describe_all(function)) - 1


def plugin_digest(module: str) -> str:
    """Return a digest of a plugin's module and of the files that it imports, at any depth.

    A plugin may extend numba in any of those files. Installed libraries and stepstones are left
    out. For a module of stepstones, the result is the empty string.
    """
    package = module.partition(".")[0]

    def counts(name: str, imported: Source) -> bool:
        is_library = imported.is_installed and imported.spec and imported.spec.parent
        top = name.partition(".")[0]
        return top != "stepstones" and (top == package or not is_library)

    if package == "stepstones":
        return ""
    return "".join(_module_digest(each.text) for each in dependencies(module, counts).values())


class _Walk:
    """A traversal that describes values as text, and collects the functions that it meets."""

    def __init__(self) -> None:
        self._functions: list[FunctionType] = []
        self._attributes: tuple[str, ...] = ()  # The names that the current function uses.
        self._enclosing: list[int] = []

    def describe_all(self, value: Any) -> list[str]:
        """Return the description of a value, then that of each function which it leads to."""
        first = self.describe(value)
        return [first, *map(self._body, self._functions)]  # `_body` appends to the list.

    def _body(self, function: FunctionType) -> str:
        """Return a description of the values that a function reads, and of its numba overloads."""
        global_names, self._attributes = _names(function.__code__)
        read = (
            [(name, function.__globals__.get(name)) for name in global_names],
            [cell.cell_contents for cell in function.__closure__ or ()],
            function.__defaults__,
            function.__kwdefaults__,
        )
        description = self.describe(read)
        if _first_descriptions.setdefault(function, description) != description:
            _first_descriptions[function] = ""  # Either value may now be compiled into it.
            raise NoDigestError(f"what {function.__name__} reads has changed")
        source = source_of(function.__module__ or "")
        if source and b"numba.extending" in source.text:
            description += _module_digest(source.text)
        overloads = _overloads(len(builtin_registry.globals)).get(id(function))
        return description + self.describe(overloads)

    def describe(self, value: Any) -> str:
        """Return a description of a value that is the same in every process."""
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) in self._enclosing:
            return "..."
        self._enclosing.append(id(value))
        description = f"{type(value).__name__}({self._contents(value)})"
        self._enclosing.pop()
        return description

    def _contents(self, value: Any) -> str:
        """Return the part of a value's description that follows the name of its type."""
        if isinstance(value, tuple | list):
            return ",".join(map(self.describe, [*value, *getattr(value, "_fields", ())]))
        if isinstance(value, dict):
            return self.describe(sorted(value.items(), key=lambda item: repr(item[0])))
        if isinstance(value, set | frozenset):
            return self.describe(sorted(value, key=repr))
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{value.strides}{_hash(value.tobytes())}"
        if isinstance(value, enum.Enum):
            return self.describe((type(value), value.name))
        if isinstance(value, Dispatcher):
            pipeline = vars(value)["_compiler"].pipeline_class
            return self.describe((value.py_func, value.targetoptions, value.locals, pipeline))
        if isinstance(value, types.Type):
            inner = [vars(value).get(name) for name in ("instance_class", "types", "dtype")]
            return _without_address(str(value)) + self.describe(inner)
        if isinstance(value, ModuleType):
            names = () if _is_versioned(value.__name__) else self._attributes
            used = {name: getattr(value, name) for name in names if hasattr(value, name)}
            return value.__name__ + self.describe(used)
        return self._definition(value)

    def _definition(self, value: Any) -> str:
        """Return a description of a function, a class or another object that is no container."""
        if hasattr(value, "__wrapped__") and not isinstance(value, FunctionType):
            return self.describe(value.__wrapped__)  # An intrinsic, a C function or a ufunc.
        module = getattr(value, "__module__", None) or ""
        if hasattr(value, "__name__") and _is_versioned(module):
            return f"{module}.{value.__name__}"
        if isinstance(value, FunctionType):
            if value not in self._functions:
                self._functions.append(value)
            return f"{module}.{value.__name__}:{_code_digest(value)}"
        if isinstance(value, type):
            return f"{module}.{value.__name__}:{self._class(value)}"
        if isinstance(value, np.dtype | np.ufunc) or _is_versioned(type(value).__module__):
            return _without_address(repr(value))
        raise NoDigestError(f"a {type(value).__name__} cannot be described")

    def _class(self, value: Any) -> str:
        """Describe an enum's members or a named tuple's fields, or else digest the class's file."""
        if issubclass(value, enum.Enum):
            return self.describe([(name, each.value) for name, each in value.__members__.items()])
        if hasattr(value, "_fields"):
            return self.describe((value._fields, value._field_defaults))
        if hasattr(value, "class_type") or not (source := source_of(value.__module__)):
            raise NoDigestError(f"the class {value.__name__} cannot be described")
        return _module_digest(source.text)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_versioned(module: str) -> bool:
    """Return whether a version number in the cache's key already identifies a module's code."""
    package = module.partition(".")[0]
    return package in _VERSIONED or (package in sys.stdlib_module_names and not source_of(module))


def _without_address(text: str) -> str:
    """Return `text`, or raise a `NoDigestError` if it contains a memory address."""
    if " at 0x" in text:
        raise NoDigestError(f"{text} exists only in this process")
    return text


@functools.lru_cache(maxsize=1)
def _overloads(registered: int) -> dict[int, list[Any]]:
    """Return what `numba.extending.overload` has registered, by the id of each function."""
    found: dict[int, list[Any]] = {}
    for function, kind in builtin_registry.globals[:registered]:
        for template in getattr(kind, "templates", ()):
            if hasattr(template, "_overload_func"):
                entry = (template._overload_func, template._jit_options)
                found.setdefault(id(function), []).append(entry)
    return found


def _nested(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and those of the functions that are defined in it at any depth."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.cache
def _names(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the global names that `code` reads, and all names that it uses, attributes too."""
    instructions = (each for inner in _nested(code) for each in dis.get_instructions(inner))
    read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    every = {name for inner in _nested(code) for name in inner.co_names}
    return tuple(sorted(read)), tuple(sorted(every))


def _code_digest(function: FunctionType) -> str:
    """Return a digest of a function's syntax tree, or of its bytecode if it has no source."""
    source = source_of(function.__module__ or "")
    if source and (node := _definitions(source.text).get(function.__code__)):
        return _syntax_digest(node)
    return _hash(repr(_bytecode(function.__code__)).encode())


def _bytecode(code: CodeType) -> tuple[Any, ...]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_argcount)
    return code.co_code, code.co_exceptiontable, constants, names


@functools.cache
def _definitions(text: bytes) -> dict[CodeType, ast.FunctionDef]:
    """Return a file's top-level and nested function definitions, keyed by their code objects.

    Code objects compare by content. So a live function is found only if the file still matches it.
    """
    with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
        nodes, waiting = {}, list(tree.body)
        for node in waiting:
            if isinstance(node, ast.FunctionDef):
                first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                nodes[node.name, first_line] = node
                waiting += node.body
        places = {
            code: (code.co_name, code.co_firstlineno)
            for code in _nested(compile(tree, "", "exec", dont_inherit=True))
        }
        return {code: nodes[place] for code, place in places.items() if place in nodes}
    return {}


@functools.cache
def _module_digest(text: bytes) -> str:
    with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        return _syntax_digest(ast.parse(text))
    return _hash(text)


@functools.cache
def _syntax_digest(node: ast.AST) -> str:
    return _hash(_syntax(node).encode())


def _syntax(node: Any) -> str:
    """Return a syntax tree as text, without its docstrings and its line numbers."""
    if isinstance(node, list):
        return f"[{','.join(_syntax(each) for each in node if not _is_docstring(each))}]"
    if isinstance(node, ast.AST):
        fields = ",".join([_syntax(getattr(node, name, None)) for name in node._fields])
        return f"{type(node).__name__}({fields})"
    return repr(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
