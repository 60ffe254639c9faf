"""An `Environment` subclass for each kind of task, through which the search plays that task.

The names that `env=` accepts, such as `maze_hard`, are the files in `conf/env`.
"""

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
    """Register each value of `env.kind` with its settings class. This is the entry point."""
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
