"""Do Velez & Clune's findings hold in other mazes, and do harder mazes teach more?"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.generator import deception, generate
from stepstones.errors import UserError
from stepstones.runs import files
from stepstones.runs.preparation import with_seed
from stepstones.studies.base import Study
from stepstones.studies.ledger import Ledger, Rows, StudyJob, Tables
from stepstones.studies.velez_clune import stocks, transfer_tests
from stepstones.studies.velez_clune.protocol import SourceJob, seed_for
from stepstones.studies.velez_clune.settings import LARGE, GeneralisationProtocol
from stepstones.studies.velez_clune.stocks import Network
from stepstones.sweeps.job import ProgressFile

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_FIRST_SOURCE_SEED = 10_000  # Above any test maze's.
_DRAWS_A_SOURCE = 8
_VARIANTS = {"Novelty": "ns", "Fitness": "os"}
_NO_RUNS = pd.DataFrame(columns=["source", "stock", "run", "solved_at", "network"])


@dataclass(frozen=True)
class MazeSourceJob(SourceJob):
    source: str

    def rows(self, progress: ProgressFile) -> Rows:
        return {"sources": [{"source": self.source} | super().rows(progress)["sources"][0]]}


@dataclass(frozen=True)
class NetworkJob(StudyJob):
    """One network in every test maze."""

    labels: dict[str, Any]  # Its source, stock and number.
    network: Network
    mazes: dict[str, tuple[RunSettings, RunSettings]]  # Without a goal, and with one.

    def rows(self, progress: ProgressFile) -> Rows:
        rows: list[dict[str, Any]] = []
        for maze, (no_goal, goal) in self.mazes.items():
            progress.write(len(rows) / len(self.mazes))
            seed, last = seed_for("test", self.key, maze), no_goal.generations
            before, after = transfer_tests.explore(
                with_seed(no_goal, seed), self.network, last, last
            )
            figures = {
                "area_before": before["area"],
                "area_after": after["area"],
                "distance_after": after["distance"],
                "solved_at": transfer_tests.adapt(with_seed(goal, seed), self.network),
            }
            rows.append(self.labels | {"maze": maze} | figures)
        return {"tests": rows}


@dataclass(frozen=True)
class StoredRuns(StudyJob):
    """Another study's source runs."""

    runs: list[Any]

    def rows(self, progress: ProgressFile) -> Rows:
        return {"sources": self.runs}


def _of(runs: pd.DataFrame | None, source: str, stock: str) -> pd.DataFrame:
    runs = _NO_RUNS if runs is None else runs
    return runs[(runs["source"] == source) & (runs["stock"] == stock)]


