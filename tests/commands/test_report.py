import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

import stepstones
from stepstones.analysis.page import Animation, Caution, Plot, Section, Table, write_page
from stepstones.analysis.report import (
    Tree,
    answer,
    maps,
    progress,
    run_sections,
    significance,
)
from stepstones.analysis.style import VARIANT_COLOURS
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


def all_items(root, **options):
    return [item for section in Tree(root, **options).sections() for item in section.items]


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
    titles = ["Results", "Tests", "Progress", "Maps", "Behaviour", "Ancestors", "What was run"]
    assert re.findall("<h2>(.*)</h2>", page) == titles
    assert not re.search(r"<b>|\b(nan|NaN|inf)\b|https?:|cannot be shown", page)
    assert "<td>&lt;b&gt;_50%</td>" in page
    linked = set(re.findall(r'(?:href|src)="(?!#|data:)(.*?)"', page))
    assert linked == {path.relative_to(report).as_posix() for path in report.glob("*/*")}
    assert "figures/search_scores.png" not in linked  # Without noise, it would be a duplicate.
    for name in (
        "end_points",
        "best_so_far",
        "solved_by_budget",
        "species",
        "heat_maps_raw",
        "networks",
        "qd_score",
        "map_coverage",
        "map_filling",
        "ancestor_paths",
        "ancestor_ranks",
    ):
        assert {f"figures/{name}.png", f"figures/{name}.pdf"} <= linked
    for figure in report.glob("figures/*.pdf"):  # Each fits one column of a paper.
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", figure.read_bytes())[1]) <= 4.8 * 72
    assert pd.read_csv(report / "tables/results.csv")["variant"].tolist() == ["<b>_50%", "'=1+1"]
    for table in ("results", "settings_differing"):
        assert r"\textless{}b\textgreater{}\_50\% &" in (report / f"tables/{table}.tex").read_text()


def test_a_keepaway_report_has_baselines_corrected_maps_and_cppns(tmp_path):
    env = {"name": "keepaway_3v2", "max_seconds": 5}
    run = stepstones.run(
        env=env, algorithm="hyperneat", episodes=1, holdout=HOLDOUT, output=str(tmp_path), **TINY
    )
    items = all_items(tmp_path)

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
    low, high = figures["search_scores"].axes[0].get_ylim()
    assert low < run.summary["holdout_objective"] < run.summary["best_objective"] < high
    (best,) = frames(items)["best_elites"].to_dict("records")
    elite = run.corrected_elites.loc[run.corrected_elites["objective"].idxmax()]
    cell = run.elites.set_index("genome_id").loc[elite["genome_id"], "cell"]
    assert (best["score"], int(best["corrected cell"])) == (elite["objective"], elite["cell"])
    assert best["command"] == f"stepstones replay ./{best['run']} --cell {cell}"
    assert frames(items)["lineages"]["objective"].tolist() == run.lineage()["objective"].tolist()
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

    results = frames(answer.items(comparison, trust=False))["results"]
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
    headline = answer.items(comparison, trust=False)[0]
    assert "No difference between the variants is significant" in headline
    assert "to 3.00 (95 % from 0.500 to 5.50) for ns" in headline
    assert "too few seeds" not in headline


