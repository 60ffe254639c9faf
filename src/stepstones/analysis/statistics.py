"""Confidence intervals and significance tests for samples with one value per run.

Infinity is an ordinary value here. Give it to a run that never solved its task, and that run ranks
last. NaN raises a ValueError, so that no run is dropped unnoticed.

Some functions take a `table` with a row per run, the name of its `value` column, and the name of
the column to `group` by. They raise a ValueError if either column is missing. The default group,
`variant`, uses the table's `label` column if there is one, so that runs with different settings
are different groups, as in a report. They warn if a `seed` occurs twice in one group.

Example:
    ```python
    runs = stepstones.results("runs").query("status == 'finished'")
    print(medians(runs, "holdout_objective"), pairwise_tests(runs, "holdout_objective"))
    ```
"""

import functools
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy  # `scipy.stats` loads on first use, so most drawing workers never import it.
from numpy.typing import ArrayLike, NDArray

from stepstones.errors import unknown

__all__ = [
    "ALPHA",
    "FEWEST_FOR_AN_INTERVAL",
    "RESAMPLES",
    "Floats",
    "a12",
    "a12_interval",
    "can_be_significant",
    "fisher",
    "fisher_tests",
    "holm",
    "lilliefors_tests",
    "mann_whitney",
    "median_interval",
    "medians",
    "pairwise_tests",
    "require_columns",
    "samples",
    "smallest_p",
]

ALPHA = 0.05
RESAMPLES = 10_000
FEWEST_FOR_AN_INTERVAL = 6  # Five runs all lie on one side of the true median 6 % of the time.
_FEWEST_FOR_LILLIEFORS = 4
_MAX_ADDITIONS = 100_000_000  # Limits an exact test to about 50 runs a sample, or more with ties.

Floats = NDArray[np.float64]


def require_columns(table: pd.DataFrame, *names: str) -> None:
    """Check that a table has some columns.

    Args:
        table: The table to check.
        names: The columns that it must have.

    Raises:
        ValueError: if one is missing. The message names the first such column.
    """
    for name in names:
        if name not in table:
            raise ValueError(unknown("column", name, map(str, table.columns)))


def grouped(table: pd.DataFrame, group: str, *within_a_run: str) -> pd.DataFrame:
    """Return the table with each row's group in the column `group`. Warn if a seed repeats in one.

    Args:
        table: A row per run, or per run and value of the columns `within_a_run`.
        group: The column to group by. If it is `variant`, its values are replaced by the table's
            `label`, unless the caller has edited it so that it differs from `variant.name`.
        within_a_run: The columns that distinguish the rows of one run, such as `generation`.
    """
    require_columns(table, group, *within_a_run)
    if group == "variant" and "label" in table:
        variants = table["variant"].astype(object)
        if variants.equals(table.get("variant.name", variants).astype(object)):
            table = table.assign(variant=table["label"].astype(object).fillna(variants))
    keys = list(dict.fromkeys([group, "seed", *within_a_run]))
    if "seed" in table and group != "seed":
        repeated = table[table.duplicated(keys, keep=False) & table["seed"].notna()]
        if len(repeated):
            _, rows = next(iter(repeated.groupby(keys, sort=False, observed=True, dropna=False)))
            warnings.warn(_pooling_warning(rows, group), stacklevel=4)
    return table


def median_interval(values: ArrayLike, *, seed: int = 0) -> tuple[float, float, float]:
    """Estimate a median, with a 95 % confidence interval that holds for any distribution.

    Args:
        values: One value per run.
        seed: Ignored, because the method uses no random numbers.

    Returns:
        The median, and the lower and upper end of the interval. The ends are two of the values,
        chosen by the sign test. With fewer than six values they are -inf and inf.
    """
    sample = _sample(values)
    rank = int(scipy.stats.binom.ppf(ALPHA / 2, len(sample), 0.5))
    low, high = (sample[rank - 1], sample[-rank]) if rank else (-math.inf, math.inf)
    return float(np.median(sample)), float(low), float(high)


def a12(first: ArrayLike, second: ArrayLike) -> float:
    """Compute Vargha and Delaney's effect size A12 for two independent samples.

    Args:
        first: One value per run of the first kind.
        second: One value per run of the second kind.

    Returns:
        The chance that a value of `first` is greater than a value of `second`, with a tie counted
        as half. 0.5 means no difference.
    """
    return float(_wins(first, second).mean())


