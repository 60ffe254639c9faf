"""Our controls for the two maze papers, and the transfer study in generated mazes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stepstones.algorithms.rtneat.genes import ENABLED, NUMBER, SOURCE, TARGET, WEIGHT
from stepstones.config.composer import Composer
from stepstones.envs.maze.catalogue import LARGE_GOALS, find_maze
from stepstones.envs.maze.files import parse_maze
from stepstones.envs.maze.routes import Routes
from stepstones.studies import report
from stepstones.studies.choice import build
from stepstones.studies.ledger import Ledger
from stepstones.studies.velez_clune import controls, jobs, stocks
from stepstones.studies.velez_clune.claims import SUMMARIES
from stepstones.studies.velez_clune.protocol import mirrored_large_maze

STORED = Path(__file__).parents[2] / "docs" / "studies"
TINY = ["networks=2", "run.population=48", "exploration_generations=5", "most_runs=2"]
TINY += ["adaptation_generations=1", "source=maze_large", "run.env.goal=A"]


@pytest.fixture
def study(cli):
    """Run a study, and return its tables and its report's tables, each by name."""

    def run(name, *overrides):
        code, _, error = cli("study", name, "output=out", "hydra/launcher=basic", *overrides)
        assert code == 0, error
        return Ledger(Path("out")).tables(), shown

    def keep(folder, title, sections):
        items = [item for section in sections for item in section.items]
        shown.update({item.name: item.frame for item in items if hasattr(item, "frame")})

    shown = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "write_page", keep)
        patch.setattr(report, "run_sections", lambda runs: [])
        yield run


def test_a_wiring_control_keeps_the_links_and_loses_the_weights():
    sources = Ledger(STORED / "maze_transfer_rtneat").tables()["sources"]
    network = stocks.solvers(sources.query("stock == 'Novelty'"))[0].network
    before = np.array(network["links"])
    enabled, wiring = before[:, ENABLED] > 0, [SOURCE, TARGET, ENABLED, NUMBER]
    redrawn, shuffled = (
        np.array(stocks.with_other_weights(network, 0, shuffle=shuffle)["links"])
        for shuffle in (False, True)
    )
    for links in (redrawn, shuffled):
        assert (links[:, wiring] == before[:, wiring]).all()
        assert (links[enabled, WEIGHT] != before[enabled, WEIGHT]).mean() > 0.8
    assert abs(redrawn[:, WEIGHT]).max() <= 1 < abs(before[:, WEIGHT]).max()
    assert sorted(shuffled[enabled, WEIGHT]) == sorted(before[enabled, WEIGHT])


@pytest.mark.parametrize("goal", LARGE_GOALS)
def test_the_mirrored_maze_changes_only_the_walls_and_its_goals_can_be_reached(goal):
    maze, mirrored = find_maze(name="large", goal=goal), parse_maze(mirrored_large_maze(goal))
    assert (mirrored.start, mirrored.heading, mirrored.goal) == (maze.start, 0, maze.goal)
    assert (mirrored.walls[:, ::2] == maze.walls[:, ::2]).all()
    assert (mirrored.walls[:, 1::2] == 450 - maze.walls[:, 1::2]).all()
    assert 77 < Routes(mirrored).lengths(mirrored.goal) < 1000


def test_seed_sets_share_no_seed_and_the_first_keeps_the_stored_ones():
    def searches(seed_set):
        chosen = {"scale": "paper", "seed_set": seed_set}
        return build(Composer(), "maze_transfer_rtneat", chosen)._source("maze_hard", "ns")

    first, second = searches(0), searches(1)
    seeds = {stocks.seed_for(each, "source", run) for each in (first, second) for run in range(9)}
    assert len(seeds) == 18
    stored = Ledger(STORED / "maze_transfer_rtneat").tables()["sources"]
    quickest = stored.loc[stored["solved_at"].idxmin()]
    labels = {"stock": "Novelty", "run": int(quickest["run"])}
    assert jobs.source_run(labels, first)["sources"][0]["solved_at"] == quickest["solved_at"]


def test_the_controls_study(study):
    tables, shown = study("maze_transfer_controls", *TINY)
    assert set(tables["networks"]["stock"]) == set(stocks.STOCKS) - {"Fitness"}
    assert tables["mirrored"]["stock"].value_counts().to_dict() == {"Novelty": 28, "Naive": 28}
    assert shown["paper_verdicts"]["claim"].tolist() == ["M1", "M2", "M3", "M4", "M6"]
    assert (len(shown["wiring"]), len(shown["random_selection"])) == (16, 12)
    links = tables["networks"].set_index(["stock", "number"])["network"].map(json.loads)
    for stock in stocks.WIRING_CONTROLS:
        ours, theirs = (np.array(links[name, 1]["links"]) for name in (stock, "Novelty"))
        assert (ours[:, :2] == theirs[:, :2]).all() and (ours != theirs).any()


