"""A genetic algorithm that searches a fixed network's weights or a plain vector.

Its default variation operator is Iso+LineDD (Vassiliades & Mouret 2018).
"""

from typing import Literal, Self

from pydantic import Field, model_validator

from stepstones.algorithms.weights import LayerSettings
from stepstones.contracts import Registrar
from stepstones.contracts.settings import optional


class GaSettings(LayerSettings):
    """The settings of `algorithm=ga`."""

    variation: Literal["iso_line", "sbx"] = optional("iso_line")
    """`iso_line` adds noise and a step towards a second parent; `sbx` is NSGA-II's variation."""
    initial_sigma: float = Field(default=0.5, ge=0, le=1000)
    """The standard deviation of each entry of a genome in the first generation."""
    iso_sigma: float = Field(default=0.1, ge=0, le=1000)
    """For `iso_line`: the standard deviation of the noise added to each entry of a child."""
    line_sigma: float = Field(default=0.2, ge=0, le=1000)
    """For `iso_line`: the standard deviation of the step, as a share of the gap between parents."""
    parent_share: float = Field(default=0.2, gt=0, le=1)
    """The share of a generation, best first, that may become parents. Elites always may."""
    crossover_eta: float = optional(15.0, ge=0, le=1000)
    """For `sbx`: the distribution index of crossover. Higher keeps a child nearer to a parent."""
    mutation_eta: float = optional(20.0, ge=0, le=1000)
    """For `sbx`: the distribution index of polynomial mutation. Higher gives smaller mutations."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        unused = {"sbx": ("iso_sigma", "line_sigma"), "iso_line": ("crossover_eta", "mutation_eta")}
        for name in (name for name in unused[self.variation] if not self.is_default(name)):
            raise ValueError(f"{name} has no effect when variation is {self.variation}")
        return self

    def is_default(self, name: str) -> bool:
        """Return True if the setting `name` has this class's default value."""
        return bool(getattr(self, name) == type(self).model_fields[name].default)


def register(registrar: Registrar) -> None:
    registrar.algorithm("ga", f"{__name__}.algorithm:Ga", GaSettings)
