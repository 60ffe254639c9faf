"""HyperNEAT (Stanley, D'Ambrosio & Gauci 2009): NEAT breeds a CPPN that paints a network."""

from stepstones.algorithms.hyperneat.settings import HyperNeatSettings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    part = "stepstones.algorithms.hyperneat.algorithm:HyperNeat"
    registrar.algorithm("hyperneat", part, HyperNeatSettings)
