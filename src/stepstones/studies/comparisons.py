"""Two kinds of run compared, and what that says of a paper's expectation."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binomtest, norm

from stepstones.analysis import statistics
from stepstones.analysis.tables import cell_text

# "near" allows a difference that is significant but small. None is for comparisons that we add.
Expectation = Literal["higher", "lower", "differs", "same", "near"] | None
FOR, AGAINST, UNDECIDED = "for", "against", "undecided"
SMALL_EFFECTS = (0.36, 0.64)  # Vargha and Delaney's bounds of a medium A12.
_POWER = 0.8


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
    runs: int  # In the smaller sample, or the pairs.
    variance: float  # Of the effect if nothing differs, times `runs`.
    is_mostly_tied: bool = False  # As on a floor, where the effect is near 0.5 whatever the truth.


def between(text: str, first: ArrayLike, second: ArrayLike, expected: Expectation) -> Comparison:
    """Two independent samples, with one value per run."""
    one, other = np.asarray(first, float), np.asarray(second, float)
    medians = float(np.median(one)), float(np.median(other))
    interval = statistics.a12_interval(one, other)
    effect, p = statistics.a12(one, other), statistics.mann_whitney(one, other)
    runs, tied = min(len(one), len(other)), bool((one[:, None] == other).mean() > 0.5)
    return Comparison(text, expected, *medians, effect, *interval, p, runs, 1 / 6, tied)


def paired(text: str, first: ArrayLike, second: ArrayLike, expected: Expectation) -> Comparison:
    """Two values of each run. Tied pairs are left out, and the interval is Clopper-Pearson's."""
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
    """Each p by Holm's method. Those that we add are a family apart, and so weaken no claim."""
    p_values = np.array([comparison.p for comparison in comparisons], float)
    counts = np.array([comparison.expected is not None for comparison in comparisons], bool)
    for family in (counts, ~counts):
        if family.any():
            p_values[family] = statistics.holm(p_values[family].tolist())
    return list(p_values.tolist())


def outcome(comparison: Comparison, corrected_p: float) -> str | None:
    """Whether it speaks `FOR` or `AGAINST` the expectation, or is `UNDECIDED`; None without one."""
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
    """About how many runs a side would decide it four times in five, if its effect is as measured.

    That is the fewer of those that would make it significant among `family` comparisons, by
    Noether's (1987) formula, and those that would fit its interval within `SMALL_EFFECTS`. It is
    infinite on a floor, where no number would.
    """
    gap, margin = abs(comparison.effect - 0.5), SMALL_EFFECTS[1] - 0.5
    to_differ = norm.isf(statistics.ALPHA / 2 / family) + norm.ppf(_POWER)
    to_be_alike = norm.isf(statistics.ALPHA / 2) + norm.isf((1 - _POWER) / 2)
    ways = [(to_differ, gap - margin * (comparison.expected == "near"))]
    ways += [] if comparison.is_mostly_tied else [(to_be_alike, margin - gap)]
    needs = [math.ceil(comparison.variance * (z / room) ** 2) for z, room in ways if room > 0]
    return max(min(needs, default=math.inf), comparison.runs + 1)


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
    """A row per comparison. Without expectations, it has no outcomes."""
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
