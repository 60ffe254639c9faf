"""The shape of a fixed network."""

from typing import Annotated

from pydantic import Field

from stepstones.contracts.settings import PartSettings


class LayerSettings(PartSettings):
    layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = (4,)
    """The sizes of the hidden layers of a feed-forward tanh network."""
