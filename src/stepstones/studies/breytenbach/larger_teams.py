"""The study `keepaway_transfer`: whether a small game's champion helps a larger game's search."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import Field

from stepstones.config.run_settings import RunSettings
from stepstones.runs import files
from stepstones.runs.retest import baseline_scores, retest
from stepstones.runs.stored import ELITE_GENOMES, Run
from stepstones.studies.base import Stages, Study
from stepstones.studies.breytenbach.protocol import KeepawayProtocol
from stepstones.studies.breytenbach.rows import maps_of, population_size, relation_rows
from stepstones.studies.breytenbach.treatments import FRESH, SOURCE, TRANSFERRED
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Job, Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


class TeamsProtocol(KeepawayProtocol):
    source: str
    """The env of the small game."""
    targets: tuple[str, ...] = Field(min_length=1)
    """The envs of the larger games."""
    variant: str
    """The variant that is run in the small game and in the larger ones."""
    compared: tuple[str, ...] = ()
    """Further variants that are run in the small game only, to compare the sizes of CPPNs."""
    cycles: int = Field(ge=1)
    """The cycles that a source run and a transferred run each get. A fresh run gets twice that."""


def extract(run: Run) -> Rows:
    """Return rows on a run's CPPN sizes, and on how size and three measures go with hold time."""
    raw, elites = maps_of(run)
    algorithm = run.champion.encoding()
    genomes = algorithm.unpack(files.read_state(run.folder / ELITE_GENOMES)["genomes"])
    sizes = dict(zip(raw["genome_id"], map(algorithm.size, genomes), strict=True))
    measures = pd.DataFrame({"cppn_size": elites["genome_id"].map(sizes)})
    measures = measures.join(elites[["distance_travelled", "pass_length", "pass_opening"]])
    measures["distance_travelled_per_second"] = elites["distance_travelled"] / elites["objective"]
    return {
        "runs": [population_size(run)],
        "measures": relation_rows(measures, elites["objective"]),
    }


def extract_source(targets: Sequence[RunSettings], run: Run) -> Rows:
    """Return the rows of `extract`, the champion, and its hold time unchanged in each target."""
    scores = {
        each.env.name: retest(
            run.champion, each.env, each.holdout.test_episodes, run.summary["seed"]
        )
        for each in targets
    }
    return extract(run) | {
        "champions": [{"champion": files.read_text(run.champion.path).strip()}],
        "unchanged": [{"env": e, "hold_time": round(s.objective, 3)} for e, s in scores.items()],
    }


def baseline_rows(settings: RunSettings) -> Rows:
    """Return the hold time of each fixed policy in the game of these settings."""
    scores = baseline_scores(settings.env, settings.holdout.test_episodes)
    return {
        "baselines": [
            {"env": settings.env.name, "policy": policy, "hold_time": round(score.objective, 3)}
            for policy, score in scores.items()
        ]
    }


class KeepawayTransfer(Study[TeamsProtocol]):
    """A study that starts searches in larger games from a small game's champions, and afresh."""

    title = "From 3 v 2 to larger teams"
    reports_runs = False  # Each transferred run has another champion, and would be a group of one.

    def stages(self) -> Stages:
        protocol = self.protocol
        targets = [self.run_settings(env=env) for env in protocol.targets]
        jobs = [
            self._run(protocol.source, variant, SOURCE, seed, targets)
            for seed in range(protocol.seeds)
            for variant in dict.fromkeys((protocol.variant, *protocol.compared))
        ]
        jobs += [self.job(f"baselines-{each.env.name}", baseline_rows, each) for each in targets]
        yield "The small game", jobs

        champions = self.tables()["champions"]
        folder = files.subfolder(self.folder, "champions")
        for key, text in zip(champions["job"], champions["champion"], strict=True):
            files.write(folder / Path(f"{key}.json").name, text)
        yield (
            "Larger games",
            [
                self._run(env, protocol.variant, start, seed)
                for seed in range(protocol.seeds)
                for env in protocol.targets
                for start in (FRESH, TRANSFERRED)
            ],
        )

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.breytenbach.larger_teams_figures import sections

        return sections(tables)

    def _run(
        self, env: str, variant: str, start: str, seed: int, targets: Sequence[RunSettings] = ()
    ) -> Job:
        champion = (
            self.folder / "champions" / f"{self.protocol.source}-{variant}-{SOURCE}-{seed:03}.json"
        )
        settings = self.run_settings(
            env=env,
            variant=variant,
            ticks=self.protocol.cycles * (2 if start == FRESH else 1),
            init_from=str(champion) if start == TRANSFERRED else None,
        )
        return self.run_job(
            f"{env}-{variant}-{start}-{seed:03}",
            settings,
            seed,
            {"env": env, "variant": variant, "start": start},
            functools.partial(extract_source, targets) if start == SOURCE else extract,
        )
