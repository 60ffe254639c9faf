"""Lehman & Stanley (2011): novelty, fitness and random selection in two mazes."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from stepstones.contracts.settings import optional
from stepstones.studies.base import Protocol, Stages, Study
from stepstones.studies.ledger import Tables

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


class DeceptionProtocol(Protocol):
    """Which cells of Lehman's table to run, and on which seeds."""

    seeds: int = Field(ge=1, le=1000)
    """The number of runs for each maze and variant."""
    first_seed: int = optional(0, ge=0, le=1_000_000)
    """The seed of the first run. The others follow it."""
    envs: tuple[Literal["maze_medium", "maze_hard"], ...] = optional(
        ("maze_medium", "maze_hard"), min_length=1
    )
    """The mazes."""
    variants: tuple[Literal["ns", "os", "random"], ...] = optional(
        ("ns", "os", "random"), min_length=1
    )
    """The kinds of selection: by novelty, by fitness, or at random."""


class MazeDeception(Study[DeceptionProtocol]):
    """A study that counts the evaluations which each variant needs to solve each maze."""

    title = "Deceptive mazes: Lehman & Stanley (2011)"

    def stages(self) -> Stages:
        protocol = self.protocol
        treatments = [
            {"env": env, "variant": variant}
            for env in dict.fromkeys(protocol.envs)
            for variant in dict.fromkeys(protocol.variants)
        ]
        seeds = range(protocol.first_seed, protocol.first_seed + protocol.seeds)
        yield "Runs", self._runs_at_seeds(treatments, seeds)

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.lehman_stanley.figures import sections

        variants = self.protocol.variants
        settings = self.run_settings(env=self.protocol.envs[0], variant=variants[0])
        algorithm, budget = settings.algorithm.name, settings.generations * settings.population
        departure = None if algorithm == "rtneat" else f"with {algorithm}"
        return sections(tables, budget, departure, with_claims=len(set(variants)) > 1)
