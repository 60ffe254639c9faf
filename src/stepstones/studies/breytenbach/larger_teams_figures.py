"""The report of `keepaway_transfer`: head starts, CPPN sizes and further measures."""

import itertools

import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.page import Caution, Plot, Section, Table
from stepstones.analysis.style import MUTED, new_figure, plain
from stepstones.studies.breytenbach.treatments import FRESH, SOURCE, TRANSFERRED
from stepstones.studies.comparisons import between, comparison_table, median_text
from stepstones.studies.ledger import Tables

UNCHANGED = "unchanged"
PALETTE = {UNCHANGED: "#999933", TRANSFERRED: "#882255", FRESH: "#332288"}


def _hold_times(tables: Tables) -> pd.DataFrame:
    """Return a row per champion and larger game: `env`, `variant`, `start` and `hold_time`."""
    runs = tables["runs"]
    unchanged = tables["unchanged"].merge(runs[["job", "variant"]]).assign(start=UNCHANGED)
    evolved = runs[runs["start"] != SOURCE].rename(columns={"holdout_objective": "hold_time"})
    table = pd.concat([unchanged, evolved])[["env", "variant", "start", "hold_time"]]
    return table.sort_values("start", key=lambda s: s.map(list(PALETTE).index), kind="stable")


def _head_start(tables: Tables) -> Section:
    hold_times, rows, comparisons = _hold_times(tables), [], []
    baselines = tables["baselines"].pivot(index="env", columns="policy", values="hold_time")
    evolved = hold_times.loc[hold_times["start"] != UNCHANGED, "variant"]
    figure, panels = new_figure(1, len(baselines))
    panel_of = dict(zip(baselines.index, panels.flat, strict=True))
    for (env, variant), group in hold_times.groupby(["env", "variant"]):
        of = {start: teams["hold_time"] for start, teams in group.groupby("start", sort=False)}
        fixed = baselines.loc[str(env)]
        rows.append(
            {
                "env": env,
                "variant": variant,
                "random": fixed["random"],
                "threshold": fixed["threshold"],
            }
            | {str(start): median_text(values) for start, values in of.items()}
        )
        if FRESH in of and TRANSFERRED in of:
            text = f"{env}, {variant}: transferred v fresh"
            comparisons.append(between(text, of[TRANSFERRED], of[FRESH], None))
        if variant in evolved.values:
            ax = panel_of[env]
            plots.box_plot(
                group, "hold_time", "start", label="held out (s)", ax=ax, palette=PALETTE
            )
            ax.axvline(fixed["random"], color=MUTED, ls=":")
            ax.set_title(plain(f"{env}, {variant}"))
    section = Section(
        "Does the small game give a head start?",
        [
            Table(
                "hold_times",
                pd.DataFrame(rows),
                "Held-out hold times in seconds: medians over runs, with 95 % intervals. A fresh "
                "run has as many cycles as a transferred one and its source together.",
            ),
            Plot("hold_time_boxes", figure, "A dot per run. The dotted line is random keepers."),
        ],
    )
    if comparisons:
        section.items.append(
            Table("head_start", comparison_table(comparisons), "Effects are A12; Holm-corrected.")
        )
    return section


def _sizes_and_measures(tables: Tables) -> Section:
    runs = tables["runs"]
    sizes = [
        between(f"{env}, {label}: {one} v {other}", first[column], second[column], None)
        for env, game_runs in runs[runs["start"] != TRANSFERRED].groupby("env")
        for column, label in (("champion_size", "champion"), ("population_size", "population"))
        for (one, first), (other, second) in itertools.combinations(game_runs.groupby("variant"), 2)
    ]
    measures = tables["measures"].merge(runs[["job", "env", "start"]])
    by_game = measures[measures["start"] != TRANSFERRED].groupby(["measure", "env"])["spearman"]
    section = Section(
        "CPPN size and the further measures",
        [
            Table(
                "correlations",
                by_game.agg(median_text).unstack().reset_index(),
                "Spearman's ρ with hold time within a run's corrected map: medians, with 95 % "
                "intervals, over the runs that were not transferred.",
            )
        ],
    )
    if sizes:
        caption = "Genes in the champion, and in the last generation on average."
        section.items.append(Table("sizes", comparison_table(sizes), caption))
    return section


def sections(tables: Tables) -> list[Section]:
    """Return the study's sections, or a caution if its first stage is not finished."""
    if "baselines" not in tables or set(tables["unchanged"]["env"]) - set(
        tables["baselines"]["env"]
    ):
        return [Section("Larger teams", [Caution("The small game's runs are not finished.")])]
    return [_head_start(tables), _sizes_and_measures(tables)]
