"""All that a plugin implements or is handed."""

from stepstones.contracts.parts import (
    Algorithm,
    Context,
    Diagram,
    EliteMap,
    Floats,
    Own,
    Part,
    Policy,
    Scorer,
    State,
)

__all__ = [
    "Algorithm",
    "Context",
    "Diagram",
    "EliteMap",
    "Floats",
    "Own",
    "Part",
    "Policy",
    "Scorer",
    "State",
]
