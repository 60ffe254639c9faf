"""Novelty scores against plain calculations."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from stepstones.algorithms.novelty.neighbours import nearest_distances
from stepstones.algorithms.novelty.scorers import mixed


@pytest.fixture
def scorer_with(searched):
    """A new scorer, and a function that scores bare behaviours with it."""
    batch = searched(1, population=2).latest

    def build(**chosen):
        scorer = searched(0, variant={"name": "ns", "scorer": chosen}).scorer
        return scorer, lambda rows: scorer.score(
            dataclasses.replace(batch, behaviours=np.array(rows, float))
        )

    return build


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 200), st.integers(1, 3))
def test_nearest_distances_equal_a_full_sort(seed, axes, size, decimals):
    rng = np.random.default_rng(seed)
    queries, points = (rng.random((count, axes)).round(decimals) for count in (20, size))
    count = min(15, size)
    expected = np.sort(cdist(queries, points))[:, :count]
    assert_allclose(nearest_distances(queries, points, count), expected)


def test_novelty_counts_the_archive_and_the_rest_of_the_population(scorer_with):
    scorer, score = scorer_with(neighbours=2, threshold=0.25)
    assert_allclose(score([[0, 0], [0.1, 0], [0.4, 0]]), [0.25, 0.2, 0.35])
    assert scorer.archive.tolist() == [[0, 0], [0.4, 0]]
    assert_allclose(score([[0.4, 0.3], [0.4, 0.3]]), [0.15, 0.15])
    assert scorer.archive.tolist() == [[0, 0], [0.4, 0], [0.4, 0.3]]


def test_a_full_archive_drops_its_oldest(scorer_with):
    scorer, score = scorer_with(archive_size=3)
    score([[0, 0], [0.1, 0]]), score([[0.2, 0], [0.3, 0]])
    assert scorer.archive[:, 0].tolist() == [0.1, 0.2, 0.3]


def test_the_threshold_adapts_as_lehmans_does(scorer_with):
    scorer, score = scorer_with(adapt_threshold=True)
    points = [[step / 10, 0] for step in range(5)]
    thresholds = [(score(points), scorer.threshold)[1] for _ in range(11)]
    assert thresholds == pytest.approx([0.036] * 10 + [0.036 * 0.95])


def test_each_measure_is_scaled_by_its_range(searched):
    batch = searched(1, env="maze_medium", population=20, **{"env.axes.y.high": 1000}).latest
    low, high = searched(0, env="maze_medium").settings.env.layout().bounds
    assert_allclose(batch.behaviours, (batch.measures - low) / ([high[0], 1000] - low))


@pytest.mark.parametrize("variant", ["gns", "ogns"])
def test_genotypic_novelty_by_hand(variant, searched):
    chosen = {"name": variant, "scorer": {"neighbours": 2, "admission": 1, "archive_size": 2}}
    scorer = searched(0, algorithm="cma_es", variant=chosen).scorer
    batch = dataclasses.replace(searched(1, population=3).latest, objectives=np.array([5.0, 9, 5]))
    scores = [
        scorer.score(dataclasses.replace(batch, genomes=list(np.array(genomes, float)[:, None])))
        for genomes in ([0, 1, 4], [0, 6, 14])
    ]
    expected = {
        "gns": [[2.5, 2, 3.5], [2.5, 3.5, 9]],
        "ogns": [[0.7 / 3, 0.3, 0.7], [0, 0.3 + 0.7 / 6.5, 0.7]],
    }
    assert_allclose(scores, expected[variant])
    assert np.ravel(scorer.archive).tolist() == [6, 14]


def test_the_mix_by_hand():
    assert_allclose(mixed(np.array([10.0, 30, 20]), np.array([2.0, 1, 1]), 0.3), [0.7, 0.3, 0.15])
    assert_allclose(mixed(np.array([5.0, 5]), np.array([1.0, 2]), 0.3), [0, 0.7])


@pytest.mark.parametrize(("rho", "pure"), [(1, "os"), (0, "ns")])
def test_ons_ranks_as_os_or_ns_at_the_ends_of_rho(rho, pure, searched):
    chosen = {"env": "keepaway_3v2", "algorithm": "hyperneat", "population": 30, "episodes": 2}
    search = searched(0, variant="ons", **chosen)
    hybrid = searched(0, variant={"name": "ons", "scorer": {"rho": rho}}, **chosen).scorer
    other = searched(0, variant=pure, **chosen).scorer
    for _ in range(4):
        search.step()
        ranks = [rankdata(scorer.score(search.latest).round(9)) for scorer in (hybrid, other)]
        assert len(set(ranks[0])) > 5
        assert_array_equal(*ranks)


def test_local_competition_counts_the_neighbours_that_a_genome_outscores(searched):
    search = searched(1, variant={"name": "nslc", "scorer": {"neighbours": 5}}, population=40)
    scorer, batch = search.scorer, search.latest
    scorer.restore(
        {name: value[:0] if np.ndim(value) else value for name, value in scorer.state().items()}
    )
    batch = dataclasses.replace(batch, behaviours=np.random.default_rng(0).random((40, 2)))
    nearest = np.linalg.norm(batch.behaviours[:, None] - batch.behaviours, axis=2).argsort()[:, 1:6]
    expected = (batch.objectives[nearest] < batch.objectives[:, None]).sum(axis=1)
    assert scorer.victories(batch).tolist() == expected.tolist()
