import itertools
import math
from statistics import NormalDist, mean, stdev

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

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


@pytest.mark.parametrize(
    ("runs", "low", "high"), [(6, 1, 6), (9, 2, 8), (10, 2, 9), (20, 6, 15), (100, 40, 61)]
)
def test_median_interval_has_the_sign_tests_ranks(runs, low, high):
    assert statistics.median_interval(range(1, runs + 1)) == ((runs + 1) / 2, low, high)
    assert 2 * sum(math.comb(runs, k) for k in range(low)) <= 0.05 * 2**runs
    assert 2 * sum(math.comb(runs, k) for k in range(low + 1)) > 0.05 * 2**runs


def test_median_interval_ignores_order():
    values = np.random.default_rng(1).normal(size=30)
    assert statistics.median_interval(values) == statistics.median_interval(values[::-1])


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7] * 5, (7, -INF, INF)), ([INF] * 6, (INF, INF, INF)), ([1, 2, INF] * 2, (2, 1, INF))],
)
def test_median_interval_of_few_runs_and_of_unsolved_runs(values, expected):
    assert statistics.median_interval(values) == expected


@pytest.mark.parametrize("values", [[], [1, math.nan], [1, None], [[1, 2]], ["one"]])
def test_bad_samples_are_refused(values):
    with pytest.raises(ValueError, match="values must"):
        statistics.median_interval(values)


def test_a12_counts_ties_as_half():
    assert statistics.a12([1, 2, INF], [2, INF]) == (0 + 0.5 + 1.5) / 6


def score_interval(effect, m, n):
    true = np.linspace(0, 1, 100_001)
    spread = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    z = NormalDist().inv_cdf(0.975)
    return true[(effect - true) ** 2 <= z**2 * true * (1 - true) * spread / (m * n)][[0, -1]]


@pytest.mark.parametrize(
    ("first", "second"),
    [([2, 5, 7, 9], [1, 3, 4, 6]), ([5, 6, 7], [1, 2, 3, 4]), ([0, 9], [1, 2, 3, 4]), ([1], [2])],
)
def test_a12_interval_spans_all_resamples_and_the_score_interval(first, second):
    m, n = len(first), len(second)
    estimates = [
        wins(one, other) / (m * n)
        for one in itertools.product(first, repeat=m)
        for other in itertools.product(second, repeat=n)
    ]
    ends = [*central(estimates), *score_interval(wins(first, second) / (m * n), m, n)]
    assert statistics.a12_interval(first, second) == pytest.approx((min(ends), max(ends)), abs=1e-4)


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


@pytest.mark.parametrize("seed", range(30))
def test_p_with_ties_is_that_of_every_split(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.choice([1, 2, 3, INF, INF], rng.integers(1, 7)).tolist() for _ in "ab")
    pool, seen = first + second, wins(first, second)
    splits = [
        wins([pool[i] for i in own], [v for i, v in enumerate(pool) if i not in own])
        for own in itertools.combinations(range(len(pool)), len(first))
    ]
    tail = min(mean(s <= seen for s in splits), mean(s >= seen for s in splits))
    assert statistics.mann_whitney(first, second) == pytest.approx(min(1, 2 * tail))


@pytest.mark.parametrize(("runs", "solved"), [(10, 4), (500, 5)])
def test_few_solved_runs_against_none(runs, solved):
    first = [*range(solved), *[INF] * (runs - solved)]
    expected = 2 * math.comb(runs, solved) / math.comb(2 * runs, solved)
    assert statistics.mann_whitney(first, [INF] * runs) == pytest.approx(expected)


@pytest.mark.parametrize(("runs", "tolerance"), [(50, 1e-9), (80, 2e-3)])
def test_large_samples_agree_with_scipys_exact_test(runs, tolerance):
    first, second = np.random.default_rng(0).normal([[0], [0.3]], 1, (2, runs))
    expected = mannwhitneyu(first, second, method="exact").pvalue
    assert statistics.mann_whitney(first, second) == pytest.approx(expected, abs=tolerance)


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
