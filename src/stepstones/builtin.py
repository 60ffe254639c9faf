"""What needs no plugin: the kinds of environment, two trivial scorers, and our variants' names."""

from importlib.resources import files

from stepstones.contracts import Floats, Scorer
from stepstones.contracts.batch import Batch
from stepstones.contracts.settings import PartSettings
from stepstones.registry import Registrar
from stepstones.tasks.foreign import GymSettings, PettingZooSettings
from stepstones.tasks.keepaway import KeepawaySettings
from stepstones.tasks.maze import MazeSettings


class ObjectiveScorer(Scorer[PartSettings]):
    """The score is the objective."""

    def score(self, batch: Batch) -> Floats:
        return batch.objectives


class RandomScorer(Scorer[PartSettings]):
    """The score is uniform noise: the control for any other."""

    def score(self, batch: Batch) -> Floats:
        return self.rng.random(len(batch))


def register(registrar: Registrar) -> None:
    registrar.environment("maze", MazeSettings)
    registrar.environment("keepaway", KeepawaySettings)
    registrar.environment("gym", GymSettings)
    registrar.environment("pettingzoo", PettingZooSettings)
    registrar.scorer("objective", ObjectiveScorer)
    registrar.scorer("random", RandomScorer)
    # These have config files. Claiming their names makes a plugin's clash with one known.
    for file in files("stepstones.conf").joinpath("variant").iterdir():
        registrar.variant(file.name.removesuffix(".yaml"))
