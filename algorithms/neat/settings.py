"""NEAT's settings."""

from typing import Literal

from stepstones.algorithms.breeding.settings import BreedingSettings


class NeatSettings(BreedingSettings):
    """`algorithm=neat`."""

    activation: Literal["sigmoid", "tanh", "relu", "identity"] = "tanh"
    """Of every node, as neat-python defines it."""
    recurrent: bool = False
    """Allow loops. A signal then crosses one link a step."""
    self_loops: bool = False
    """Start a recurrent network with a link from each node to itself."""
