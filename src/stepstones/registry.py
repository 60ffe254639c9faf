"""The registry, which finds parts by name. All entries, ours too, come from entry points."""

import functools
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from typing import Any

from stepstones.contracts.registrar import KINDS, Entry
from stepstones.contracts.registrar import Registrar as Registrar
from stepstones.errors import UserError, unknown

ENTRY_POINT_GROUP = "stepstones.plugins"
OURS = "stepstones"
THIS_PROCESS = "(this process)"  # The package of entries that a script or a notebook registers.
# Names of ours that an earlier release did not use. If a plugin or a script registers one of them,
# its entry replaces ours, so that it keeps working.
YIELDING = frozenset(
    {"arm", "league", "mome", "nsga2", "pareto_ns", "simulation", "sphere", "vector"}
    | {"os_as_coded", "ns_as_coded", "ons_as_coded", "novelty_as_coded", "map_as_coded"}
    | {"me_os_as_coded", "me_ns_as_coded", "me_ons_as_coded", "keepaway_as_coded"}
    | {"keepaway_variants", "keepaway_variants_5v4", "keepaway_variants_6v5"}
    | {"keepaway_descriptors", "keepaway_long"}
    | {"maze_deception_redrawn", "maze_generalisation_rtneat"}
    | {"maze_transfer_controls", "maze_transfer_medium"}
)


class Registry:
    """A table of registered parts, envs, variants, callbacks and studies.

    Attributes:
        entries: The entries by kind, and then by name.
        problems: A message for each plugin that failed to load, and for each clash of names.
    """

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self.problems: list[str] = []

    def add(self, plugin: str, package: str, register: Callable[[Registrar], None]) -> None:
        """Call a plugin's entry point and add its entries. If it fails, add only to `problems`."""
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
        """Add a script's entries, which replace any of the same kind and name.

        Raises:
            UserError: if an entry breaks its contract, or has a name of ours that is not in
                `YIELDING`. No entry is added then.
        """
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
        """Return the entries that `group=NAME` may choose, by name.

        The options of `env` include each kind of environment that no registered env uses.
        """
        options = dict(self.entries.get(group, {}))
        if group == "env":
            used = {entry.config.get("kind") for entry in options.values()}
            options = {
                k: e for k, e in self.entries["environment"].items() if k not in used
            } | options
        return options

    def of_this_process(self) -> list[Entry]:
        """Return the entries that a script registered, which other processes do not have."""
        every = (entry for by_name in self.entries.values() for entry in by_name.values())
        return [entry for entry in every if entry.package == THIS_PROCESS]

    def find(self, kind: str, name: Any) -> Entry:
        """Return the entry of this kind and name, or raise a UserError that lists the names."""
        if not isinstance(name, str) or name not in self.entries[kind]:
            raise UserError("\n".join([unknown(kind, name, self.entries[kind]), *self.problems]))
        return self.entries[kind][name]

    def require_stored(self, kind: str, name: Any) -> Entry:
        """Return the entry that a stored run names. The UserError says how to register it."""
        try:
            return self.find(kind, name)
        except UserError as error:
            raise UserError(
                f"{error} The run needs the plugin that has it or, if a script defined it, "
                f"stepstones.register(lambda registrar: registrar.{kind}({name!r}, ...))"
            ) from None


@functools.cache
def registry() -> Registry:
    """Return this process's registry. It loads our plugins first, then others by package name."""
    found = Registry()
    points = [(p.dist.name if p.dist else "?", p) for p in entry_points(group=ENTRY_POINT_GROUP)]
    for package, point in sorted(points, key=lambda pair: (pair[0] != OURS, pair[0])):
        found.add(point.name, package, functools.partial(_call_entry_point, point))
    return found


def _call_entry_point(point: Any, registrar: Registrar) -> None:
    point.load()(registrar)
