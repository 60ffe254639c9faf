"""Each optimiser climbs.

Each threshold lies between what six seeds reach with the objective and with noise as the score. A
flipped sign ends further below.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def final_mean(search):
    return np.mean([row["mean_objective"] for row in search.history[-5:]])


STRATEGIES = [{"name": "cma_es", "strategy": name} for name in ("separable", "openai")]


@pytest.mark.parametrize("algorithm", ["cma_es", "hyperneat", "neat", "ga", *STRATEGIES], ids=str)
def test_a_population_comes_nearer_to_the_goal(algorithm, searched):
    chosen = {"env": {"name": "maze_medium", "max_steps": 100}, "population": 64}
    means = [final_mean(searched(30, algorithm=algorithm, seed=s, **chosen)) for s in range(3)]
    assert np.median(means) > 50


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
        ("ga", {"name": "me_os", "map_share": 1}),
        ("ga", {"name": "me_os", "map_share": 1, "map": {"name": "cvt"}}),
        ("ga", {"name": "me_os", "map_share": 1, "map": {"name": "unstructured"}}),
    ],
    ids=["nslc", "grid", "cvt", "unstructured"],
)
def test_a_map_fills_faster_than_under_random_selection(algorithm, variant, searched):
    def qd_score(variant):
        chosen = {"algorithm": algorithm, "variant": variant, "population": 100}
        return np.mean([searched(40, seed=s, **chosen).history[-1]["qd_score"] for s in range(3)])

    own_map = {"map": variant["map"]} if "map" in variant else {}
    assert qd_score(variant) > 1.1 * qd_score({"name": "random", **own_map})
