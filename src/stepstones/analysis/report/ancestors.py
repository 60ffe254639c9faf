"""The stepping stones: whom the champions descend from."""

from functools import partial

import pandas as pd

from stepstones.analysis import lineage
from stepstones.analysis.page import Caution, DeferredPlot, Item, Table
from stepstones.analysis.tree.comparisons import Comparison
from stepstones.analysis.tree.records import Record
from stepstones.errors import UserError
from stepstones.runs.history import NoLineageError


def items(comparison: Comparison) -> list[Item]:
    lines: dict[Record, pd.DataFrame] = {}
    rows, lacking, found = [], {}, list[Item]()
    for variant, records in comparison.variants.items():
        for record in records:
            try:
                line = lines[record] = record.run.lineage()
            except NoLineageError as error:
                lacking[variant] = str(error).rpartition(": ")[2]
            except UserError as error:
                detail = str(error).replace(str(record.run.folder / "_")[:-1], "")
                found.append(Caution(f"{record.folder} has no lineage to show: {detail}"))
            else:
                share = lineage.share_outside_the_best(line, record.run.champion.population)
                rows.append(
                    {
                        "variant": variant,
                        "ancestors": len(line) - 1,
                        "outside the best fifth": share,
                    }
                )
    found += [f"A run of {variant} has no lineage: {why}." for variant, why in lacking.items()]
    if not rows:
        return found
    groups = pd.DataFrame(rows).groupby("variant", sort=False)
    table = pd.concat([groups.size().rename("runs"), groups.median()], axis=1).reset_index()
    caption = (
        "A champion's ancestors, by the fitter parent, and the share of them that were outside the "
        "best fifth of their generation by objective: medians over runs. Breeding from that fifth "
        "alone would have lost those. A genome counts once for each generation that it lived in."
    )
    return [
        Table(f"ancestors{comparison.suffix}", table, caption),
        *found,
        *_pictures(comparison, lines),
    ]


def _pictures(comparison: Comparison, lines: dict[Record, pd.DataFrame]) -> list[Item]:
    best = {name: record for name, record in comparison.best.items() if record in lines}
    if not best:
        return []
    own, palette = {name: lines[record] for name, record in best.items()}, comparison.palette
    runs = {
        name: (
            own[name],
            r.run.generations[["generation", "best_objective"]],
            r.run.champion.population,
        )
        for name, r in best.items()
    }
    draw = partial(lineage.courses, runs, label=comparison.task.objective, palette=palette)
    subject = "The ancestors of each variant's best champion"
    found: list[Item] = [
        DeferredPlot(
            f"ancestor_ranks{comparison.suffix}", draw, f"{subject}, as the search scored them."
        )
    ]
    kept = set.intersection(*(set(line.columns) for line in own.values()))
    axes = dict([each for each in comparison.task.axes.items() if each[0] in kept][:2])
    if comparison.view is not None and kept >= set(comparison.view.measures):
        draw = partial(lineage.over_view, own, comparison.view, palette=palette)
    elif len(axes) == 2:
        draw = partial(lineage.over_axes, own, axes, palette=palette)
    else:
        return found
    caption = f"{subject}, from the founder to the champion, which has a ring."
    return [DeferredPlot(f"ancestor_paths{comparison.suffix}", draw, caption), *found]
