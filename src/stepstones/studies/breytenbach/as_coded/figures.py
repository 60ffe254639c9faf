"""The report of `keepaway_as_coded`: predictions, claims by text and by code, and controls."""

import dataclasses

import pandas as pd
from matplotlib.ticker import LogLocator

from stepstones.analysis import plots
from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.style import MUTED, colours, new_figure
from stepstones.studies.breytenbach.as_coded.predictions import predictions
from stepstones.studies.breytenbach.as_coded.treatments import (
    CODED,
    CONTRASTS,
    CONTROLS,
    FIRST_SEED,
    PLANNED_SEEDS,
    SAME_AS,
    STALLED_AFTER,
    SUFFIX,
)
from stepstones.studies.breytenbach.claims import HOLD_TIME_RANGE, claims
from stepstones.studies.breytenbach.figures import in_order, with_map_figures
from stepstones.studies.breytenbach.treatments import VARIANTS
from stepstones.studies.claims import COMPARISONS_KEY, REPLICATED, VERDICTS_KEY, Claim
from stepstones.studies.comparisons import between, comparison_table, median_text
from stepstones.studies.ledger import Tables

_TREATMENTS = (*VARIANTS, *CODED, *CONTROLS)


def _with_maps(tables: Tables, variants: tuple[str, ...], grid: str) -> pd.DataFrame:
    """Return these variants' runs, with map figures that compare them on one grid."""
    runs, elites = tables["runs"], tables["elites"]
    runs = runs[runs["variant"].isin(variants)]
    elites = elites[(elites["grid"] == grid) & elites["job"].isin(runs["job"])]
    return with_map_figures(runs, elites.assign(corrected=0))


def _claims_by_the_code(runs: pd.DataFrame, measures: pd.DataFrame) -> list[Claim]:
    """Return the claims on the coded runs, where each novelty run also stands for a hybrid one.

    The comparisons of a novelty variant with its own copy are left out.
    """
    runs = runs.assign(variant=runs["variant"].str.removesuffix(SUFFIX))
    copies = [
        runs[runs["variant"] == novelty].assign(variant=hybrid)
        for hybrid, novelty in SAME_AS.items()
    ]
    with_itself = tuple(f", {hybrid} v {novelty}" for hybrid, novelty in SAME_AS.items())
    found = []
    for claim in claims(pd.concat([runs, *copies], ignore_index=True), measures):
        kept = [each for each in claim.comparisons if not each.text.endswith(with_itself)]
        if len(kept) < len(claim.comparisons):
            claim = dataclasses.replace(claim, comparisons=kept, caveat="apart from ONS against NS")
        found.append(claim)
    return found


def _claims_section(by_source: dict[str, list[Claim]], generations: int) -> Section:
    """Return a section with each claim's verdict from each source, and the comparisons."""
    rows: dict[str, dict[str, str]] = {}
    details, departure = [], f"in {generations} generations"
    for source, found in by_source.items():
        for claim in found:
            verdict = claim.verdict(departure)
            if verdict == REPLICATED and claim.caveat:
                verdict = f"{verdict}, {claim.caveat}"
            row = rows.setdefault(claim.name, {"claim": claim.name, "the thesis says": claim.says})
            row[source] = claim.ours or f"{verdict} ({claim.evidence()})"
            if claim.comparisons:
                table = comparison_table(claim.comparisons)
                table.insert(0, "claim", f"{claim.name} {source}")
                details.append(table)
    comparisons = pd.concat(details, ignore_index=True)
    return Section(
        "The thesis's claims",
        [
            Table("paper_verdicts", pd.DataFrame(rows.values()), "Verdicts at equal generations."),
            *VERDICTS_KEY,
            *COMPARISONS_KEY,
            Table("paper_comparisons", comparisons, "The comparisons behind each verdict."),
        ],
    )


def _predictions(tables: Tables) -> pd.DataFrame:
    """Return the predictions as judged on the planned seeds, and on all seeds if more have run."""

    def judged(runs: pd.DataFrame) -> pd.DataFrame:
        return predictions(runs, _with_maps(tables | {"runs": runs}, CODED, "code"))

    runs = tables["runs"]
    is_planned = runs["seed"] < FIRST_SEED + PLANNED_SEEDS
    table = judged(runs[is_planned])
    if not is_planned.all():
        on_all = judged(runs)
        table["on all seeds"] = on_all["result"] + ": " + on_all["measured"]
    return table


