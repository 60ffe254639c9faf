"""A genetic algorithm over a fixed network, by iso+line variation (Vassiliades & Mouret 2018)."""

from pydantic import Field

from stepstones.algorithms.weights.settings import LayerSettings
from stepstones.contracts import Registrar


class GaSettings(LayerSettings):
    """`algorithm=ga`."""

    initial_sigma: float = Field(default=0.5, ge=0, le=1000)
    """The standard deviation of the first generation's weights."""
    iso_sigma: float = Field(default=0.1, ge=0, le=1000)
    """That of the noise on each of a child's weights."""
    line_sigma: float = Field(default=0.2, ge=0, le=1000)
    """That of its step toward a second parent, as a share of the way."""
    parent_share: float = Field(default=0.2, gt=0, le=1)
    """The share of a generation, the best by score, that breeds. A map's elites all do."""


def register(registrar: Registrar) -> None:
    registrar.algorithm("ga", f"{__name__}.algorithm:Ga", GaSettings)
