"""Turns a paper's claims into comparisons, and comparisons into verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binomtest

from stepstones.analysis import statistics
from stepstones.analysis.page import Section, Table
from stepstones.analysis.tables import cell_text

Expectation = Literal["higher", "lower", "differs", "same"] | None
REPLICATED, NOT_REPLICATED, UNDECIDED = "replicated", "not replicated", "undecided"
SMALL_EFFECTS = (0.36, 0.64)  # Vargha and Delaney's bounds of a medium A12.

RULES = (
    "A comparison's effect is the chance that a run of the first kind has the higher value (A12), "
    "or for paired values the share of pairs in which it does; 0.5 is no difference. Its p is from "
    "a two-sided Mann-Whitney test, or for pairs a sign test, with Holm's correction within the "
    "claim. A claimed difference is replicated if it is significant at 0.05, and not replicated if "
    "the opposite is, or if the effect's 95 % interval lies within 0.36 to 0.64. A claim of no "
    "difference is replicated only if the interval lies within that range, and not replicated if a "
    "difference is significant. Anything else is undecided. A claim of several parts is replicated "
    "if all are, and not replicated if any is not."
)


class Comparison(NamedTuple):
    """`expected` is what the paper says of the first against the second, if anything."""

    text: str
    expected: Expectation
    first: float  # Medians.
    second: float
    effect: float
    low: float
    high: float
    p: float


def between(text: str, first: ArrayLike, second: ArrayLike, expected: Expectation) -> Comparison:
    """Two independent samples, with one value per run."""
    one, other = np.asarray(first, float), np.asarray(second, float)
    medians = float(np.median(one)), float(np.median(other))
    interval = statistics.a12_interval(one, other)
    effect, p = statistics.a12(one, other), statistics.mann_whitney(one, other)
    return Comparison(text, expected, *medians, effect, *interval, p)


def paired(text: str, first: ArrayLike, second: ArrayLike, expected: Expectation) -> Comparison:
    """Two values of each run. Tied pairs are left out, and the interval is Clopper-Pearson's."""
    one, other = np.broadcast_arrays(np.asarray(first, float), np.asarray(second, float))
    medians = float(np.median(one)), float(np.median(other))
    wins, losses = int((one > other).sum()), int((one < other).sum())
    if not wins + losses:
        return Comparison(text, expected, *medians, 0.5, 0.0, 1.0, 1.0)
    test = binomtest(wins, wins + losses)
    low, high = test.proportion_ci()
    return Comparison(text, expected, *medians, test.statistic, low, high, test.pvalue)


def verdict(comparison: Comparison, corrected_p: float) -> str | None:
    significant = corrected_p < statistics.ALPHA
    small = SMALL_EFFECTS[0] <= comparison.low < comparison.high <= SMALL_EFFECTS[1]
    direction = "higher" if comparison.effect > 0.5 else "lower"
    if comparison.expected is None:
        return None
    if significant:
        return REPLICATED if comparison.expected in (direction, "differs") else NOT_REPLICATED
    if small:
        return REPLICATED if comparison.expected == "same" else NOT_REPLICATED
    return UNDECIDED


def effect_text(comparison: Comparison) -> str:
    return f"{comparison.effect:.2f} ({comparison.low:.2f} to {comparison.high:.2f})"


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def median_text(values: ArrayLike) -> str:
    """A median, with its 95 % interval if there are enough values for one."""
    median, low, high = map(cell_text, statistics.median_interval(values))
    enough = np.size(values) >= statistics.FEWEST_FOR_AN_INTERVAL
    return f"{median} ({low} to {high})" if enough else median


def comparison_table(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """A row per comparison, corrected as one family. Without expectations, it has no verdicts."""
    corrected = statistics.holm([comparison.p for comparison in comparisons])
    rows = [
        {
            "comparison": comparison.text,
            "medians": f"{cell_text(comparison.first)} v {cell_text(comparison.second)}",
            "effect (95 %)": effect_text(comparison),
            "corrected p": p_text(p),
            "paper": comparison.expected,
            "verdict": verdict(comparison, p),
        }
        for comparison, p in zip(comparisons, corrected, strict=True)
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class Claim:
    name: str
    says: str
    comparisons: Sequence[Comparison]

    def verdicts(self) -> list[str]:
        corrected = statistics.holm([comparison.p for comparison in self.comparisons])
        return list(filter(None, map(verdict, self.comparisons, corrected)))

    def verdict(self) -> str:
        parts = set(self.verdicts())
        if NOT_REPLICATED in parts:
            return NOT_REPLICATED
        return REPLICATED if parts == {REPLICATED} else UNDECIDED


def claims_section(claims: Sequence[Claim]) -> Section:
    """The verdicts, and the comparisons behind them. A claim that has none is undecided."""
    outcomes = (REPLICATED, NOT_REPLICATED, UNDECIDED)
    verdicts = pd.DataFrame(
        {
            "claim": claim.name,
            "the paper says": claim.says,
            "verdict": claim.verdict(),
            "parts for, against, undecided": ", ".join(
                str(claim.verdicts().count(outcome)) for outcome in outcomes
            ),
        }
        for claim in claims
    )
    details = {c.name: comparison_table(c.comparisons) for c in claims if c.comparisons}
    items: list[Table] = [Table("paper_verdicts", verdicts, "The paper's claims.")]
    if details:
        table = pd.concat(details, names=["claim"]).reset_index("claim").reset_index(drop=True)
        items.append(Table("paper_comparisons", table, "The comparisons behind each verdict."))
    return Section("The paper's claims", [items[0], RULES, *items[1:]])
