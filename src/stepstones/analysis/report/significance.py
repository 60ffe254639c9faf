"""The report's section on significance tests, and the sentences that state any test's result."""

import itertools
from collections import defaultdict

import numpy as np
import pandas as pd

from stepstones.analysis import statistics
from stepstones.analysis.page import Caution, Item, Table
from stepstones.analysis.tables import HIGH, LOW
from stepstones.analysis.tree.comparisons import EnvRuns

_MOST_PAIRS_NAMED = 21
HEADERS = {
    "p_holm": "p (Holm)",
    "a12": "A12",
    "a12_low": LOW,
    "a12_high": HIGH,
    "first_rate": "first's rate",
    "second_rate": "second's rate",
}
COLUMNS = (
    "p (Holm) is p corrected for the number of pairs tested. A12 is the chance that a run of the "
    "first variant has a higher value than a run of the second, so 0.5 is no difference."
)


def items(comparison: EnvRuns) -> list[Item]:
    """Return the tests of the held-out scores, solve rates and evaluations to solve."""
    runs, suffix = comparison.runs, comparison.suffix
    normality = Table(
        f"normality{suffix}",
        statistics.lilliefors_tests(runs, "holdout_objective"),
        "Lilliefors' test of the held-out scores. A small p is evidence that they are not normally "
        "distributed. The test needs at least four runs, whose scores are not all equal.",
        folded=True,
    )
    if len(comparison.variants) == 1:
        return ["There is one variant, so there is nothing to compare.", normality]

    found: list[Item] = [Caution(text) for text in too_few_seeds(comparison, runs)]

    def add(name: str, subject: str, conclusion: str, tests: pd.DataFrame, caption: str) -> None:
        found.append(f"{subject}, {level(comparison, runs)}: {conclusion}.")
        found.append(Table(f"tests_{name}{suffix}", tests.rename(columns=HEADERS), caption))

    tests = rank_tests(comparison, runs, "holdout_objective", intervals=True)
    caption = f"Two-sided Mann-Whitney tests of the held-out scores. {COLUMNS}"
    add("score", "Held-out score", verdict(tests), tests, caption)
    if comparison.solvable:
        solved = runs.assign(solved=np.isfinite(runs["solved_at"]))
        tests = statistics.fisher_tests(solved, "solved", baseline=comparison.baseline)
        caption = "Fisher's exact tests of the solve rates, two-sided."
        add("solve_rate", "Solve rate", verdict(tests, "solves it more often than"), tests, caption)
        tests = rank_tests(comparison, runs, "solved_at", intervals=True)
        caption = (
            "Two-sided Mann-Whitney tests of the evaluations to solve, with unsolved runs ranked "
            "last. An A12 below 0.5 says that the first variant tends to solve the task sooner."
        )
        add("evaluations", "Evaluations to solve", sooner(tests), tests, caption)
    return [*found, normality]


def rank_tests(
    comparison: EnvRuns, runs: pd.DataFrame, column: str, *, intervals: bool = False
) -> pd.DataFrame:
    """Run Mann-Whitney tests on a column: against the baseline if present, or else of all pairs."""
    baseline = _baseline_among(comparison, runs)
    return statistics.pairwise_tests(runs, column, intervals=intervals, baseline=baseline)


def level(comparison: EnvRuns, runs: pd.DataFrame) -> str:
    """Return a phrase that states the significance level of `rank_tests`, and any baseline."""
    baseline = _baseline_among(comparison, runs)
    against = "" if baseline is None else f"against {baseline} alone and "
    return f"{against}at p < {statistics.ALPHA} after Holm's correction"


def too_few_seeds(comparison: EnvRuns, runs: pd.DataFrame) -> list[str]:
    """Return a warning if there are too few runs for any test to be significant, or else `[]`."""
    sizes, baseline = runs["variant"].value_counts(), _baseline_among(comparison, runs)
    pairs = [pair for pair in itertools.combinations(sizes.index, 2) if baseline in (None, *pair)]
    least = [statistics.smallest_p(sizes[first], sizes[second]) for first, second in pairs]
    if not pairs or min(least) * len(pairs) < statistics.ALPHA:
        return []
    needed = next(
        seeds
        for seeds in itertools.count(2)
        if statistics.smallest_p(seeds, seeds) * len(pairs) < statistics.ALPHA
    )
    have = " to ".join(map(str, dict.fromkeys([sizes.min(), sizes.max()])))
    return [
        f"There are too few seeds: with {have} seed{'s' * int(sizes.max() > 1)} per variant, no "
        f"difference can be significant, however large it is. {len(sizes)} variants need at least "
        f"{needed} seeds each."
    ]


def sooner(tests: pd.DataFrame) -> str:
    """Return the `verdict` on tests of the evaluations to solve."""
    return verdict(tests, "solves it sooner than", lower_wins=True)


def verdict(tests: pd.DataFrame, beats: str = "is above", *, lower_wins: bool = False) -> str:
    """Return a phrase that names the pairs whose corrected p is significant.

    `beats` is the verb between a winner and its losers. With many such pairs, they are counted.
    """
    if (count := (tests["p_holm"] < statistics.ALPHA).sum()) > _MOST_PAIRS_NAMED:
        return f"{count} of {len(tests)} pairs differ"
    wins = beaten(tests, lower_wins=lower_wins)
    claims = (f"{winner} {beats} {' and '.join(losers)}" for winner, losers in wins.items())
    return "; ".join(claims) or "no difference is significant"


def beaten(tests: pd.DataFrame, *, lower_wins: bool = False) -> dict[str, list[str]]:
    """Return the variants that each variant significantly beats. One that beats none is absent."""
    losers = defaultdict(list)
    for test in tests[tests["p_holm"] < statistics.ALPHA].to_dict("records"):
        above = test["a12"] > 0.5 if "a12" in test else test["first_rate"] > test["second_rate"]
        winner, loser = (test["first"], test["second"])[:: 1 if above != lower_wins else -1]
        losers[winner].append(loser)
    return dict(losers)


def _baseline_among(comparison: EnvRuns, runs: pd.DataFrame) -> str | None:
    """Return the comparison's baseline if these runs include it, or else None."""
    return comparison.baseline if comparison.baseline in set(runs["variant"]) else None
