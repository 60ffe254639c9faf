"""Presents each kind of environment to the search. Their options are in `conf/env`."""

from stepstones.contracts import Registrar
from stepstones.tasks.foreign import GymSettings, PettingZooSettings
from stepstones.tasks.keepaway import KeepawaySettings
from stepstones.tasks.maze import MazeSettings


def register(registrar: Registrar) -> None:
    registrar.environment("maze", MazeSettings)
    registrar.environment("keepaway", KeepawaySettings)
    registrar.environment("gym", GymSettings)
    registrar.environment("pettingzoo", PettingZooSettings)
