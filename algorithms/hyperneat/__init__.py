"""HyperNEAT (Stanley, D'Ambrosio & Gauci 2009).

NEAT evolves a CPPN: a small network that computes the weight of a link from the coordinates of its
two nodes. The nodes and their coordinates are the *substrate*, which is the network that acts.
"""

from typing import Annotated, Literal

from pydantic import Field

from stepstones.algorithms.breeding import BreedingSettings
from stepstones.contracts import Registrar

Coordinate = Annotated[float, Field(ge=-1, le=1)]


class HyperNeatSettings(BreedingSettings):
    """The settings of `algorithm=hyperneat`. Those that it shares with NEAT apply to the CPPN."""

    hidden: int = Field(default=2, ge=0, le=1000)
    """The number of Gaussian hidden nodes in a CPPN of the first generation."""
    substrate: Literal["auto", "bev", "layered"] = "auto"
    """`bev` (bird's-eye view) or `layered`. `auto` is `bev` if offered and no layers are set."""
    layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = ()
    """The sizes of a layered substrate's hidden layers."""
    coordinates: tuple[tuple[tuple[Coordinate, Coordinate], ...], ...] | None = None
    """The (x, y) of a layered substrate's nodes, by layer, inputs first. By default, even rows."""
    link_threshold: float = Field(default=0.2, ge=0, lt=1)
    """A CPPN output whose absolute value is at most this gives no link."""
    substrate_weight: float = Field(default=5.0, gt=0, le=1000)
    """The weight of a link for which the CPPN's output is 1."""


def register(registrar: Registrar) -> None:
    part = "stepstones.algorithms.hyperneat.algorithm:HyperNeat"
    registrar.algorithm("hyperneat", part, HyperNeatSettings)
