"""Presents each kind of environment to the search. Their options are in `conf/env`."""

from stepstones.contracts import Registrar
from stepstones.tasks.envpool import EnvPoolSettings
from stepstones.tasks.gym import GymSettings, PettingZooSettings
from stepstones.tasks.keepaway import KeepawaySettings
from stepstones.tasks.keepaway_team import KeepawayTeamSettings
from stepstones.tasks.maze import MazeSettings
from stepstones.tasks.problem import ProblemSettings
from stepstones.tasks.simulation.settings import SimulationSettings
from stepstones.tasks.vectors import ArmSettings, SphereSettings, VectorSettings


def register(registrar: Registrar) -> None:
    registrar.environment("maze", MazeSettings)
    registrar.environment("keepaway", KeepawaySettings)
    registrar.environment("keepaway_team", KeepawayTeamSettings)
    registrar.environment("gym", GymSettings)
    registrar.environment("pettingzoo", PettingZooSettings)
    registrar.environment("envpool", EnvPoolSettings)
    registrar.environment("problem", ProblemSettings)
    registrar.environment("vector", VectorSettings)
    registrar.environment("sphere", SphereSettings)
    registrar.environment("arm", ArmSettings)
    registrar.environment("simulation", SimulationSettings)
