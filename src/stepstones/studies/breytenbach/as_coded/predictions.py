"""The predictions of `keepaway_as_coded`, each with the rule that decides it.

The rules were fixed before any run of the study. Hold times are each run's logged best, as in the
thesis. "Ahead" means significantly, with Holm's correction within the prediction.
"""

import pandas as pd

from stepstones.studies.breytenbach.as_coded.treatments import CODED, STALLED_AFTER
from stepstones.studies.comparisons import FOR, between, corrected, outcome, p_text

_LEVEL = 1.5  # Two medians are level if neither is more than this many times the other.
_FLAT = 0.1  # Medians are flat if the lowest is within this share of the highest.
_MOSTLY_NEW_CELLS, _FEW_CHILDREN, _MANY_CHILDREN = 0.8, 0.01, 0.5

Result = tuple[bool, str]  # Whether a prediction held, and what was measured.


def _ahead(runs: pd.DataFrame, *pairs: tuple[str, str]) -> Result:
    """Return whether the first treatment of every pair is ahead of the second."""
    best = dict(list(runs.groupby("variant")["best_objective"]))
    tests = [between(f"{a} v {b}", best[a], best[b], "higher") for a, b in pairs]
    results = list(zip(tests, corrected(tests), strict=True))
    figures = (f"{t.text}: {t.first:.1f} v {t.second:.1f} s, p {p_text(p)}" for t, p in results)
    return all(outcome(*result) == FOR for result in results), "; ".join(figures)


def _level(runs: pd.DataFrame) -> Result:
    medians = runs.groupby("variant")["best_objective"].median()
    novelty, objective = medians["ns_as_coded"], medians["os_as_coded"]
    return 1 / _LEVEL <= novelty / objective <= _LEVEL, f"{novelty:.1f} v {objective:.1f} s"


def _flat(maps: pd.DataFrame) -> Result:
    medians = maps.groupby("variant")[["coverage", "global_reliability"]].median()
    gaps = 1 - medians.min() / medians.max()
    figures = (f"{100 * gap:.0f} % in {name}".replace("_", " ") for name, gap in gaps.items())
    return bool((gaps < _FLAT).all()), f"the lowest trails by {' and '.join(figures)}"


def predictions(runs: pd.DataFrame, coded_maps: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each prediction: what it says, what was measured, and whether it held.

    Args:
        runs: The study's table of runs, with at least one run of every treatment.
        coded_maps: The coded variants' runs, with their map figures on the code's grid.
    """
    coded = runs[runs["variant"].isin(CODED)]
    opened = (coded["cells"] / coded["evaluations"]).groupby(coded["variant"]).median()
    stalled = coded["late_children"].max()
    breeding = runs.loc[runs["variant"] == "text_grid", "late_children"].median()
    late = f"after generation {STALLED_AFTER}"
    results: dict[str, tuple[str, Result]] = {
        "P1a": ("ns_as_coded's median is within a factor of 1.5 of os_as_coded's", _level(runs)),
        "P1b": (
            "ns_as_coded is ahead of ns, and so is os",
            _ahead(runs, ("ns_as_coded", "ns"), ("os", "ns")),
        ),
        "P1c": (
            "ns_as_coded falls behind with the text's behaviour, and with the text's neighbours",
            _ahead(runs, ("ns_as_coded", "text_behaviour"), ("ns_as_coded", "text_neighbours")),
        ),
        "P2a": (
            "On the code's grid, the coded variants' medians of coverage and of reliability lie "
            "within 10 % of the highest",
            _flat(coded_maps),
        ),
        "P2b": (
            "In each coded variant's median run, at least 80 % of evaluations open a new cell",
            (
                opened.min() >= _MOSTLY_NEW_CELLS,
                f"{100 * opened.min():.0f} to {100 * opened.max():.0f} %",
            ),
        ),
        "P3a": (
            f"In every run of a coded map variant, under 1 % of the genomes {late} are new",
            (stalled < _FEW_CHILDREN, f"at most {100 * stalled:.2f} %"),
        ),
        "P3b": (
            "Each coded variant is ahead of its map variant",
            _ahead(runs, ("os_as_coded", "me_os_as_coded"), ("ns_as_coded", "me_ns_as_coded")),
        ),
        "P3c": (
            f"On the text's grid, over half of the genomes {late} are new in the median run",
            (breeding > _MANY_CHILDREN, f"{100 * breeding:.0f} %"),
        ),
    }
    table = pd.DataFrame(
        {
            "prediction": name,
            "says": says,
            "measured": measured,
            "result": "held" if held else "failed",
        }
        for name, (says, (held, measured)) in results.items()
    )
    if pd.isna(stalled):
        untested = table["prediction"].isin(["P3a", "P3c"])
        table.loc[untested, ["measured", "result"]] = [f"no generation {late}", "not tested"]
    return table
