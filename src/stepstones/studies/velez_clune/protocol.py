"""Velez & Clune (2014): do robots from novelty search explore a new maze better?"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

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

Stages = Iterator[tuple[str, Sequence[StudyJob]]]


def _key(stock: str, number: int) -> str:
    return f"{stock.lower().replace(' ', '_')}-{number:03}"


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
    """Makes one network of a stock, and lets it explore."""

    protocol: TransferProtocol
    stock: str
    number: int
    solver: tuple[Network, int] | None  # The network itself, or the Novelty solver that it matches.
    random_run: RunSettings
    no_goal: RunSettings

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
        neurons = stocks.anatomy(settings, network)["neurons"]
        return {
            "networks": [labels | {"neurons": neurons, "network": stocks.to_text(network)}],
            "exploration": [labels | sample for sample in samples],
        }


@dataclass(frozen=True)
class AdaptationJob(StudyJob):
    """Evolves one network afresh towards each goal."""

    stock: str
    number: int
    network: Network
    goals: dict[str, RunSettings]

    def rows(self, progress: ProgressFile) -> Rows:
        rows: list[dict[str, Any]] = []
        for goal, settings in self.goals.items():
            progress.write(len(rows) / len(self.goals))
            seeded = with_seed(settings, seed_for("adapt", goal, self.stock, self.number))
            cost = transfer_tests.adapt(seeded, self.network)
            rows.append(
                {"stock": self.stock, "number": self.number, "goal": goal, "solved_at": cost}
            )
        return {"adaptation": rows}


class MazeTransfer(Study[TransferProtocol]):
    title = "Exploration skills that transfer: Velez & Clune (2014)"

    @cached_property
    def no_goal(self) -> RunSettings:
        """A novelty search in the Large Maze, as in the exploration test."""
        blank = {} if self.protocol.exploration_radar else {"env.radar": False}
        return self._settings("maze_large", "ns", **{"env.goal": None}, **blank)

    @cached_property
    def goals(self) -> dict[str, RunSettings]:
        """One for each goal of the adaptation test."""
        generations = self.protocol.adaptation_generations
        return {
            goal: self._settings("maze_large", "ns", generations=generations, **{"env.goal": goal})
            for goal in LARGE_GOALS
        }

    def stages(self) -> Stages:
        """The Fitness stock comes last, since it costs the most."""
        protocol, _ = self.protocol, (self.no_goal, self.goals)  # Checked before any work.
        fitness_runs = protocol.most_fitness_runs
        yield from self._evolve("Novelty", "ns", protocol.most_runs)
        yield from self._test([stock for stock in STOCKS if stock != "Fitness"], "Novelty")
        most = protocol.most_runs if fitness_runs is None else fitness_runs
        yield from self._evolve("Fitness", "os", most)
        yield from self._test(["Fitness"], "Fitness")

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.velez_clune.figures import sections

        return sections(tables, self.protocol, self.no_goal, self.goals)

    def _evolve(self, stock: str, variant: str, most_runs: int) -> Stages:
        settings = self._source(variant)
        for first in range(0, most_runs, _ROUND):
            if len(self._solvers(stock, first)) >= self.protocol.networks:
                break
            numbers = range(first, min(first + _ROUND, most_runs))
            yield (
                f"{stock} stock, runs {first + 1} to {numbers.stop}",
                [
                    SourceJob(self.ledger, f"source-{variant}-{number:04}", settings, stock, number)
                    for number in numbers
                ],
            )

    def _test(self, names: Sequence[str], evolved: str) -> Stages:
        """Both tests of those stocks, which are the `evolved` one or are matched to it."""
        protocol, random_run = self.protocol, self._source("random")
        found = self._solvers(evolved, math.inf)
        yield (
            "Exploration",
            [
                NetworkJob(
                    *(self.ledger, _key(stock, number), protocol, stock, number),
                    *(None if stock == "Naive" else found[number], random_run, self.no_goal),
                )
                for number in range(protocol.networks)
                for stock in names
                if stock == "Naive" or number < len(found)
            ],
        )
        # Release 0.1.0 made both tests in one job, so the rows say what is left.
        tables, keys = self.ledger.tables(), ["number", "stock"]
        done = tables.get("adaptation", pd.DataFrame(columns=keys)).groupby(keys).groups
        networks = sorted(tables["networks"][[*keys, "network"]].itertuples(index=False))
        yield (
            "Adaptation",
            [
                AdaptationJob(
                    *(self.ledger, f"adapt-{_key(stock, number)}", stock, number),
                    *(json.loads(text), self.goals),
                )
                for number, stock, text in networks
                if stock in names and number < protocol.networks and (number, stock) not in done
            ],
        )

    def _source(self, variant: str) -> RunSettings:
        protocol = self.protocol
        return self._settings(protocol.source, variant, generations=protocol.source_generations)

    def _settings(self, env: str, variant: str, **chosen: Any) -> RunSettings:
        """These runs keep no map, since nothing reads it."""
        return self.run_settings(env=env, variant=variant, **chosen, **{"variant.map": None})

    def _solvers(self, stock: str, runs: float) -> list[tuple[Network, int]]:
        """The solvers among a stock's first runs, in order, each with its evaluation's number."""
        table = self.ledger.tables().get("sources")
        if table is None:
            return []
        return stocks.solvers(table[(table["stock"] == stock) & (table["run"] < runs)])
