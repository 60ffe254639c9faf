"""Keeps the import paths of earlier releases working for modules that have moved."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each old module path, and the module that holds its names.
MOVED = {
    "stepstones.algorithms.neat.genome": "stepstones.algorithms.breeding.genome",
    "stepstones.algorithms.neat.settings": "stepstones.algorithms.neat",  # For `genome_config`.
    "stepstones.batch": "stepstones.contracts.batch",
    "stepstones.cli": "stepstones.commands.cli",
    "stepstones.interface": "stepstones.contracts.interface",
    "stepstones.settings": "stepstones.contracts.settings",
    "stepstones.task": "stepstones.contracts.task",
    "stepstones.tasks.base": "stepstones.contracts.environment",
}
# Names that changed as they moved: per old module, from the old name to the new.
_RENAMED = {"stepstones.tasks.base": {"EnvSettings": "Environment"}}


class _Importer(MetaPathFinder, Loader):
    """An import hook that fills an old module with the public names of the one that replaced it."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(import_module(MOVED[module.__name__]))
        vars(module).update({key: value for key, value in names.items() if key[0] != "_"})
        for old, new in _RENAMED.get(module.__name__, {}).items():
            setattr(module, old, names[new])


def install() -> None:
    """Add the import hook for moved modules to this interpreter."""
    sys.meta_path.append(_Importer())
