"""Probes: a few episodes that are played again, to see whether other people's code acts as it did.

No digest can see all that a function depends on, such as a data file or a value that only one
process has. Its results can be seen.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Evaluator, Floats, State
from stepstones.envs.compiled.controller import Played

_TOLERANCE = 1e-6  # Of a quantity's size. Sums in float32 differ so with the number of threads.


@dataclasses.dataclass(frozen=True)
class Probes:
    """Some genomes, some seeds, and what each genome got on each seed.

    Attributes:
        genomes: As `Encoding.pack` gives them.
        seeds: (seeds,).
        results: By the quantity's name in words, an array of (genomes, seeds), or of (genomes,
            seeds, size) for a vector measure. It is empty until they are `played`.
    """

    genomes: State
    seeds: NDArray[np.int64]
    results: dict[str, Floats] = dataclasses.field(default_factory=dict)

    @classmethod
    def chosen(
        cls, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64], count: int
    ) -> Self:
        """Choose about `count` episodes, of the first seeds and of evenly spaced genomes."""
        seeds = seeds[: max(count // len(genomes), 2 if count > 2 else 1)]
        rows = np.unique(np.linspace(0, len(genomes) - 1, count // len(seeds), dtype=int))
        return cls(encoding.pack([genomes[row] for row in rows.tolist()]), seeds)

    def played(self, evaluator: Evaluator, encoding: Encoding[Any]) -> Self:
        """Play the episodes, and return the same probes with the results of now."""
        return self.with_results(
            evaluator.play(encoding, encoding.unpack(self.genomes), self.seeds)
        )

    def with_results(self, played: Played) -> Self:
        """Return the same probes, with these results of their episodes."""
        return dataclasses.replace(self, results=_quantities(played))

    def difference(self, other: Self, before: str = "then", after: str = "now") -> str | None:
        """Describe the first result in which `other` differs, or return None if they agree.

        Args:
            other: The same probes, played again.
            before: Ends the phrase for this one's value, such as "here".
            after: Ends that for the other's, such as "in a worker".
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
