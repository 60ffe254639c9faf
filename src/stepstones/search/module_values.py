"""Copies the variables of a user's modules to a worker, which imports those modules afresh."""

import contextlib
import dataclasses
import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any, Self

from joblib.externals.loky.backend.reduction import dumps, loads

from stepstones.processes import ProcessId, this_process

_MAX_BYTES = 10_000_000  # A larger value is taken to be data that the module loads itself.

Place = tuple[str, str, str]  # The names of a module, of a class in it or "", and of a variable.


@dataclasses.dataclass(frozen=True)
class ModuleValues:
    """A snapshot of some modules' variables and class attributes. Calling it assigns them.

    Attributes:
        pickled: Each value as bytes, by its module, class and name.
        origin: The process in which the snapshot was taken.
    """

    pickled: Mapping[Place, bytes] = dataclasses.field(default_factory=dict)
    origin: ProcessId = dataclasses.field(default_factory=this_process)

    @classmethod
    def of(cls, modules: Iterable[str]) -> Self:
        """Take a snapshot of these modules, without code and values too large or unfit to send."""
        found = {}
        for place, value in _variables(modules):
            with contextlib.suppress(Exception):
                is_small = sys.getsizeof(value) <= _MAX_BYTES
                if is_small and len(content := bytes(dumps(value))) <= _MAX_BYTES:
                    found[place] = content
        return cls(found)

    def with_changes(self, before: Self, after: Self) -> Self:
        """Return a copy that also holds each value that changed between two snapshots."""
        changed = {k: v for k, v in after.pickled.items() if before.pickled.get(k) != v}
        return type(self)({**self.pickled, **changed})

    def __call__(self) -> None:
        """Assign the values in this process, unless the snapshot was taken here."""
        if self.origin == this_process():
            return
        for (module, class_name, name), content in self.pickled.items():
            with contextlib.suppress(Exception):  # The probes show whether it mattered.
                owner = importlib.import_module(module)
                _assign(getattr(owner, class_name) if class_name else owner, name, content)


def _variables(modules: Iterable[str]) -> Iterator[tuple[Place, Any]]:
    """Yield the place and value of each data variable in these modules and in their classes."""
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
    """Set a variable. A dict or a list is updated in place, since other objects may refer to it."""
    present, value = vars(owner).get(name), loads(content)
    if type(present) is type(value) is dict:
        present.clear()
        present.update(value)
    elif type(present) is type(value) is list:
        present[:] = value
    else:
        setattr(owner, name, value)
