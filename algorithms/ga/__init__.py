"""A genetic algorithm over a fixed network, by iso+line variation (Vassiliades & Mouret 2018)."""

from stepstones.algorithms.ga.settings import GaSettings
from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    registrar.algorithm("ga", f"{__name__}.algorithm:Ga", GaSettings)
