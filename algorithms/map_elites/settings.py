"""The settings of the maps."""

from pydantic import Field

from stepstones.contracts.settings import PartSettings


class CellSettings(PartSettings):
    cells: int = Field(default=20, ge=1, le=10_000)
    """Cells along each axis."""


class GridSettings(CellSettings):
    """`variant.map.name=grid`."""

    learning_rate: float = Field(default=1.0, gt=0, le=1)
    """Below 1, improvement is over CMA-MAE's slowly rising threshold, not over the elite."""


class DeepSettings(CellSettings):
    """`variant.map.name=deep`."""

    depth: int = Field(default=4, ge=1, le=100)
    """Candidates in a cell."""
    retest_share: float = Field(default=0.1, ge=0, lt=1)
    """The most of each generation that goes to evaluating candidates again."""
    reserves: int = Field(default=3, ge=0)
    """A cell is evaluated again once it is full, or has this many candidates beside its elite."""
    caution: float = Field(default=0.5, ge=0, le=100)
    """Candidates rank as if they had this many more evaluations, with the map's worst result."""
    tournament: int = Field(default=8, ge=1, le=100)
    """A parent is the winner among this many elites, drawn evenly."""
    greed: float = Field(default=2.0, ge=0, le=10)
    """The winner has the most objective, to this power, per genome to reach its cell."""