def a12_interval(first: ArrayLike, second: ArrayLike, *, seed: int = 0) -> tuple[float, float]:
    """Compute a 95 % confidence interval of `a12`.

    It spans both the percentile bootstrap's interval and Newcombe's score interval. The bootstrap's
    alone is too narrow with few runs, and has no width if the samples do not overlap. Newcombe's
    alone is too narrow if the smaller sample is the more spread out.

    Args:
        first: One value per run of the first kind.
        second: One value per run of the second kind.
        seed: The seed of the bootstrap's resampling.

    Returns:
        The lower and the upper end, each from 0 to 1.
    """
    wins, rng = _wins(first, second), np.random.default_rng(seed)
    rows, columns = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) for n in wins.shape)
    estimates = ((rows @ wins) * columns).sum(axis=1) / wins.size
    low, high = np.quantile(estimates, [ALPHA / 2, 1 - ALPHA / 2], method="inverted_cdf")
    effect = float(wins.mean())
    return (
        min(float(low), _score_bound(effect, *wins.shape)),
        max(float(high), 1 - _score_bound(1 - effect, *wins.shape)),
    )


def smallest_p(first_runs: int, second_runs: int) -> float:
    """Return the smallest p that a two-sided Mann-Whitney test can give at these sample sizes.

    Args:
        first_runs: The size of one sample.
        second_runs: The size of the other.

    Returns:
        The p of two samples that have no ties and do not overlap.
    """
    return min(1.0, 2 / math.comb(first_runs + second_runs, first_runs))


def mann_whitney(first: ArrayLike, second: ArrayLike) -> float:
    """Test whether one of two independent samples tends to have higher values (Mann-Whitney).

    The test is exact, ties included, for up to 50 runs in each sample, and for larger samples that
    are mostly tied. Beyond that it uses the normal approximation with a correction for ties.

    Args:
        first: One value per run of the first kind.
        second: One value per run of the second kind.

    Returns:
        The two-sided p, which is twice the smaller tail and at most 1.
    """
    one, other = sorted((_sample(first), _sample(second)), key=len)
    _, places, counts = np.unique(np.append(one, other), return_inverse=True, return_counts=True)
    ranks = _doubled_ranks(counts)[places]
    exact = _rank_sum_chances(tuple(counts.tolist()), len(one))
    if exact is None:
        return float(scipy.stats.mannwhitneyu(ranks[: len(one)], ranks[len(one) :]).pvalue)
    least, chances = exact
    seen = ranks[: len(one)].sum() - least
    tail = min(chances[: seen + 1].sum(), chances[seen:].sum())
    return min(1.0, float(f"{2 * tail:.12g}"))  # Rounded, so that exactly 0.05 is not < 0.05.


def holm(p_values: ArrayLike) -> Floats:
    """Correct p-values for multiple testing by Holm's method.

    Args:
        p_values: The p of each test in a family, each from 0 to 1.

    Returns:
        The corrected p-values in the order given, with shape (tests,).
    """
    p = np.asarray(p_values, np.float64)
    if p.ndim != 1 or not ((p >= 0) & (p <= 1)).all():
        raise ValueError(f"p_values must be a list of numbers from 0 to 1, not {p_values!r}")
    order = p.argsort()
    rising = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.asarray(rising.clip(max=1)[order.argsort()])


def can_be_significant(sizes: Sequence[int], alpha: float = ALPHA) -> bool:
    """Check whether groups of these sizes are large enough to show any difference.

    Args:
        sizes: The number of runs in each group.
        alpha: The significance level.

    Returns:
        True if a Mann-Whitney test of some pair could be significant after Holm's correction over
        all pairs. False if none could, whatever the values, or if there is no pair.
    """
    least = [smallest_p(*pair) for pair in itertools.combinations(sizes, 2)]
    return bool(least) and min(least) * len(least) < alpha


def samples(table: pd.DataFrame, value: str, group: str) -> dict[Any, Floats]:
    """Split a column's values by group.

    Args:
        table: A row per run.
        value: The column to split.
        group: The column to group by.

    Returns:
        Each group's values as a sorted array. Groups are in the order of their first rows.
    """
    require_columns(table, value, group)
    groups = grouped(table, group).groupby(group, sort=False, observed=True, dropna=False)[value]
    return {name: _sample(values, f"{value} of {name}") for name, values in groups}


