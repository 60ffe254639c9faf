"""MAP-Elites (Mouret & Clune 2015), on pyribs' archives."""

from pydantic import Field, field_validator

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, optional


class CellSettings(PartSettings):
    cells: int | tuple[int, ...] = 20
    """Cells along every axis, or a list with the number for each."""

    @field_validator("cells")
    @classmethod
    def _check(cls, cells: int | tuple[int, ...]) -> int | tuple[int, ...]:
        counts = (cells,) if isinstance(cells, int) else cells
        if not (counts and all(1 <= count <= 10_000 for count in counts)):
            raise ValueError(f"each axis may have 1 to 10,000 cells, not {cells}")
        return cells


class FixedCellSettings(PartSettings):
    """What the grid and the CVT map can do because their cells never move."""

    learning_rate: float = Field(default=1.0, gt=0, le=1)
    """Below 1, improvement is over CMA-MAE's slowly rising threshold, not over the elite."""
    front_size: int | None = optional(None, ge=1, le=1000)
    """Also keep a Pareto front of at most this many in each cell, and draw parents from those."""


class GridSettings(FixedCellSettings, CellSettings):
    """`variant.map.name=grid`."""


class CvtSettings(FixedCellSettings):
    """`variant.map.name=cvt`."""

    cells: int = Field(default=400, ge=1, le=10_000)
    """Cells in all."""


class UnstructuredSettings(PartSettings):
    """`variant.map.name=unstructured`."""

    spacing: float = Field(default=0.05, gt=0)
    """How far from every elite a behaviour must be to join them. Each axis is 1 long."""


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


def register(registrar: Registrar) -> None:
    for name, part, settings in (
        ("grid", "grid:GridMap", GridSettings),
        ("deep", "deep:DeepGrid", DeepSettings),
        ("cvt", "gridless:CvtMap", CvtSettings),
        ("unstructured", "gridless:UnstructuredMap", UnstructuredSettings),
    ):
        registrar.map(name, f"{__name__}.{part}", settings)
