import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

import stepstones
from stepstones.analysis.page import Animation, Caution, Plot, Table
from stepstones.analysis.report import (
    Tree,
    maps,
    progress,
    provenance,
    run_sections,
    scores,
    significance,
)
from stepstones.analysis.tree.grids import grids_of
from stepstones.contracts.settings import merged

TINY = {"population": 10, "generations": 3, "jobs": 1}
HOLDOUT = {"candidates": 2, "selection_episodes": 2, "test_episodes": 2, "map_episodes": 1}


@pytest.fixture(scope="module")
def maze_run(tmp_path_factory):
    env = {"name": "maze_hard", "max_steps": 20}
    return stepstones.run(env=env, output=str(tmp_path_factory.mktemp("maze")), **TINY).folder


@pytest.fixture
def add(maze_run, tmp_path):
    """Copy a run into `tmp_path`, with other results and settings."""

    def copy(variant="os", seed=0, config=None, **summary):
        folder = tmp_path / f"seed{seed}-{len(list(tmp_path.iterdir())):02}"
        shutil.copytree(maze_run, folder, ignore=shutil.ignore_patterns("digests.json"))
        settings = yaml.safe_load((folder / "config.yaml").read_text())
        settings = merged(settings, {"seed": seed, "variant": {"name": variant}} | (config or {}))
        (folder / "config.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        results = json.loads((folder / "summary.json").read_text())
        results |= {"variant": variant, "seed": seed} | summary
        (folder / "summary.json").write_text(json.dumps(results))
        return folder

    return copy


def frames(items):
    return {item.name: item.frame for item in items if isinstance(item, Table)}


def words(items):
    paragraphs = [item for item in items if isinstance(item, str | Caution)]
    return " ".join(getattr(item, "text", item) for item in paragraphs)


def only_comparison(root):
    (comparison,) = Tree(root).comparisons
    return comparison


@pytest.mark.paints
def test_a_maze_report_with_awkward_names_and_a_bad_run(add, cli, tmp_path):
    for variant in ("<b>_50%", "=1+1"):
        add(variant, solved_at=25 if variant == "=1+1" else None)
    add("os", status="failed", error="<b>no luck")
    code, out, err = cli("report", tmp_path)

    report = tmp_path / "report"
    assert (code, out) == (0, f"Report: {report / 'index.html'}\n")
    assert "Runs left out: 1 failed" in err
    page = (report / "index.html").read_text("utf-8")
    titles = ["Results", "Tests", "Progress", "Maps", "Behaviour", "What was run"]
    assert re.findall("<h2>(.*)</h2>", page) == titles
    assert not re.search(r"<b>|\b(nan|NaN|inf)\b|https?:|cannot be shown", page)
    assert "<td>&lt;b&gt;_50%</td>" in page
    linked = set(re.findall(r'(?:href|src)="(?!#|data:)(.*?)"', page))
    assert linked == {path.relative_to(report).as_posix() for path in report.glob("*/*")}
    assert "figures/search_scores.png" not in linked  # Without noise, it would be a duplicate.
    for name in (
        "end_points",
        "paths",
        "solved_by_budget",
        "species",
        "surfaces_raw",
        "networks",
        "qd_score",
        "map_coverage",
        "map_filling",
        "ancestor_paths",
        "ancestor_ranks",
    ):
        assert {f"figures/{name}.png", f"figures/{name}.pdf"} <= linked
    assert pd.read_csv(report / "tables/results.csv")["variant"].tolist() == ["<b>_50%", "'=1+1"]
    for table in ("results", "settings_differing"):
        assert r"\textless{}b\textgreater{}\_50\% &" in (report / f"tables/{table}.tex").read_text()


@pytest.mark.paints
def test_a_keepaway_report_has_baselines_corrected_maps_and_cppns(tmp_path):
    env = {"name": "keepaway_3v2", "max_seconds": 5}
    run = stepstones.run(
        env=env, algorithm="hyperneat", episodes=1, holdout=HOLDOUT, output=str(tmp_path), **TINY
    )
    items = [item for section in run_sections(tmp_path) for item in section.items]

    results = frames(items)["results"].set_index("variant")["held-out score"]
    assert results["os"] == run.summary["holdout_objective"]
    assert 0 < results["baseline: always_hold"] < results["baseline: threshold"] <= 5
    qd_scores = frames(items)["map_figures"].set_index("map")["QD-score"]
    assert qd_scores["raw"] == pytest.approx(run.elites["objective"].sum())
    assert qd_scores["corrected"] == pytest.approx(run.corrected_elites["objective"].sum())
    figures = {item.name: item.figure for item in items if isinstance(item, Plot)}
    raw, corrected = (figures[f"heat_maps_{kind}"].axes[0] for kind in ("raw", "corrected"))
    assert raw.images[0].get_clim() == corrected.images[0].get_clim()
    assert "CPPN" in figures["networks"].axes[0].get_title()
    assert "weight_patterns" in figures
    scales = [figures[f"{kind}_scores"].axes[0].get_ylim() for kind in ("holdout", "search")]
    assert scales[0] == scales[1]
    assert {"keepaway_3v2", "os", "hyperneat", "passes", "elite"} <= set(
        frames(items)["terms"]["word"]
    )
    assert [item.name for item in items if isinstance(item, Animation)] == ["champion"]
    assert "nothing to compare" in words(items)


def test_results_and_tests_of_a_small_case(add, tmp_path):
    for seed, solved_at in enumerate([5, 9, 20, None]):
        add("ns", seed, holdout_objective=10 + seed, best_objective=20, solved_at=solved_at)
        add("os", seed, holdout_objective=seed, best_objective=30)
    comparison = only_comparison(tmp_path)

    results = frames(scores.items(comparison, trust=False))["results"]
    # Four runs are too few for an interval.
    assert results.dropna(axis="columns", how="all").to_numpy().tolist() == [
        ["os", 4, 1.5, 30, 0, 0, np.inf],
        ["ns", 4, 11.5, 20, 3, 0.75, 14.5],
    ]
    items = significance.items(comparison)
    # 2 of the 70 ways to deal 8 ranks are as extreme, and 8 of the 56 ways to place 3 solvers.
    assert frames(items)["tests_score"].loc[0, ["p", "A12"]].tolist() == pytest.approx([2 / 70, 0])
    assert frames(items)["tests_solve_rate"].loc[0, "p"] == pytest.approx(8 / 56)
    assert frames(items)["tests_evaluations"].loc[0, "A12"] == (12 + 4 / 2) / 16
    assert "ns is above os" in items[0]
    assert "too few seeds" not in words(items)


def test_verdicts_say_who_solves_sooner_and_name_no_winner_without_a_difference(add, tmp_path):
    for seed in range(6):
        add("ns", seed, holdout_objective=seed + 0.5, solved_at=5 + seed)
        add("os", seed, holdout_objective=seed)
    comparison = only_comparison(tmp_path)
    assert "ns solves it sooner than os" in words(significance.items(comparison))
    comparison.runs["solved_at"] = np.inf
    headline = scores.items(comparison, trust=False)[0]
    assert "No difference between the variants is shown" in headline
    assert "to 3.00 (95 % from 0.500 to 5.50) for ns" in headline


def test_maps_of_other_geometry_are_compared_on_the_grid_and_drawn_as_they_are(maze_run, tmp_path):
    env = {"name": "maze_hard", "max_steps": 20}
    for own in (
        {"cells": 50},
        {"name": "cvt", "cells": 900},
        {"name": "unstructured", "spacing": 0.01},
    ):
        stepstones.run(env=env, variant={"map": own}, output=tmp_path, **TINY)
    comparison = only_comparison(tmp_path)
    (grid,) = grids_of(comparison)
    assert grid.shape == [50, 50] and len(grid.members) == 3
    for _, record in grid.members:
        places = [
            (axis.scale(record.run.elites[n]) * 50).astype(int)
            for n, axis in grid.task.axes.items()
        ]
        assert (grid.elites["raw"]["run"] == record.folder).sum() == len(
            set(zip(*places, strict=True))
        )
    figures = {item.name: item for item in maps.items(comparison) if isinstance(item, Plot)}
    assert len(figures["own_maps"].figure.axes) == 2 + 1


def test_equal_samples_and_no_solver(add, tmp_path):
    for variant in ("os", "ns"):
        for seed in range(3):
            add(variant, seed)
    comparison = only_comparison(tmp_path)
    items = [*scores.items(comparison, trust=False), *significance.items(comparison)]
    assert "No run solved the task" in words(items)
    assert "2 variants need at least 4 seeds each" in words(items)
    for name in ("score", "solve_rate", "evaluations"):
        assert frames(items)[f"tests_{name}"]["p (Holm)"].tolist() == [1]
    boxes = next(i for i in progress.items(comparison) if "to_solve" in getattr(i, "name", ""))
    assert [tick.get_text() for tick in boxes.figure.axes[0].get_yticklabels()] == ["never"]


def test_map_figures_of_a_small_case_with_unequal_budgets(add, tmp_path):
    task = json.loads((add() / "summary.json").read_text())["task"] | {"floor": 0}
    shutil.rmtree(tmp_path / "seed0-00")
    for variant, budget, elites in (("os", 30, {0: 8}), ("ns", 60, {0: 4, 1: 2})):
        table = pd.DataFrame(elites.items(), columns=["cell", "objective"]).assign(x=[*elites], y=9)
        folder = add(variant, task=task, evaluations=budget)
        table.to_csv(folder / "elites.csv", index=False)
        generations = pd.read_csv(folder / "generations.csv").assign(map_cells=len(elites))
        generations.to_csv(folder / "generations.csv", index=False)
    items = maps.items(only_comparison(tmp_path))
    assert frames(items)["map_figures"].to_numpy().tolist() == [
        ["os", "raw", 1, 1, 0.5, 1, 0.5, 1 / 400, 8],
        ["ns", "raw", 2, 0.5, 0.75, 0.75, 1, 2 / 400, 6],
    ]
    assert frames(items)["correlations"].loc[1, "x"] == -1
    assert "unequal budgets, of 30 to 60 evaluations" in words(items)


def test_a_run_that_stopped_early_stays_in_the_curves(add, tmp_path):
    for seed, best in enumerate([[1, 2, 3], [9]]):
        table = pd.DataFrame({"evaluations": [10, 20, 30][: len(best)], "best_objective": best})
        file = add(seed=seed, generations=len(best)) / "generations.csv"
        table.assign(mean_objective=0).to_csv(file, index=False)
    (line,) = progress.items(only_comparison(tmp_path))[1].figure.axes[0].lines
    assert line.get_xydata().tolist() == [[10, 5], [20, 5.5], [30, 6]]


def test_runs_are_grouped_by_the_settings_that_differ(add, tmp_path):
    for population in (100, 20):
        add("ns", config={"population": population})
    add("os", 0)
    add("os", 1, config={"output": "elsewhere", "generations": 50})
    add("os", 1, config={"env": {"max_steps": 30}})
    add("os", 1, config={"env": {"max_steps": 30}, "generations": 50})
    short, long = Tree(tmp_path).comparisons
    assert (short.name, long.name) == ("maze_hard, max_steps=20", "maze_hard, max_steps=30")
    sizes = [(name, len(records)) for name, records in short.variants.items()]
    assert sizes == [("os", 2), ("ns, population=20", 1), ("ns, population=100", 1)]
    assert list(long.variants) == ["os, generations=3", "os, generations=50"]
    assert "ns, population=20 has none for 1" in words(provenance.items(short))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("summary.json", '{"format": 1, "sta'),
        ("summary.json", '{"format": 99}'),
        ("config.yaml", "env: 3"),
        ("champion.json", ""),
        ("generations.csv", "evaluations,best_objective,mean_objective\n10,1,1\n"),
        ("elites.csv", "cell,x,y,objective\n400,1,1,1\n"),
        ("elites.csv", "cell,x,y,objective\n3,1,1,inf\n"),
        ("elites.csv", "cell,objective\n3,1\n"),
    ],
)
def test_a_damaged_file_is_named(add, tmp_path, file, content):
    add(seed=0)
    (add(seed=1) / file).write_text(content)
    tree = Tree(tmp_path)
    ((folder, problem, detail),) = tree.problems
    assert (folder, problem) == ("seed1-01", "damaged")
    assert detail.startswith(file)
    assert tree.comparisons[0].runs["seed"].tolist() == [0]


