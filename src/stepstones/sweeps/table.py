"""Formats the table of results that is printed after a run or a sweep."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from stepstones.config.run_settings import NOT_IDENTITY, RunSettings
from stepstones.contracts.settings import flattened
from stepstones.runs.folder import RunFolder


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Return rows of cells as text, with left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def summary_table(runs: Sequence[RunSettings]) -> str:
    """Return a text table with a row for each group of runs that differ only in their seed.

    Figures are medians over the finished runs. In the evaluations to solve, an unsolved run counts
    as infinite.
    """
    groups: dict[Any, list[RunSettings]] = {}
    for run in runs:
        groups.setdefault((run.folder.parent, run.digest), []).append(run)
    settings = {key: _settings(group[0]) for key, group in groups.items()}
    values: dict[Any, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (parent, _), chosen in settings.items():
        for key, value in chosen.items():
            values[parent][key][value] += 1
    sizes, rows = Counter(parent for parent, _ in groups), []
    for (parent, digest), (first, *others) in groups.items():
        # Show the settings that differ among groups with the same env, algorithm and variant.
        chosen = settings[parent, digest]
        apart = [f"{k}={v}" for k, v in chosen.items() if values[parent][k][v] < sizes[parent]]
        rows.append(
            {
                "env": first.env.name,
                "algorithm": first.algorithm.name,
                "variant": first.variant.name,
            }
            | {"settings": " ".join(apart)}
            | _figures([RunFolder(run).summary() for run in (first, *others)])
        )
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    table = aligned([header, *([row[name] for name in header] for row in rows)])
    return table + (
        "\nScores and evaluations are medians over seeds." if len(runs) > len(rows) else ""
    )


def _settings(run: RunSettings) -> dict[str, str]:
    """Return the settings that identify a run, with each file's path in place of its content."""
    contents = (f"env.{content}" for content in run.env.file_settings.values())
    hidden = {*NOT_IDENTITY, "seed", "init_digest", *contents}
    every = flattened(run.model_dump(mode="json"))
    return {key: str(value) for key, value in every.items() if key not in hidden}


def _figures(summaries: list[dict[str, Any] | None]) -> dict[str, str]:
    """Return the result cells of one row, by column, from the summaries of its runs."""
    finished = [summary for summary in summaries if summary and summary["status"] == "finished"]
    figures = dict.fromkeys(
        ("runs", "solved", "evaluations to solve", "search score", "held-out score"), ""
    )
    figures["runs"] = str(len(finished)) + (
        "" if len(finished) == len(summaries) else f" of {len(summaries)}"
    )
    if not finished:
        return figures
    costs = [summary["solved_at"] or math.inf for summary in finished]
    if finished[0]["task"]["solvable"] or min(costs) < math.inf:
        median = statistics.median(costs)
        figures["solved"] = str(sum(map(math.isfinite, costs)))
        figures["evaluations to solve"] = f"{median:,.0f}" if median < math.inf else "unsolved"
    for column, key in (
        ("search score", "best_objective"),
        ("held-out score", "holdout_objective"),
    ):
        figures[column] = f"{statistics.median(summary[key] for summary in finished):.1f}"
    if len(finished) == 1 and finished[0]["holdout_se"]:
        figures["held-out score"] += f" ± {finished[0]['holdout_se']:.1f}"
    return figures
