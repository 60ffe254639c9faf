"""The map of elites, and CMA-MAE on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stepstones.algorithms.map_elites.archives import new_archive
from stepstones.algorithms.map_elites.grid import CellArchive
from stepstones.contracts.batch import Batch


def batch_of(first_id, rows):
    """Rows are (objective, behaviour...). A genome is its id, as an array."""
    table, ids = np.array(rows, float), first_id + np.arange(len(rows))
    return Batch(list(ids[:, None]), ids, table[:, 0], 0 * table[:, 0], table[:, 1:], table[:, 1:])


def test_each_cell_keeps_its_best_ever(searched):
    grid = searched(0, population=20, **{"variant.map.cells": 5}).map
    rng, best = np.random.default_rng(0), {}
    for first in range(0, 600, 20):
        rows = np.column_stack([rng.integers(50, size=20), rng.uniform(-0.1, 1.1, (20, 2))])
        grid.on_generation_start()
        grid.add(batch_of(first, rows))
        for number, (objective, *behaviour) in enumerate(rows, start=first):
            x, y = (min(max(int(5 * value), 0), 4) for value in behaviour)
            best[5 * x + y] = max(best.get(5 * x + y, (-1, 0)), (objective, -number))
        elites = grid.elites()
        assert grid.cells(elites).tolist() == sorted(best)
        assert [genome[0] for genome in elites.genomes] == [-best[c][1] for c in sorted(best)]
        assert grid.statistics()["map_outside"] == (np.abs(rows[:, 1:] - 0.5) > 0.5).any(1).sum()
    floor = grid.task.floor
    assert grid.statistics()["qd_score"] == pytest.approx(sum(o - floor for o, _ in best.values()))


@pytest.mark.parametrize("shape", [(7,), (5, 3), (4, 2, 3)])
def test_the_grid_equals_pyribs_own(shape):
    from ribs.archives import GridArchive

    ours, rng = CellArchive(shape), np.random.default_rng(0)
    theirs = GridArchive(solution_dim=1, dims=shape, ranges=[(0, 1)] * len(shape))
    for first in range(0, 300, 10):
        ids, objectives = first + np.arange(10), rng.integers(-5, 9, 10).astype(float)
        behaviours = rng.integers(421, size=(10, len(shape))) / 420  # Often on a cell's edge.
        expected = theirs.add(ids[:, None], objectives, behaviours)
        for name, values in ours.add(ids, objectives, behaviours).items():
            assert_allclose(values, expected[name])
        order = theirs.data("index").argsort()
        for field in ("index", "solution", "objective"):
            assert_allclose(ours.data(field), theirs.data(field)[order].ravel())


def test_parents_are_drawn_evenly_from_the_cells(searched):
    grid = searched(0).map
    grid.add(batch_of(0, [(1, 0.1, 0.1), (99, 0.9, 0.9), (5, 0.5, 1e9), (0, 0.1, 0.1)]))
    assert_allclose(np.bincount(np.ravel(grid.sample(3000))) / 3000, [1 / 3] * 3, atol=0.03)


@pytest.mark.parametrize(("variant", "expected"), [("ns", 0), ("me_ns", 24)])
def test_only_the_me_variants_breed_from_the_map(variant, expected, searched):
    search, asked = searched(1, variant=variant, population=40), []
    elites, ask = search.map.elites().genomes, search.algorithm.ask
    search.algorithm.ask = lambda count, parents: asked.extend(parents) or ask(count, parents)
    search.step()
    assert len(asked) == expected
    assert all(any(parent is elite for elite in elites) for parent in asked)


def test_cma_mae_improvements_equal_pyribs_own(searched):
    search, rng = searched(0, algorithm="cma_es", variant="me_os"), np.random.default_rng(0)
    grid = {"dims": (20, 20), "ranges": [(0, 1)] * 2, "threshold_min": search.task.floor}
    reference = new_archive("GridArchive", learning_rate=0.01, **grid)
    for first in range(0, 500, 50):
        batch = batch_of(first, rng.random((50, 3)) * [100, 0.2, 0.2])
        expected = reference.add(batch.ids, batch.objectives, batch.behaviours)["value"]
        assert_allclose(search.map.add(batch), expected)


def test_cma_es_refuses_a_score_that_it_would_ignore(searched):
    with pytest.raises(ValueError, match="cannot run variant me_ns: with a map it ranks by impro"):
        searched(0, algorithm="cma_es", variant="me_ns")


@pytest.mark.parametrize("name", ["grid", "deep"])
def test_without_a_floor_a_new_cell_ranks_first(name, searched):
    env = {"name": "gym", "id": "Pendulum-v1", "measures": ["observation_0", "observation_1"]}
    grid = searched(0, env=env, variant={"name": "me_os", "map": {"name": name}}).map
    grid.add(batch_of(0, [(-100, 0.1, 0.1), (-100, 0.5, 0.5)]))
    rejected, better, new = grid.add(
        batch_of(2, [(-101, 0.1, 0.1), (-10, 0.5, 0.5), (-900, 0.9, 0.9)])
    )
    assert (rejected, better) == (-1, 90) and new > better


def test_a_grid_may_have_other_cells_on_each_axis(searched):
    grid = searched(0, **{"variant.map.cells": [2, 5]}).map
    assert grid.cells(batch_of(0, [(1, 0.6, 0.1), (1, 0.1, 0.9)])).tolist() == [5, 4]
    with pytest.raises(ValueError, match="one for each of the 2 axes"):
        searched(0, **{"variant.map.cells": [2, 5, 3]})


def test_a_cvt_map_keeps_the_best_around_each_centroid(searched):
    cvt = searched(0, **{"variant.map": {"name": "cvt", "cells": 30}}).map
    rows = np.random.default_rng(0).random((300, 3))
    for first in range(0, 300, 50):
        cvt.add(batch_of(first, rows[first : first + 50]))
    nearest = np.linalg.norm(rows[:, None, 1:] - cvt.centroids, axis=2).argmin(axis=1)
    best = [rows[nearest == cell, 0].max() for cell in np.unique(nearest)]
    assert cvt.elites().objectives.tolist() == best


def test_an_unstructured_map_admits_one_of_a_cluster(searched):
    free = searched(0, **{"variant.map": {"name": "unstructured", "spacing": 0.1}}).map
    free.add(batch_of(0, [(1, 0.5, 0.5), (3, 0.51, 0.5), (2, 0.5, 0.52), (1, 0.9, 0.9)]))
    assert sorted(free.elites().ids) == [1, 3]
    gains = free.add(batch_of(4, [(5, 0.88, 0.9), (2, 0.5, 0.5)]))
    assert sorted(free.elites().ids) == [1, 4] and gains.tolist() == [4, -1]
    assert "map_coverage" not in free.statistics()
