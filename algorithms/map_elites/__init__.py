"""MAP-Elites (Mouret & Clune 2015), on pyribs' archives."""

from stepstones.algorithms.map_elites import settings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    for name, part, own in (
        ("grid", "grid:GridMap", settings.GridSettings),
        ("deep", "deep:DeepGrid", settings.DeepSettings),
        ("cvt", "gridless:CvtMap", settings.CvtSettings),
        ("unstructured", "gridless:UnstructuredMap", settings.UnstructuredSettings),
    ):
        registrar.map(name, f"{__name__}.{part}", own)
