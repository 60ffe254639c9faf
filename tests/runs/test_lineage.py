import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stepstones
from stepstones.analysis.lineage import share_outside_the_best
from stepstones.search import lineage

SMALL = {"env": {"name": "maze_medium", "max_steps": 60}, "population": 24, "progress": False}
HOLDOUT = {"candidates": 2, "selection_episodes": 2, "test_episodes": 2, "map_episodes": 1}
NOISY = {"env": {"name": "keepaway_3v2", "max_seconds": 10}, "episodes": 1, "holdout": HOLDOUT}
CASES = {
    "neat": {"variant": "me_ns"},
    "rtneat": {"algorithm": "rtneat", "variant": "ns"},
    "ga": {"algorithm": "ga", "variant": {"name": "me_os", "map": {"name": "cvt", "cells": 30}}},
    "deep": NOISY | {"variant": {"name": "me_robust", "map": {"cells": 2}}},
}


def walked(evaluations, genome_id):
    rows = evaluations.set_index("genome_id", drop=False)
    line = [genome_id]
    while rows.loc[line[-1], "parent_id"] >= 0:
        line.append(rows.loc[line[-1], "parent_id"])
    return rows.loc[line[::-1]].reset_index(drop=True)


@pytest.mark.parametrize("case", CASES)
def test_a_pruned_and_resumed_lineage_is_the_walk_through_every_evaluation(
    case, tmp_path, monkeypatch
):
    monkeypatch.setattr(lineage, "_MIN_ROWS_TO_PRUNE", 1)
    settings = SMALL | CASES[case] | {"output": tmp_path}
    whole = stepstones.run(generations=12, keep_evaluations=True, **settings)
    stepstones.run(generations=5, **settings)
    run, rows = stepstones.run(generations=12, **settings), whole.evaluations

    assert run.evaluations is None and rows["genome_id"].tolist() == list(range(12 * 24))
    ranks = rows.groupby("generation")["objective"].rank(method="min", ascending=False)
    assert (rows["objective_rank"] == ranks).all()
    assert (rows["parent_id"][24:] >= 0).all()
    line = run.lineage()
    pd.testing.assert_frame_equal(line, walked(rows, line["genome_id"].iloc[-1]))
    if case != "deep":
        assert line["objective"].iloc[-1] == pytest.approx(run.summary["holdout_objective"])
    for cell, genome_id in run.elites[["cell", "genome_id"]].to_numpy():
        pd.testing.assert_frame_equal(run.lineage(cell=cell), walked(rows, genome_id))
    straight = stepstones.run(generations=12, **settings | {"output": tmp_path / "straight"})
    files = [(each.folder / "history.npz").read_bytes() for each in (run, straight)]
    assert files[0] == files[1]
    snapshots = run.history.snapshots()
    assert [len(snapshots[n]) for n in (1, 4, 12)] == run.generations["map_cells"][
        [0, 3, 11]
    ].tolist()


def test_few_evaluations_are_kept(searched):
    search = searched(150, env=SMALL["env"], population=100, **{"variant.map": None})
    (rows,) = search.state()["past"]["lineage"]["pieces"]
    assert len(rows["ids"]) < search.evaluations / 5


def test_runs_without_a_lineage_say_why(tmp_path):
    run = stepstones.run(algorithm="cma_es", generations=2, output=tmp_path / "cma", **SMALL)
    with pytest.raises(ValueError, match="no lineage: its algorithm names no parents"):
        run.lineage()
    shutil.copytree(Path(__file__).parents[1] / "data" / "format_1", tmp_path / "old")
    for folder in stepstones.results(tmp_path / "old").query("status == 'finished'")["folder"]:
        with pytest.raises(ValueError, match=r"no lineage: release 0\.1\.0"):
            stepstones.load(folder).lineage()


def test_a_lost_history_is_named_and_mended(tmp_path):
    run = stepstones.run(generations=3, output=tmp_path, **SMALL)
    before = run.lineage()
    (run.folder / "history.npz").unlink()
    with pytest.raises(ValueError, match=r"cannot read .*history\.npz"):
        stepstones.load(run.folder).lineage()
    assert stepstones.run(generations=3, output=tmp_path, **SMALL).lineage().equals(before)


def test_too_many_evaluations_to_keep_are_refused_at_once(tmp_path):
    with pytest.raises(ValueError, match="keeps at most 16,666,666 evaluations"):
        stepstones.run(keep_evaluations=True, generations=10**6, output=tmp_path, **SMALL)


def test_the_share_outside_the_best_leaves_out_the_champion():
    line = pd.DataFrame({"objective_rank": [20, 21, 100, 1, 90]})
    assert share_outside_the_best(line, 100) == 0.5
    assert np.isnan(share_outside_the_best(line[:1], 100))


def test_a_tree_as_tables(tmp_path):
    for variant in ("os", "ns"):
        stepstones.run(variant=variant, generations=3, output=tmp_path, **SMALL)
    table = stepstones.results(tmp_path)
    long = stepstones.generations(tmp_path)
    assert long.groupby("variant")["generation"].agg(list).to_dict() == {
        "ns": [0, 1, 2],
        "os": [0, 1, 2],
    }
    last = long.groupby("folder").last().loc[table["folder"]]
    np.testing.assert_allclose(table["qd_score"], last["qd_score"])
    np.testing.assert_allclose(table["grid_coverage"], last["map_coverage"])
    assert table["global_performance"].max() == 1
    assert "qd_score" not in stepstones.results(tmp_path, maps=False)
