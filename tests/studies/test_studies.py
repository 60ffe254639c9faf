"""Each study from end to end, at a tiny size."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stepstones
from stepstones.config.composer import Composer
from stepstones.envs.maze.catalogue import find_maze
from stepstones.envs.maze.routes import Routes, area_covered, distance_traveled
from stepstones.studies import report
from stepstones.studies.breytenbach import figures
from stepstones.studies.choice import build
from stepstones.studies.ledger import Ledger
from stepstones.studies.velez_clune import stocks, transfer_tests

SLOW = pytest.mark.slow
IN_THIS_PROCESS = "hydra/launcher=basic"
STORED = Path(__file__).parents[2] / "docs" / "studies"
KEEPAWAY = ["run.population=8", "run.generations=2", "run.episodes=1", "run.env.max_seconds=9"]
TRANSFER = ["networks=2", "run.population=48", "exploration_generations=5", "most_runs=2"]
TRANSFER += ["adaptation_generations=2", "source=maze_large", "run.env.goal=A"]


@pytest.fixture
def study(cli, monkeypatch):
    """Run a study, and return its tables and what its page would show, by name."""
    shown = {}

    def keep(folder, title, sections):
        items = [item for section in sections for item in section.items]
        shown.update(
            {item.name: getattr(item, "frame", item) for item in items if hasattr(item, "name")}
        )

    monkeypatch.setattr(report, "write_page", keep)
    monkeypatch.setattr(report, "run_sections", lambda runs: [])

    def run(name, *overrides):
        code, _, error = cli("study", name, "output=out", IN_THIS_PROCESS, *overrides)
        assert code == 0, error
        return Ledger(Path("out")).tables(), dict(shown)

    return run


def test_a_study_grows_resumes_and_redraws_from_its_tables_alone(study, cli):
    small = ["run.population=8", "run.generations=2"]
    study("maze_deception", "seeds=1", *small)
    shutil.rmtree("out/runs")
    tables, shown = study("maze_deception", "seeds=2", *small)
    assert stepstones.results("out")["seed"].tolist() == [1] * 6
    assert len(tables["runs"]) == 12 and tables["runs"]["evaluations"].max() == 16
    assert shown["paper_table"]["solved, ours"].iloc[-1] == "0 of 2 (0% to 84%)"
    assert study("maze_deception", "--redraw")[1]["paper_protocol"].equals(shown["paper_protocol"])
    assert "holds a study with run=" in cli("study", "maze_deception", "output=out")[2]


@pytest.mark.slow
def test_robocup_tests_each_method_as_it_learns_and_grows_by_seeds(study, cli):
    small = ["hours=[0.02,0.04]", "baseline_episodes=20", "run.population=8", "run.episodes=1"]
    small += ["run.holdout={candidates:1,selection_episodes:1,test_episodes:5}"]
    small += ["algorithms=[neat]"]
    study("robocup", "seeds=1", *small)
    tables, shown = study("robocup", "seeds=2", *small)
    runs = tables["runs"].set_index(["env", "method", "seed", "hours"]).sort_index()
    assert runs.index.is_unique and len(runs) == 2 * 2 * 2 * 2
    assert (runs["ticks"] >= 36_000 * runs.index.get_level_values("hours")).all()
    assert (runs["ticks"] < 3000).all()
    assert len(shown["paper_comparisons"]) == 4 and "hand_coded" in shown["fixed"]
    shutil.rmtree("out/tables")
    assert (
        "has gone past 720 cycles"
        in cli("study", "robocup", "output=out", IN_THIS_PROCESS, *small)[2]
    )


@pytest.mark.slow
def test_a_study_uses_its_workers_and_writes_its_page(spawn, cli):
    command = ["study", "maze_deception", "seeds=1", "run.generations=2"]
    process, children = spawn(*command, "jobs=2"), set()
    while process.poll() is None and len(children) < 2:
        listed = subprocess.run(["ps", "-wweo", "ppid,pid,args"], capture_output=True, text=True)
        children |= set(re.findall(rf"^ *{process.pid} +(\d+) .*LokyProcess", listed.stdout, re.M))
        time.sleep(0.2)
    process.terminate()
    process.communicate()
    page = Path(cli(*command, IN_THIS_PROCESS)[1].removeprefix("Report: ").strip())
    assert len(children) == 2 and "L2" in page.read_text("utf-8")


def test_the_keepaway_study(study):
    tables, shown = study("keepaway", "seeds=1", *KEEPAWAY)
    runs = stepstones.results("out").set_index("variant")
    assert runs.loc[["os", "ns", "ons"], "variant.survivors"].tolist() == [0.3, 0.1, 0.5]
    scores = shown["paper_scores"].set_index("variant")["search score (s)"]
    assert scores.to_dict() == pytest.approx(runs["best_objective"].to_dict(), abs=1e-3)
    assert shown["paper_verdicts"]["claim"].str.strip("*").tolist() == [
        f"K{n}" for n in range(1, 12)
    ]
    elites = stepstones.load(runs.loc["os", "folder"]).corrected_elites
    ranks = elites[["passes", "objective"]].rank().to_numpy().T
    row = tables["measures"].query("job == 'os-000' and measure == 'passes'")
    assert row["spearman"].item() == pytest.approx(np.corrcoef(ranks)[0, 1], abs=1e-3)


def test_changed_claims_go_by_seeds_that_nobody_had_seen():
    tables = Ledger(STORED / "keepaway").tables()
    runs = tables["runs"].set_index(["variant", "seed"])["best_objective"].unstack()
    runs_with_maps = figures.with_map_figures(tables["runs"], tables["elites"])
    section = figures._verdicts(
        runs_with_maps, tables["measures"], ["K3", "K7", "K8", "K10", "K11"]
    )
    rows = section.items[-1].frame.set_index("comparison")
    row = rows.loc["logged best, os v ons"]
    for column, seeds in (("effect (95 %)", slice(10, None)), ("effect on all seeds", slice(None))):
        first, second = (runs.loc[name, seeds].dropna().to_numpy() for name in ("os", "ons"))
        wins = first[:, None] > second
        assert float(row[column].split()[0]) == pytest.approx(wins.mean(), abs=0.0051)
    assert set(rows["claim"]) == {"K8", "K10", "K11"}

    verdicts = section.items[0].frame.set_index("claim")
    assert verdicts["verdict"][["K3", "K7"]].tolist() == ["a description"] * 2
    assert verdicts["verdict"]["K11*"] == "replicated, but OS beats NS too, with no map"
    medians = runs.median(axis=1)
    assert f"os {medians['os']:.1f} to {medians['me_os']:.1f} s" in verdicts["evidence"]["K3"]
    page = (STORED / "breytenbach.md").read_text("utf-8")
    for claim, row in verdicts.iterrows():
        assert f"| {claim} | {' | '.join(row.iloc[:3])} |" in page


@pytest.mark.parametrize(
    ("name", "first_left"),
    [
        ("maze_transfer", {"novelty-050", "ncc-050", "random_search-050", "naive-050"}),
        ("maze_transfer_rtneat", {"novelty-050", "ncc-050", "random_search-050", "naive-050"}),
        pytest.param("maze_generalisation", {"source-maze_medium-Novelty-0012"}, marks=SLOW),
    ],
)
def test_a_released_transfer_study_has_nothing_left_to_run_until_it_grows(name, first_left):
    study = build(Composer(), name, {"output": STORED / name})
    study.adopt_stored_protocol()
    study.protocol = study.protocol.model_copy(update={"reuse": None})
    finished = study.ledger.finished()

    def left():
        stages = ({job.key for job in jobs} - finished for _, jobs in study.stages())
        return next(filter(None, stages), set())

    assert left() == set()
    study.protocol = study.protocol.model_copy(update={"networks": study.protocol.networks + 1})
    assert left() == first_left


@pytest.mark.slow
def test_the_select_study(study):
    _, shown = study(
        "keepaway_select", "seeds=1", "variants=[ns,me_os]", "percentages=[10,90]", *KEEPAWAY
    )
    runs = stepstones.results("out")[["variant.survivors", "variant.map_share"]]
    assert sorted(runs.to_numpy().tolist()) == [[0, 0.1], [0, 0.9], [0.1, 0], [0.9, 0]]
    assert shown["paper_table"]["thesis"].dropna().tolist() == [197.4, 24.4]


@pytest.mark.parametrize(
    "name", [pytest.param("maze_transfer", marks=pytest.mark.slow), "maze_transfer_rtneat"]
)
def test_the_transfer_study(study, name):
    tables, shown = study(name, *TRANSFER)
    five = ["Novelty", "Fitness", "Naive", "NCC", "Random Search"]
    assert tables["networks"]["stock"].value_counts().to_dict() == dict.fromkeys(five, 2)
    assert (len(tables["adaptation"]), len(tables["exploration"])) == (10 * 14, 10 * 2)
    assert shown["paper_verdicts"]["claim"].tolist() == [f"M{n}" for n in range(1, 7)]
    assert not Path("out/runs").exists()

    settings = build(Composer(), name, {}).run_settings(
        env="maze_large", **{"env.goal": None, "env.radar": name == "maze_transfer"}
    )
    first = pd.merge(tables["networks"], tables["exploration"]).query("generation == 0")
    for text, area in zip(first["network"], first["area"], strict=True):
        cells = np.unique(
            np.ceil(transfer_tests.first_paths(settings, [json.loads(text)])[0]), axis=0
        )
        assert area == pytest.approx(len(cells) / 450**2, abs=1e-7)


@pytest.mark.slow
def test_the_study_of_larger_teams(study):
    small = ["seeds=1", "cycles=1500", "targets=[keepaway_4v3]", *KEEPAWAY[::2], KEEPAWAY[-1]]
    study("keepaway_transfer", *small)
    source = stepstones.results("out").query("`env.keepers` == 3 and variant == 'os'").iloc[0]
    champion = stepstones.load(source["folder"]).champion
    tables, shown = study("keepaway_transfer", "--redraw")
    runs = stepstones.results("out").query("`env.keepers` == 4 and variant == 'os'")
    assert set(runs["init_digest"].fillna("")) == {"", champion.digest}
    ticks = tables["runs"].groupby("start")["ticks"].min()
    assert ticks["fresh"] >= 3000 > ticks["transferred"] >= 1500 <= ticks["source"]
    assert shown["head_start"]["comparison"].str.endswith("transferred v fresh").sum() == 1
    assert "cppn_size" in set(shown["correlations"]["measure"])

    shutil.rmtree("out/runs"), shutil.rmtree("out/champions")
    assert len(study("keepaway_transfer", *small, "seeds=2")[0]["runs"]) == 8


@pytest.mark.slow
def test_the_generalisation_study_reuses_the_transfer_studys_runs(study, cli):
    shared = ["run.population=48", "source_generations=30", "networks=2", "most_runs=2"]
    shared += ["exploration_generations=5", "adaptation_generations=1"]
    theirs = study("maze_transfer", *shared)[0]["sources"]
    Path("out").rename("transfer")
    own = [*shared, "mazes=2", "random_sources=3", "random_networks=1"]
    tables, shown = study("maze_generalisation", *own, "reuse=transfer")
    reused = tables["sources"].query("source == 'maze_medium'")
    assert set(reused["job"]) == {f"reused-{len(theirs)}"}
    assert reused["network"].dropna().tolist() == theirs["network"].dropna().tolist()
    assert set(tables["tests"]["maze"]) == {"large", "random_0", "random_1"}
    naive = tables["tests"].query("stock == 'Naive' and maze != 'large'")["area_before"]
    row = shown["stocks"].query("stock == 'Naive'")["area before"].item()
    assert float(row.split()[0]) == pytest.approx(100 * naive.mean(), rel=0.01)
    assert shown["paper_verdicts"]["claim"].str[:2].tolist() == ["M1", "M5"]
    error = cli("study", "maze_generalisation", "reuse=transfer", "output=other")[2]
    assert "must be a maze_transfer" in error and not Path("other").exists()

    Path("out").rename("generalisation")
    Path("transfer").rename("out")
    theirs = study("maze_transfer", *shared, "networks=3", "most_runs=3")[0]["sources"]
    Path("out").rename("transfer")
    Path("generalisation").rename("out")
    extended = study("maze_generalisation", *own, "reuse=transfer")[0]["sources"]
    assert len(reused) < len(extended.query("source == 'maze_medium'")) == len(theirs)


def test_the_stocks(settings_for, searched):
    chosen = {"env": "maze_medium", "variant": "random", "population": 20, "seed": 0}
    settings = settings_for(**chosen)
    naive = stocks.random_network(settings, 0)
    assert len(naive["nodes"]) == 3 and max(abs(link[2]) for link in naive["links"]) <= 1
    larger = stocks.random_network(settings_for(**chosen, **{"algorithm.hidden": 4}), 0)
    complex_control = stocks.random_network(settings, 0, like=larger)
    assert len(complex_control["nodes"]) == 6
    assert all(s < 0 or (s >= 2 > t) for s, t, *_ in complex_control["links"])

    search, seen = searched(0, **chosen), []
    for _ in range(3):
        search.step()
        seen += zip(search.latest.objectives, search.latest.genomes, strict=True)
    best = search.algorithm.encode(max(seen[:50], key=lambda pair: pair[0])[1])
    assert stocks.nearest_to_goal(settings, 0, 50)["links"] == best["links"].tolist()

    settings = settings_for(env="maze_medium", variant="ns")
    solver, cost = stocks.first_solver(settings, 0)
    assert cost > 1 and transfer_tests.adapt(settings, 0, solver) == 1


def test_both_measures_of_exploration_by_hand():
    maze = find_maze(name="large")
    paths = np.array(
        [[[225, 225], [225.2, 225], [225.9, 224.1]], [[225, 225], [235, 225], [246, 226]]]
    )
    assert area_covered(maze, paths) == 4 / 450**2
    assert distance_traveled(Routes(maze), paths) == (5 + 20) / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mazes", "unknown study 'mazes'"),
        ("keepaway scale=huge", "Allowed: quick, paper"),
        ("keepaway seed=3", "Did you mean seeds"),
        ("keepaway run.population=0", "population=0"),
        ("keepaway --redraw", "cannot read"),
        ("keepaway hydra/sweeper=optuna", "hydra/sweeper can be changed only"),
        ("maze_transfer random_sources=2", "need mazes to be 1 or more"),
        ("maze_transfer source=nowhere", "unknown env 'nowhere'"),
        ("maze_generalisation sample_every=3", "sample_every must divide"),
    ],
)
def test_a_wrong_study_is_refused_before_any_work(arguments, message, cli, tmp_path):
    code, _, error = cli("study", *arguments.split())
    assert code == 1 and message in error and not list(tmp_path.iterdir())


def test_a_study_refuses_to_restart(cli):
    code, _, error = cli("study", "maze_deception", "run.restart=true")
    assert code == 1 and "choose another output" in error
