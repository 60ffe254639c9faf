"""The report's section on commands, versions and settings, and on the runs that were left out."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from stepstones.analysis.page import Caution, Item, Table
from stepstones.analysis.report.answer import SCORE, TO_SOLVE
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.records import Problem

_HEADERS = {"holdout_objective": SCORE, "best_objective": "search score", "solved_at": TO_SOLVE}


def tree_items(comparisons: Sequence[EnvRuns], problems: Sequence[Problem]) -> list[Item]:
    """Return the runs that were left out, and the others' commands and versions."""
    found: list[Item] = ["Every run finished, and none is damaged."]
    if problems:
        found = [
            Table("left_out", pd.DataFrame(problems), "Runs that were left out of the report.")
        ]
    summaries = [record.summary for each in comparisons for _, record in each.members]
    if not summaries:
        return found
    commands = Counter(summary["command"] or "(from Python)" for summary in summaries)
    versions = Counter(entry for summary in summaries for entry in summary["versions"].items())
    rows = [(*entry, runs) for entry, runs in sorted(versions.items())]
    mixed = [name for name, count in Counter(name for name, _ in versions).items() if count > 1]
    if mixed:
        found.append(Caution(f"The runs were made with different versions of {', '.join(mixed)}."))
    return [
        *found,
        Table("commands", pd.DataFrame(commands.items(), columns=["command", "runs"]), "Commands."),
        Table("versions", pd.DataFrame(rows, columns=["package", "version", "runs"]), "Versions."),
    ]


def items(comparison: EnvRuns) -> list[Item]:
    """Return tables of the settings that differ between variants, the shared ones, and the runs."""
    found: list[Item] = []
    records = [record for _, record in comparison.members]
    keys = dict.fromkeys(key for record in records for key in record.settings if key != "seed")
    shared, differing = [], []
    for key in keys:
        values = [
            " or ".join(dict.fromkeys(record.settings.get(key, "–") for record in runs))
            for runs in comparison.variants.values()
        ]
        if len(set(values)) == 1:
            shared.append((key, values[0]))
        else:
            differing.append((key, *values))
    suffix = comparison.suffix
    if differing:
        table = pd.DataFrame(differing, columns=["setting", *comparison.variants])
        found.append(Table(f"settings_differing{suffix}", table, "The settings that differ."))
    table = pd.DataFrame(shared, columns=["setting", "value"])
    runs = comparison.runs.drop(columns=[] if comparison.solvable else "solved_at")
    return [
        *found,
        Table(f"settings_shared{suffix}", table, "The settings that all runs share.", folded=True),
        Table(f"runs{suffix}", runs, "Each run.", folded=True, headers=_HEADERS),
    ]
