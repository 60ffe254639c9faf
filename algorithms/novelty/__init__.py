"""Novelty search (Lehman & Stanley 2011), alone or mixed with the objective."""

from stepstones.algorithms.novelty.settings import HybridSettings, NoveltySettings
from stepstones.registry import Registrar

_MODULE = "stepstones.algorithms.novelty.scorers"


def register(registrar: Registrar) -> None:
    registrar.scorer("novelty", f"{_MODULE}:Novelty", NoveltySettings)
    registrar.scorer("hybrid", f"{_MODULE}:Hybrid", HybridSettings)