def medians(table: pd.DataFrame, value: str, group: str = "variant") -> pd.DataFrame:
    """Estimate each group's median, with its 95 % interval from `median_interval`.

    Args:
        table: A row per run.
        value: The column whose median is wanted.
        group: The column to group by.

    Returns:
        A row per group, with the `group` column, the number of `runs`, the `median`, and the
        interval's ends `low` and `high`.
    """
    groups = samples(table, value, group)
    rows = [(name, len(values), *median_interval(values)) for name, values in groups.items()]
    return pd.DataFrame(rows, columns=[group, "runs", "median", "low", "high"])


def pairwise_tests(
    table: pd.DataFrame,
    value: str,
    group: str = "variant",
    *,
    intervals: bool = True,
    baseline: Any = None,
) -> pd.DataFrame:
    """Test each pair of groups for a difference, by `mann_whitney`.

    Args:
        table: A row per run.
        value: The column to compare.
        group: The column to group by.
        intervals: Whether to compute the intervals of A12, which take most of the time.
        baseline: A group to test each of the others against, instead of testing all pairs. With
            fewer tests, Holm's correction costs less power.

    Returns:
        A row per pair, with the groups `first` and `second`, the test's `p`, its corrected
        `p_holm`, and the effect size `a12`. An A12 above 0.5 means that `first` tends to have
        higher values. With `intervals`, `a12_low` and `a12_high` follow. A `baseline` is always
        `second`.
    """
    pairs = _pairs(samples(table, value, group), baseline)
    rows = [
        (first, second, mann_whitney(one, other), a12(one, other))
        + (a12_interval(one, other) if intervals else ())
        for (first, one), (second, other) in pairs
    ]
    ends = ["a12_low", "a12_high"] if intervals else []
    return _with_holm(rows, ["first", "second", "p", "a12", *ends])


def fisher(first: ArrayLike, second: ArrayLike) -> float:
    """Test whether two success rates differ, by Fisher's exact test.

    Args:
        first: For each run of the first kind, whether it succeeded.
        second: The same for the second kind.

    Returns:
        The two-sided p.
    """
    counts = [[np.sum(s != 0), np.sum(s == 0)] for s in (_sample(first), _sample(second))]
    return min(1.0, float(scipy.stats.fisher_exact(counts).pvalue))


def fisher_tests(
    table: pd.DataFrame, value: str, group: str = "variant", *, baseline: Any = None
) -> pd.DataFrame:
    """Test each pair of groups for a difference in a success rate, by Fisher's exact test.

    Args:
        table: A row per run.
        value: A column of true and false, such as whether each run solved its task.
        group: The column to group by.
        baseline: A group to test each of the others against, instead of testing all pairs.

    Returns:
        A row per pair, with the groups `first` and `second`, the test's `p`, its corrected
        `p_holm`, and the groups' rates `first_rate` and `second_rate`.
    """
    groups = samples(table, value, group)
    if not table[value].isin([0, 1, False, True]).all():
        raise ValueError(f"column {value} must hold only true and false")
    rows = [
        (first, second, fisher(one, other), one.mean(), other.mean())
        for (first, one), (second, other) in _pairs(groups, baseline)
    ]
    return _with_holm(rows, ["first", "second", "p", "first_rate", "second_rate"])


def lilliefors_tests(table: pd.DataFrame, value: str, group: str = "variant") -> pd.DataFrame:
    """Test whether each group's values are normally distributed, by Lilliefors' test.

    Args:
        table: A row per run.
        value: The column to test.
        group: The column to group by.

    Returns:
        A row per group, with the `group` column, the number of `runs`, the `statistic` and `p`. A
        small p is evidence against a normal distribution. It comes from statsmodels' table, and so
        lies from 0.001 to 0.99. The statistic and p are NaN unless the group has four or more
        values, which are all finite and not all equal.
    """
    from statsmodels.stats.diagnostic import lilliefors  # Slow to import, and seldom needed.

    rows = []
    for name, values in samples(table, value, group).items():
        testable = (
            len(values) >= _FEWEST_FOR_LILLIEFORS and np.isfinite(values).all() and np.ptp(values)
        )
        rows.append((name, len(values), *(lilliefors(values) if testable else (np.nan, np.nan))))
    return pd.DataFrame(rows, columns=[group, "runs", "statistic", "p"])


