"""The reports of `keepaway` and `keepaway_select`: the thesis's tables and figures, on our runs."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from stepstones.analysis import map_plots, plots, statistics
from stepstones.analysis.maps import map_figures
from stepstones.analysis.page import Item, Plot, Section, Table
from stepstones.analysis.style import colours, new_figure
from stepstones.config.run_settings import RunSettings
from stepstones.studies.base import Study
from stepstones.studies.breytenbach import claims as keepaway_claims
from stepstones.studies.breytenbach.treatments import THIRDS, VARIANTS
from stepstones.studies.claims import Claim, claims_section
from stepstones.studies.comparisons import between, median_text
from stepstones.studies.ledger import Tables

# The thesis's Table 4, by select percentage. Its unit is unclear: Table 3 calls it search fitness.
SELECT_PERCENTAGES = (10, 30, 50, 70, 90)
PUBLISHED_SELECT = {
    "os": (91.5, 107.9, 107.9, 28.4, 24.5),
    "ns": (197.4, 14.5, 117.0, 70.8, 24.4),
    "ons": (18.2, 113.7, 147.6, 28.8, 12.6),
}
CHOSEN_SELECT = {"os": 30, "ns": 10, "ons": 50}
DEPARTURE = "with the variants of its text"
SEEN_SEEDS = 10  # The rules of most claims were set after the runs of seeds 0 to 9 had been seen.
_HIGH = 0.75  # The quantile of all elites' hold times above which a cell counts as high.


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its rows in the thesis's order of variants."""
    places = {name: place for place, name in enumerate(VARIANTS)}
    return table.sort_values("variant", key=lambda names: names.map(places), kind="stable")


def with_map_figures(runs: pd.DataFrame, elites: pd.DataFrame) -> pd.DataFrame:
    """Return `runs` with a column for each map figure, in which hold times count from 0.

    The figures of corrected maps have the suffix `_corrected`. The column `high_cells` counts the
    cells whose elite is among the best quarter of all runs' elites.
    """
    for corrected, maps in elites.groupby("corrected"):
        figures = map_figures(maps.rename(columns={"job": "run"}), floor=0).set_index("run")
        is_high = maps["objective"] > maps["objective"].quantile(_HIGH)
        figures["high_cells"] = is_high.groupby(maps["job"]).sum()
        runs = runs.join(figures.add_suffix("_corrected" if corrected else ""), on="job")
    return runs


def _scores(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "variant": variant,
            "runs": len(group),
            "held-out hold time (s)": median_text(group["holdout_objective"]),
            "search score (s)": group["best_objective"].median(),
            "search over held-out": (group["best_objective"] / group["holdout_objective"]).median(),
            "best held-out, normalised": group["holdout_objective"].max()
            / runs["holdout_objective"].max(),
            "best search score, normalised": group["best_objective"].max()
            / runs["best_objective"].max(),
            "thesis": keepaway_claims.NORMALISED_BEST.get(str(variant)),
            "population at its best (s)": group["population_at_best"].median(),
        }
        for variant, group in runs.groupby("variant", sort=False)
    )


def map_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each variant's median map figures, raw and corrected."""
    names = ("filled_cells", "high_cells", "coverage", "global_reliability", "qd_score")
    columns = {
        f"{name}{suffix}": f"{name.replace('_', ' ')}, {kind}"
        for name in names
        for suffix, kind in (("", "raw"), ("_corrected", "corrected"))
    }
    groups = runs.groupby("variant", sort=False)
    table = groups[list(columns)].median().rename(columns=columns)
    table["outside the axes (%)"] = 100 * groups["outside_map"].sum() / groups["evaluations"].sum()
    return table.reset_index()


def measure_table(measures: pd.DataFrame) -> Table:
    """Return a table of how each measure goes with hold time, as medians over runs."""
    correlations = pd.DataFrame(
        {"measure": name, "Spearman's ρ with hold time": median_text(rows["spearman"])}
        | {f"{third} third (s)": rows[third].median() for third in THIRDS}
        for name, rows in measures.groupby("measure", sort=False)
    )
    return Table(
        "paper_measures",
        correlations,
        "Within each run's corrected map, a measure's rank correlation with hold time, and the "
        "mean hold time of each third of the elites by that measure. Medians over runs.",
    )


def _score_plots(runs: pd.DataFrame, curves: pd.DataFrame) -> list[Item]:
    boxes, box_panels = new_figure(1, 3, figsize=(14, 3.8), sharey=True)
    for ax, (column, label) in zip(
        box_panels.flat,
        (
            ("holdout_objective", "champion, held out (s)"),
            ("best_objective", "best search score (s)"),
            ("population_at_best", "population at its best generation (s)"),
        ),
        strict=True,
    ):
        plots.box_plot(runs, column, label=label, ax=ax)
    lines, line_panels = new_figure(1, 2, figsize=(12, 3.8))
    for ax, kind in zip(line_panels.flat, ("best", "mean"), strict=True):
        label = f"{kind} search score (s)"
        plots.curves(curves, "generation", f"{kind}_objective", label=label, ax=ax)
    return [
        Plot("paper_boxes", boxes, "Hold times, a dot per run: the thesis's Figures 11 and 12."),
        Plot("paper_curves", lines, "Medians and quartiles: its Figures 13 to 16 and 22 to 32."),
    ]


