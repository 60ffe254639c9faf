"""The headline and the table of results with which a report begins."""

import contextlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from stepstones.analysis import plots, statistics
from stepstones.analysis.page import Caution, DeferredPlot, Item, Table
from stepstones.analysis.report import scores, significance
from stepstones.analysis.tables import HIGH, LOW, cell_text
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.errors import UserError, noted
from stepstones.runs.retest import baseline_scores, stored_env

SCORE, TO_SOLVE = "held-out score", "evaluations to solve"
_MOST_RIVALS_NAMED = 5


def items(comparison: EnvRuns, *, trust: bool) -> list[Item]:
    """Return the headline, any warnings about it, and the table of results."""
    table, objective = _variants(comparison), comparison.task.objective
    headline = [
        _headline(comparison, table),
        *significance.too_few_seeds(comparison, comparison.runs),
    ]
    defined = ", the sum of an episode's rewards" if objective == "return" else ""
    caption = (
        f"Medians over runs of the {objective}{defined}. The held-out score is the score of a "
        "run's champion in a fresh test. Its median has a 95 % interval if there are six runs or "
        "more. The search score is the best score seen during the search"
        f"{', which includes luck' if comparison.task.noisy else ''}."
    )
    cautions = []
    if comparison.solvable:
        caption += " Unsolved runs rank last, so ∞ means that half or more never solved the task."
        unsolved = comparison.runs[np.isinf(comparison.runs["solved_at"])]["evaluations"]
        if unsolved.nunique() > 1:
            cautions.append(
                f"Unsolved runs stopped after {unsolved.min():,} to {unsolved.max():,} "
                "evaluations, so the solve rates come from unequal budgets."
            )
    try:
        baselines = _baselines(comparison, trust)
    except Exception as error:  # A plugin's environment may raise anything.
        cautions.append(f"The baseline policies could not be played: {noted(error)}")
    else:
        if len(baselines):
            table = pd.concat([table, baselines], ignore_index=True)
            headline.append(f"The best baseline policy scores {cell_text(baselines[SCORE].max())}.")
            caption += " A baseline is a fixed policy: its score is a mean over fresh episodes."
    results = Table(f"results{comparison.suffix}", table, caption)
    return [" ".join(headline), *map(Caution, cautions), results]


def standard_scores(comparison: EnvRuns) -> list[scores.Score]:
    """Return the scores that every report plots against swept settings.

    These are the held-out score, the search score if it differs from that, and the evaluations to
    solve if any run solved the task.
    """
    runs = comparison.runs.set_index("folder")
    columns = {"holdout_objective": ("score", _axis_label(comparison, held_out=True))}
    if (runs["holdout_objective"] != runs["best_objective"]).any():
        columns["best_objective"] = ("search_score", _axis_label(comparison, held_out=False))
    if np.isfinite(runs["solved_at"]).any():
        columns["solved_at"] = ("evaluations", TO_SOLVE)
    return [
        scores.Score.of(comparison, dict(zip(runs.index, runs[column], strict=True)), *words)
        for column, words in columns.items()
    ]


def boxes(comparison: EnvRuns, *, held_out: bool) -> Item:
    """Return the box plot of the held-out scores, or of the search scores on a scale with both."""
    name, column, caption = (
        ("holdout_scores", "holdout_objective", "Held-out scores.")
        if held_out
        else (
            "search_scores",
            "best_objective",
            "Search scores, on a scale that spans the held-out ones.",
        )
    )
    both = comparison.runs[["holdout_objective", "best_objective"]].to_numpy()
    draw = partial(
        plots.box_plot,
        comparison.runs[["variant", column]],
        column,
        label=_axis_label(comparison, held_out=held_out),
        palette=comparison.palette,
        limits=None if held_out else (both.min(), both.max()),
    )
    return DeferredPlot(f"{name}{comparison.suffix}", draw, f"{caption} {scores.BOXES}")


def _axis_label(comparison: EnvRuns, *, held_out: bool) -> str:
    return f"{'held-out' if held_out else 'best seen'} {comparison.task.objective}"


def _variants(comparison: EnvRuns) -> pd.DataFrame:
    """Return a row per variant, with its median scores and, if solvable, its solve rate."""
    runs = comparison.runs
    table = scores.medians(runs, "holdout_objective").rename(columns={"median": SCORE})
    groups = runs.groupby("variant", sort=False)
    table["search score"] = groups["best_objective"].median().to_numpy()
    if comparison.solvable:
        solved_at = statistics.samples(runs, "solved_at", "variant").values()
        table["solved"] = [np.isfinite(values).sum() for values in solved_at]
        table["solve rate"] = table["solved"] / table["runs"]
        table[TO_SOLVE] = [np.median(values) for values in solved_at]
    return table


def _headline(comparison: EnvRuns, table: pd.DataFrame) -> str:
    """Return the sentences that say which variant did best, and whether that is significant."""
    runs, baseline = comparison.runs, comparison.baseline
    tested = "After" if baseline is None else f"Against {baseline} alone, and after"
    if comparison.solvable and table["solved"].any():
        ranked = table.sort_values(["solve rate", TO_SOLVE], ascending=[False, True], kind="stable")
        counts = zip(ranked["variant"], ranked["solved"], ranked["runs"], strict=True)
        listed = "; ".join(
            f"{solved} of {count} for {variant}" for variant, solved, count in counts
        )
        headline = f"Runs that solved {comparison.name}: {listed}."
        if len(table) == 1:
            return headline
        conclusion = significance.sooner(significance.rank_tests(comparison, runs, "solved_at"))
        return f"{headline} {tested} Holm's correction, {conclusion}."
    ranks = table.sort_values(SCORE, ascending=False, kind="stable").to_dict("records")
    best, worst = ranks[0], ranks[-1]
    opening = "No run solved the task. " if comparison.solvable else ""
    subject = f"median held-out {comparison.task.objective} on {comparison.name}"
    if len(table) == 1:
        return f"{opening}The {subject} is {_with_interval(best)}, by {best['variant']}."
    tests = significance.rank_tests(comparison, runs, "holdout_objective")
    beaten = significance.beaten(tests)
    if not beaten:
        ends = " to ".join(f"{_with_interval(row)} for {row['variant']}" for row in (worst, best))
        pairs = "between the variants" if baseline is None else f"from {baseline}"
        conclusion = f"No difference {pairs} is significant."
        return f"{opening}The {subject} ranges from {ends}. {conclusion}"
    highest = f"{opening}The highest {subject} is {_with_interval(best)}, by {best['variant']}."
    if baseline is not None:
        return f"{highest} {tested} Holm's correction, {significance.verdict(tests)}."
    settled = (best["variant"], *beaten.get(best["variant"], ()))
    rivals = [name for name in table["variant"] if name not in settled]
    if not rivals:
        return f"{highest} It is significantly above every other variant."
    is_short = len(rivals) <= _MOST_RIVALS_NAMED
    named = " or ".join(rivals) if is_short else f"{len(rivals)} of the others"
    return f"{highest} It is not significantly above {named}."


def _with_interval(row: Any) -> str:
    score, low, high = (cell_text(row[column]) for column in (SCORE, LOW, HIGH))
    return score if np.isnan(row[LOW]) else f"{score} (95 % from {low} to {high})"


def _baselines(comparison: EnvRuns, trust: bool) -> pd.DataFrame:
    """Play the environment's fixed policies, and return a row with each one's mean and interval."""
    env = None
    with contextlib.suppress(UserError):  # The section "Behaviour" reports this error.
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
