"""`Runner`, the base class of objects that play whole episodes from Python."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.policy import Policy

if TYPE_CHECKING:
    from stepstones.envs.compiled.controller import Played


class Runner(ABC):
    """An object that plays a policy's episodes, for an environment that has no vector form.

    `Environment.runner` returns one. A subclass must write `play`, and may write `close`.

    Example:
        ```python
        class Guesses(stepstones.Runner):  # An episode is one step: repeat the number shown.
            def play(self, policy, owners, seeds):
                shown = np.float32([np.random.default_rng(s).uniform(-1, 1, 1) for s in seeds])
                policy.start(owners)
                errors = abs(policy.act(shown, np.arange(len(owners))) - shown)[:, 0]
                ticks = np.ones(len(owners), np.int64)
                return stepstones.Played(-errors, errors < 0.01, ticks, measures={})

        class Echo(stepstones.Environment):
            can_be_watched = False

            def task(self):
                space = gym.spaces.Box(-1, 1, (1,))
                return stepstones.Task(interface=stepstones.Interface.of(space, space, scale=False))

            def default_axes(self):
                return {}

            def runner(self, task):
                return Guesses()

        stepstones.run(env=Echo, population=20, generations=3)
        ```
    """

    @abstractmethod
    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> "Played":
        """Play one episode for each pair of a genome and a seed.

        Call `policy.start` first, and then `policy.act` at each step. The task's `Interface`
        converts observations and actions. An episode's result must not depend on which other
        episodes are played.

        Args:
            policy: The policy that holds the genomes.
            owners: (episodes,): the index of the genome that plays each episode.
            seeds: (episodes,): the seed of each episode.

        Returns:
            The `returns`, `successes`, `ticks` and named `measures`, each with a row for each
            episode.
        """

    def close(self) -> None:  # noqa: B027  (some runners hold nothing)
        """Close any environments that the runner keeps between calls of `play`."""
