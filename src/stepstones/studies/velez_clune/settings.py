"""The settings of `maze_transfer` and of every other study that transfers maze robots."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from stepstones.contracts.settings import optional
from stepstones.studies.base import Protocol

LARGE = "large"  # The Large Maze's name in the column "maze", beside the generated mazes.

Control = Literal[
    "Naive", "NCC", "Random Search", "Random Redrawn", "Redrawn Weights", "Shuffled Weights"
]


class TransferProtocol(Protocol):
    """Which stocks of networks a transfer study makes, and how it tests them.

    A *stock* is a set of networks that were made in the same way. A *source* is a maze in which a
    stock is evolved.
    """

    sizes: ClassVar[frozenset[str]] = frozenset(
        {"networks", "random_networks", "most_runs", "most_fitness_runs"}
    )

    seed_set: int = optional(0, ge=0, le=1_000_000)
    """Chooses the random seeds. Studies with different numbers share no run and no network."""
    source: str | None = optional(None)
    """The env in which a Novelty stock and a Fitness stock are evolved."""
    sources: tuple[str, ...] = optional(())
    """More envs like `source`. The controls are matched to the first source's Novelty stock."""
    networks: int = Field(ge=1, le=1000)
    """The number of networks in a stock."""
    controls: tuple[Control, ...] | None = optional(None)
    """The control stocks. By default Naive and NCC, and with `mazes=0` also Random Search."""
    random_sources: int = optional(0, ge=0, le=100)
    """The number of generated mazes, of the Hard Maze's size, that also give a Novelty stock."""
    random_networks: int | None = optional(None, ge=1, le=1000)
    """The number of networks in each of those stocks. By default, `networks`."""
    most_runs: int = Field(ge=1, le=10_000)
    """The most searches for one evolved stock. If too few solve their maze, it stays short."""
    most_fitness_runs: int | None = optional(None, ge=0, le=10_000)
    """The same limit for the Fitness stocks alone, which cost the most. 0 leaves them out."""
    reuse: str | None = optional(None)
    """The output folder of a `maze_transfer`, whose searches in its source are copied, not run."""
    mazes: int = optional(0, ge=0, le=1000)
    """The number of generated mazes to test in, with one goal each. With 0, the tests are the
    paper's: 14 goals in the Large Maze."""
    first_maze: int = optional(0, ge=0, le=9000)
    """The `maze_seed` of the first generated test maze. The others follow it."""
    test_maze: dict[str, float] = optional({})
    """Settings under `env.random` for all generated test mazes."""
    shapes: dict[str, dict[str, float]] = optional({})
    """Named sets of further `env.random` settings, which the test mazes take in turn."""
    mirror: bool = optional(False)
    """Whether Novelty and Naive also seek the 14 goals with the Large Maze's walls mirrored."""
    source_generations: int = Field(ge=1)
    """The most generations of a search for a stock's network."""
    exploration_generations: int = Field(ge=1, le=10_000)
    """The generations for which a network's clones evolve in a test maze with no goal."""
    exploration_radar: bool = optional(True)
    """Whether the radar points at the maze's usual goal in that test. If not, it is blank."""
    both_radars: bool = optional(False)
    """Whether to explore each generated maze twice, with the radar lit and with it blank. The
    report then gives verdicts on M1 to M4 and M6 for each."""
    sample_every: int | None = optional(None, ge=1)
    """The generations between two samples of exploration. By default, the first and last only."""
    adaptation_generations: int = Field(ge=1)
    """The most generations for which a network's clones evolve to reach one goal."""

    @property
    def named_sources(self) -> tuple[str, ...]:
        """The names in `source` and `sources`, each once."""
        return tuple(dict.fromkeys(filter(None, (self.source, *self.sources))))

    @property
    def control_stocks(self) -> tuple[str, ...]:
        """The names in `controls`, each once, or the default ones."""
        if self.controls is not None:
            return tuple(dict.fromkeys(self.controls))
        return ("Naive", "NCC") if self.mazes else ("Naive", "NCC", "Random Search")

    @property
    def stocks(self) -> tuple[str, ...]:
        """The names of all stocks that the study makes."""
        evolved = ("Novelty",) if self.most_fitness_runs == 0 else ("Novelty", "Fitness")
        return evolved + self.control_stocks

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.named_sources:
            raise ValueError("source or sources must name an env")
        if not self.mazes and (self.named_sources[1:] or self.random_sources or self.test_maze):
            raise ValueError(
                "several sources, random_sources and test_maze need mazes to be 1 or more, since "
                "the paper's own tests are of one source in the Large Maze"
            )
        if not self.mazes and (self.shapes or self.first_maze or self.both_radars):
            raise ValueError("shapes, first_maze and both_radars need mazes to be 1 or more")
        if self.mazes and self.exploration_generations % (self.sample_every or 1):
            raise ValueError("in generated mazes, sample_every must divide exploration_generations")
        if self.mirror and (self.mazes or "Naive" not in self.control_stocks):
            raise ValueError("mirror needs mazes=0, and Naive among the controls")
        if self.both_radars and (self.named_sources[1:] or self.random_sources):
            raise ValueError("both_radars takes one source, and no random_sources")
        if self.both_radars and not self.exploration_radar:
            raise ValueError("exploration_radar=false contradicts both_radars=true")
        return self
