"""NEAT (Stanley & Miikkulainen 2002), on neat-python."""

from typing import Literal

from stepstones.algorithms.breeding import BreedingSettings
from stepstones.contracts import Registrar


class NeatSettings(BreedingSettings):
    """The settings of `algorithm=neat`."""

    activation: Literal["sigmoid", "tanh", "relu", "identity"] = "tanh"
    """The activation function of every node, as neat-python defines it."""
    recurrent: bool = False
    """Allow links to form loops. A signal then crosses one link in each time step."""
    self_loops: bool = False
    """Start a recurrent network with a link from each node to itself."""


def register(registrar: Registrar) -> None:
    registrar.algorithm("neat", "stepstones.algorithms.neat.algorithm:Neat", NeatSettings)