def map_plots_of(elites: pd.DataFrame, settings: RunSettings) -> list[Item]:
    """Return heat maps and surfaces of each variant's best elites, raw and corrected."""
    search, items = Study.search(settings, 0), list[Item]()
    assert search.map is not None and search.map.shape is not None
    limits = 0.0, float(elites["objective"].max())
    for corrected, maps in elites.groupby("corrected"):
        kind = "corrected" if corrected else "raw"
        for name, figures in (("heat_maps", "21 and 33 to 35"), ("surfaces", "20 and 23")):
            figure = getattr(map_plots, name)(
                maps,
                search.task.axes,
                search.map.shape,
                label="hold time (s)",
                palette=colours(VARIANTS),
                limits=limits,
            )
            caption = f"The best of each variant's {kind} maps: the thesis's Figures {figures}."
            items.append(Plot(f"paper_{name}_{kind}", figure, caption))
    return items


def _verdicts(runs: pd.DataFrame, measures: pd.DataFrame, chosen: Sequence[str]) -> Section:
    """Return the verdicts. Claims whose rules changed are judged on unseen seeds, if any ran."""

    def claims_on(chosen_runs: pd.DataFrame) -> list[Claim]:
        return [
            c
            for c in keepaway_claims.claims(chosen_runs, measures)
            if not chosen or c.name in chosen
        ]

    pooled, unseen = claims_on(runs), runs[runs["seed"] >= SEEN_SEEDS]
    if set(unseen["variant"]) != set(runs["variant"]):
        return claims_section(pooled, DEPARTURE)
    pairs = zip(pooled, claims_on(unseen), strict=True)
    return claims_section([new if new.is_changed else old for old, new in pairs], DEPARTURE, pooled)


def sections(tables: Tables, settings: RunSettings, chosen: Sequence[str] = ()) -> list[Section]:
    """Return the verdicts, and the thesis's tables and figures, for the study `keepaway`.

    Args:
        tables: The study's tables.
        settings: The settings of any one of its runs, which give the map's axes.
        chosen: The names of the claims to judge. By default, all are judged.
    """
    runs = in_order(with_map_figures(tables["runs"], tables["elites"]))
    curves, elites = (
        in_order(tables[name].merge(runs[["job", "variant"]])) for name in ("curves", "elites")
    )
    measures = tables["measures"]
    tests = [
        Table(
            f"paper_tests_{column}",
            statistics.pairwise_tests(runs, column),
            f"Pairwise tests on {column}: the thesis's Table {number}.",
            folded=True,
        )
        for column, number in (
            ("holdout_objective", 9),
            ("best_objective", 9),
            ("coverage", 11),
            ("global_reliability", 12),
            ("population_at_best", 14),
        )
    ]
    items: list[Item] = [
        Table(
            "paper_scores", _scores(runs), "Medians, with a 95 % interval: the thesis's Table 8."
        ),
        *_score_plots(runs, curves),
        Table("paper_maps", map_table(runs), "The maps: medians over runs."),
        measure_table(measures),
        *map_plots_of(elites, settings),
        *tests,
    ]
    return [_verdicts(runs, measures, chosen), Section("The thesis's tables and figures", items)]


def select_sections(tables: Tables) -> list[Section]:
    """Return the verdicts and the counterpart of the thesis's Table 4, for `keepaway_select`."""
    runs = in_order(tables["runs"].sort_values("percent"))
    rows, claims = [], []
    figure, panels = new_figure(1, runs["variant"].nunique(), sharey=True)
    for ax, (name, variant_runs) in zip(
        panels.flat, runs.groupby("variant", sort=False), strict=True
    ):
        variant = str(name)
        at: dict[Any, pd.DataFrame] = dict(list(variant_runs.groupby("percent")))
        published = dict(zip(SELECT_PERCENTAGES, PUBLISHED_SELECT.get(variant, ()), strict=False))
        rows += [
            {
                "variant": variant,
                "select (%)": percent,
                "runs": len(group),
                "held-out hold time (s)": median_text(group["holdout_objective"]),
                "search score (s)": group["best_objective"].median(),
                "thesis": published.get(percent),
            }
            for percent, group in at.items()
        ]
        palette = dict.fromkeys(at, colours([variant])[variant])
        label = "held-out hold time (s)"
        plots.box_plot(
            variant_runs, "holdout_objective", "percent", label=label, ax=ax, palette=palette
        )
        ax.set(title=variant, xlabel="select percentage")
        if (chosen := CHOSEN_SELECT.get(variant, -1)) in at:
            comparisons = [
                between(
                    f"hold time, {chosen} % v {percent} %",
                    at[chosen]["holdout_objective"],
                    group["holdout_objective"],
                    "higher",
                )
                for percent, group in at.items()
                if published.get(percent, 0) < published[chosen]
            ]
            claims.append(Claim(f"S-{variant}", f"{variant} does best at {chosen} %", comparisons))
    items: list[Item] = [
        Table("paper_table", pd.DataFrame(rows), "Medians, with a 95 % interval."),
        Plot("paper_boxes", figure, "A dot per run."),
    ]
    return [
        *([claims_section(claims, DEPARTURE)] if claims else []),
        Section("The thesis's Table 4", items),
    ]
