"""The claims of Breytenbach (2024), as comparisons. Hold times are held out unless named."""

import itertools

import pandas as pd

from stepstones.studies.claims import Claim, Comparison, Expectation, between, paired

# Its Tables 3 and 8.
HOLD_TIME_RANGE = (9.6, 22.8)
NORMALISED_BEST = {"me_ons": 1.0, "me_os": 1.0, "os": 0.94, "ons": 0.77, "ns": 0.73, "me_ns": 0.68}
WEAK_CORRELATION = 0.2  # Ours: what "does not matter" is taken to mean.

Pair = tuple[str, str, Expectation]


def _variants(runs: pd.DataFrame, columns: dict[str, str], pairs: list[Pair]) -> list[Comparison]:
    of = dict(list(runs.groupby("variant")))
    return [
        between(f"{label}, {one} v {other}", of[one][column], of[other][column], expected)
        for column, label in columns.items()
        for one, other, expected in pairs
        if one in of and other in of
    ]


def _middle_third(measures: pd.DataFrame, name: str, expected: Expectation) -> list[Comparison]:
    """A best range in the middle, which a rank correlation would miss."""
    thirds = measures[measures["measure"] == name].dropna()
    return [
        paired(f"hold time, middle v {end} {name}", thirds["middle"], thirds[end], expected)
        for end in ("low", "high")
        if len(thirds)
    ]


def _measure_claims(measures: pd.DataFrame) -> list[Claim]:
    strengths = measures.pivot(index="job", columns="measure", values="spearman").abs()
    counts = ("passes", "ball_touches", "passes_per_second", "ball_touches_per_second")
    claims = [
        Claim(
            f"K6{letter}",
            f"The number of passes matters most to hold time, read as {count}",
            [
                paired(f"abs. ρ, {count} v {other}", strengths[count], strengths[other], "higher")
                for other in ("dispersion", "ball_distance")
            ],
        )
        for letter, count in zip("abcd", counts, strict=True)
    ]
    text = f"abs. ρ, ball_distance v {WEAK_CORRELATION}"
    weak = paired(text, strengths["ball_distance"], WEAK_CORRELATION, "lower")
    flat = _middle_third(measures, "ball_distance", "same")
    return [
        *claims,
        Claim(
            "K7a", "Dispersion has a best range", _middle_third(measures, "dispersion", "higher")
        ),
        Claim("K7b", "The ball's distance from the centre does not matter", [weak, *flat]),
    ]


def claims(runs: pd.DataFrame, measures: pd.DataFrame) -> list[Claim]:
    """`runs` also has each map figure, raw and with the suffix `_corrected`."""
    hold_time = {"holdout_objective": "hold time"}
    coverage = {"coverage": "raw coverage", "coverage_corrected": "corrected coverage"}
    reliability = {
        "global_reliability": "raw reliability",
        "global_reliability_corrected": "corrected reliability",
    }
    ranked = list(NORMALISED_BEST)
    order: list[Pair] = [(one, other, "higher") for one in ranked[:3] for other in ranked[3:]]
    helps: list[Pair] = [("me_os", "os", "higher"), ("me_ons", "ons", "higher")]
    only_me_ns: list[Pair] = [
        (one, other, "higher" if other == "me_ns" and one in ("os", "ons", "me_os") else "same")
        for one, other in itertools.combinations(ranked, 2)
    ]
    unchanged: list[Pair] = [(f"me_{name}", name, "same") for name in ("os", "ns", "ons")]
    differing: list[Pair] = [("os", other, "differs") for other in ("ns", "ons", "me_ns")]
    in_range = [
        paired(f"{label} in range v not", runs[column].between(*HOLD_TIME_RANGE), 0.5, "higher")
        for column, label in (hold_time | {"best_objective": "search score"}).items()
    ]
    return [
        Claim("K1", "Hold times range from 9.6 to 22.8 s", in_range),
        Claim(
            "K2",
            "ME-ONS, ME-OS and OS (1.00 to 0.94) are ahead of ONS, NS and ME-NS (0.77 to 0.68)",
            _variants(runs, hold_time, order),
        ),
        Claim(
            "K3",
            "The map helps OS and ONS and harms NS, though not significantly",
            _variants(runs, hold_time, [*helps, ("me_ns", "ns", "lower")]),
        ),
        Claim(
            "K4",
            "Only ME-NS differs: it is behind OS, ONS and ME-OS",
            _variants(runs, hold_time, only_me_ns),
        ),
        Claim(
            "K5",
            "The map changes neither coverage nor global reliability",
            _variants(runs, coverage | reliability, unchanged),
        ),
        *_measure_claims(measures),
        Claim(
            "K8",
            "At its best generation, ME-ONS's population is better than ME-OS's",
            _variants(runs, {"population_at_best": "mean"}, [("me_ons", "me_os", "higher")]),
        ),
        Claim(
            "K9",
            "In global reliability OS differs from NS, ONS and ME-NS, and ONS from ME-OS",
            _variants(runs, reliability, [*differing, ("ons", "me_os", "differs")]),
        ),
    ]
