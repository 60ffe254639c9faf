"""The answer: how each variant did."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from stepstones.analysis import statistics
from stepstones.analysis.page import Caution, Item, Table
from stepstones.analysis.report.significance import sooner
from stepstones.analysis.tables import cell_text
from stepstones.analysis.tree.comparisons import Comparison
from stepstones.errors import UserError, noted
from stepstones.runs.retest import baseline_scores, stored_env

SCORE, LOW, HIGH = "held-out score", "95 % from", "95 % to"
TO_SOLVE = "evaluations to solve"
_MOST_RIVALS_NAMED = 5


def items(comparison: Comparison, *, trust: bool) -> list[Item]:
    table = _variants(comparison)
    found: list[Item] = [_headline(comparison, table)]
    caption = (
        f"Medians over runs of the {comparison.task.objective}. The held-out score is the "
        "champion's on fresh episodes, with a 95 % interval if there are six runs or more. The "
        "search score is the best that the search saw"
        f"{', luck included' if comparison.task.noisy else ''}."
    )
    if comparison.solvable:
        caption += " Unsolved runs rank last, so ∞ means that half or more never solved the task."
        unsolved = comparison.runs[np.isinf(comparison.runs["solved_at"])]["evaluations"]
        if unsolved.nunique() > 1:
            found.append(
                Caution(
                    f"Unsolved runs stopped after {unsolved.min():,} to {unsolved.max():,} "
                    "evaluations, so the solve rates rest on unequal budgets."
                )
            )
    try:
        baselines = _baselines(comparison, trust)
    except Exception as error:  # A plugin's environment may raise anything.
        found.append(Caution(f"The baseline policies could not be played: {noted(error)}"))
    else:
        if len(baselines):
            table = pd.concat([table, baselines], ignore_index=True)
            best = baselines[SCORE].max()
            found[0] = f"{found[0]} The best baseline policy scores {cell_text(best)}."
            caption += " A baseline is a fixed policy: its score is a mean over fresh episodes."
    return [*found, Table(f"results{comparison.suffix}", table, caption)]


def _variants(comparison: Comparison) -> pd.DataFrame:
    runs = comparison.runs
    table = statistics.medians(runs, "holdout_objective")
    table = table.rename(columns={"median": SCORE, "low": LOW, "high": HIGH})
    table.loc[table["runs"] < statistics.FEWEST_FOR_AN_INTERVAL, [LOW, HIGH]] = np.nan
    groups = runs.groupby("variant", sort=False)
    table["search score"] = groups["best_objective"].median().to_numpy()
    if comparison.solvable:
        solved_at = statistics.samples(runs, "solved_at", "variant").values()
        table["solved"] = [np.isfinite(values).sum() for values in solved_at]
        table["solve rate"] = table["solved"] / table["runs"]
        table[TO_SOLVE] = [np.median(values) for values in solved_at]
    return table


def _headline(comparison: Comparison, table: pd.DataFrame) -> str:
    if comparison.solvable and table["solved"].any():
        ranked = table.sort_values(["solve rate", TO_SOLVE], ascending=[False, True], kind="stable")
        counts = zip(ranked["variant"], ranked["solved"], ranked["runs"], strict=True)
        listed = "; ".join(f"{variant}, {solved} of {runs}" for variant, solved, runs in counts)
        headline = f"Runs that solved {comparison.name}: {listed}."
        if len(table) == 1:
            return headline
        tests = statistics.pairwise_tests(comparison.runs, "solved_at", intervals=False)
        return f"{headline} After Holm's correction, {sooner(tests)}."
    ranks = table.sort_values(SCORE, ascending=False, kind="stable").to_dict("records")
    best, worst = ranks[0], ranks[-1]
    opening = "No run solved the task. " if comparison.solvable else ""
    subject = f"median held-out {comparison.task.objective} on {comparison.name}"
    if len(table) == 1:
        return f"{opening}The {subject} is {_with_interval(best)}, by {best['variant']}."
    tests = statistics.pairwise_tests(comparison.runs, "holdout_objective", intervals=False)
    differing = tests[tests["p_holm"] < statistics.ALPHA]
    if differing.empty:
        ends = " to ".join(f"{_with_interval(row)} for {row['variant']}" for row in (worst, best))
        return (
            f"{opening}No difference between the variants is shown. The {subject} runs from {ends}."
        )
    is_first = differing["a12"] > 0.5
    winners = differing["first"].where(is_first, differing["second"])
    beaten = differing["second"].where(is_first, differing["first"])[winners == best["variant"]]
    rivals = [name for name in table["variant"] if name not in (best["variant"], *beaten)]
    named = (
        " or ".join(rivals) if len(rivals) <= _MOST_RIVALS_NAMED else f"{len(rivals)} of the others"
    )
    ending = f"No difference from {named} is shown." if rivals else "It is above every other."
    return (
        f"{opening}The highest {subject} is {_with_interval(best)}, by {best['variant']}. {ending}"
    )


def _with_interval(row: Any) -> str:
    score, low, high = (cell_text(row[column]) for column in (SCORE, LOW, HIGH))
    if np.isnan(row[LOW]):
        return f"{score} (too few runs for an interval)"
    return f"{score} (95 % from {low} to {high})"


def _baselines(comparison: Comparison, trust: bool) -> pd.DataFrame:
    env = None
    with contextlib.suppress(UserError):  # The section on behaviour says why it is not played.
        env = stored_env(comparison.first.run, trust=trust)
    errors = stats.norm.ppf(1 - statistics.ALPHA / 2)
    return pd.DataFrame(
        {
            "variant": f"baseline: {name}",
            SCORE: score.objective,
            LOW: score.objective - errors * score.se,
            HIGH: score.objective + errors * score.se,
        }
        for name, score in (baseline_scores(env) if env else {}).items()
    )
