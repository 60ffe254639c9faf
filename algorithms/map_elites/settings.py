"""The settings of the maps."""

from pydantic import Field

from stepstones.settings import PartSettings


class CellSettings(PartSettings):
    cells: int = Field(default=20, ge=1, le=10_000)
    """Cells along each axis."""


class GridSettings(CellSettings):
    """`variant.map.name=grid`."""

    learning_rate: float = Field(default=1.0, gt=0, le=1)
    """Below 1, improvement is over CMA-MAE's slowly rising threshold, not over the elite."""
