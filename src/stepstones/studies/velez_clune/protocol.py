"""Velez & Clune (2014): do robots from novelty search explore a new maze better?

The paper evolves its stocks in one maze, and tests them at 14 goals of the Large Maze. With
`mazes`, the same study takes stocks from several mazes, and tests them in generated ones.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.envs.maze.generator import deception, generate
from stepstones.errors import UserError
from stepstones.studies.base import Stages, Study
from stepstones.studies.ledger import Ledger, Tables
from stepstones.studies.velez_clune import jobs, stocks
from stepstones.studies.velez_clune.jobs import TestMaze
from stepstones.studies.velez_clune.settings import LARGE, TransferProtocol
from stepstones.studies.velez_clune.stocks import EVOLVED, Member
from stepstones.sweeps.job import Job

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_ROUND = 20  # Runs launched at a time for the paper's one source, while its stock is short.
_FIRST_SOURCE_SEED = 10_000  # Above any test maze's.
_DRAWS_A_SOURCE = 8
_NO_RUNS = pd.DataFrame(columns=["source", "stock", "run", "solved_at", "network"])


class MazeTransfer(Study[TransferProtocol]):
    title = "Exploration skills that transfer: Velez & Clune (2014)"

    def stages(self) -> Stages:
        """The Fitness stocks come last, since they cost the most."""
        _ = self._test_mazes, self._source_envs  # Checked before any work.
        yield "Stored runs", self._reused()
        for stock in EVOLVED:
            while more := self._next_runs(stock):
                yield f"{stock} stock", more
            yield from self._tests(sorted(self._members(stock), key=lambda each: each.number))

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.velez_clune import figures, other_mazes_figures

        if not self.protocol.mazes:
            return figures.sections(tables, self.protocol, *self._test_mazes[LARGE])
        envs = {name: self._source(name, "ns").env for name in self._source_envs}
        return other_mazes_figures.sections(tables, self.protocol.named_sources, envs)

    @cached_property
    def _source_envs(self) -> dict[str, dict[str, Any]]:
        """Each source's name and settings. The generated ones span the range of deception."""
        envs: dict[str, dict[str, Any]] = {n: {"env": n} for n in self.protocol.named_sources}
        count = self.protocol.random_sources
        seeds = range(_FIRST_SOURCE_SEED, _FIRST_SOURCE_SEED + _DRAWS_A_SOURCE * count)
        ranked = sorted(seeds, key=lambda seed: deception(generate(seed)))
        for seed in (ranked[place] for place in np.linspace(0, len(ranked) - 1, count, dtype=int)):
            envs[f"random_{seed}"] = {"env": "maze_random", "env.random.maze_seed": seed}
        for env in envs.values():
            self._settings("ns", self.protocol.source_generations, env)
        return envs

    @cached_property
    def _test_mazes(self) -> dict[str, TestMaze]:
        """The Large Maze, and then the generated ones."""
        protocol = self.protocol
        envs: dict[str, dict[str, Any]] = {LARGE: {"env": "maze_large"}}
        for seed in range(protocol.mazes):
            random = {"maze_seed": seed, **protocol.test_maze}
            envs[f"random_{seed}"] = {"env": "maze_random", "env.random": random}
        no_goal = {"env.goal": None} | ({} if protocol.exploration_radar else {"env.radar": False})
        goals = {"usual": {}} if protocol.mazes else {g: {"env.goal": g} for g in LARGE_GOALS}
        return {
            name: TestMaze(
                self._settings("ns", protocol.exploration_generations, env | no_goal),
                {
                    goal: self._settings("ns", protocol.adaptation_generations, env | chosen)
                    for goal, chosen in goals.items()
                },
            )
            for name, env in envs.items()
        }

    def _settings(self, variant: str, generations: int, env: dict[str, Any]) -> RunSettings:
        """These searches keep no map, since nothing reads it."""
        no_map = {"variant.map": None}
        return self.run_settings(variant=variant, generations=generations, **env, **no_map)

    def _source(self, source: str, variant: str) -> RunSettings:
        return self._settings(variant, self.protocol.source_generations, self._source_envs[source])

    def _stock_sizes(self, stock: str) -> dict[str, int]:
        """Return how many networks each source is to give to an evolved stock."""
        protocol = self.protocol
        generated = protocol.random_networks or protocol.networks
        sizes = dict.fromkeys(self._source_envs if stock == "Novelty" else (), generated)
        return sizes | dict.fromkeys(protocol.named_sources, protocol.networks)

    def _source_runs(self, stock: str) -> dict[str, pd.DataFrame]:
        """Return the finished runs for an evolved stock, by their source."""
        runs = self.tables().get("sources", _NO_RUNS)
        sources = runs.get("source", self.protocol.named_sources[0])
        of_stock = runs["stock"] == stock
        return {name: runs[of_stock & (sources == name)] for name in self._stock_sizes(stock)}

    def _next_runs(self, stock: str) -> list[Job]:
        """Return the next round of runs in each source whose stock is short."""
        found, sizes = list[Job](), self._stock_sizes(stock)
        for source, runs in self._source_runs(stock).items():
            numbers = self._unfinished_round(stock, runs, sizes[source])
            settings = self._source(source, EVOLVED[stock]) if numbers else None
            prefix = f"{source}-{stock}" if self.protocol.mazes else EVOLVED[stock]
            for number in numbers:
                labels = self._source_label(source) | {"stock": stock, "run": number}
                key = f"source-{prefix}-{number:04}"
                found.append(self.job(key, jobs.source_run, labels, settings))
        return found

    def _unfinished_round(self, stock: str, runs: pd.DataFrame, size: int) -> list[int]:
        """Return the numbers of the runs that are left of a stock's first unfinished round.

        Rounds follow from the earlier runs alone, so an interruption changes no table.
        """
        protocol, finished, end = self.protocol, set(runs["run"]), 0
        most = protocol.most_fitness_runs if stock == "Fitness" else None
        most = protocol.most_runs if most is None else most
        while end < most and (short := size - runs["solved_at"][runs["run"] < end].count()) > 0:
            start, end = end, min(end + (short if protocol.mazes else _ROUND), most)
            if left := [number for number in range(start, end) if number not in finished]:
                return left
        return []

    def _source_label(self, source: str) -> dict[str, Any]:
        """The paper's own tables have one source, and no column for it."""
        return {"source": source} if self.protocol.mazes else {}

    def _members(self, stock: str) -> Iterator[Member]:
        """Yield the networks of an evolved stock, and after Novelty's the controls."""
        first, sizes = self.protocol.named_sources[0], self._stock_sizes(stock)
        control = self._source(first, "random")
        matched = ("NCC",) if self.protocol.mazes else ("NCC", "Random Search")
        for source, runs in self._source_runs(stock).items():
            for number, solver in enumerate(stocks.solvers(runs)[: sizes[source]]):
                yield Member(source, stock, number, solver, control)
                for name in matched if (source, stock) == (first, "Novelty") else ():
                    yield Member("none", name, number, solver, control)
        for number in range(self.protocol.networks if stock == "Novelty" else 0):
            yield Member("none", "Naive", number, None, control)

    def _tests(self, members: list[Member]) -> Stages:
        """Yield the stages that test some networks."""
        every, mazes = self.protocol.sample_every, self._test_mazes
        if self.protocol.mazes:
            keyed = {f"test-{m.source}-{m.stock}-{m.number:03}": m for m in members}
            yield (
                "Networks",
                [
                    self.job(key, jobs.both_tests, key, member, mazes, every, with_progress=True)
                    for key, member in keyed.items()
                ],
            )
            return
        no_goal, goals = mazes[LARGE]
        keyed = {f"{m.stock.lower().replace(' ', '_')}-{m.number:03}": m for m in members}
        yield (
            "Exploration",
            [
                self.job(key, jobs.exploration, member, no_goal, every)
                for key, member in keyed.items()
            ],
        )
        # The first release made both tests in one job, so the rows say what is left.
        tables, columns = self.tables(), ["stock", "number"]
        adapted = tables.get("adaptation", pd.DataFrame(columns=columns)).groupby(columns).groups
        stored = tables.get("networks", pd.DataFrame(columns=["job", "network"]))
        networks = dict(zip(stored["job"], map(json.loads, stored["network"]), strict=True))
        yield (
            "Adaptation",
            [
                self.job(
                    f"adapt-{key}",
                    jobs.adaptation,
                    member.stock,
                    member.number,
                    networks[key],
                    goals,
                    with_progress=True,
                )
                for key, member in keyed.items()
                if key in networks and (member.stock, member.number) not in adapted
            ],
        )

    def _reused(self) -> list[Job]:
        """Return a job to copy the source runs of `reuse` that this study's tables lack.

        A run's seed depends on its stock and number alone, so they are the runs that we would make.
        """
        protocol = self.protocol
        if protocol.reuse is None:
            return []
        other = Ledger(Path(protocol.reuse).expanduser())
        theirs, ours = other.record()["protocol"], protocol.model_dump(mode="json")
        source = theirs.get("source")
        if (
            source not in protocol.named_sources
            or theirs.get("mazes")
            or any(theirs.get(key) != ours[key] for key in ("run", "source_generations"))
        ):
            raise UserError(
                f"reuse={protocol.reuse} must be a maze_transfer whose source is one of "
                f"{list(protocol.named_sources)}, with this study's run and source_generations"
            )
        runs = other.tables().get("sources", _NO_RUNS).drop(columns="job", errors="ignore")
        rows = json.loads(runs.assign(**self._source_label(source)).to_json(orient="records"))
        held = {stock: set(self._source_runs(stock)[source]["run"]) for stock in EVOLVED}
        new = [row for row in rows if row["run"] not in held[row["stock"]]]
        return [self.job(f"reused-{len(rows)}", jobs.stored_runs, new)] if new else []


class MazeGeneralisation(MazeTransfer):
    title = "Exploration skills in generated mazes"