def test_maps_of_other_geometry_are_compared_on_the_grid_and_drawn_as_they_are(maze_run, tmp_path):
    env = {"name": "maze_hard", "max_steps": 20}
    for own in (
        {"cells": 50},
        {"name": "cvt", "cells": 60},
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
    figures = {item.name: item for item in maps.items(comparison, "") if isinstance(item, Plot)}
    assert len(figures["own_maps"].figure.axes) == 2 + 1


def test_equal_samples_and_no_solver(add, tmp_path):
    for variant in ("os", "ns"):
        for seed in range(3):
            add(variant, seed)
    comparison = only_comparison(tmp_path)
    items = [*answer.items(comparison, trust=False), *significance.items(comparison)]
    assert "No run solved the task" in words(items)
    assert "2 variants need at least 4 seeds each" in words(items)
    for name in ("score", "solve_rate", "evaluations"):
        assert frames(items)[f"tests_{name}"]["p (Holm)"].tolist() == [1]


def test_map_figures_of_a_small_case_with_unequal_budgets(add, tmp_path):
    task = json.loads((add() / "summary.json").read_text())["task"] | {"floor": 0}
    shutil.rmtree(tmp_path / "seed0-00")
    for variant, budget, elites in (("os", 30, {0: 8}), ("ns", 60, {0: 4, 1: 2})):
        table = pd.DataFrame(elites.items(), columns=["cell", "objective"]).assign(x=[*elites], y=9)
        folder = add(variant, task=task, evaluations=budget)
        table.to_csv(folder / "elites.csv", index=False)
        generations = pd.read_csv(folder / "generations.csv").assign(map_cells=len(elites))
        generations.to_csv(folder / "generations.csv", index=False)
    items = maps.items(only_comparison(tmp_path), "")
    assert frames(items)["map_figures"].to_numpy().tolist() == [
        ["os", "raw", 1, 1, 0.5, 1, 0.5, 1 / 400, 8],
        ["ns", "raw", 2, 0.5, 0.75, 0.75, 1, 2 / 400, 6],
    ]
    assert frames(items)["correlations"].loc[1, "x"] == -1
    assert "unequal budgets, of 30 to 60 evaluations" in words(items)


def test_a_run_that_stopped_early_stays_in_the_curves(add, tmp_path):
    for seed, best in enumerate([[1, 4, 3], [9]]):
        table = pd.DataFrame({"evaluations": [10, 20, 30][: len(best)], "best_objective": best})
        file = add(seed=seed, generations=len(best)) / "generations.csv"
        table.assign(mean_objective=0).to_csv(file, index=False)
    comparison = only_comparison(tmp_path)
    (line,) = progress.items(comparison)[1].figure.axes[0].lines
    assert line.get_xydata().tolist() == [[10, 5], [20, 6.5], [30, 6]]
    (so_far,) = progress.leading_figure(comparison).figure.axes[0].lines
    assert so_far.get_ydata().tolist() == [5, 6.5, 6.5]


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
    items = all_items(tmp_path)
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


def test_the_headline_says_when_the_seeds_could_never_show_a_difference(add, tmp_path):
    for seed in range(4):
        for place, variant in enumerate(("os", "ns", "ons")):
            add(variant, seed, holdout_objective=10 * place + seed)
    headline = answer.items(only_comparison(tmp_path), trust=False)[0]
    assert "with 4 seeds per variant, no difference can be significant" in headline
    assert "3 variants need at least 5 seeds each" in headline


def test_a_baseline_is_tested_against_alone_under_the_users_labels(add, tmp_path):
    for seed in range(5):
        for place, variant in enumerate(("os", "ns", "ons")):
            add(variant, seed, holdout_objective=10 * place + seed)
    labels = {"os": "=objective", "maze_hard": "the Hard Maze"}
    for baseline in ("os", "=objective"):
        (comparison,) = Tree(tmp_path, labels=labels, baseline=baseline).comparisons
        assert comparison.palette["=objective"] == VARIANT_COLOURS["os"]
        tests = frames(significance.items(comparison))["tests_score"]
        assert tests[["first", "second"]].to_numpy().tolist() == [
            ["ns", "=objective"],
            ["ons", "=objective"],
        ]
        # 2 of the 252 ways to deal 10 ranks, times two tests where all pairs would be three.
        assert tests["p (Holm)"].tolist() == pytest.approx([2 * 2 / 252] * 2)
    items = [*answer.items(comparison, trust=False), *maps.items(comparison, "")]
    assert "on the Hard Maze" in items[0] and "ons is above =objective" in items[0]
    assert set(frames(items)["map_tests"]["second"]) == {"=objective"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"nss": "a"}}, "unknown label 'nss'. Allowed: 'os', 'ns'"),
        ({"labels": {"ns": "os"}}, "one name"),
        ({"labels": {"ns": 3}}, "must be some text"),
        ({"labels": ["a"]}, "must be a dict"),
        ({"baseline": "me_os"}, "unknown baseline"),
        ({"metrics": {"a": 3}}, "must be a function"),
        ({"metrics": {"": len}}, "must be some text"),
        ({"metrics": [len]}, "must be a dict"),
        ({"metrics": {"a": "specie"}}, "Did you mean species"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(add, tmp_path, options, message):
    add("os"), add("ns")
    with pytest.raises(ValueError, match=message):
        stepstones.report(tmp_path, **options)
    assert not (tmp_path / "report").exists()


def write_tables(root, **options):
    """Write a report's tables and page, and none of its pictures."""
    items = [item for item in all_items(root, **options) if isinstance(item, str | Caution | Table)]
    return write_page(root / "page", "", [Section("", items)]).parent


def test_a_metric_gets_a_table_and_tests_whatever_its_name(add, tmp_path):
    for seed in range(4):
        add("os", seed, champion_size=seed), add("ns", seed, champion_size=10 + seed)

    def size(run):
        run.summary["holdout_objective"] = -1  # No other figure may see this.
        return run.summary["champion_size"]

    names = ["size", "Size", "score", "=<b>../50%"]
    page = write_tables(tmp_path, metrics=dict.fromkeys(names, size))
    for name in ("size", "Size-2", "metric_score", "_b_.._50_"):
        assert pd.read_csv(page / f"tables/metric_{name}.csv")["median"].tolist() == [1.5, 11.5]
        assert pd.read_csv(page / f"tables/tests_{name}.csv")["p"][0] == pytest.approx(2 / 70)
    assert pd.read_csv(page / "tables/tests_score.csv")["p"][0] == 1
    assert pd.read_csv(page / "tables/runs.csv")["holdout_objective"].min() > 0
    text = (page / "index.html").read_text("utf-8")
    assert "<b>" not in text and "correction: ns is above os" in text


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: np.nan, "it returned NaN"),
        (lambda: None, "it returned None"),
        (lambda: 1e308, "it returned 1e"),
        (lambda: "3", "it returned '3'"),
        (lambda: np.ones(2), "it returned an instance of ndarray"),
    ],
)
def test_a_metric_that_fails_names_the_run_and_spares_the_rest(add, tmp_path, fault, reason):
    add(seed=0), add(seed=1)
    metrics = {"mine": lambda run: fault() if run.summary["seed"] else 7, "none": lambda _: fault()}
    with pytest.warns(UserWarning, match=reason) as warned:
        items = all_items(tmp_path, metrics=metrics)
    for said in (words(items), str(warned[0].message)):
        assert f"Metric mine leaves out seed1-01: {reason}" in said
    assert frames(items)["metric_mine"].loc[0, ["runs", "median"]].tolist() == [1, 7]
    assert frames(items)["results"]["runs"].tolist() == [2]


