"""Carries the variables of a user's modules to a worker, which imports them afresh."""

import contextlib
import dataclasses
import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any, Self

from joblib.externals.loky.backend.reduction import dumps, loads

from stepstones.processes import ProcessId, this_process

_MOST_BYTES = 10_000_000  # Of one value. Larger ones are data that a module loads for itself.

Place = tuple[str, str, str]  # A module, a class in it or "", and a variable.


@dataclasses.dataclass(frozen=True)
class ModuleValues:
    """Modules' variables and their classes' attributes, at one moment. Calling it sets them."""

    pickled: Mapping[Place, bytes] = dataclasses.field(default_factory=dict)
    origin: ProcessId = dataclasses.field(default_factory=this_process)

    @classmethod
    def of(cls, modules: Iterable[str]) -> Self:
        """Read the data in these modules. Code, and what cannot be sent, is left out."""
        found = {}
        for place, value in _variables(modules):
            with contextlib.suppress(Exception):
                is_small = sys.getsizeof(value) <= _MOST_BYTES
                if is_small and len(content := bytes(dumps(value))) <= _MOST_BYTES:
                    found[place] = content
        return cls(found)

    def with_changes(self, before: Self, after: Self) -> Self:
        """Return these values, and those that differ between two readings."""
        changed = {k: v for k, v in after.pickled.items() if before.pickled.get(k) != v}
        return type(self)({**self.pickled, **changed})

    def __call__(self) -> None:
        """Set the values in this process, unless it is the one that they came from."""
        if self.origin == this_process():
            return
        for (module, class_name, name), content in self.pickled.items():
            with contextlib.suppress(Exception):  # The probes show whether it mattered.
                owner = importlib.import_module(module)
                _assign(getattr(owner, class_name) if class_name else owner, name, content)


def _variables(modules: Iterable[str]) -> Iterator[tuple[Place, Any]]:
    for module in filter(sys.modules.__contains__, modules):
        owners: dict[str, Any] = {"": sys.modules[module]}
        for name, value in list(vars(sys.modules[module]).items()):
            if isinstance(value, type) and value.__module__ == module:
                owners[name] = value
        for class_name, owner in owners.items():
            for name, value in list(vars(owner).items()):
                is_code = isinstance(value, ModuleType | type) or hasattr(value, "__get__")
                if not (is_code or name.startswith("__")):
                    yield (module, class_name, name), value


def _assign(owner: Any, name: str, content: bytes) -> None:
    """A dict or a list is changed in place, since other objects may hold it too."""
    present, value = vars(owner).get(name), loads(content)
    if type(present) is type(value) is dict:
        present.clear()
        present.update(value)
    elif type(present) is type(value) is list:
        present[:] = value
    else:
        setattr(owner, name, value)
