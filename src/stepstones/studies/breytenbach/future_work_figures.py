"""The report of `keepaway_variants`: the six variants' hold times, maps and CPPN sizes."""

import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.style import MUTED, new_figure
from stepstones.config.run_settings import RunSettings
from stepstones.studies.breytenbach import figures
from stepstones.studies.breytenbach.treatments import VARIANTS
from stepstones.studies.comparisons import between, comparison_table, median_text
from stepstones.studies.ledger import Tables

_MAP_PAIRS = (("me_os", "os"), ("me_ns", "ns"), ("me_ons", "ons"))
# For each column of runs that is tested: its name for readers, and the pairs of variants.
_TESTS = {
    "holdout_objective": ("held-out hold time (s)", (("os", "ns"), *_MAP_PAIRS)),
    "population_size": ("genes, last generation", _MAP_PAIRS),
    "coverage_corrected": ("coverage, corrected", _MAP_PAIRS),
}


def _scores(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "variant": variant,
            "runs": len(group),
            "held out (s)": median_text(group["holdout_objective"]),
            "logged best (s)": group["best_objective"].median(),
            "genes, champion": group["champion_size"].median(),
            "genes, last generation": median_text(group["population_size"]),
            "cells, corrected": group["filled_cells_corrected"].median(),
            "outside the axes (%)": 100 * group["outside_map"].sum() / group["evaluations"].sum(),
        }
        for variant, group in runs.groupby("variant", sort=False)
    )


def _tests(runs: pd.DataFrame) -> Table:
    of, tables = dict(list(runs.groupby("variant"))), []
    for column, (label, pairs) in _TESTS.items():
        tests = [between(f"{a} v {b}", of[a][column], of[b][column], None) for a, b in pairs]
        tables.append(comparison_table(tests))
        tables[-1].insert(0, "figure", label)
    caption = (
        "The effect is the chance that a run of the first variant has the higher value. Each p has "
        "Holm's correction within its figure."
    )
    return Table("tests", pd.concat(tables, ignore_index=True), caption)


def _boxes(runs: pd.DataFrame, random_hold_time: float) -> Plot:
    figure, panels = new_figure(1, 2, figsize=(10, 3.6))
    hold_times, sizes = panels.flat
    plots.box_plot(runs, "holdout_objective", label="champion, held out (s)", ax=hold_times)
    hold_times.axhline(random_hold_time, color=MUTED, ls=":")
    plots.box_plot(runs, "population_size", label="genes, last generation", ax=sizes)
    return Plot("boxes", figure, "A dot per run. The dotted line is random keepers.")


def sections(tables: Tables, settings: RunSettings) -> list[Section]:
    """Return the study's section. `settings` are those of any one of its runs."""
    title = "The six variants"
    if not {"runs", "baselines"} <= set(tables) or set(VARIANTS) - set(tables["runs"]["variant"]):
        return [Section(title, [Caution("Some variants have no finished run yet.")])]
    runs = figures.in_order(figures.with_map_figures(tables["runs"], tables["elites"]))
    elites = figures.in_order(tables["elites"].merge(runs[["job", "variant"]]))
    baselines = tables["baselines"].set_index("policy")["hold_time"]
    items: list[Item] = [
        Table("scores", _scores(runs), "Medians over runs, with 95 % intervals."),
        Table("baselines", baselines.reset_index(name="hold time (s)"), "The fixed policies."),
        _boxes(runs, baselines["random"]),
        _tests(runs),
        figures.measure_table(tables["measures"]),
        *figures.map_plots_of(elites, settings),
    ]
    return [Section(title, items)]
