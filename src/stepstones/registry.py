"""Finds environments, algorithms, scorers, maps and variants by name."""

import functools
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

from stepstones.contracts.settings import PartSettings, Settings
from stepstones.errors import unknown

ENTRY_POINT_GROUP = "stepstones.plugins"
KINDS = ("environment", "algorithm", "scorer", "map", "variant")


@dataclass(frozen=True)
class Entry:
    """One registered thing."""

    package: str
    target: Any  # A class or "module:Class"; for a variant, its config.
    settings: type[Settings] = PartSettings
    presets: Mapping[str, Any] = field(default_factory=dict)

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            message = f"{self.target}, of the package {self.package}, failed to import: {error!r}"
            raise ValueError(message) from error


class Registrar:
    """What a plugin's entry point is called with.

    A part is given as its class or, to keep `stepstones --help` quick, as "module:Class".
    """

    def __init__(self, package: str) -> None:
        self.package = package
        self.entries: dict[tuple[str, str], Entry] = {}

    def algorithm(
        self,
        name: str,
        part: type | str,
        settings: type[PartSettings] = PartSettings,
        *,
        presets: Mapping[str, Any] | None = None,
    ) -> None:
        """Add `algorithm=name`. `presets` are defaults for other parts: see `resolve`."""
        self.entries["algorithm", name] = Entry(self.package, part, settings, presets or {})

    def scorer(
        self, name: str, part: type | str, settings: type[PartSettings] = PartSettings
    ) -> None:
        """Add `variant.scorer.name=name`."""
        self.entries["scorer", name] = Entry(self.package, part, settings)

    def map(self, name: str, part: type | str, settings: type[PartSettings] = PartSettings) -> None:
        """Add `variant.map.name=name`."""
        self.entries["map", name] = Entry(self.package, part, settings)

    def variant(self, name: str, **config: Any) -> None:
        """Add `variant=name`, with the keys of a variant's config file."""
        self.entries["variant", name] = Entry(self.package, config)

    def environment(self, kind: str, settings: type[Settings]) -> None:
        """Add `env.kind=kind`, given as a subclass of `stepstones.tasks.base.EnvSettings`."""
        self.entries["environment", kind] = Entry(self.package, settings, settings)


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
            if first is not entry:
                self.problems.append(
                    f"plugin {plugin} of {package} registers the {kind} {name!r}, which "
                    f"{first.package} already has; the one of {first.package} is used"
                )

    def find(self, kind: str, name: Any) -> Entry:
        if not isinstance(name, str) or name not in self.entries[kind]:
            raise ValueError("\n".join([unknown(kind, name, self.entries[kind]), *self.problems]))
        return self.entries[kind][name]


@functools.cache
def registry() -> Registry:
    """This process's registry: our own parts first, then other packages' by name."""
    from stepstones import builtin

    found = Registry()
    found.add("builtin", "stepstones", builtin.register)
    points = [(p.dist.name if p.dist else "?", p) for p in entry_points(group=ENTRY_POINT_GROUP)]
    for package, point in sorted(points, key=lambda pair: (pair[0] != "stepstones", pair[0])):
        found.add(point.name, package, functools.partial(_enter, point))
    return found


def _enter(point: Any, registrar: Registrar) -> None:
    point.load()(registrar)
