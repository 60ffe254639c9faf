"""The map of `me_robust`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stepstones.contracts.batch import Batch
from stepstones.search import holdout

ROBUST = {"env": "keepaway_3v2", "variant": "me_robust", "population": 20}
ONE_AXIS = ROBUST | {"env.measures": ["pass_length"], "variant.map.depth": 2}  # A cell is 1 m.


def offer(method, grid, genomes, objectives, lengths):
    """A genome is its id."""
    measures = np.zeros((len(genomes), len(grid.task.measures)))
    measures[:, grid.task.measures.index("pass_length")] = lengths
    figures = np.array(objectives, float), np.zeros(len(genomes)), measures
    return method(Batch(list(genomes), np.array(genomes), *figures, grid.task.behaviours(measures)))


def test_a_lucky_elite_gives_way_and_moves(searched):
    grid = searched(0, **ONE_AXIS, **{"variant.map.retest_share": 0.05}).map
    offer(grid.add, grid, [0, 1, 2, 3], [30, 20, 10, 0], [5.5, 5.5, 5.5, 9.5])
    assert grid.elites().genomes == [0, 3] and grid.statistics()["map_candidates"] == 3
    assert grid.retests() == [0]
    offer(grid.update, grid, [0], [2], [9.5])
    elites = grid.elites()
    assert (elites.genomes, grid.cells(elites).tolist()) == ([1, 0, 3], [5, 7, 9])
    assert elites.objectives.tolist() == [20, 16, 0]
    assert offer(grid.add, grid, [4, 5], [18, 3], [7.5, 1.5]).tolist() == [2, 3]
    # Two evaluations of 16 are worth 12.8, and one of 18 only 12.
    assert grid.elites().genomes == [5, 1, 0, 3]
    assert grid.contenders().genomes[:3] == [1, 0, 4]


@pytest.mark.parametrize("reserves,retested", [(0, [3, 0]), (1, [0, 1]), (9, [0, 1])])
def test_only_cells_with_reserves_are_evaluated_again(searched, reserves, retested):
    grid = searched(0, **ONE_AXIS, **{"variant.map.reserves": reserves}).map
    offer(grid.add, grid, [3, 4], [50, 0], [7.5, 9.5])
    assert grid.retests() == ([] if reserves else [3, 4])
    offer(grid.add, grid, [0, 1], [30, 20], [5.5, 5.5])
    assert grid.retests() == retested


def test_a_candidate_has_the_means_of_all_its_samples(searched):
    grid, rng, samples = searched(0, **ONE_AXIS).map, np.random.default_rng(0), {}
    for first in range(0, 200, 5):
        for method, genomes in ((grid.update, grid.retests()), (grid.add, range(first, first + 5))):
            results = rng.uniform(0, 20, (len(genomes), 2))
            if len(genomes):
                offer(method, grid, genomes, *results.T)
            for genome, result in zip(genomes, results, strict=True):
                samples.setdefault(genome, []).append(result)
    kept = grid.contenders()
    means = np.array([np.mean(samples[genome], axis=0) for genome in kept.genomes])
    assert max(len(samples[genome]) for genome in kept.genomes) > 2
    assert_allclose(kept.objectives, means[:, 0])
    assert grid.cells(kept).tolist() == means[:, 1].astype(int).tolist()
    assert np.bincount(grid.cells(kept)).max() == 2


def test_parents_are_good_or_seldom_reached(searched):
    grid = searched(0, **ONE_AXIS, **{"variant.map.tournament": 2}).map
    offer(grid.add, grid, range(11), [12] * 9 + [9, 0], [1.5] * 9 + [2.5, 3.5])
    # Promise goes as 12² / 10, 9² / 2 and 0. The best of three wins 5 in 9 tournaments of two.
    shares = np.bincount(grid.sample(9000))[[9, 0, 10]] / 9000
    assert_allclose(shares, [5 / 9, 3 / 9, 1 / 9], atol=0.02)


def test_retests_come_out_of_the_same_budget(searched):
    search, sizes = searched(1, **ROBUST, episodes=2, **{"variant.map.reserves": 0}), []
    evaluate = search.evaluator.evaluate
    search.evaluator.evaluate = lambda *given: sizes.append(len(given[1])) or evaluate(*given)
    search.step()
    assert sizes == [20] and len(search.latest) == 18
    search.best = search.latest = search.latest.take([])
    assert holdout.choose_champion(search)[0].ids[0] in search.map.contenders().ids[:20]


def test_nothing_is_evaluated_again_without_noise(searched):
    assert len(searched(3, variant="me_robust", population=20).latest) == 20


def test_cma_es_is_refused_at_once(searched):
    with pytest.raises(ValueError, match="cannot run variant me_robust: its strategies need"):
        searched(0, **ROBUST, algorithm="cma_es")
