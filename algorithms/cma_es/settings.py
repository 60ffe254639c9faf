"""CMA-ES's settings."""

from typing import Annotated

from pydantic import Field

from stepstones.contracts.settings import PartSettings


class CmaSettings(PartSettings):
    """`algorithm=cma_es`."""

    layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = (4,)
    """The sizes of the hidden layers of a feed-forward tanh network."""
    sigma: float = Field(default=0.5, gt=0, le=1000)
    """The step size at a start or restart."""
    emitters: int | None = Field(default=None, ge=1, le=1000)
    """Strategies that share the population. By default 1, or for CMA-MAE one per 50 genomes."""
