"""A user's study, with jobs of its own."""

from pathlib import Path

import numpy as np
import pytest

import stepstones
from stepstones.studies.ledger import Ledger


class Sizes(stepstones.Protocol):
    seeds: int = 2
    scale_by: float = 1


def first_generation(settings, seed, progress):
    progress(0.5)
    batch = stepstones.Study.search(settings, seed).step()
    return {"starts": [{"seed": np.int64(seed), "best": batch.objectives.max(), "gap": np.nan}]}


class TwoStages(stepstones.Study[Sizes]):
    reports_runs = False

    def stages(self):
        maze = self.run_settings(env="maze_hard", population=8, generations=1)
        seeds = range(self.protocol.seeds)
        yield (
            "Starts",
            [self.job(f"{n:03}", first_generation, maze, n, with_progress=True) for n in seeds],
        )
        best = int(self.tables()["starts"].sort_values("best")["seed"].iloc[-1])
        yield "The best", [self.run_job("best", maze, best, {"chosen": "best"})]


def study_with(jobs_of):
    class Mine(stepstones.Study[Sizes]):
        def stages(self):
            yield "Jobs", jobs_of(self)

    stepstones.register(lambda registrar: registrar.study("mine", Mine))


def test_a_later_stage_reads_the_rows_of_an_earlier_one(cli):
    stepstones.register(lambda registrar: registrar.study("mine", TwoStages))
    command = ["study", "mine", "output=out", "hydra/launcher=basic"]
    assert cli(*command)[0] == 0
    tables = Ledger(Path("out")).tables()
    starts, run = tables["starts"], tables["runs"].iloc[0]
    assert starts["job"].tolist() == ["000", "001"] and starts["gap"].isna().all()
    assert run["seed"] == starts["seed"][starts["best"].idxmax()] and run["chosen"] == "best"
    assert run["best_objective"] == pytest.approx(starts["best"].max(), abs=1e-3)
    code, _, error = cli(*command)
    assert code == 0 and "Starts" not in error
    assert "holds a study with scale_by=1" in cli(*command, "scale_by=2")[2]


@pytest.mark.parametrize(
    ("jobs_of", "message"),
    [
        (lambda study: [study.job("../up", dict)], "a job's key may have only"),
        (lambda study: [study.job("same", dict)] * 2, "are both same"),
        (lambda study: [study.job("a", list)], "must return a list of dicts for each table"),
        (lambda study: [study.job("a", dict, {"../up": []})], "must return a list of dicts"),
    ],
)
def test_a_wrong_job_gets_one_clear_error(jobs_of, message, cli):
    study_with(jobs_of)
    code, _, error = cli("study", "mine", "hydra/launcher=basic")
    assert code == 1 and message in error and "Traceback" not in error
