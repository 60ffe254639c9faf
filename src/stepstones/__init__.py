"""Neuroevolution studies on a laptop.

Importing this registers the environments. Everything else loads when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepstones import _released
from stepstones import envs as envs

if TYPE_CHECKING:
    from stepstones.api import run as run
    from stepstones.contracts import Algorithm as Algorithm
    from stepstones.contracts import Context as Context
    from stepstones.contracts import EliteMap as EliteMap
    from stepstones.contracts import Policy as Policy
    from stepstones.contracts import Scorer as Scorer
    from stepstones.contracts.batch import Batch as Batch
    from stepstones.contracts.settings import PartSettings as PartSettings
    from stepstones.registry import Registrar as Registrar
    from stepstones.runs.champion import load_policy as load_policy
    from stepstones.runs.stored import Run as Run
    from stepstones.runs.stored import load as load
    from stepstones.runs.stored import results as results

__version__ = "0.1.0"

_released.install()

_MODULES = {
    "Algorithm": "contracts",
    "Batch": "contracts.batch",
    "Context": "contracts",
    "EliteMap": "contracts",
    "PartSettings": "contracts.settings",
    "Policy": "contracts",
    "Registrar": "registry",
    "Run": "runs.stored",
    "Scorer": "contracts",
    "load": "runs.stored",
    "load_policy": "runs.champion",
    "results": "runs.stored",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module("stepstones.testing")
    if name not in _MODULES:
        raise AttributeError(f"module 'stepstones' has no attribute {name!r}")
    return getattr(import_module(f"stepstones.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*_MODULES, "envs", "testing"]
