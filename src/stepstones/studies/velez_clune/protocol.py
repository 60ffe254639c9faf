"""Velez & Clune (2014): do robots from novelty search explore a new maze better?

The paper evolves its stocks of networks in one maze, and tests them at 14 goals of the Large Maze.
With `mazes`, the same study can take stocks from several mazes, and tests them in generated ones.
"""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.catalogue import DEFAULT_GOAL, LARGE_GOALS, find_maze
from stepstones.envs.maze.files import format_maze
from stepstones.envs.maze.generator import deception, generate
from stepstones.errors import UserError
from stepstones.studies.base import Stages, Study
from stepstones.studies.ledger import Ledger, Tables
from stepstones.studies.velez_clune import jobs, stocks
from stepstones.studies.velez_clune.jobs import TestMaze
from stepstones.studies.velez_clune.settings import LARGE, TransferProtocol
from stepstones.studies.velez_clune.stocks import EVOLVED, WIRING_CONTROLS, Member
from stepstones.sweeps.job import Job

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_ROUND = 20  # The source runs in one round, with `mazes=0`.
_FIRST_SOURCE_SEED = 10_000  # The first generated source's seed, above every test maze's.
_CANDIDATES_PER_SOURCE = 8  # Mazes that are generated for each one that is chosen as a source.
_SHARED_FOR_REUSE = ("run", "source_generations", "seed_set")
_NO_RUNS = pd.DataFrame(columns=["source", "stock", "run", "solved_at", "network"])


def mirrored_large_maze(goal: str) -> str:
    """Return the maze file of the Large Maze with its walls flipped from top to bottom.

    The start, the robot's heading and the goal stay where they are, so only the walls change.
    """
    maze = find_maze(name="large", goal=goal)
    height = maze.bounds[:, 1].sum()
    walls = maze.walls * [1, -1, 1, -1] + [0, height, 0, height]
    return format_maze(dataclasses.replace(maze, walls=walls))


