"""The claims of Breytenbach (2024), each as the thesis states it.

The thesis uses the best hold time that a run logged, and raw maps, so the verdicts use those too.
Held-out hold times and corrected maps are shown beside them, and do not count.
"""

import itertools

import pandas as pd

from stepstones.studies.claims import Claim
from stepstones.studies.comparisons import Comparison, Expectation, between, paired

# From the thesis's Tables 3 and 8.
HOLD_TIME_RANGE = (9.6, 22.8)
NORMALISED_BEST = {"me_ons": 1.0, "me_os": 1.0, "os": 0.94, "ons": 0.77, "ns": 0.73, "me_ns": 0.68}

Pair = tuple[str, str, Expectation]
# A column and its label for a figure as the thesis computes it, and then for its re-tested form.
Figure = tuple[tuple[str, str], ...]

_HOLD_TIME = ("best_objective", "logged best"), ("holdout_objective", "held out")


def _map_figure(column: str, label: str) -> Figure:
    return (column, f"raw {label}"), (f"{column}_corrected", f"corrected {label}")


def _variants(runs: pd.DataFrame, figure: Figure, pairs: list[Pair]) -> list[Comparison]:
    """Compare pairs of variants in each form of a figure that `runs` has. The first form counts."""
    of = dict(list(runs.groupby("variant")))
    return [
        between(
            f"{label}, {one} v {other}",
            *(of[one][column], of[other][column]),
            None if is_added else expected,
        )
        for is_added, (column, label) in enumerate(figure)
        for one, other, expected in pairs
        if one in of and other in of and column in runs
    ]


def _descriptions(runs: pd.DataFrame) -> list[Claim]:
    """Return K1 and K2, which describe the thesis's range of hold times and its ranking."""
    ranges, orders = [], []
    for column, label in _HOLD_TIME:
        best = runs.groupby("variant")[column].max().sort_values(ascending=False)
        ranges.append(f"{runs[column].min():.1f} to {runs[column].max():.1f} s, {label}")
        orders.append(f"{', '.join(best.index)}, {label}")
    published = "Hold times range from {} to {} s".format(*HOLD_TIME_RANGE)
    ranking = f"By their best single runs, the variants rank {', '.join(NORMALISED_BEST)}"
    return [
        Claim("K1", published, ours="; ".join(ranges)),
        Claim("K2", ranking, ours="; ".join(orders)),
    ]


def _map_effects(runs: pd.DataFrame) -> Claim:
    """Return K3 as a description, since the thesis's p-values for it are 0.62 to 0.97."""
    figures = []
    for column, label in _HOLD_TIME:
        medians = runs.groupby("variant")[column].median()
        changes = [
            f"{name} {medians[name]:.1f} to {medians[f'me_{name}']:.1f} s"
            for name in ("os", "ons", "ns")
            if name in medians and f"me_{name}" in medians
        ]
        figures.append(f"{', '.join(changes)}, {label}")
    says = "The map helps OS and ONS and harms NS, though not significantly"
    return Claim("K3", says, ours=f"the map takes the median of {'; '.join(figures)}")


def _passes_matter_most(measures: pd.DataFrame) -> Claim:
    """Return K6, which compares the strengths of the measures' correlations with hold time."""
    strengths = measures.pivot(index="job", columns="measure", values="spearman").abs()
    counts: dict[str, Expectation] = {"passes": "higher"}
    counts |= dict.fromkeys(["ball_touches", "passes_per_second", "ball_touches_per_second"])
    passes = [
        paired(f"abs. ρ, {count} v {other}", strengths[count], strengths[other], expected)
        for count, expected in counts.items()
        for other in ("dispersion", "ball_distance")
    ]
    return Claim("K6", "The number of passes matters most to hold time", passes, is_changed=True)


def _best_ranges(measures: pd.DataFrame) -> Claim:
    """Return K7 as a description, since the thesis reads it from its maps with no test."""
    dispersion, ball = (measures[measures["measure"] == m] for m in ("dispersion", "ball_distance"))
    falls = int((dispersion["spearman"] < 0).sum())
    peaks = int((ball["middle"] > ball[["low", "high"]].max(axis=1)).sum())
    return Claim(
        "K7",
        "Dispersion has a best range, and the ball's distance from the centre is uncorrelated",
        ours=f"hold time falls with dispersion in {falls} of {len(dispersion)} runs; the ball's "
        f"distance has a median ρ of {ball['spearman'].median():.2f}, and its middle third is best "
        f"in {peaks}",
    )


def _illumination(runs: pd.DataFrame) -> Claim:
    """Return K11. OS is added as a control, since ME-OS differs from NS in its score too."""
    pairs: list[Pair] = [("me_os", "ns", "higher"), ("me_ns", "ns", None)]
    pairs += [("os", "ns", None), ("me_os", "os", None)]
    control = _variants(runs, (("high_cells", ""),), [("os", "ns", None)])
    needs_no_map = any(comparison.low > 0.5 for comparison in control)
    return Claim(
        "K11",
        "Illumination explores the high-performing space better than novelty",
        _variants(runs, _map_figure("high_cells", "high cells"), pairs),
        is_changed=True,
        caveat="but OS beats NS too, with no map" if needs_no_map else None,
    )


def claims(runs: pd.DataFrame, measures: pd.DataFrame) -> list[Claim]:
    """Return the claims K1 to K11, from the tables `measures` and `runs` with its map figures."""

    def changed(name: str, says: str, pairs: list[Pair], *figures: Figure) -> Claim:
        comparisons = [each for figure in figures for each in _variants(runs, figure, pairs)]
        return Claim(name, says, comparisons, is_changed=True)

    measures = measures[measures["job"].isin(runs["job"])]
    coverage = _map_figure("coverage", "coverage")
    reliability = _map_figure("global_reliability", "reliability")
    only_me_ns: list[Pair] = [
        (one, other, "higher" if other == "me_ns" and one in ("os", "ons", "me_os") else "same")
        for one, other in itertools.combinations(NORMALISED_BEST, 2)
    ]
    ahead: list[Pair] = [("os", other, "higher") for other in ("ns", "ons", "me_ns")]
    return [
        *_descriptions(runs),
        _map_effects(runs),
        changed("K4", "Only ME-NS differs: it is behind OS, ONS and ME-OS", only_me_ns, _HOLD_TIME),
        changed(
            "K5",
            "The map changes neither coverage nor global reliability",
            [(f"me_{name}", name, "same") for name in ("os", "ns", "ons")],
            *(coverage, reliability),
        ),
        _passes_matter_most(measures),
        _best_ranges(measures),
        Claim(
            "K8",
            "At its best generation, ME-ONS's population is better than ME-OS's",
            _variants(runs, (("population_at_best", "mean"),), [("me_ons", "me_os", "higher")]),
            caveat="and the thesis's own Figure 25 disagrees with its text",
        ),
        changed(
            "K9",
            "In global reliability OS is above NS, ONS and ME-NS, and ME-OS above ONS",
            [*ahead, ("me_os", "ons", "higher")],
            reliability,
        ),
        changed(
            "K10",
            "OS is ahead of ONS, and ONS of NS",
            [("os", "ons", "higher"), ("ons", "ns", "higher")],
            _HOLD_TIME,
        ),
        _illumination(runs),
    ]
