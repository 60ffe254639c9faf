"""The source files that a module depends on, found from its import statements."""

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
        return bool({"site-packages", "dist-packages"} & set(self.path.parts))


_loaded: dict[str, Source] = {}


def source_of(name: str) -> Source | None:
    """None for a module without a Python file, or of the standard library. Nothing is imported.

    A loaded module's text is read once, so that it stays the text of the code that runs, until a
    reload gives the module a new spec.
    """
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
    """A module's source and, at any depth, that of each import which `follows` accepts.

    Args:
        name: The module.
        follows: Takes an imported module's name and source.
        in_functions: Whether imports count that are not at the top level of a file.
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
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    spec = getattr(sys.modules.get(parent), "__spec__", None) or _spec_of_unloaded(parent)
    folders = spec and spec.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None


_statements: dict[tuple[bytes, bool], list[ast.Import | ast.ImportFrom]] = {}


def _imports(text: bytes, package: str | None, in_functions: bool) -> Iterator[str]:
    if (text, in_functions) not in _statements:
        nodes = list[ast.AST]()
        with contextlib.suppress(SyntaxError):  # Of a file that has not been imported.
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
    """The statements that run when a module is imported."""
    for child in ast.iter_child_nodes(node):
        yield child
        for_types = isinstance(child, ast.If) and "TYPE_CHECKING" in ast.unparse(child.test)
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With) and not for_types:
            yield from _top_level(child)
