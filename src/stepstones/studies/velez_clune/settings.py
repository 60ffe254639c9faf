"""The settings of the two studies."""

from typing import ClassVar

from pydantic import Field

from stepstones.studies.base import Protocol

LARGE = "large"  # Tested beside the generated mazes, which are named by their seeds.


class TransferProtocol(Protocol):
    sizes: ClassVar[frozenset[str]] = frozenset({"networks", "most_runs", "most_fitness_runs"})

    source: str
    """The env that networks come from."""
    networks: int = Field(ge=1, le=1000)
    """Networks in a stock."""
    most_runs: int = Field(ge=1, le=10_000)
    """Runs after which an evolved stock stays short."""
    most_fitness_runs: int | None = Field(default=None, ge=0, le=10_000)
    """The same for the Fitness stock alone, which costs the most."""
    source_generations: int = Field(ge=1)
    exploration_generations: int = Field(ge=1, le=10_000)
    exploration_radar: bool = True
    """Whether the radar points at goal L while robots explore with no goal. If not, it is blank."""
    sample_every: int = Field(ge=1)
    adaptation_generations: int = Field(ge=1)


class GeneralisationProtocol(Protocol):
    sizes: ClassVar[frozenset[str]] = frozenset({"networks", "random_networks", "most_runs"})

    sources: tuple[str, ...] = Field(min_length=1)
    """Envs that give a Novelty and a Fitness stock. NCC matches the first one's Novelty."""
    networks: int = Field(ge=1, le=1000)
    """Networks in each of their stocks, and in Naive."""
    random_sources: int = Field(ge=0, le=100)
    """Generated mazes of the Hard Maze's size that give a Novelty stock."""
    random_networks: int = Field(ge=1, le=1000)
    most_runs: int = Field(ge=1, le=10_000)
    """Runs after which a stock stays short."""
    reuse: str | None = None
    """The output of a `maze_transfer`, whose runs stand in for those of its source."""
    mazes: int = Field(ge=1, le=1000)
    """Generated mazes to test in."""
    test_maze: dict[str, float]
    source_generations: int = Field(ge=1)
    exploration_generations: int = Field(ge=1, le=10_000)
    adaptation_generations: int = Field(ge=1)
