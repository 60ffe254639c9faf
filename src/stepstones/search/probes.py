"""Probes: a few episodes that are replayed to test whether a user's code still acts the same.

A digest of the code cannot cover everything that it depends on, such as a data file or a value
that only one process has. Comparing results can reveal a change in those.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Evaluator, Floats, State
from stepstones.envs.compiled.controller import Played

_TOLERANCE = 1e-6  # Relative. A float32 sum can vary this much with the number of threads.


@dataclasses.dataclass(frozen=True)
class Probes:
    """A few genomes and seeds, with the result of each genome on each seed.

    Attributes:
        genomes: The genomes, as `Encoding.pack` gives them.
        seeds: The episodes' seeds, of shape (seeds,).
        results: An array for each quantity, under a name such as "the objective". Its shape is
            (genomes, seeds), or (genomes, seeds, size) for a vector measure. The dict is empty
            until `played` fills it.
    """

    genomes: State
    seeds: NDArray[np.int64]
    results: dict[str, Floats] = dataclasses.field(default_factory=dict)

    @classmethod
    def chosen(
        cls, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64], count: int
    ) -> Self:
        """Return about `count` unplayed probes, from the first seeds and evenly spaced genomes."""
        seeds = seeds[: max(count // len(genomes), 2 if count > 2 else 1)]
        rows = np.unique(np.linspace(0, len(genomes) - 1, count // len(seeds), dtype=int))
        return cls(encoding.pack([genomes[row] for row in rows.tolist()]), seeds)

    def played(self, evaluator: Evaluator, encoding: Encoding[Any]) -> Self:
        """Play the episodes, and return a copy of the probes with the new results."""
        return self.with_results(
            evaluator.play(encoding, encoding.unpack(self.genomes), self.seeds)
        )

    def with_results(self, played: Played) -> Self:
        """Return a copy of the probes with the results in `played`."""
        return dataclasses.replace(self, results=_quantities(played))

    def difference(self, other: Self, before: str = "then", after: str = "now") -> str | None:
        """Describe the first result in which `other` differs, or return None if they agree.

        Args:
            other: The same probes, played again.
            before: The words that follow this object's value in the message, such as "here".
            after: The words that follow the value of `other`, such as "in a worker".
        """
        for name, mine in self.results.items():
            theirs = other.results.get(name)
            if theirs is None or theirs.shape != mine.shape:
                return f"an episode had {name} {before}, and has none of that shape {after}"
            differs = np.abs(mine - theirs) > _TOLERANCE * np.abs(mine).max(initial=0)
            if differs.any():
                place = tuple(np.argwhere(differs)[0])
                return (
                    f"{name} of one genome on seed {self.seeds[place[1]]} was {mine[place]:.7g} "
                    f"{before} and {theirs[place]:.7g} {after}"
                )
        return None


def _quantities(played: Played) -> dict[str, Floats]:
    named: dict[str, NDArray[Any]] = {
        "the objective": played.returns,
        "the length": played.ticks,
        "the success": played.successes,
        **{f"the measure {name}": values for name, values in played.measures.items()},
    }
    return {name: np.array(values, np.float64) for name, values in named.items()}
