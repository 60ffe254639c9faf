"""The settings of `maze_transfer` and of `maze_generalisation`, which is the same study."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from stepstones.contracts.settings import optional
from stepstones.studies.base import Protocol

LARGE = "large"  # Tested beside the generated mazes, which are named by their seeds.


class TransferProtocol(Protocol):
    sizes: ClassVar[frozenset[str]] = frozenset(
        {"networks", "random_networks", "most_runs", "most_fitness_runs"}
    )

    source: str | None = optional(None)
    """An env that gives a Novelty and a Fitness stock."""
    sources: tuple[str, ...] = optional(())
    """Further such envs. The controls are matched to the Novelty stock of the first of all."""
    networks: int = Field(ge=1, le=1000)
    """Networks in a stock."""
    random_sources: int = optional(0, ge=0, le=100)
    """Generated mazes of the Hard Maze's size that give a Novelty stock."""
    random_networks: int | None = optional(None, ge=1, le=1000)
    """Networks in each of those stocks, if not `networks`."""
    most_runs: int = Field(ge=1, le=10_000)
    """Runs after which an evolved stock stays short."""
    most_fitness_runs: int | None = optional(None, ge=0, le=10_000)
    """The same for the Fitness stocks alone, which cost the most."""
    reuse: str | None = optional(None)
    """The output of a `maze_transfer`, whose runs stand in for those of its source."""
    mazes: int = optional(0, ge=0, le=1000)
    """Generated mazes to test in, with one goal each. With 0 the tests are the paper's own."""
    test_maze: dict[str, float] = optional({})
    """Settings under `env.random` for those mazes."""
    source_generations: int = Field(ge=1)
    exploration_generations: int = Field(ge=1, le=10_000)
    exploration_radar: bool = optional(True)
    """Whether the radar points at the goal while robots only explore. If not, it is blank."""
    sample_every: int | None = optional(None, ge=1)
    """Generations between two samples of exploration. By default, only the first and the last."""
    adaptation_generations: int = Field(ge=1)

    @property
    def named_sources(self) -> tuple[str, ...]:
        """`source` and `sources` together."""
        return tuple(dict.fromkeys(filter(None, (self.source, *self.sources))))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.named_sources:
            raise ValueError("source or sources must name an env")
        if not self.mazes and (self.named_sources[1:] or self.random_sources or self.test_maze):
            raise ValueError(
                "several sources, random_sources and test_maze need mazes to be 1 or more, since "
                "the paper's own tests are of one source in the Large Maze"
            )
        if self.mazes and self.exploration_generations % (self.sample_every or 1):
            raise ValueError("in generated mazes, sample_every must divide exploration_generations")
        return self
