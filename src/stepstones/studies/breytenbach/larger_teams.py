"""Does a champion of a small game of Keep-away give a larger game a head start?"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import Field

from stepstones.config.run_settings import RunSettings
from stepstones.errors import UserError
from stepstones.runs import files
from stepstones.runs.retest import baseline_scores, retest
from stepstones.runs.stored import ELITE_GENOMES, Run
from stepstones.studies.base import Stages, Study
from stepstones.studies.breytenbach.protocol import KeepawayProtocol, relation_rows
from stepstones.studies.breytenbach.treatments import FRESH, SOURCE, TRANSFERRED
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Job, Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


class TeamsProtocol(KeepawayProtocol):
    source: str
    targets: tuple[str, ...] = Field(min_length=1)
    variant: str
    """For the small game and the larger ones."""
    compared: tuple[str, ...] = ()
    """Further variants for the small game, to compare CPPNs with."""
    cycles: int = Field(ge=1)
    """For the source run, and again for the run that starts from it. A fresh run gets both."""


def extract(run: Run) -> Rows:
    """The sizes of a run's CPPNs, and how they and the further measures go with hold time."""
    raw, elites = run.elites, run.corrected_elites
    if raw is None or elites is None:
        raise UserError("this study needs each run's map")
    algorithm = run.champion.encoding()
    genomes = algorithm.unpack(files.read_state(run.folder / ELITE_GENOMES)["genomes"])
    sizes = dict(zip(raw["genome_id"], map(algorithm.size, genomes), strict=True))
    measures = pd.DataFrame({"cppn_size": elites["genome_id"].map(sizes)})
    measures = measures.join(elites[["distance_travelled", "pass_length", "pass_opening"]])
    measures["distance_travelled_per_second"] = elites["distance_travelled"] / elites["objective"]
    return {
        "runs": [{"population_size": round(float(run.generations["genome_size"].iloc[-1]), 2)}],
        "measures": relation_rows(measures, elites["objective"]),
    }


def extract_source(targets: Sequence[RunSettings], run: Run) -> Rows:
    """Also the champion itself, and how it does in each larger game as it is."""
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
