"""`Descriptor`, the base class of parts that compute behaviours from measures."""

from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.part import Own, Part, State


class Descriptor(Part[Own]):
    """A part that computes the behaviours which novelty search and the map use.

    Without a descriptor, a behaviour is the measures in `env.measures`, each scaled by its range.
    To compute something else, write `describe`, and set `names` to name its columns.

    Example:
        ```python
        class Diagonal(stepstones.Descriptor):
            names = ("diagonal",)

            def describe(self, measures):
                return self.task.behaviours(measures).mean(axis=1, keepdims=True)

        variant = {"name": "me_os", "descriptor": Diagonal}
        stepstones.run(env="maze_medium", variant=variant, population=20, generations=3)
        ```

    A descriptor may also learn during the search, as in AURORA (Cully 2019). It then needs
    `learn`, `state` and `restore` too.

    Attributes:
        names: A name for each column that `describe` returns. With None, the columns are the
            task's axes, and `describe` must return one for each.
    """

    names: tuple[str, ...] | None = None

    # The method to write.

    def describe(self, measures: Floats) -> Floats:
        """Compute the behaviours of some genomes. It is called for each evaluated batch.

        Args:
            measures: (genomes, len(task.measures)): their measures, each in its own unit.

        Returns:
            (genomes, len(names)) finite numbers. A map covers the range from 0 to 1.
        """
        return self.task.behaviours(measures)

    # Optional: for a descriptor that learns.

    def learn(self, batch: Batch) -> bool:
        """Learn from newly evaluated genomes. It is called before `describe` is, for each batch.

        Args:
            batch: The new genomes. Read their `measures`, since `behaviours` is not final yet.

        Returns:
            True if `describe` will give different results from here on. The run then calls
            `refile` on the scorer and the map, which recompute the behaviours that they store.
            Elites that end up in the same cell compete for it.
        """
        return False

    @property
    def learns(self) -> bool:
        """True if the subclass overrides `learn`."""
        return type(self).learn is not Descriptor.learn

    def state(self) -> State:
        """Return what the descriptor has learnt, as `Part.state` describes. By default, nothing."""
        return {}

    def restore(self, state: State) -> None:
        """Load what the descriptor had learnt. The default does nothing.

        Args:
            state: What `state` returned.
        """
