"""MAP-Elites (Mouret & Clune 2015), on a pyribs archive."""

from stepstones.algorithms.map_elites.settings import GridSettings
from stepstones.registry import Registrar


def register(registrar: Registrar) -> None:
    registrar.map("grid", "stepstones.algorithms.map_elites.grid:GridMap", GridSettings)
