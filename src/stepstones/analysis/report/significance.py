"""Whether the variants differ."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stepstones.analysis import statistics
from stepstones.analysis.page import Caution, Item, Table
from stepstones.analysis.tree.comparisons import Comparison

LEVEL = f"at p < {statistics.ALPHA} after Holm's correction"
_MOST_PAIRS_NAMED = 21
# How to say that one variant beats another, and whether the lower value does.
_WORDS = {
    "score": ("is above", False),
    "solve_rate": ("solves it more often than", False),
    "evaluations": ("solves it sooner than", True),
}
HEADERS = {
    "p_holm": "p (Holm)",
    "a12": "A12",
    "a12_low": "95 % from",
    "a12_high": "95 % to",
    "first_rate": "first's rate",
    "second_rate": "second's rate",
}


def items(comparison: Comparison) -> list[Item]:
    runs, suffix = comparison.runs, comparison.suffix
    normality = Table(
        f"normality{suffix}",
        statistics.lilliefors_tests(runs, "holdout_objective"),
        "Lilliefors' test of the held-out scores. A small p speaks against a normal distribution. "
        "It needs four runs whose scores are not all equal.",
    )
    if len(comparison.variants) == 1:
        return ["There is one variant, so there is nothing to compare.", normality]

    found: list[Item] = [*too_few_seeds([len(own) for own in comparison.variants.values()])]

    def add(name: str, subject: str, tests: pd.DataFrame, caption: str) -> None:
        found.append(f"{subject}, {LEVEL}: {verdict(tests, *_WORDS[name])}.")
        found.append(Table(f"tests_{name}{suffix}", tests.rename(columns=HEADERS), caption))

    add(
        "score",
        "Held-out score",
        statistics.pairwise_tests(runs, "holdout_objective"),
        "Two-sided Mann-Whitney tests of the held-out scores. A12 is the chance that a run of the "
        "first variant scores higher than one of the second.",
    )
    if comparison.solvable:
        add(
            "solve_rate",
            "Solve rate",
            statistics.fisher_tests(runs.assign(solved=np.isfinite(runs["solved_at"])), "solved"),
            "Fisher's exact tests of the solve rates, two-sided.",
        )
        add(
            "evaluations",
            "Evaluations to solve",
            statistics.pairwise_tests(runs, "solved_at"),
            "Two-sided Mann-Whitney tests of the evaluations to solve, with unsolved runs ranked "
            "last. An A12 below 0.5 says that the first variant tends to solve the task sooner.",
        )
    return [*found, normality]


def too_few_seeds(sizes: Sequence[int]) -> list[Caution]:
    """A caution if groups of these sizes could not differ, whatever their values."""
    if len(sizes) < 2 or statistics.can_be_significant(sizes):
        return []
    needed = 2
    while not statistics.can_be_significant([needed] * len(sizes)):
        needed += 1
    return [
        Caution(
            "There are too few seeds for any difference to be significant after Holm's correction. "
            f"{len(sizes)} variants need at least {needed} seeds each."
        )
    ]


def sooner(tests: pd.DataFrame) -> str:
    """The `verdict` on tests of the evaluations to solve."""
    return verdict(tests, *_WORDS["evaluations"])


def verdict(tests: pd.DataFrame, beats: str = "is above", lower_wins: bool = False) -> str:
    """The pairs whose corrected p is significant, in words."""
    differing = tests[tests["p_holm"] < statistics.ALPHA]
    if len(differing) > _MOST_PAIRS_NAMED:
        return f"{len(differing)} of {len(tests)} pairs differ"
    beaten = defaultdict(list)
    for test in differing.to_dict("records"):
        above = test["a12"] > 0.5 if "a12" in test else test["first_rate"] > test["second_rate"]
        high, low = (test["first"], test["second"])[:: 1 if above != lower_wins else -1]
        beaten[high].append(low)
    claims = (f"{high} {beats} {' and '.join(lows)}" for high, lows in beaten.items())
    return "; ".join(claims) or "no difference is shown"
