"""Reports on runs with several objectives, and on runs of plain vectors."""

import shutil

import numpy as np
import pandas as pd
import pytest

import stepstones
from stepstones.analysis.page import Animation, Caution, Plot, Table
from stepstones.analysis.report import Tree

TINY = {"algorithm": "ga", "population": 10, "generations": 3, "jobs": 1, "progress": False}
OBJECTIVES = ("objective", "-cost")


def trade(x, seed):
    return x[:, 0], {"cost": x[:, 0] ** 2 + x[:, 1]}


def noisy_trade(x, seed):
    return trade(x + np.random.default_rng(seed).uniform(0, 0.2), seed)


def swept(root, function, **settings):
    axes = {"measures": ["cost"], "axes": {"cost": {"low": 0, "high": 3}}}
    env = stepstones.VectorProblem(function, 2, (0, 1), function is noisy_trade, **axes)
    return stepstones.sweep(env=env, objectives=OBJECTIVES, output=root, **TINY, **settings)


def report_of(root, **options):
    items = [item for section in Tree(root, **options).sections() for item in section.items]
    tables = {item.name: item for item in items if isinstance(item, Table)}
    return items, tables, {item.name: item for item in items if isinstance(item, Plot)}


def area(front, objective, cost):
    """Of the rectangles between each point and the reference, in strips of falling objective."""
    front = front[(front["objective"] > objective) & (front["cost"] < cost)]
    widths = -np.diff([*front["objective"], objective])
    return (widths * (cost - front["cost"])).sum()


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    root = tmp_path_factory.mktemp("fronts")
    holdout = {"candidates": 2, "selection_episodes": 2, "test_episodes": 2, "map_episodes": 2}
    settings = {"variant": ["nsga2", "os"], "seed": range(3), "episodes": 1, "holdout": holdout}
    return root, swept(root, noisy_trade, reference=(0, 3), **settings)


def test_under_noise_the_held_out_fronts_are_drawn_and_compared(noisy):
    root, runs = noisy
    items, tables, plots = report_of(root, baseline="os", metrics={"hypervolume": "hypervolume"})
    fronts = {folder: stepstones.load(folder).front for folder in runs["folder"]}
    volumes = runs.assign(value=[area(front, 0, 3) for front in fronts.values()])
    medians = tables["hypervolume"].frame.set_index("variant")["median"]
    assert medians.to_dict() == pytest.approx(volumes.groupby("label")["value"].median().to_dict())
    assert tables["hypervolume"].caption.startswith("Medians over runs of the held-out hypervolume")
    assert (medians.to_numpy() != tables["metric_hypervolume"].frame["median"]).all()
    assert tables["tests_front_hypervolume"].frame["second"].tolist() == ["os"]

    assert items[0].startswith("A run's front") and items[1].startswith("By held-out hypervolume")
    (ax,) = plots["fronts"].figure.axes
    median_run = volumes.query("label == 'nsga2'").sort_values("value")["folder"].iloc[1]
    assert ax.lines[-1].get_xydata().tolist() == fronts[median_run].to_numpy().tolist()
    assert ax.get_ylabel() == "cost, minimised" and "hypervolume_in_search" in plots

    # A vector has no replay and no network, and that is no fault.
    assert not any(isinstance(item, Animation) for item in items) and "networks" not in plots
    assert not any(isinstance(item, Caution) and "seeds" not in item.text for item in items)
    best = tables["best_elites"].frame.iloc[0]
    assert best["command"] == f"stepstones.load('./{best['run']}').solution(cell={best['cell']})"


def test_fronts_without_a_reference_get_one_and_other_references_are_kept_apart(tmp_path):
    (folder,) = swept(tmp_path, trade, variant="nsga2")["folder"]
    swept(tmp_path, trade, variant="os", reference=(0, 3))
    _, tables, plots = report_of(tmp_path)
    front = stepstones.load(folder).front
    margins = 0.1 * (front.max() - front.min())
    expected = area(
        front, front["objective"].min() - margins.iloc[0], front["cost"].max() + margins.iloc[1]
    )
    assert tables["hypervolume.2"].frame["median"].tolist() == pytest.approx([expected])
    assert "no reference" in tables["hypervolume.2"].caption
    assert {"fronts.1", "fronts.2"} <= set(plots) and "tests_hypervolume.1" not in tables


@pytest.mark.parametrize("damage", [{"cost": np.inf}, {"objective": None}])
def test_a_damaged_front_is_named(noisy, tmp_path, damage):
    copy = tmp_path / "seed0"
    shutil.copytree(noisy[1]["folder"][0], copy, ignore=shutil.ignore_patterns("digests.json"))
    front = pd.read_csv(copy / "front.csv").assign(**damage).dropna(axis="columns")
    front.to_csv(copy / "front.csv", index=False)
    ((_, problem, detail),) = Tree(tmp_path).problems
    assert problem == "damaged" and detail.startswith("front.csv")
