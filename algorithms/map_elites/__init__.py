"""MAP-Elites (Mouret & Clune 2015), on a pyribs archive."""

from stepstones.algorithms.map_elites.settings import DeepSettings, GridSettings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    registrar.map("grid", "stepstones.algorithms.map_elites.grid:GridMap", GridSettings)
    registrar.map("deep", "stepstones.algorithms.map_elites.deep:DeepGrid", DeepSettings)
