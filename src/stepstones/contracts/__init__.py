"""The base classes that a plugin extends, and the types that it is handed.

The main ones are also available from `stepstones` itself.
"""

from stepstones.contracts.algorithm import Algorithm
from stepstones.contracts.batch import NO_PARENT, Batch, Floats, Ids
from stepstones.contracts.descriptor import Descriptor
from stepstones.contracts.elite_map import EliteMap
from stepstones.contracts.encoding import Diagram, Encoding
from stepstones.contracts.environment import Environment, View
from stepstones.contracts.evaluator import Evaluator
from stepstones.contracts.interface import ActionFeatures, Interface
from stepstones.contracts.part import Context, Own, Part, State
from stepstones.contracts.policy import Policy
from stepstones.contracts.portable import Portable
from stepstones.contracts.registrar import Registrar
from stepstones.contracts.runner import Runner
from stepstones.contracts.scorer import Scorer
from stepstones.contracts.settings import PartSettings
from stepstones.contracts.task import Axis, Task
from stepstones.contracts.variant import Variant

__all__ = [
    "NO_PARENT",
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
    "Floats",
    "Ids",
    "Interface",
    "Own",
    "Part",
    "PartSettings",
    "Policy",
    "Portable",
    "Registrar",
    "Runner",
    "Scorer",
    "State",
    "Task",
    "Variant",
    "View",
]
