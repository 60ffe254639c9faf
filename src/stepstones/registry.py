"""Finds registered things by name. It knows none itself: ours come from entry points too."""

import functools
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from typing import Any

from stepstones.contracts.registrar import KINDS, Entry
from stepstones.contracts.registrar import Registrar as Registrar
from stepstones.errors import UserError, unknown

ENTRY_POINT_GROUP = "stepstones.plugins"
OURS = "stepstones"
THIS_PROCESS = "(this process)"  # In place of a package, for what a script or notebook registers.
# Our names that a release left free. A plugin or a script that has taken one of them keeps it.
YIELDING = frozenset(
    {"arm", "league", "mome", "nsga2", "pareto_ns", "simulation", "sphere", "vector"}
)


class Registry:
    """Everything that is registered, and what went wrong with the rest."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self.problems: list[str] = []

    def add(self, plugin: str, package: str, register: Callable[[Registrar], None]) -> None:
        """Run a plugin's entry point. If it fails, it leaves only a line in `problems`."""
        registrar = Registrar(package)
        try:
            register(registrar)
        except Exception as error:
            self.problems.append(f"plugin {plugin} of {package} failed to load: {error!r}")
            return
        for (kind, name), entry in registrar.entries.items():
            first = self.entries[kind].setdefault(name, entry)
            if first.package == OURS and name in YIELDING:
                self.entries[kind][name] = entry
            elif first is not entry:
                self.problems.append(
                    f"plugin {plugin} of {package} registers the {kind} {name!r}, which "
                    f"{first.package} already has; the one of {first.package} is used"
                )

    def put(self, entries: Iterable[Entry]) -> None:
        """Add a script's entries, all or none. They replace namesakes, but for our older ones."""
        entries = list(entries)
        for entry in entries:
            before = self.entries[entry.kind].get(entry.name)
            if before and before.package == OURS and entry.name not in YIELDING:
                raise UserError(
                    f"stepstones already has the {entry.kind} {entry.name!r}; choose another name"
                )
            if not isinstance(entry.target, str):
                entry.load()
        for entry in entries:
            self.entries[entry.kind][entry.name] = entry

    def copy(self) -> "Registry":
        """Return a registry with the same entries, which later changes to this one do not reach."""
        copied = Registry()
        copied.entries = {kind: dict(entries) for kind, entries in self.entries.items()}
        copied.problems = self.problems
        return copied

    def options(self, group: str) -> dict[str, Entry]:
        """What `group=` may name. A kind of environment that no env is of is an env itself."""
        options = dict(self.entries.get(group, {}))
        if group == "env":
            used = {entry.config.get("kind") for entry in options.values()}
            options = {
                k: e for k, e in self.entries["environment"].items() if k not in used
            } | options
        return options

    def of_this_process(self) -> list[Entry]:
        """The entries that another process would not find for itself."""
        every = (entry for own in self.entries.values() for entry in own.values())
        return [entry for entry in every if entry.package == THIS_PROCESS]

    def find(self, kind: str, name: Any) -> Entry:
        if not isinstance(name, str) or name not in self.entries[kind]:
            raise UserError("\n".join([unknown(kind, name, self.entries[kind]), *self.problems]))
        return self.entries[kind][name]

    def require_stored(self, kind: str, name: Any) -> Entry:
        """As `find`, for a name in a run's folder: the error says how to supply what is missing."""
        try:
            return self.find(kind, name)
        except UserError as error:
            raise UserError(
                f"{error} The run needs the plugin that has it or, if a script defined it, "
                f"stepstones.register(lambda registrar: registrar.{kind}({name!r}, ...))"
            ) from None


@functools.cache
def registry() -> Registry:
    """This process's registry: our own plugins first, then other packages' by name."""
    found = Registry()
    points = [(p.dist.name if p.dist else "?", p) for p in entry_points(group=ENTRY_POINT_GROUP)]
    for package, point in sorted(points, key=lambda pair: (pair[0] != OURS, pair[0])):
        found.add(point.name, package, functools.partial(_enter, point))
    return found


def _enter(point: Any, registrar: Registrar) -> None:
    point.load()(registrar)
