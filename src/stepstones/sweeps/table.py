"""The small table that a run or a sweep ends with."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from stepstones.config.run_settings import RunSettings
from stepstones.runs.folder import RunFolder
from stepstones.runs.stored import flattened


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def summary_table(runs: Sequence[RunSettings]) -> str:
    """A row per setting, with medians over its finished seeds. Unsolved runs rank last."""
    groups: dict[Any, list[RunSettings]] = {}
    for run in runs:
        groups.setdefault((run.folder.parent, run.folder.name.rpartition("-")[2]), []).append(run)
    firsts = [group[0] for group in groups.values()]
    rows = [
        {"env": first.env.name, "algorithm": first.algorithm.name, "variant": first.variant.name}
        | {"settings": _differences(first, firsts)}
        | _figures([RunFolder(run).summary() for run in group])
        for first, group in zip(firsts, groups.values(), strict=True)
    ]
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    table = aligned([header, *([row[name] for name in header] for row in rows)])
    return table + (
        "\nScores and evaluations are medians over seeds." if len(runs) > len(rows) else ""
    )


def _differences(run: RunSettings, others: Sequence[RunSettings]) -> str:
    """What sets a run apart from the others that have its env, algorithm and variant."""
    own = flattened(
        run.identity() | {"seed": None, "init_from": run.init_from, "init_digest": None}
    )
    twins = [
        flattened(o.model_dump(mode="json")) for o in others if o.folder.parent == run.folder.parent
    ]
    contents = [f"env.{content}" for content in run.env.file_settings.values()]
    keys = [key for key in own if key not in ("seed", "init_digest", *contents)]
    return " ".join(
        f"{key}={own[key]}" for key in keys if any(t.get(key) != own[key] for t in twins)
    )


def _figures(summaries: list[dict[str, Any] | None]) -> dict[str, str]:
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