def _scores(runs: pd.DataFrame) -> pd.DataFrame:
    groups = dict(list(runs.groupby("variant")))
    return pd.DataFrame(
        {
            "treatment": name,
            "runs": len(groups[name]),
            "logged best (s)": median_text(groups[name]["best_objective"]),
            "held out (s)": median_text(groups[name]["holdout_objective"]),
            "ρ of novelty with hold time": groups[name]["novelty_correlation"].median(),
            "new genomes (%)": 100 * groups[name]["late_children"].median(),
        }
        for name in _TREATMENTS
    )


def _causes(runs: pd.DataFrame) -> pd.DataFrame:
    best = dict(list(runs.groupby("variant")["best_objective"]))
    table = comparison_table(
        [between(f"{code} v {text}", best[code], best[text], None) for text, code, _ in CONTRASTS]
    )
    table.insert(0, "difference", [difference for _, _, difference in CONTRASTS])
    return table


def _maps(by_grid: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "grid": grid,
            "variant": name,
            "filled cells": round(group["filled_cells"].median()),
            "coverage (%)": median_text(100 * group["coverage"]),
            "global reliability (%)": median_text(100 * group["global_reliability"]),
        }
        for grid, runs in by_grid.items()
        for name in CODED
        for group in [runs[runs["variant"] == name]]
    )


def _plots(tables: Tables) -> list[Item]:
    runs = tables["runs"]
    curves = tables["curves"].merge(runs[["job", "variant"]])
    lines, panels = new_figure(1, 2, figsize=(10, 3.8), sharey=True)
    for ax, (title, suffix) in zip(panels.flat, (("text", ""), ("code", SUFFIX)), strict=True):
        names = {name + suffix: name for name in VARIANTS if name not in SAME_AS}
        shown = in_order(
            curves.assign(variant=curves["variant"].map(names)).dropna(subset="variant")
        )
        plots.curves(shown, "generation", "best_objective", label="best hold time (s)", ax=ax)
        ax.set_title(f"By the {title}")

    palette = dict.fromkeys(CONTROLS, MUTED) | {
        name + suffix: colour
        for name, colour in colours(VARIANTS).items()
        for suffix in ("", SUFFIX)
    }
    ordered = runs.assign(variant=pd.Categorical(runs["variant"], _TREATMENTS)).sort_values(
        "variant"
    )
    boxes, panels = new_figure(figsize=(7, 5.5))
    label = "logged best hold time (s)"
    plots.box_plot(ordered, "best_objective", label=label, ax=panels[0, 0], palette=palette)
    panels[0, 0].axvspan(*HOLD_TIME_RANGE, color=MUTED, alpha=0.12, linewidth=0, zorder=0)
    panels[0, 0].set_xscale("log")
    panels[0, 0].xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panels[0, 0].xaxis.set_major_formatter("{x:g}")
    panels[0, 0].minorticks_off()
    caption = "A dot per run. The controls are grey, and the band is the thesis's range."
    return [
        Plot("curves", lines, "Each generation's best hold time: medians and quartiles over runs."),
        Plot("boxes", boxes, caption),
    ]


def sections(tables: Tables) -> list[Section]:
    """Return the study's sections, or a caution if some treatment has no finished run yet."""
    runs = tables["runs"]
    if set(_TREATMENTS) - set(runs["variant"]):
        return [Section("Text and code", [Caution("Some treatments have no finished run yet.")])]
    by_grid = {grid: _with_maps(tables, CODED, grid) for grid in ("code", "text")}
    by_source = {
        "by the text": claims(_with_maps(tables, VARIANTS, "text"), tables["measures"]),
        "by the code": _claims_by_the_code(by_grid["code"], tables["measures"]),
    }
    scores = (
        "Medians over runs, with 95 % intervals. ρ is Spearman's, within a generation. New genomes "
        f"are the share of children after generation {STALLED_AFTER}, where cell owners survive."
    )
    planned = f"The rules were fixed before any run, and go by the first {PLANNED_SEEDS} seeds."
    causes = "Logged best hold times of two treatments that differ in one thing, the code's first."
    return [
        Section("Predictions", [Table("predictions", _predictions(tables), planned)]),
        _claims_section(by_source, int(runs["generations"].max())),
        Section(
            "Which difference causes what",
            [
                Table("scores", _scores(runs), scores),
                *_plots(tables),
                Table("causes", _causes(runs), causes),
                Table("maps", _maps(by_grid), "The coded variants' runs, filed in both grids."),
            ],
        ),
    ]
