"""NEAT (Stanley & Miikkulainen 2002), on neat-python."""

from stepstones.algorithms.neat.settings import NeatSettings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    registrar.algorithm("neat", "stepstones.algorithms.neat.algorithm:Neat", NeatSettings)
