import itertools
import math
from statistics import NormalDist, mean, median, stdev

import numpy as np
import pandas as pd
import pytest

from stepstones.analysis import statistics

INF = math.inf


def table(**groups):
    rows = [(name, value) for name, values in groups.items() for value in values]
    return pd.DataFrame(rows, columns=["variant", "value"])


def wins(first, second):
    return sum((a > b) + (a == b) / 2 for a in first for b in second)


def exact_p(first, second):
    """The share of all ways to split the pooled values that are at least as lopsided."""
    pooled, middle = first + second, len(first) * len(second) / 2
    splits = [
        abs(wins(chosen, [value for value in pooled if value not in chosen]) - middle)
        for chosen in itertools.combinations(pooled, len(first))
    ]
    return mean(split >= abs(wins(first, second) - middle) for split in splits)


def central(estimates):
    ordered = sorted(estimates)
    return ordered[int(0.025 * len(ordered))], ordered[int(0.975 * len(ordered))]


def test_median_interval_matches_all_resamples():
    values = [3, 1, 4, 15, 9, 26]
    medians = map(median, itertools.product(values, repeat=len(values)))
    assert statistics.median_interval(values) == (6.5, *central(medians))


def test_median_interval_is_seeded_and_ignores_order():
    values = np.random.default_rng(1).normal(size=30)
    assert statistics.median_interval(values) == statistics.median_interval(values[::-1])


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7], (7, 7, 7)), ([INF] * 4, (INF, INF, INF)), ([1, 2, INF], (2, 1, INF))],
)
def test_median_interval_of_one_run_and_of_unsolved_runs(values, expected):
    assert statistics.median_interval(values) == expected


@pytest.mark.parametrize("values", [[], [1, math.nan], [1, None], [[1, 2]], ["one"]])
def test_bad_samples_are_refused(values):
    with pytest.raises(ValueError, match="values must"):
        statistics.median_interval(values)


def test_a12_counts_ties_as_half():
    assert statistics.a12([1, 2, INF], [2, INF]) == (0 + 0.5 + 1.5) / 6


def test_a12_interval_matches_all_resamples():
    first, second = [2, 5, 7, 9], [1, 3, 4, 6]
    estimates = [
        wins(one, other) / 16
        for one in itertools.product(first, repeat=4)
        for other in itertools.product(second, repeat=4)
    ]
    assert statistics.a12_interval(first, second) == central(estimates)


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert len(statistics.holm([])) == 0
    with pytest.raises(ValueError, match="from 0 to 1"):
        statistics.holm([0.1, math.nan])


def test_pairwise_tests_match_enumeration():
    groups = {"c": [1, 2, 3, 5], "a": [4, 6, 7, 9], "b": [8, 10, 11, INF]}
    tests = statistics.pairwise_tests(table(**groups), "value", "variant")
    pairs = list(itertools.combinations(groups, 2))
    assert list(zip(tests["first"], tests["second"], strict=True)) == pairs
    assert list(tests["p"]) == pytest.approx([exact_p(groups[a], groups[b]) for a, b in pairs])
    assert list(tests["p_holm"]) == pytest.approx([8 / 70, 6 / 70, 8 / 70])
    assert list(tests["a12"]) == [1 / 16, 0, 1 / 16]


def test_tied_unsolved_runs_get_the_corrected_normal_approximation():
    first, second = [1, 2, 3, 4, INF], [5, INF, INF, INF, INF]
    variance = 25 / 12 * (11 - (5**3 - 5) / 90)
    z = (abs(wins(first, second) - 12.5) - 0.5) / math.sqrt(variance)
    assert statistics.mann_whitney(first, second) == pytest.approx(2 * NormalDist().cdf(-z))


def test_ties_do_not_make_three_runs_significant():
    assert statistics.mann_whitney([1, 1, 1], [2, 2, 2]) == 2 / 20


@pytest.mark.parametrize("values", [[5], [5, 5, 5], [INF, INF], [1, 2, 3]])
def test_equal_samples_do_not_differ(values):
    row = statistics.pairwise_tests(table(a=values, b=values), "value").iloc[0]
    assert (row["p"], row["p_holm"], row["a12"]) == (1, 1, 0.5)


def test_one_group_has_no_pairs():
    tests = statistics.pairwise_tests(table(a=[1, 2]), "value")
    assert tests.empty
    assert list(tests) == ["first", "second", "p", "p_holm", "a12", "a12_low", "a12_high"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([3, 3], False), ([4, 4], True), ([4, 4, 4], False), ([5] * 3, True), ([50], False)],
)
def test_can_be_significant(sizes, expected):
    assert statistics.can_be_significant(sizes) is expected


def test_fisher_tests_match_the_hypergeometric_sum():
    runs = table(a=[True] * 5 + [False], b=[True] + [False] * 5)
    row = statistics.fisher_tests(runs, "value").iloc[0]
    assert row["p"] == pytest.approx(2 * (1 + 6 * 6) / math.comb(12, 6))
    assert (row["first_rate"], row["second_rate"]) == (5 / 6, 1 / 6)
    assert statistics.fisher([False] * 3, [False] * 3) == 1
    with pytest.raises(ValueError, match="true and false"):
        statistics.fisher_tests(table(a=[200], b=[INF]), "value")


def test_lilliefors_matches_the_largest_gap_and_a_simulation():
    def gap(values):
        normal, n = NormalDist(mean(values), stdev(values)), len(values)
        shares = enumerate(map(normal.cdf, sorted(values)))
        return max(max((i + 1) / n - share, share - i / n) for i, share in shares)

    values = [1.0, 2.0, 2.5, 3.0, 4.0, 5.0, 9.0, 14.0]
    tests = statistics.lilliefors_tests(table(a=values, few=[1, 2, 3], flat=[1] * 5), "value")
    simulated = map(gap, np.random.default_rng(0).normal(size=(3000, 8)).tolist())
    assert tests["statistic"][0] == pytest.approx(gap(values))
    assert tests["p"][0] == pytest.approx(np.mean(np.array([*simulated]) > gap(values)), abs=0.03)
    assert tests["p"][1:].isna().all()


def test_a_wrong_column_is_named():
    with pytest.raises(ValueError, match="Did you mean value"):
        statistics.medians(table(a=[1]), "valeu")