def test_a_tree_with_only_bad_runs_still_gets_a_page(add, cli, tmp_path):
    (add(seed=0) / "summary.json").unlink()
    add(seed=1, status="interrupted")
    add(seed=2, status="failed", error="no luck")
    add(seed=3, holdout_objective=None)
    assert cli("report", tmp_path)[0] == 0
    listed = pd.read_csv(tmp_path / "report/tables/left_out.csv")
    assert listed["problem"].tolist() == ["missing", "unfinished", "failed", "damaged"]
    assert listed["folder"].tolist() == [f"seed{seed}-0{seed}" for seed in range(4)]


def test_a_copied_run_counts_once(add, tmp_path):
    add(), add()
    assert [problem[:2] for problem in Tree(tmp_path).problems] == [("seed0-01", "duplicate")]


def test_a_run_whose_plugin_is_absent_keeps_its_figures(add, tmp_path):
    file = add(config={"algorithm": {"name": "absent"}}) / "champion.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"algorithm": {"name": "absent"}}))
    items = [item for section in run_sections(tmp_path) for item in section.items]
    assert frames(items)["results"]["runs"].tolist() == [1]
    assert "seed0-00 cannot be shown: unknown algorithm" in words(items)


def test_an_environment_that_imports_a_module_is_played_only_if_trusted(tmp_path):
    env = {"name": "gym", "id": "gymnasium.envs:CartPole-v1", "max_steps": 5}
    stepstones.run(env=env, episodes=1, holdout=HOLDOUT, output=str(tmp_path), **TINY)
    for trust in (False, True):
        sections = {section.title: section.items for section in run_sections(tmp_path, trust=trust)}
        assert "Maps" not in sections
        assert any(isinstance(item, Animation) for item in sections["Behaviour"]) == trust
        assert ("add --trust" in words(sections["Behaviour"])) != trust


@pytest.mark.parametrize(("folder", "message"), [(".", "no runs under"), ("no", "not a folder")])
def test_a_folder_without_runs_is_refused(cli, tmp_path, folder, message):
    code, _, err = cli("report", folder)
    assert code == 1
    assert message in err
    assert not list(tmp_path.iterdir())