def _pairs(groups: dict[Any, Floats], baseline: Any) -> list[tuple[tuple[Any, Floats], ...]]:
    """Return the pairs of groups to test, each with its values."""
    if baseline is None:
        return list(itertools.combinations(groups.items(), 2))
    if baseline not in groups:
        raise ValueError(unknown("baseline", baseline, map(str, groups)))
    return [(item, (baseline, groups[baseline])) for item in groups.items() if item[0] != baseline]


def _pooling_warning(rows: pd.DataFrame, group: str) -> str:
    """Return the warning for a group in which these rows have the same seed."""
    settings = [c for c in rows if c in ("env", "algorithm", "label") or "." in str(c)]
    differing = [str(column) for column in settings if rows[column].map(str).nunique() > 1]
    cause = f" They differ in {', '.join(differing[:3])}." if differing else ""
    return (
        f"{group} {rows[group].iloc[0]} pools {len(rows)} runs with seed {rows['seed'].iloc[0]}, "
        f"which are not independent samples of one setting.{cause} Select the rows of one setting, "
        "or group by a column that tells them apart."
    )


def _sample(values: ArrayLike, name: str = "values") -> Floats:
    """Return the values as a checked array, sorted so that no result depends on the runs' order."""
    try:
        sample = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers") from None
    if sample.ndim != 1 or len(sample) == 0:
        raise ValueError(f"{name} must be a list of one or more numbers, not shape {sample.shape}")
    if np.isnan(sample).any():
        raise ValueError(f"{name} must not be NaN or None; give an unsolved run infinity")
    return np.sort(sample)


def _wins(first: ArrayLike, second: ArrayLike) -> Floats:
    """Return a (first, second) array with 1 where the first is greater, and 0.5 for a tie."""
    one, other = _sample(first)[:, None], _sample(second)
    return np.asarray((one > other) + 0.5 * (one == other))


def _doubled_ranks(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return twice the mid-rank, a whole number, of each distinct value, given their counts."""
    return 2 * np.cumsum(counts) - counts + 1


@functools.lru_cache(maxsize=64)
def _rank_sum_chances(counts: tuple[int, ...], drawn: int) -> tuple[int, Floats] | None:
    """Compute the distribution of the doubled rank sum of `drawn` values taken at random.

    Args:
        counts: How often each distinct value occurs in both samples together, from the lowest.
        drawn: The size of one sample.

    Returns:
        The smallest sum, and the probability of that sum and of each following whole number.
        None if the computation would take more than `_MAX_ADDITIONS` additions.
    """
    # Ranks are taken relative to the commonest value's, so that its runs add nothing to a sum.
    ranks, commonest = _doubled_ranks(np.array(counts)), int(np.argmax(counts))
    offsets = np.repeat(ranks - ranks[commonest], counts)
    offsets = offsets[offsets != 0]
    most = min(drawn, len(offsets))
    below, above = -offsets[:most].clip(max=0).sum(), offsets[::-1][:most].clip(min=0).sum()
    width = int(below + above + 1)
    if len(offsets) * most * width > _MAX_ADDITIONS:
        return None
    # ways[n, s] counts the ways to draw n of the other values with the sum s - below.
    ways = np.zeros((most + 1, width))
    ways[0, below] = 1
    for offset in offsets:
        up, down = max(offset, 0), max(-offset, 0)
        ways[1:, up : width - down] += ways[:-1, down : width - up]
    chances = scipy.stats.hypergeom.pmf(np.arange(most + 1), sum(counts), len(offsets), drawn)
    return int(drawn * ranks[commonest] - below), (chances / ways.sum(axis=1)) @ ways


def _score_bound(effect: float, first_runs: int, second_runs: int) -> float:
    """Return the low end of Newcombe's (2006) interval of A12, on Hanley and McNeil's variance."""
    z, others = scipy.stats.norm.isf(ALPHA / 2), (first_runs + second_runs) / 2 - 1

    def excess(true: float) -> float:
        spread = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        variance = true * (1 - true) * spread / (first_runs * second_runs)
        return float(effect - true - z * math.sqrt(variance))

    # At an effect of 1 the estimate itself is a root too, so the search stops short of it.
    return float(scipy.optimize.brentq(excess, 0, effect * (1 - 1e-9))) if effect else 0.0


def _with_holm(rows: Sequence[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    """Return the rows as a table, with Holm's corrected `p_holm` after the column `p`."""
    tests = pd.DataFrame(list(rows), columns=columns)
    tests.insert(3, "p_holm", holm(tests["p"]))
    return tests
