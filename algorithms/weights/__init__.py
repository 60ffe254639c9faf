"""Genomes that are one vector of numbers, which `ga` and `cma_es` share. It is no plugin."""

from typing import Annotated

from pydantic import Field

from stepstones.contracts.settings import PartSettings, optional


class LayerSettings(PartSettings):
    """The shape of the network whose weights a genome holds."""

    layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = (4,)
    """The sizes of the hidden layers of a tanh network."""
    recurrent: bool = optional(False)
    """Give it a memory: each layer also reads its own values of the step before."""
