"""What turns measures into behaviours."""

from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.part import Own, Part, State


class Descriptor(Part[Own]):
    """Turns an episode's measures into the behaviour that novelty and the map go by.

    This class scales each of `env.measures` by its range. A subclass may compute something else,
    or learn what to compute, as AURORA does (Cully 2019).

    Attributes:
        names: A name for each entry of a behaviour. None keeps the task's axes, so `describe`
            must then give an entry for each of those.
    """

    names: tuple[str, ...] | None = None

    def describe(self, measures: Floats) -> Floats:
        """Compute behaviours.

        Args:
            measures: (genomes, len(task.measures)), each in its own unit.

        Returns:
            (genomes, len(names)) finite numbers, of which a map covers those from 0 to 1.
        """
        return self.task.behaviours(measures)

    def learn(self, batch: Batch) -> bool:
        """See newly evaluated genomes' `measures`, before they are described.

        Returns:
            Whether `describe` has changed. If so, the map and the scorer file all that they hold
            anew, and elites that come to share a cell compete for it.
        """
        return False

    @property
    def learns(self) -> bool:
        """Whether `learn` is overridden."""
        return type(self).learn is not Descriptor.learn

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """A descriptor that learns nothing has nothing to restore."""
