"""Genomes that are one vector of numbers, shared by the `ga` and `cma_es` plugins."""

from typing import Annotated

from pydantic import Field

from stepstones.contracts.settings import PartSettings, optional


class LayerSettings(PartSettings):
    """The settings for the shape of a fixed network, whose weights are the genome."""

    layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = (4,)
    """The sizes of the network's hidden layers. Every node uses tanh."""
    recurrent: bool = optional(False)
    """Give the network a memory: each layer also reads its own values from the previous step."""
