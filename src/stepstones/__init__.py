"""Neuroevolution studies on a laptop.

Importing this package registers its environments with Gymnasium and PettingZoo. Every other name
is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepstones import _released, envs

if TYPE_CHECKING:
    from stepstones import testing
    from stepstones.analysis.results import generations, results
    from stepstones.api import report, run, start, study, sweep
    from stepstones.config.objects import register
    from stepstones.contracts import (
        ActionFeatures,
        Algorithm,
        Axis,
        Batch,
        Context,
        Descriptor,
        Diagram,
        EliteMap,
        Encoding,
        Environment,
        Evaluator,
        Interface,
        PartSettings,
        Policy,
        Portable,
        Registrar,
        Runner,
        Scorer,
        Task,
        View,
    )
    from stepstones.contracts.player import Player
    from stepstones.envs.compiled.controller import Played
    from stepstones.errors import UserError
    from stepstones.networks.mlp import MlpPolicy
    from stepstones.runs.champion import load_policy
    from stepstones.runs.execution import Search
    from stepstones.runs.export import export
    from stepstones.runs.stored import Run, load
    from stepstones.studies.base import Protocol, Study
    from stepstones.tasks.problem import Problem
    from stepstones.tasks.simulation.definition import Simulation
    from stepstones.tasks.vectors import VectorProblem

__version__ = "0.2.0"

__all__ = [
    "ActionFeatures",
    "Algorithm",
    "Axis",
    "Batch",
    "Context",
    "Descriptor",
    "Diagram",
    "EliteMap",
    "Encoding",
    "Environment",
    "Evaluator",
    "Interface",
    "MlpPolicy",
    "PartSettings",
    "Played",
    "Player",
    "Policy",
    "Portable",
    "Problem",
    "Protocol",
    "Registrar",
    "Run",
    "Runner",
    "Scorer",
    "Search",
    "Simulation",
    "Study",
    "Task",
    "UserError",
    "VectorProblem",
    "View",
    "envs",
    "export",
    "generations",
    "load",
    "load_policy",
    "register",
    "report",
    "results",
    "run",
    "start",
    "study",
    "sweep",
    "testing",
]

# The module that defines each public name. Names not listed here are in `contracts`.
_MODULES = {
    **dict.fromkeys(("report", "run", "start", "study", "sweep"), "api"),
    **dict.fromkeys(("Protocol", "Study"), "studies.base"),
    **dict.fromkeys(("Run", "load"), "runs.stored"),
    **dict.fromkeys(("generations", "results"), "analysis.results"),
    "export": "runs.export",
    "MlpPolicy": "networks.mlp",
    "Played": "envs.compiled.controller",
    "Player": "contracts.player",
    "Problem": "tasks.problem",
    "Search": "runs.execution",
    "Simulation": "tasks.simulation.definition",
    "UserError": "errors",
    "VectorProblem": "tasks.vectors",
    "load_policy": "runs.champion",
    "register": "config.objects",
}

_released.install()


def __getattr__(name: str) -> Any:
    if name == "testing" or f"stepstones.{name}" in _released.MOVED:
        return import_module(f"stepstones.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'stepstones' has no attribute {name!r}")
    return getattr(import_module(f"stepstones.{_MODULES.get(name, 'contracts')}"), name)


def __dir__() -> list[str]:
    return __all__
