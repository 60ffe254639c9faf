"""Lehman & Stanley (2011): novelty, fitness and random selection in two mazes."""

from typing import TYPE_CHECKING

from pydantic import Field

from stepstones.studies.base import Protocol, Stages, Study
from stepstones.studies.ledger import Tables

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


class DeceptionProtocol(Protocol):
    seeds: int = Field(ge=1, le=1000)


class MazeDeception(Study[DeceptionProtocol]):
    title = "Deceptive mazes: Lehman & Stanley (2011)"

    def stages(self) -> Stages:
        treatments = [
            {"env": env, "variant": variant}
            for env in ("maze_medium", "maze_hard")
            for variant in ("ns", "os", "random")
        ]
        yield "Runs", self.runs(treatments, self.protocol.seeds)

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.lehman_stanley.figures import sections

        algorithm = self.run_settings(env="maze_hard").algorithm.name
        return sections(tables, None if algorithm == "rtneat" else f"with {algorithm}")