class MazeGeneralisation(Study[GeneralisationProtocol]):
    title = "Exploration skills in generated mazes"

    @cached_property
    def source_envs(self) -> dict[str, dict[str, Any]]:
        """Each source's name and settings. The generated ones span the range of deception."""
        envs: dict[str, dict[str, Any]] = {name: {"env": name} for name in self.protocol.sources}
        count = self.protocol.random_sources
        seeds = range(_FIRST_SOURCE_SEED, _FIRST_SOURCE_SEED + _DRAWS_A_SOURCE * count)
        ranked = sorted(seeds, key=lambda seed: deception(generate(seed)))
        for seed in (ranked[place] for place in np.linspace(0, len(ranked) - 1, count, dtype=int)):
            envs[f"random_{seed}"] = {"env": "maze_random", "env.random.maze_seed": seed}
        return envs

    def stages(self) -> Iterator[tuple[str, Sequence[StudyJob]]]:
        protocol, reused = self.protocol, self._reused()
        wanted = {
            (source, stock): protocol.networks if named else protocol.random_networks
            for source in self.source_envs
            for named in [source in protocol.sources]
            for stock in (_VARIANTS if named else ["Novelty"])
        }
        mazes = self._test_mazes()
        yield "Stored runs", reused
        while jobs := [job for case, count in wanted.items() for job in self._more(*case, count)]:
            yield "Stocks", jobs

        runs = self.ledger.tables()["sources"]
        networks = {
            (source, stock): [network for network, _ in stocks.solvers(_of(runs, source, stock))][
                :count
            ]
            for (source, stock), count in wanted.items()
        }
        control = self._settings("random", env=protocol.sources[0])
        matched: dict[str, Sequence[Network | None]] = {
            "Naive": [None] * protocol.networks,
            "NCC": networks[protocol.sources[0], "Novelty"],
        }
        for stock, models in matched.items():
            networks["none", stock] = [
                stocks.random_network(with_seed(control, seed_for("control", stock, number)), like)
                for number, like in enumerate(models)
            ]
        tests = [
            NetworkJob(
                self.ledger,
                f"test-{source}-{stock}-{number:03}",
                {"source": source, "stock": stock, "number": number},
                network,
                mazes,
            )
            for (source, stock), own in networks.items()
            for number, network in enumerate(own)
        ]
        yield "Networks", sorted(tests, key=lambda job: job.labels["number"])

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.velez_clune.other_mazes_figures import sections

        envs = {name: self._settings("ns", **env).env for name, env in self.source_envs.items()}
        return sections(tables, self.protocol.sources, envs)

    def _settings(self, variant: str, **chosen: Any) -> RunSettings:
        return self.run_settings(variant=variant, **chosen, **{"variant.map": None})

    def _test_mazes(self) -> dict[str, tuple[RunSettings, RunSettings]]:
        protocol = self.protocol
        envs: dict[str, dict[str, Any]] = {LARGE: {"env": "maze_large"}}
        for seed in range(protocol.mazes):
            random = {"maze_seed": seed, **protocol.test_maze}
            envs[f"random_{seed}"] = {"env": "maze_random", "env.random": random}
        no_goal = {"generations": protocol.exploration_generations, "env.goal": None}
        return {
            name: (
                self._settings("ns", **env, **no_goal),
                self._settings("ns", **env, generations=protocol.adaptation_generations),
            )
            for name, env in envs.items()
        }

    def _more(self, source: str, stock: str, wanted: int) -> list[StudyJob]:
        """As many further runs as the stock lacks networks."""
        runs = _of(self.ledger.tables().get("sources"), source, stock)
        done = set(runs["run"])
        numbers = [number for number in range(self.protocol.most_runs) if number not in done]
        numbers = numbers[: max(0, wanted - runs["solved_at"].count())]
        if not numbers:
            return []
        generations = self.protocol.source_generations
        env = self.source_envs[source]
        settings = self._settings(_VARIANTS[stock], **env, generations=generations)
        return [
            MazeSourceJob(
                self.ledger, f"source-{source}-{stock}-{n:04}", settings, stock, n, source
            )
            for n in numbers
        ]

    def _reused(self) -> list[StudyJob]:
        """A job to copy the source runs of `reuse` that this study's tables lack.

        A run's seed depends on its stock and number alone, so they are the runs that we would make.
        """
        if self.protocol.reuse is None:
            return []
        ledger = Ledger(Path(self.protocol.reuse).expanduser())
        theirs = files.read_json(ledger.tables_folder / "study.json")["protocol"]
        ours = self.protocol.model_dump(mode="json")
        if theirs.get("source") not in ours["sources"] or any(
            theirs.get(key) != ours[key] for key in ("run", "source_generations")
        ):
            raise UserError(
                f"reuse={self.protocol.reuse} must be a maze_transfer whose source is one of "
                f"{ours['sources']}, with this study's run and source_generations"
            )
        runs = ledger.tables().get("sources", _NO_RUNS).drop(columns="job", errors="ignore")
        rows = json.loads(runs.assign(source=theirs["source"]).to_json(orient="records"))
        own = self.ledger.tables().get("sources", _NO_RUNS)
        held = set(zip(own["source"], own["stock"], own["run"], strict=True))
        new = [row for row in rows if (row["source"], row["stock"], row["run"]) not in held]
        return [StoredRuns(self.ledger, f"reused-{len(rows)}", new)] if new else []