class MazeTransfer(Study[TransferProtocol]):
    """A study that evolves robots in one maze, and compares them with controls in another."""

    title = "Exploration skills that transfer: Velez & Clune (2014)"

    def stages(self) -> Stages:
        """Yield the stages that make and test each stock. Fitness costs the most, so it is last."""
        # Building these checks their settings before any work.
        _ = self._test_mazes, self._source_envs, self._controls, self._mirrored_goals
        yield "Stored runs", self._reused()
        for stock in EVOLVED:
            while more := self._next_runs(stock):
                yield f"{stock} stock", more
            yield from self._tests(sorted(self._members(stock), key=lambda each: each.number))

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.velez_clune import both_radars, figures, other_mazes_figures

        if not self.protocol.mazes:
            large = self._test_mazes[LARGE]
            return figures.sections(tables, self.protocol, large.no_goal, large.goals)
        if self.protocol.both_radars:
            return both_radars.sections(tables, self.protocol, self._test_mazes)
        envs = {name: self._source(name, "ns").env for name in self._source_envs}
        return other_mazes_figures.sections(tables, self.protocol.named_sources, envs)

    @cached_property
    def _source_envs(self) -> dict[str, dict[str, Any]]:
        """The env settings of each source, by name. Generated ones span the range of deception."""
        envs: dict[str, dict[str, Any]] = {n: {"env": n} for n in self.protocol.named_sources}
        count = self.protocol.random_sources
        seeds = range(_FIRST_SOURCE_SEED, _FIRST_SOURCE_SEED + _CANDIDATES_PER_SOURCE * count)
        ranked = sorted(seeds, key=lambda seed: deception(generate(seed)))
        for seed in (ranked[place] for place in np.linspace(0, len(ranked) - 1, count, dtype=int)):
            envs[f"random_{seed}"] = {"env": "maze_random", "env.random.maze_seed": seed}
        for env in envs.values():
            self._settings("ns", self.protocol.source_generations, env)
        return envs

    @cached_property
    def _test_mazes(self) -> dict[str, TestMaze]:
        """The searches in each test maze, by name. The Large Maze comes first."""
        protocol = self.protocol
        envs: dict[str, dict[str, Any]] = {LARGE: {"env": "maze_large"}}
        shapes = itertools.cycle((protocol.shapes or {"random": {}}).items())
        for seed in range(protocol.first_maze, protocol.first_maze + protocol.mazes):
            shape, arguments = next(shapes)
            random = {"maze_seed": seed, **protocol.test_maze, **arguments}
            envs[f"{shape}_{seed}"] = {"env": "maze_random", "env.random": random}
        blank = {"env.goal": None, "env.radar": False}
        no_goal = {"env.goal": None} if protocol.exploration_radar else blank
        goals = {"usual": {}} if protocol.mazes else {g: {"env.goal": g} for g in LARGE_GOALS}
        return {
            name: TestMaze(
                self._settings("ns", protocol.exploration_generations, env | no_goal),
                {
                    goal: self._settings("ns", protocol.adaptation_generations, env | chosen)
                    for goal, chosen in goals.items()
                },
                self._settings("ns", protocol.exploration_generations, env | blank)
                if protocol.both_radars
                else None,
            )
            for name, env in envs.items()
        }

    @cached_property
    def _mirrored_goals(self) -> dict[str, RunSettings]:
        """The search for each goal of the mirrored Large Maze. It is empty without `mirror`."""
        env = {"env": "maze_file", "env.goal": DEFAULT_GOAL}
        generations = self.protocol.adaptation_generations
        return {
            goal: self._settings("ns", generations, env | {"env.text": mirrored_large_maze(goal)})
            for goal in (LARGE_GOALS if self.protocol.mirror else ())
        }

    @cached_property
    def _controls(self) -> dict[str, RunSettings]:
        """For each control stock, the settings of random selection in the first source."""
        protocol, controls = self.protocol, {}
        env = self._source_envs[protocol.named_sources[0]]
        for stock in protocol.control_stocks:
            redraw = {"variant.scorer.redraw": True} if stock == "Random Redrawn" else {}
            controls[stock] = self._settings("random", protocol.source_generations, env | redraw)
            algorithm = controls[stock].algorithm.name
            if (redraw or stock in WIRING_CONTROLS) and algorithm != "rtneat":
                raise UserError(f"the control {stock} needs algorithm rtneat, not {algorithm}")
        return controls

    def _settings(self, variant: str, generations: int, env: dict[str, Any]) -> RunSettings:
        """Return a search's settings, with no map, and with `seed_set` as `seed_for` needs it."""
        common = {"variant.map": None, "seed": self.protocol.seed_set}
        return self.run_settings(variant=variant, generations=generations, **env, **common)

    def _source(self, source: str, variant: str) -> RunSettings:
        """Return the settings of a search with this variant in a source maze."""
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
        """Return the numbers of the runs that are left in a stock's first unfinished round.

        A *round* is a batch of source runs. Its size depends only on the rounds before it, so a
        study that is interrupted and resumed makes the same runs as one that is not.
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
        """Return the column "source" for a row. A study with `mazes=0` has no such column."""
        return {"source": source} if self.protocol.mazes else {}

    def _members(self, stock: str) -> Iterator[Member]:
        """Yield the networks of an evolved stock. With Novelty's, also yield every control."""
        first, sizes = self.protocol.named_sources[0], self._stock_sizes(stock)
        matched = {name: settings for name, settings in self._controls.items() if name != "Naive"}
        for source, runs in self._source_runs(stock).items():
            settings = self._source(source, EVOLVED[stock])
            for number, solver in enumerate(stocks.solvers(runs)[: sizes[source]]):
                yield Member(source, stock, number, solver, settings)
                for name in matched if (source, stock) == (first, "Novelty") else ():
                    yield Member("none", name, number, solver, matched[name])
        if stock == "Novelty" and "Naive" in self._controls:
            for number in range(self.protocol.networks):
                yield Member("none", "Naive", number, None, self._controls["Naive"])

    def _tests(self, members: list[Member]) -> Stages:
        """Yield the stages in which these networks take the exploration and adaptation tests."""
        every, mazes = self.protocol.sample_every, self._test_mazes
        if self.protocol.mazes:
            keyed = {
                f"test-{m.source}-{m.stock}-{m.number:03}".replace(" ", "_"): m for m in members
            }
            yield (
                "Networks",
                [
                    self.job(key, jobs.both_tests, key, member, mazes, every, with_progress=True)
                    for key, member in keyed.items()
                ],
            )
            return
        no_goal, goals, _ = mazes[LARGE]
        keyed = {f"{m.stock.lower().replace(' ', '_')}-{m.number:03}": m for m in members}
        yield (
            "Exploration",
            [
                self.job(key, jobs.exploration, member, no_goal, every)
                for key, member in keyed.items()
            ],
        )
        # Tables of version 0.1.0 may have both tests under one job key, so go by the rows.
        tables, columns = self.tables(), ["stock", "number"]
        adapted = tables.get("adaptation", pd.DataFrame(columns=columns)).groupby(columns).groups
        stored = tables.get("networks", pd.DataFrame(columns=["job", "network"]))
        networks = dict(zip(stored["job"], map(json.loads, stored["network"]), strict=True))

        def adaptation(prefix: str, table: str, key: str, searches: dict[str, RunSettings]) -> Job:
            arguments = table, keyed[key].stock, keyed[key].number, networks[key], searches
            return self.job(f"{prefix}-{key}", jobs.adaptation, *arguments, with_progress=True)

        explored = {key: member for key, member in keyed.items() if key in networks}
        yield (
            "Adaptation",
            [
                adaptation("adapt", "adaptation", key, goals)
                for key, member in explored.items()
                if (member.stock, member.number) not in adapted
            ],
        )
        if self.protocol.mirror:
            yield (
                "Mirrored maze",
                [
                    adaptation("mirror", "mirrored", key, self._mirrored_goals)
                    for key, member in explored.items()
                    if member.stock in ("Novelty", "Naive")
                ],
            )

    def _reused(self) -> list[Job]:
        """Return a job that copies the source runs of `reuse` which this study's tables lack.

        A run's seed depends only on its stock, its number and `seed_set`, so the copies are the
        very runs that this study would make.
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
            or any(theirs.get(key) != ours.get(key) for key in _SHARED_FOR_REUSE)
        ):
            raise UserError(
                f"reuse={protocol.reuse} must be a maze_transfer whose source is one of "
                f"{list(protocol.named_sources)}, with this study's "
                f"{', '.join(_SHARED_FOR_REUSE)}"
            )
        runs = other.tables().get("sources", _NO_RUNS).drop(columns="job", errors="ignore")
        rows = json.loads(runs.assign(**self._source_label(source)).to_json(orient="records"))
        held = {stock: set(self._source_runs(stock)[source]["run"]) for stock in EVOLVED}
        new = [row for row in rows if row["run"] not in held[row["stock"]]]
        return [self.job(f"reused-{len(rows)}", jobs.stored_runs, new)] if new else []


class MazeGeneralisation(MazeTransfer):
    """The same study as `MazeTransfer`, under the title for tests in generated mazes."""

    title = "Exploration skills in generated mazes"
