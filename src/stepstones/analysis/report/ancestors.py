"""The report's section on the champions' ancestors."""

from functools import partial

import pandas as pd

from stepstones.analysis import lineage
from stepstones.analysis.page import Caution, DeferredPlot, Item, Table
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.records import Record, without_folder
from stepstones.errors import UserError
from stepstones.runs.history import NoLineageError

_MOST_LISTED = 200  # The most ancestors of one champion that are listed.
_MOST_MEASURES = 4  # The most measures that are listed for an ancestor.
_SUBJECT = "The ancestors of each variant's best champion"


def items(comparison: EnvRuns) -> list[Item]:
    """Return a table that summarises all lineages, and plots and a list of the best champions'."""
    lines: dict[Record, pd.DataFrame] = {}
    rows, lacking, notes = [], {}, list[Item]()
    for variant, record in comparison.members:
        try:
            line = lines[record] = record.run.lineage()
        except NoLineageError as error:
            lacking[variant] = str(error).rpartition(": ")[2]
        except UserError as error:
            detail = without_folder(str(error), record.run.folder)
            notes.append(Caution(f"{record.folder} has no lineage to show: {detail}"))
        else:
            outside = lineage.share_outside_the_best(line, record.run.champion.population)
            falls = (line["objective"].diff()[1:] < 0).mean()
            rows.append((variant, len(line) - 1, outside, falls))
    notes += [f"A run of {variant} has no lineage: {why}." for variant, why in lacking.items()]
    if not rows:
        return notes
    columns = ["variant", "ancestors", "outside the best fifth", "steps down"]
    groups = pd.DataFrame(rows, columns=columns).groupby("variant", sort=False)
    table = pd.concat([groups.size().rename("runs"), groups.median()], axis=1).reset_index()
    caption = (
        "The line of descent to each run's champion, as medians over runs. The line follows the "
        "fitter of two parents, and counts a genome once for each generation that it lived in. "
        "“Outside the best fifth” is the share of the ancestors that were not in the best 20 % of "
        "their generation by objective, so breeding only from those 20 % would have lost them. "
        "“Steps down” is the share of the ancestors whose child had a lower objective."
    )
    best = {name: lines[record] for name, record in comparison.best.items() if record in lines}
    return [
        Table(f"ancestors{comparison.suffix}", table, caption),
        *notes,
        *([*_pictures(comparison, best), _listing(comparison, best)] if best else []),
    ]


def _pictures(comparison: EnvRuns, lines: dict[str, pd.DataFrame]) -> list[Item]:
    """Return the plot of the ancestors' ranks, after that of their paths if it can be drawn."""
    palette, view, runs = comparison.palette, comparison.view, {}
    for name, line in lines.items():
        run = comparison.best[name].run
        runs[name] = (
            line,
            run.generations[["generation", "best_objective"]],
            run.champion.population,
        )
    draw = partial(lineage.courses, runs, label=comparison.task.objective, palette=palette)
    caption = f"{_SUBJECT}, as the search scored them. The best of a generation has rank 1."
    ranks = DeferredPlot(f"ancestor_ranks{comparison.suffix}", draw, caption)
    kept = _common_columns(lines)
    axes = dict([each for each in comparison.task.axes.items() if each[0] in kept][:2])
    if view is not None and kept >= set(view.measures):
        draw = partial(lineage.over_view, lines, view, palette=palette)
    elif len(axes) == 2:
        draw = partial(lineage.over_axes, lines, axes, palette=palette)
    else:
        return [ranks]
    caption = f"{_SUBJECT}, from the first generation on. A ring marks the champion."
    return [DeferredPlot(f"ancestor_paths{comparison.suffix}", draw, caption), ranks]


def _listing(comparison: EnvRuns, lines: dict[str, pd.DataFrame]) -> Table:
    """Return a table with a row for each of the lineages' latest ancestors."""
    columns = ["generation", "objective", "objective_rank"]
    taken = {"variant", "seed", *columns}
    columns += [a for a in comparison.task.axes if a in _common_columns(lines) - taken][
        :_MOST_MEASURES
    ]
    table = pd.concat(
        line[-_MOST_LISTED:].assign(variant=name, seed=comparison.best[name].seed)
        for name, line in lines.items()
    )[["variant", "seed", *columns]]
    caption = f"{_SUBJECT}, one by one, with the champion last."
    if max(map(len, lines.values())) > _MOST_LISTED:
        caption += f" These are the last {_MOST_LISTED} of each; run.lineage() has them all."
    headers = {"objective_rank": "rank in its generation"}
    return Table(f"lineages{comparison.suffix}", table, caption, folded=True, headers=headers)


def _common_columns(lines: dict[str, pd.DataFrame]) -> set[str]:
    """Return the columns that all the lineages have. A run with many measures stores only some."""
    return set.intersection(*(set(line.columns) for line in lines.values()))
