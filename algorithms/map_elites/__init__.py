"""The maps of MAP-Elites (Mouret & Clune 2015): `grid`, `deep`, `cvt` and `unstructured`."""

from pydantic import Field, field_validator

from stepstones.contracts import Registrar
from stepstones.contracts.settings import PartSettings, optional


class CellSettings(PartSettings):
    """The setting that the two kinds of grid share."""

    cells: int | tuple[int, ...] = 20
    """The number of cells along every axis, or a list with one number for each axis."""

    @field_validator("cells")
    @classmethod
    def _check(cls, cells: int | tuple[int, ...]) -> int | tuple[int, ...]:
        counts = (cells,) if isinstance(cells, int) else cells
        if not (counts and all(1 <= count <= 10_000 for count in counts)):
            raise ValueError(f"each axis may have 1 to 10,000 cells, not {cells}")
        return cells


class FixedCellSettings(PartSettings):
    """The settings that `grid` and `cvt` share, which need cells that never move."""

    learning_rate: float = Field(default=1.0, gt=0, le=1)
    """How fast CMA-MAE's cell thresholds rise. At 1, improvement is measured from the elite."""
    front_size: int | None = optional(None, ge=1, le=1000)
    """Also keep a Pareto front of at most this many genomes in each cell, and breed from those."""


class GridSettings(FixedCellSettings, CellSettings):
    """The settings of `variant.map.name=grid`."""


class CvtSettings(FixedCellSettings):
    """The settings of `variant.map.name=cvt`."""

    cells: int = Field(default=400, ge=1, le=10_000)
    """The total number of cells."""


class UnstructuredSettings(PartSettings):
    """The settings of `variant.map.name=unstructured`."""

    spacing: float = Field(default=0.05, gt=0)
    """How far a behaviour must be from every elite to start a new cell. Each axis has length 1."""


class DeepSettings(CellSettings):
    """The settings of `variant.map.name=deep`."""

    depth: int = Field(default=4, ge=1, le=100)
    """The most candidates that a cell keeps, its elite included."""
    retest_share: float = Field(default=0.1, ge=0, lt=1)
    """The largest share of a generation that is spent on evaluating candidates again."""
    reserves: int = Field(default=3, ge=0)
    """A cell's candidates are re-tested only if it is full, or has this many beside its elite."""
    caution: float = Field(default=0.5, ge=0, le=100)
    """Rank each candidate as if this many more evaluations had given the map's worst objective."""
    tournament: int = Field(default=8, ge=1, le=100)
    """The number of elites, drawn uniformly, in the tournament that chooses each parent."""
    greed: float = Field(default=2.0, ge=0, le=10)
    """Tournaments rank by cautious objective to this power, divided by 1 + visits to the cell."""


def register(registrar: Registrar) -> None:
    for name, part, settings in (
        ("grid", "grid:GridMap", GridSettings),
        ("deep", "deep:DeepGrid", DeepSettings),
        ("cvt", "gridless:CvtMap", CvtSettings),
        ("unstructured", "gridless:UnstructuredMap", UnstructuredSettings),
    ):
        registrar.map(name, f"{__name__}.{part}", settings)
