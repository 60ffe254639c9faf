"""A grid of elites."""

import math
from typing import Any, TypeVar

from stepstones.algorithms.map_elites.archives import ArchiveMap, BestOfEachCell
from stepstones.algorithms.map_elites.cells import CellArchive
from stepstones.algorithms.map_elites.settings import CellSettings, GridSettings
from stepstones.contracts import Context, Encoding

MAX_CELLS = 10_000_000
_MOST_AXES = 32  # NumPy indexes no more.

Own = TypeVar("Own", bound=CellSettings)


def _shape(cells: int | tuple[int, ...], axes: int) -> tuple[int, ...]:
    return (cells,) * axes if isinstance(cells, int) else cells


class Grid(ArchiveMap[Own]):
    """Equal cells over the scaled behaviours."""

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        axes, cells = list(self.task.axes), settings.model_dump(mode="json")["cells"]
        self.shape: tuple[int, ...] = _shape(settings.cells, len(axes))
        if len(self.shape) != len(axes):
            raise ValueError(
                f"variant.map.cells={cells} must be one number, or one for each of the "
                f"{len(axes)} axes: {', '.join(axes[:_MOST_AXES])}"
            )
        if not self.can_hold(settings, len(axes)):
            raise ValueError(
                f"variant.map.cells={cells} on {len(axes)} axes makes more than {MAX_CELLS:,} "
                "cells. variant.map.name=cvt takes any number of axes"
            )

    @classmethod
    def can_hold(cls, settings: Own, axes: int) -> bool:
        return axes <= _MOST_AXES and math.prod(_shape(settings.cells, axes)) <= MAX_CELLS

    def new_archive(self) -> Any:
        return CellArchive(self.shape)


class GridMap(Grid[GridSettings], BestOfEachCell[GridSettings]):
    """`variant.map.name=grid`."""
