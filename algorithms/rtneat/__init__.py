"""Steady-state NEAT as in Lehman's Novelty Search C++ v1.0, after Stanley et al.'s rtNEAT."""

from typing import Any

from stepstones.algorithms.rtneat.settings import RtNeatSettings
from stepstones.contracts import Registrar


def _novelty(**settings: Any) -> dict[str, Any]:
    return {"scorer": {"novelty": settings, "hybrid": settings}}


_PRESETS = {
    **_novelty(metric="manhattan", counts_itself=True, adapt_threshold=True),
    "every_variant": {"survivors": 0},
    "environments": {
        "maze": {
            **_novelty(scaled=False, threshold=6.0, lowest_threshold=0.25),
            # That program writes the radar over the rear rangefinder, and leaves an input unset.
            "algorithm": {
                "rtneat": {"inputs": [0, 1, 2, 3, 4, 6, 7, 8, 9, None], "best_fitness": 300.0}
            },
        }
    },
}


def register(registrar: Registrar) -> None:
    registrar.algorithm("rtneat", f"{__name__}.algorithm:RtNeat", RtNeatSettings, presets=_PRESETS)
