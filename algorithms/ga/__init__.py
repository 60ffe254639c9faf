"""A genetic algorithm over a fixed network or a plain vector.

Its default variation is iso+line (Vassiliades & Mouret 2018).
"""

from typing import Literal, Self

from pydantic import Field, model_validator

from stepstones.algorithms.weights import LayerSettings
from stepstones.contracts import Registrar
from stepstones.contracts.settings import optional


class GaSettings(LayerSettings):
    """`algorithm=ga`."""

    variation: Literal["iso_line", "sbx"] = optional("iso_line")
    """Noise and a step along a line; or simulated binary crossover and polynomial mutation."""
    initial_sigma: float = Field(default=0.5, ge=0, le=1000)
    """The standard deviation of the first generation's numbers."""
    iso_sigma: float = Field(default=0.1, ge=0, le=1000)
    """That of the noise on each of a child's numbers."""
    line_sigma: float = Field(default=0.2, ge=0, le=1000)
    """That of its step toward a second parent, as a share of the way."""
    parent_share: float = Field(default=0.2, gt=0, le=1)
    """The share of a generation, the best by score, that breeds. A map's elites all do."""
    crossover_eta: float = optional(15.0, ge=0, le=1000)
    """For `sbx`: the higher it is, the nearer a child's entry lands to a parent's."""
    mutation_eta: float = optional(20.0, ge=0, le=1000)
    """For `sbx`: the higher it is, the smaller a mutation."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        unused = {"sbx": ("iso_sigma", "line_sigma"), "iso_line": ("crossover_eta", "mutation_eta")}
        for name in (name for name in unused[self.variation] if not self.is_default(name)):
            raise ValueError(f"{name} has no effect when variation is {self.variation}")
        return self

    def is_default(self, name: str) -> bool:
        return bool(getattr(self, name) == type(self).model_fields[name].default)


def register(registrar: Registrar) -> None:
    registrar.algorithm("ga", f"{__name__}.algorithm:Ga", GaSettings)
