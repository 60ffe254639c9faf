"""Racing compares genomes only on the seeds that both played."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stepstones
from stepstones.search.evaluators.racing import search_evaluator

SEEDS = np.arange(10)


@pytest.fixture
def race(searched):
    """Race 27 genomes on a problem. Returns the batch, and what all ten episodes would give."""

    def run(function, **settings):
        problem = stepstones.Problem(function, 1, 1, **settings)
        chosen = {"algorithm": "ga", "population": 27, "episodes": 10, "racing": True}
        search = searched(1, env=problem, **chosen)
        genomes, racer = search.latest.genomes, search_evaluator(search.evaluator, search.settings)
        batch = racer.evaluate(search.algorithm, genomes, SEEDS)
        assert racer.ticks == 27 * 2 + 9 * 2 + 3 * 6
        return batch, search.evaluator.play(search.algorithm, genomes, SEEDS).returns

    return run


def quality(policy):
    return float(policy([1.0])[0])


@pytest.mark.parametrize("luck", [5, -5])
def test_seeds_that_are_easier_for_all_change_no_comparison(luck, race):
    batch, returns = race(lambda policy, seed: quality(policy) + luck * (seed < 2))
    assert_allclose(batch.objectives, returns.mean(axis=1))


def test_no_genome_outranks_one_that_beat_it_on_their_common_seeds(race):
    def noisy(policy, seed):
        return np.random.default_rng([seed, int(1e6 * (1 + quality(policy)))]).normal()

    batch, returns = race(noisy)
    order = np.argsort(-returns[:, :2].mean(axis=1))
    order[:9] = sorted(order[:9], key=lambda row: -returns[row, :4].mean())
    order[:3] = sorted(order[:3], key=lambda row: -returns[row].mean())
    assert np.argsort(-batch.objectives).tolist() == order.tolist()
    assert_allclose(batch.objectives[order[:3]], returns[order[:3]].mean(axis=1))


def test_objectives_stay_apart_and_above_a_floor_that_episodes_keep_to(race):
    batch, returns = race(
        lambda policy, seed: (1.01 + quality(policy)) * (100 if seed < 2 else 1), floor=0
    )
    assert_allclose(batch.objectives, returns.mean(axis=1))


def test_objectives_are_not_raised_to_a_floor_that_episodes_fall_below(race):
    batch, returns = race(lambda policy, seed: quality(policy) - 5 + seed / 100, floor=0)
    assert_allclose(batch.objectives, returns.mean(axis=1))


def test_successes_on_easy_seeds_do_not_put_a_loser_first(race):
    batch, returns = race(lambda policy, seed: (quality(policy), {"is_success": seed < 5}))
    assert np.lexsort((-batch.objectives, -batch.successes))[0] == returns[:, 0].argmax()


def test_racing_is_refused_where_there_is_no_noise(searched):
    with pytest.raises(ValueError, match="racing=true needs a noisy task"):
        searched(0, env="maze_hard", racing=True)
