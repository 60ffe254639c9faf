import numpy as np
import pandas as pd
import pytest

from stepstones.analysis import maps


def elites(*rows):
    return pd.DataFrame(rows, columns=["run", "cell", "objective"])


def test_map_figures_of_a_small_case():
    # From the floor of -2: b has 4 and 8, a has 2, 10 and 5; the best by cell are 4, 10 and 5.
    table = elites(("b", 0, 2), ("b", 1, 6), ("a", 0, 0), ("a", 1, 8), ("a", 7, 3))
    figures = maps.map_figures(table, floor=-2, cells=10)
    assert list(figures.pop("run")) == ["b", "a"]
    assert figures.to_dict("list") == {
        "filled_cells": [2, 3],
        "global_performance": pytest.approx([0.8, 1]),
        "global_reliability": pytest.approx([1.8 / 3, 2.5 / 3]),
        "precision": pytest.approx([0.9, 2.5 / 3]),
        "coverage": pytest.approx([2 / 3, 1]),
        "grid_coverage": pytest.approx([0.2, 0.3]),
        "qd_score": [12, 17],
    }


def test_without_a_floor_the_lowest_elite_is_the_floor():
    figures = maps.map_figures(elites(("a", 0, -5), ("a", 1, -1), ("b", 1, -3)))
    assert list(figures["qd_score"]) == [4, 2]
    assert list(figures["global_reliability"]) == [1, 0.25]


def test_runs_that_are_all_at_the_floor_equal_the_best():
    figures = maps.map_figures(elites(("a", 0, 0), ("b", 0, 0)), floor=0)
    assert (figures[["global_performance", "global_reliability", "precision"]] == 1).all(axis=None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([], "at least one"), ([("a", 0, np.nan)], "finite"), ([("a", 0, 1)] * 2, "twice")],
)
def test_bad_tables_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        maps.map_figures(elites(*rows))


def test_rank_correlations_are_taken_within_each_run():
    table = pd.DataFrame(
        {
            "run": ["a"] * 4 + ["b"] * 2,
            "x": [1, 20, 300, 4000, 5, 6],
            "flat": 1,
            "objective": [1, 3, 2, 4, 9, 8],
        }
    )
    correlations = maps.rank_correlations(table, ["x", "flat"])
    assert list(correlations["x"]) == pytest.approx([1 - 6 * 2 / (4 * 15), -1])
    assert correlations["flat"].isna().all()


def test_projection_keeps_the_best_along_the_hidden_axis():
    # In a grid of (2, 3, 2), cell 1 is (0, 0, 1), cell 5 is (0, 2, 1) and cell 6 is (1, 0, 0).
    table = elites(("a", 1, 4), ("a", 5, 7), ("b", 6, -1))
    expected = [[np.nan, 7], [-1, np.nan]]
    np.testing.assert_array_equal(maps.projection(table, (2, 3, 2), (0, 2)), expected)