def test_a_study_without_controls_judges_only_the_evolved_stocks(study):
    tables, shown = study("maze_transfer_medium", *TINY)
    assert set(tables["networks"]["stock"]) == {"Novelty", "Fitness"}
    assert shown["paper_verdicts"]["claim"].tolist() == ["M5", "M6"]
    assert "in a test of ours" in shown["paper_verdicts"]["verdict"][0]


def test_generated_mazes_are_explored_with_both_radars(study):
    tables, shown = study("maze_generalisation_rtneat", *TINY[:-1], "mazes=2", "source=maze_random")
    by_radar = tables["exploration"].groupby("radar")["area"].sum()
    assert set(tables["tests"]["maze"]) == {"large", "wide_100", "curved_101"}
    assert set(tables["tests"]["stock"]) == {"Novelty", "Naive", "NCC", "Random Search"}
    assert by_radar["lit"] != by_radar["blank"]
    naive = tables["exploration"].query("stock == 'Naive' and generation == 0 and maze != 'large'")
    rows = shown["paper_comparisons"].set_index(["claim", "comparison"])["medians"]
    for radar, areas in naive.groupby("radar")["area"]:
        median = rows[f"M1, {radar}", "area at 0, Novelty v Naive"].split(" v ")[1]
        assert float(median) == pytest.approx(100 * areas.mean(), rel=0.01)


def test_random_selection_is_redrawn_on_later_seeds(study):
    small = ["seeds=2", "run.population=24", "run.generations=2"]
    tables, shown = study("maze_deception_redrawn", *small)
    assert tables["runs"]["job"].tolist() == ["maze_medium-random-100", "maze_medium-random-101"]
    assert shown["paper_table"]["solved, paper"].tolist() == ["21 of 40"]
    assert "corrected p" not in shown["paper_table"]  # Its budget is not the paper's.
    assert all("redraw: true" in path.read_text() for path in Path("out").rglob("config.yaml"))


@pytest.mark.parametrize(
    "name",
    [
        "maze_transfer_controls",
        "maze_transfer_medium",
        "maze_generalisation_rtneat",
        "maze_deception_redrawn",
    ],
)
def test_the_stored_tables_are_those_of_the_whole_shipped_protocol(name):
    study = build(Composer(), name, {"scale": "paper", "output": STORED / name})
    shipped = study.protocol.model_dump(mode="json", exclude={"output", "jobs"})
    assert study.record()["protocol"] == shipped
    assert {job.key for _, stage in study.stages() for job in stage} <= study.ledger.finished()


def test_the_page_counts_random_selection_at_one_budget():
    counts = []
    for name in ("maze_deception_redrawn", "maze_deception_rtneat"):
        runs = Ledger(STORED / name).tables()["runs"].query("env == 'maze_medium'")
        costs = runs.loc[runs["variant"] == "random", "solved_at"]
        counts += [(costs <= 100_000).sum(), len(costs)]
    page = (STORED / "maze_controls.md").read_text("utf-8")
    assert "{} of {} runs solve it".format(*counts[:2]) in page
    assert "{} of [our {} earlier runs]".format(*counts[2:]) in page


def test_the_share_of_the_lead_and_the_dips_by_hand():
    index = pd.MultiIndex.from_product([["Novelty", "Naive", "NCC"], range(4)])
    networks = pd.DataFrame(dict.fromkeys(SUMMARIES, np.repeat([14.0, 10, 11], 4)), index)
    networks = networks.rename_axis(["stock", "number"])
    assert controls.lead_kept(networks)["mean area (%)"].tolist() == ["25 (25 to 25)"]
    networks["distance at 0"], networks["distance at 5"] = (
        [0, 40, 80, 120] * 3,
        [50, 60, 70, 80] * 3,
    )
    assert controls.dips(networks, 5).iloc[0, 3:].tolist() == ["2 of 2", "0 of 2", "0.25"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("maze_transfer controls=[Shuffled]", "Shuffled Weights"),
        ("maze_transfer_controls run.algorithm.name=neat", "needs algorithm rtneat"),
        ("maze_transfer_medium mirror=true", "Naive among the controls"),
        ("maze_transfer both_radars=true", "need mazes to be 1 or more"),
        ("maze_generalisation_rtneat random_sources=2", "takes one source"),
        ("maze_generalisation_rtneat exploration_radar=false", "contradicts"),
        ("maze_generalisation_rtneat shapes.wide.corridor=5", "corridor"),
        ("maze_deception_redrawn variants=[ns]", "redraw"),
    ],
)
def test_a_wrong_protocol_is_refused_before_any_work(arguments, message, cli, tmp_path):
    code, _, error = cli("study", *arguments.split())
    assert code == 1 and message in error and not list(tmp_path.iterdir())
