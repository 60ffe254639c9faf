"""Describes where a run's code comes from: registered parts, package versions and digests."""

import contextlib
import functools
import platform
from importlib.metadata import PackageNotFoundError, version

from llvmlite.binding import get_host_cpu_name

from stepstones.config.run_settings import RunSettings
from stepstones.contracts.registrar import Entry
from stepstones.registry import OURS, THIS_PROCESS, registry
from stepstones.runs.fingerprint import CodeDigest, fingerprint
from stepstones.search.evaluators.worker import Setup

_LIBRARIES = ("stepstones", "numpy", "scipy", "numba", "gymnasium", "neat-python", "ribs")


def setups_for(settings: RunSettings) -> list[Setup]:
    """Return the functions that another process must call before it can work on this run."""
    entries = [entry for entry in settings.entries if entry.package == THIS_PROCESS]
    setups = [functools.partial(put_entries, entries), settings.env.process_setup()]
    return [setup for setup in setups if setup]


def plays_foreign_code(settings: RunSettings) -> bool:
    """Return True if a run's episodes depend on code outside stepstones, and so need probes."""
    players = (e for e in settings.entries if e.kind in ("algorithm", "environment", "env"))
    has_plugin = any(entry.target and entry.package != OURS for entry in players)
    return has_plugin or settings.env.steps_in_python or bool(settings.env.code())


@functools.cache
def processor() -> str:
    """Return this machine's processor model, on which floating-point rounding can depend."""
    return f"{platform.machine()} {get_host_cpu_name()}"


def put_entries(entries: list[Entry]) -> None:
    """Add entries to this process's registry. A worker calls this to learn a script's parts."""
    registry().put(entries)


def to_register(settings: RunSettings) -> list[str]:
    """Return the parts that a script defined, each as "kind name".

    Another process must register these before it can play or extend the run.
    """
    entries = [entry for entry in settings.entries if entry.package == THIS_PROCESS]
    return [f"{e.kind} {e.name}" for e in entries if e.target and e.kind != "callback"]


def versions(settings: RunSettings) -> dict[str, str]:
    """Return the versions of Python, of the libraries that affect results, and of used plugins."""
    packages = [*_LIBRARIES, *(entry.package for entry in settings.entries)]
    found = {package: _version(package) for package in packages}
    return {"python": platform.python_version()} | {k: v for k, v in found.items() if v}


def code_digests(settings: RunSettings) -> dict[str, CodeDigest]:
    """Return the fingerprint of a run's environment and parts. It is empty if all are built in."""
    entries = [entry for entry in settings.entries if entry.target and entry.kind != "callback"]
    classes = [entry.load() for entry in entries if entry.kind != "env"]
    return fingerprint([*classes, *settings.env.code()])


@functools.cache
def _version(package: str) -> str | None:
    with contextlib.suppress(PackageNotFoundError):
        return version(package)
    return None
