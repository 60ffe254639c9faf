"""Each optimiser climbs.

Each threshold lies between what six seeds reach with the objective and with noise as the score. A
flipped sign ends further below.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stepstones


def final_mean(search):
    return np.mean([row["mean_objective"] for row in search.history[-5:]])


FROM_MAP = {"name": "me_os", "map_share": 1}
STRATEGIES = [{"name": "cma_es", "strategy": name} for name in ("separable", "openai")]


@pytest.mark.parametrize("algorithm", ["cma_es", "hyperneat", "neat", "ga", *STRATEGIES], ids=str)
def test_a_population_comes_nearer_to_the_goal(algorithm, searched):
    chosen = {"env": {"name": "maze_medium", "max_steps": 100}, "population": 64}
    means = [final_mean(searched(30, algorithm=algorithm, seed=s, **chosen)) for s in range(3)]
    assert np.median(means) > 50


@pytest.mark.slow
def test_hyperneat_learns_to_keep_the_ball_from_the_birds_eye_view(searched):
    chosen = {"env": {"name": "keepaway_3v2", "max_seconds": 30}, "population": 100, "episodes": 5}
    means = [final_mean(searched(25, algorithm="hyperneat", seed=s, **chosen)) for s in range(3)]
    assert np.mean(means) > 6.4


def test_cma_mae_fills_the_map(searched):
    """Ranked the wrong way round, it fills about 105 cells."""
    chosen = {"env": "maze_hard", "algorithm": "cma_es", "variant": "me_os", "population": 100}
    assert (
        np.mean([searched(60, seed=s, **chosen).history[-1]["map_cells"] for s in range(3)]) > 125
    )


@pytest.mark.parametrize("exact", [False, True])
def test_cma_es_credits_an_adopted_genome_with_its_own_score(exact, searched):
    search = searched(0, algorithm="cma_es", population=4)
    algorithm, champion = search.algorithm, np.full(search.algorithm.encoding.length, 0.5)
    algorithm.adopt(champion, exact=exact)
    genomes = algorithm.ask(4, [])
    assert_array_equal(genomes[0], champion)
    algorithm.tell(SimpleNamespace(genomes=genomes), np.array([3.0, 2, 1, 0]), np.zeros(4))
    weights = np.log(2.5) - np.log([1, 2])
    expected = np.average(genomes[:2], axis=0, weights=weights)
    assert_allclose(algorithm.state()["strategies"][0]["mean"], expected)


@pytest.mark.parametrize(
    ("algorithm", "variant"),
    [
        ("neat", "nslc"),
        ("ga", FROM_MAP),
        pytest.param("ga", FROM_MAP | {"map": {"name": "cvt"}}, marks=pytest.mark.slow),
        pytest.param("ga", FROM_MAP | {"map": {"name": "unstructured"}}, marks=pytest.mark.slow),
    ],
    ids=["nslc", "grid", "cvt", "unstructured"],
)
def test_a_map_fills_faster_than_under_random_selection(algorithm, variant, searched):
    def qd_score(variant):
        chosen = {"algorithm": algorithm, "variant": variant, "population": 100}
        return np.mean([searched(40, seed=s, **chosen).history[-1]["qd_score"] for s in range(3)])

    same_map = {"map": variant["map"]} if "map" in variant else {}
    assert qd_score(variant) > 1.1 * qd_score({"name": "random", **same_map})


def test_openai_es_credits_each_rank_to_the_direction_that_was_played(searched):
    """Adam's first step has the size of its learning rate, and the gradient's signs."""
    search = searched(0, algorithm={"name": "cma_es", "strategy": "openai"}, population=4)
    algorithm, champion = search.algorithm, np.full(search.algorithm.encoding.length, 0.5)
    algorithm.adopt(champion, exact=False)
    genomes = algorithm.ask(4, [])
    algorithm.tell(SimpleNamespace(genomes=genomes), np.array([3.0, 2, 1, 0]), np.zeros(4))
    gradient = np.array([3, 1, -1, -3]) @ (np.array(genomes) - champion)
    assert_allclose(algorithm.recommendations()[0], champion + 0.05 * np.sign(gradient), atol=1e-4)


def fit_in(unit):
    inputs = np.linspace(-1, 1, 8)[:, None]

    def fit(policy, seed):
        outputs = policy(inputs)[:, 0]
        error = np.mean((outputs - np.tanh(0.7 * inputs[:, 0] - 0.2)) ** 2)
        return -unit * error, {"last": outputs[-1]}

    axes = {"last": {"low": -1, "high": 1}}
    return stepstones.Problem(fit, 1, 1, noisy=False, floor=-4 * unit, axes=axes)


@pytest.mark.parametrize(
    ("algorithm", "variant"),
    [
        *((strategy, "os") for strategy in ("cma_es", *STRATEGIES)),
        ("cma_es", "me_os"),
        ("ga", "me_robust"),
        ("neat", "ons"),
        ("rtneat", "os"),
    ],
    ids=str,
)
def test_no_search_depends_on_the_objectives_unit(algorithm, variant, searched):
    chosen = {"algorithm": algorithm, "variant": variant, "population": 10}
    plain, tiny, huge = (
        searched(6, env=fit_in(unit), **chosen).latest.objectives / unit
        for unit in (1.0, 2.0**-60, 2.0**60)
    )
    assert plain.tolist() == tiny.tolist() == huge.tolist()