def test_the_command_compares_the_last_value_of_a_logged_column(add, cli, tmp_path, monkeypatch):
    for variant, logged in (("os", [1, 2, 3]), ("ns", [9, 8, 7])):
        file = add(variant) / "generations.csv"
        pd.read_csv(file).assign(mine=logged).to_csv(file, index=False)
    monkeypatch.setattr("stepstones.analysis.page.drawing._plot", lambda *_: ({}, {"inches": 1}))
    assert cli("report", tmp_path, "--metric", "mine", "--baseline", "os")[0] == 0
    tables = tmp_path / "report/tables"
    assert pd.read_csv(tables / "metric_mine.csv")["median"].tolist() == [3, 7]
    assert pd.read_csv(tables / "tests_mine.csv").loc[0, ["second", "A12"]].tolist() == ["os", 1]


@pytest.mark.parametrize(
    ("key", "config"),
    [
        ("population", lambda value: {"population": value}),
        ("env_max_steps", lambda value: {"env": {"max_steps": value}}),
    ],
)
def test_each_score_is_plotted_against_a_swept_number(add, tmp_path, key, config):
    for value, seeds in ((100, 6), (20, 1), (30, 1)):
        for seed in range(seeds):
            add("ns", seed, config(value), holdout_objective=value + seed)
    items = all_items(tmp_path, metrics={"twice": lambda run: 2 * run.summary["holdout_objective"]})
    figures = {item.name: item for item in items if isinstance(item, Plot)}
    for name, factor in (("score", 1), ("metric_twice", 2)):
        *_, interval, medians = figures[f"against_{key}_{name}"].figure.axes[0].lines
        assert (medians.get_xydata() / [1, factor]).tolist() == [[20, 20], [30, 30], [100, 102.5]]
        assert (interval.get_xydata() / [1, factor]).tolist() == [[100, 100], [100, 105]]


@pytest.mark.parametrize(
    ("seeds", "command", "missing"),
    [
        ({"os": [0, 1, 2], "ns": [0, 1]}, None, ["seed2"]),
        ({"os": [0, 2], "ns": [0, 1]}, None, ["seed1", "seed2"]),
        ({"os": [0, 1, 3]}, None, ["seed2"]),
        ({"os": [0, 1]}, "stepstones run -m 'seed=range(3)'", ["seed2"]),
        ({"os": [5]}, "stepstones run -m seed=5,70 env.random.maze_seed=1,2", ["seed70"]),
        ({"os": [1, 10, 100], "ns": [2, 20]}, None, []),
    ],
)
def test_a_deleted_run_is_counted_as_left_out(add, tmp_path, seeds, command, missing):
    for variant, own in seeds.items():
        for seed in own:
            add(variant, seed, command=command)
    problems = Tree(tmp_path).problems
    assert [problem[:2] for problem in problems] == [(f"{s}-*", "missing") for s in missing]


def test_an_environment_without_the_baseline_says_so(add, tmp_path):
    add("os"), add("ns"), add("ns", config={"env": {"max_steps": 30}})
    said = words(all_items(tmp_path, baseline="os"))
    assert "max_steps=30 has no variant os, so all its pairs are tested" in said


def test_neither_a_failed_run_nor_the_rest_of_one_runs_sweep_is_missing(add, tmp_path):
    assert not Tree(add("me_os", 7, command="stepstones run -m seed=7,8")).problems
    shutil.rmtree(tmp_path / "seed7-00")
    add("os", 0), add("os", 1), add("ns", 0), add("ns", 1, status="failed")
    assert [problem.problem for problem in Tree(tmp_path).problems] == ["failed"]


def test_the_qd_score_follows_from_its_stated_offset(maze_run):
    items = maps.items(only_comparison(maze_run.parents[2]), "")
    (table,) = (item for item in items if getattr(item, "name", "") == "map_figures")
    offset = float(re.search(r"offset of (\S+),", table.caption)[1].replace("−", "-"))
    expected = (stepstones.load(maze_run).elites["objective"] - offset).sum()
    assert offset < 0 and table.frame["QD-score"][0] == pytest.approx(expected)
