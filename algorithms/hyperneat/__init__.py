"""HyperNEAT (Stanley, D'Ambrosio & Gauci 2009): NEAT breeds a CPPN that paints a network."""

from typing import Annotated, Literal

from pydantic import Field

from stepstones.algorithms.breeding import BreedingSettings
from stepstones.contracts import Registrar

Coordinate = Annotated[float, Field(ge=-1, le=1)]


class HyperNeatSettings(BreedingSettings):
    """`algorithm=hyperneat`. The settings that it shares with NEAT apply to the CPPN."""

    hidden: int = Field(default=2, ge=0, le=1000)
    """Gaussian hidden nodes that a CPPN starts with."""
    substrate: Literal["auto", "bev", "layered"] = "auto"
    """By default the bird's-eye view where the environment offers one, else layered."""
    layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = ()
    """The sizes of a layered substrate's hidden layers."""
    coordinates: tuple[tuple[tuple[Coordinate, Coordinate], ...], ...] | None = None
    """Its nodes' (x, y), layer by layer from inputs to outputs. By default, evenly spaced rows."""
    link_threshold: float = Field(default=0.2, ge=0, lt=1)
    """A CPPN output within ± this gives no link."""
    substrate_weight: float = Field(default=5.0, gt=0, le=1000)
    """The weight that a CPPN output of 1 gives."""


def register(registrar: Registrar) -> None:
    part = "stepstones.algorithms.hyperneat.algorithm:HyperNeat"
    registrar.algorithm("hyperneat", part, HyperNeatSettings)
