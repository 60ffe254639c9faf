"""Velez & Clune (2014): do robots from novelty search explore a new maze better?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.runs.preparation import with_seed
from stepstones.studies.base import Study
from stepstones.studies.ledger import Rows, StudyJob, Tables
from stepstones.studies.velez_clune import stocks, transfer_tests
from stepstones.studies.velez_clune.settings import TransferProtocol
from stepstones.studies.velez_clune.stocks import STOCKS, Network
from stepstones.sweeps.job import ProgressFile

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_ROUND = 20  # Runs launched at a time while a stock is short.


def seed_for(*labels: Any) -> int:
    """A seed of its own for each purpose, stock and network, so that samples are independent."""
    return int(np.random.SeedSequence(list(repr(labels).encode())).generate_state(1)[0])


@dataclass(frozen=True)
class SourceJob(StudyJob):
    """One run for an evolved stock."""

    settings: RunSettings
    stock: str
    number: int

    def rows(self, progress: ProgressFile) -> Rows:
        network, solved_at = stocks.first_solver(
            with_seed(self.settings, seed_for("source", self.stock, self.number))
        )
        row = {"stock": self.stock, "run": self.number, "solved_at": solved_at}
        return {"sources": [row | {"network": network and stocks.to_text(network)}]}


@dataclass(frozen=True)
class NetworkJob(StudyJob):
    """Every test of one network."""

    protocol: TransferProtocol
    stock: str
    number: int
    solver: tuple[Network, int] | None  # The network itself, or the Novelty solver that it matches.
    random_run: RunSettings
    no_goal: RunSettings
    goals: dict[str, RunSettings]

    def network(self) -> Network:
        settings = with_seed(self.random_run, seed_for("control", self.stock, self.number))
        if self.solver is None:
            return stocks.random_network(settings)
        if self.stock == "NCC":
            return stocks.random_network(settings, like=self.solver[0])
        if self.stock == "Random Search":
            return stocks.nearest_to_goal(settings, self.solver[1])
        return self.solver[0]

    def rows(self, progress: ProgressFile) -> Rows:
        network, protocol = self.network(), self.protocol
        labels = {"stock": self.stock, "number": self.number}
        settings = with_seed(self.no_goal, seed_for("explore", self.stock, self.number))
        samples = transfer_tests.explore(
            settings, network, protocol.exploration_generations, protocol.sample_every
        )
        adaptations: list[dict[str, Any]] = []
        for goal, settings in self.goals.items():
            progress.write(len(adaptations) / len(self.goals))
            seeded = with_seed(settings, seed_for("adapt", goal, self.stock, self.number))
            adaptations.append(
                labels | {"goal": goal, "solved_at": transfer_tests.adapt(seeded, network)}
            )
        return {
            "networks": [
                labels | {"neurons": len(network["nodes"]), "network": stocks.to_text(network)}
            ],
            "exploration": [labels | sample for sample in samples],
            "adaptation": adaptations,
        }


class MazeTransfer(Study[TransferProtocol]):
    title = "Exploration skills that transfer: Velez & Clune (2014)"

    def stages(self) -> Iterator[tuple[str, Sequence[StudyJob]]]:
        protocol = self.protocol
        sources = {
            variant: self._settings(
                protocol.source, variant, generations=protocol.source_generations
            )
            for variant in ("ns", "os", "random")
        }
        no_goal = self._settings("maze_large", "ns", **{"env.goal": None})
        goals = {
            goal: self._settings(
                "maze_large",
                "ns",
                generations=protocol.adaptation_generations,
                **{"env.goal": goal},
            )
            for goal in LARGE_GOALS
        }
        solvers = {}
        for stock, variant in (("Novelty", "ns"), ("Fitness", "os")):
            for first in range(0, protocol.most_runs, _ROUND):
                if len(self._solvers(stock, first)) >= protocol.networks:
                    break
                last = min(first + _ROUND, protocol.most_runs)
                yield (
                    f"{stock} stock, runs {first + 1} to {last}",
                    [
                        SourceJob(
                            self.ledger,
                            f"source-{variant}-{number:04}",
                            sources[variant],
                            stock,
                            number,
                        )
                        for number in range(first, last)
                    ],
                )
            solvers[stock] = self._solvers(stock, protocol.most_runs)

        jobs = []
        for number in range(protocol.networks):
            for stock in STOCKS:
                found = solvers.get(stock, solvers["Novelty"])
                if stock == "Naive" or number < len(found):
                    solver = None if stock == "Naive" else found[number]
                    key = f"{stock.lower().replace(' ', '_')}-{number:03}"
                    jobs.append(
                        NetworkJob(
                            self.ledger,
                            key,
                            protocol,
                            stock,
                            number,
                            solver,
                            sources["random"],
                            no_goal,
                            goals,
                        )
                    )
        yield "Networks", jobs

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.velez_clune.figures import sections

        return sections(
            tables, self.protocol, self._settings("maze_large", "ns", **{"env.goal": None})
        )

    def _settings(self, env: str, variant: str, **chosen: Any) -> RunSettings:
        """These runs keep no map, since nothing reads it."""
        return self.run_settings(env=env, variant=variant, **chosen, **{"variant.map": None})

    def _solvers(self, stock: str, runs: int) -> list[tuple[Network, int]]:
        """The solvers among a stock's first runs, in order, each with its evaluation's number."""
        table = self.ledger.tables().get("sources")
        if table is None:
            return []
        return stocks.solvers(table[(table["stock"] == stock) & (table["run"] < runs)])
