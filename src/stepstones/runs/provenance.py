"""What a run is made of: its registered parts, their packages' versions, and their code."""

import contextlib
import functools
import platform
from importlib.metadata import PackageNotFoundError, version

from stepstones.config.run_settings import RunSettings
from stepstones.contracts.registrar import VARIANT_PARTS, Entry
from stepstones.registry import THIS_PROCESS, registry
from stepstones.runs.fingerprint import Mark, fingerprint
from stepstones.search.workers import Setup

_LIBRARIES = ("stepstones", "numpy", "scipy", "numba", "gymnasium", "neat-python", "ribs")


def entries_of(settings: RunSettings) -> list[Entry]:
    """The registered things that a run's settings name."""
    parts = {kind: getattr(settings.variant, kind) for kind in VARIANT_PARTS}
    names = [(kind, part.name) for kind, part in parts.items() if part is not None]
    names += [("algorithm", settings.algorithm.name), ("variant", settings.variant.name)]
    names += [("environment", settings.env.kind), ("env", settings.env.option())]
    names += [("callback", name) for name in settings.callbacks if isinstance(name, str)]
    entries = registry().entries
    return [entries[kind][name] for kind, name in names if name in entries[kind]]


def setups_for(settings: RunSettings) -> list[Setup]:
    """What another process must call before it can play the run's episodes or step its search."""
    own = [entry for entry in entries_of(settings) if entry.package == THIS_PROCESS]
    for_env = settings.env.process_setup()
    return [functools.partial(put_entries, own), *([for_env] if for_env else [])]


def put_entries(entries: list[Entry]) -> None:
    registry().put(entries)


def to_register(settings: RunSettings) -> list[str]:
    """What a script defined, and another process must register to play or extend the run."""
    own = [entry for entry in entries_of(settings) if entry.package == THIS_PROCESS]
    return [f"{each.kind} {each.name}" for each in own if each.target and each.kind != "callback"]


def versions(settings: RunSettings) -> dict[str, str]:
    """Of Python, of the libraries that results depend on, and of each plugin in use."""
    packages = [*_LIBRARIES, *(entry.package for entry in entries_of(settings))]
    found = {package: _version(package) for package in packages}
    return {"python": platform.python_version()} | {k: v for k, v in found.items() if v}


def code_marks(settings: RunSettings) -> dict[str, Mark]:
    """The fingerprint of a run's environment and parts. It is empty if all are ours."""
    entries = [entry for entry in entries_of(settings) if entry.target and entry.kind != "callback"]
    classes = [entry.load() for entry in entries if entry.kind != "env"]
    return fingerprint([*classes, *settings.env.code()])


@functools.cache
def _version(package: str) -> str | None:
    with contextlib.suppress(PackageNotFoundError):
        return version(package)
    return None
