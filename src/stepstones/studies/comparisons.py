"""Compares two kinds of run, and decides whether the result supports a paper's claim."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binomtest, norm

from stepstones.analysis import statistics
from stepstones.analysis.tables import cell_text

# What a paper claims of one sample against another. Unlike "same", "near" allows a difference that
# is significant but small. None marks a comparison of which the paper says nothing.
Expectation = Literal["higher", "lower", "differs", "same", "near"] | None
FOR, AGAINST, UNDECIDED = "for", "against", "undecided"
SMALL_EFFECTS = (0.36, 0.64)  # Outside this range, Vargha and Delaney call an A12 medium.
_POWER = 0.8


class Comparison(NamedTuple):
    """The result of testing one sample against another.

    Attributes:
        text: What is compared, as a table shows it.
        expected: What the paper claims of the first sample against the second, or None.
        first: The median of the first sample.
        second: The median of the second sample.
        effect: The chance that the first sample has the higher value. 0.5 is no difference.
        low: The lower end of the effect's 95 % interval.
        high: The upper end of that interval.
        p: The two-sided p-value, before any correction.
        runs: The size of the smaller sample, or the number of pairs.
        variance: The effect's variance if the samples do not differ, multiplied by `runs`.
        is_mostly_tied: Whether most values tie, as when nearly all runs fail. The effect is then
            near 0.5, and is no evidence that the two kinds of run are alike.
    """

    text: str
    expected: Expectation
    first: float
    second: float
    effect: float
    low: float
    high: float
    p: float
    runs: int
    variance: float
    is_mostly_tied: bool = False


def between(text: str, first: ArrayLike, second: ArrayLike, expected: Expectation) -> Comparison:
    """Compare two independent samples, with one value per run, by the Mann-Whitney test."""
    one, other = np.asarray(first, float), np.asarray(second, float)
    medians = float(np.median(one)), float(np.median(other))
    interval = statistics.a12_interval(one, other)
    effect, p = statistics.a12(one, other), statistics.mann_whitney(one, other)
    runs, tied = min(len(one), len(other)), bool((one[:, None] == other).mean() > 0.5)
    return Comparison(text, expected, *medians, effect, *interval, p, runs, 1 / 6, tied)


def paired(text: str, first: ArrayLike, second: ArrayLike, expected: Expectation) -> Comparison:
    """Compare two values of each run by the sign test.

    Tied pairs are left out. The effect is the share of the other pairs in which the first value is
    higher, and its interval is Clopper-Pearson's.
    """
    one, other = np.broadcast_arrays(np.asarray(first, float), np.asarray(second, float))
    medians = float(np.median(one)), float(np.median(other))
    wins, losses = int((one > other).sum()), int((one < other).sum())
    if not wins + losses:
        return Comparison(text, expected, *medians, 0.5, 0.0, 1.0, 1.0, len(one), 1 / 4, True)
    test = binomtest(wins, wins + losses)
    low, high = test.proportion_ci()
    figures = test.statistic, low, high, test.pvalue
    return Comparison(text, expected, *medians, *figures, len(one), 1 / 4)


def corrected(comparisons: Sequence[Comparison]) -> list[float]:
    """Return each comparison's p after Holm's correction.

    Comparisons without an expectation are corrected as a separate family, so that adding one does
    not weaken the test of a claim.
    """
    p_values = np.array([comparison.p for comparison in comparisons], float)
    counts = np.array([comparison.expected is not None for comparison in comparisons], bool)
    for family in (counts, ~counts):
        if family.any():
            p_values[family] = statistics.holm(p_values[family].tolist())
    return list(p_values.tolist())


def outcome(comparison: Comparison, corrected_p: float) -> str | None:
    """Return `FOR`, `AGAINST` or `UNDECIDED` for the paper's expectation, or None without one."""
    expected, (least, most) = comparison.expected, SMALL_EFFECTS
    is_small = least <= comparison.low < comparison.high <= most and not comparison.is_mostly_tied
    differs = corrected_p < statistics.ALPHA
    if expected is None:
        return None
    if expected == "near":
        differs = differs and not (least <= comparison.high and comparison.low <= most)
    if differs:
        direction = "higher" if comparison.effect > 0.5 else "lower"
        return FOR if expected in (direction, "differs") else AGAINST
    if is_small:
        return FOR if expected in ("same", "near") else AGAINST
    return UNDECIDED


def runs_to_decide(comparison: Comparison, family: int) -> float:
    """Estimate the runs of each kind that would decide a comparison, with a power of 80 %.

    The estimate assumes that the true effect is the measured one. It is the smaller of two numbers:
    the runs that would make the effect significant among `family` comparisons, by Noether's (1987)
    formula, and the runs that would fit its interval within `SMALL_EFFECTS`. The second does not
    apply if most values tie. If neither applies, the result is infinite.
    """
    gap, margin = abs(comparison.effect - 0.5), SMALL_EFFECTS[1] - 0.5
    to_differ = norm.isf(statistics.ALPHA / 2 / family) + norm.ppf(_POWER)
    to_be_alike = norm.isf(statistics.ALPHA / 2) + norm.isf((1 - _POWER) / 2)
    ways = [(to_differ, gap - margin * (comparison.expected == "near"))]
    ways += [] if comparison.is_mostly_tied else [(to_be_alike, margin - gap)]
    needs = [math.ceil(comparison.variance * (z / room) ** 2) for z, room in ways if room > 0]
    return max(min(needs, default=math.inf), comparison.runs + 1)


def effect_text(comparison: Comparison) -> str:
    """Return the effect and its interval as text, such as "0.45 (0.16 to 0.75)"."""
    return f"{comparison.effect:.2f} ({comparison.low:.2f} to {comparison.high:.2f})"


def p_text(p: float) -> str:
    """Return a p-value as text with three decimals, or "< 0.001"."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def median_text(values: ArrayLike) -> str:
    """Return the median as text, with its 95 % interval if there are six values or more."""
    median, low, high = map(cell_text, statistics.median_interval(values))
    enough = np.size(values) >= statistics.FEWEST_FOR_AN_INTERVAL
    return f"{median} ({low} to {high})" if enough else median


def comparison_table(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Return a row per comparison. If none has an expectation, `paper` and `outcome` are absent."""
    rows = [
        {
            "comparison": comparison.text,
            "medians": f"{cell_text(comparison.first)} v {cell_text(comparison.second)}",
            "effect (95 %)": effect_text(comparison),
            "corrected p": p_text(p),
            "paper": comparison.expected,
            "outcome": outcome(comparison, p),
        }
        for comparison, p in zip(comparisons, corrected(comparisons), strict=True)
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")
