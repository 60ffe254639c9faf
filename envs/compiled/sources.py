"""Finds the source files that a module depends on, from its import statements."""

import ast
import contextlib
import importlib.util
import sys
import sysconfig
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class Source(NamedTuple):
    """A module's Python file."""

    spec: ModuleSpec | None
    path: Path
    text: bytes

    @property
    def is_installed(self) -> bool:
        """Whether the file belongs to an installed package, rather than to a working folder."""
        return bool({"site-packages", "dist-packages"} & set(self.path.parts))


_loaded: dict[str, Source] = {}


def source_of(name: str) -> Source | None:
    """Return the source of the module `name`, without importing it.

    The result is None for a module of the standard library, or one without a Python file. A loaded
    module's text is read only once, so that it matches the running code even if the file is edited.
    It is read again after a reload.
    """
    if not name:  # A function made by `exec` may have no module, and import hooks refuse "".
        return None
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None) if module else _spec_of_unloaded(name)
    if name in _loaded and _loaded[name].spec is spec:
        return _loaded[name]
    path = Path(str(getattr(module, "__file__", None) or (spec and spec.origin)))
    if path.suffix != ".py" or not path.is_file():
        return None
    source = Source(spec, path, path.read_bytes())
    if path.is_relative_to(_STANDARD_LIBRARY) and not source.is_installed:
        return None
    if module and spec:
        _loaded[name] = source
    return source


def dependencies(
    name: str, follows: Callable[[str, Source], bool], *, in_functions: bool = False
) -> dict[str, Source]:
    """Return, by name, the source of a module and of the modules that it imports at any depth.

    Args:
        name: The module's name.
        follows: A function of an imported module's name and source. If it returns False, that
            module is left out and its imports are not followed.
        in_functions: Whether to count every import statement, and not only those that run when a
            file is imported.
    """
    found, waiting = dict[str, Source](), [name]
    for module in waiting:
        source = source_of(module)
        if source and (module == name or follows(module, source)):
            found[module] = source
            package = source.spec.parent if source.spec else None
            imported = dict.fromkeys(_imports(source.text, package, in_functions))
            waiting += [each for each in imported if each not in waiting]
    return found


def _spec_of_unloaded(name: str) -> ModuleSpec | None:
    """Return a module's spec without importing its parent packages, or None if it is not found."""
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    spec = getattr(sys.modules.get(parent), "__spec__", None) or _spec_of_unloaded(parent)
    folders = spec and spec.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None


_statements: dict[tuple[bytes, bool], list[ast.Import | ast.ImportFrom]] = {}


def _imports(text: bytes, package: str | None, in_functions: bool) -> Iterator[str]:
    """Yield the absolute name of each module that a file's text imports."""
    if (text, in_functions) not in _statements:
        nodes = list[ast.AST]()
        with contextlib.suppress(SyntaxError):  # A file that was never imported may not parse.
            tree = ast.parse(text)
            nodes = list(ast.walk(tree) if in_functions else _top_level(tree))
        found = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        _statements[text, in_functions] = found
    for node in _statements[text, in_functions]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif package or not node.level:
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            is_package = bool((source := source_of(module)) and source.path.stem == "__init__")
            for inner in (f"{module}.{alias.name}" for alias in node.names):
                yield inner if (is_package or not source) and source_of(inner) else module


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements that run when a module is imported."""
    for child in ast.iter_child_nodes(node):
        yield child
        for_types = isinstance(child, ast.If) and "TYPE_CHECKING" in ast.unparse(child.test)
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With) and not for_types:
            yield from _top_level(child)
