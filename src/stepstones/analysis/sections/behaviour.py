"""What the champions do, and what they are made of."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stepstones.analysis import network_plots, view_plots
from stepstones.analysis.animation import Replay
from stepstones.analysis.comparisons import MOST_PANELS, Comparison, suffixes
from stepstones.analysis.page import Animation, Caution, Item, Plot
from stepstones.analysis.records import Record
from stepstones.analysis.tables import cell_text
from stepstones.errors import noted
from stepstones.runs.retest import stored_env

_SECONDS, _FRAMES_A_SECOND = 12, 13  # Of an animation, at most.
_MOST_PATHS = 50  # Of a variant.


class _Failures(dict[str, str]):
    """What could not be shown, by folder."""

    @contextlib.contextmanager
    def noted(self, record: Record) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A plugin may be absent, or raise anything.
            self.setdefault(record.folder, noted(error))


def items(comparison: Comparison, view_suffix: str | None, *, trust: bool) -> list[Item]:
    """`view_suffix` ends the names of figures on the environment's view; None if it has none."""
    failures, found = _Failures(), list[Item]()
    if len(comparison.variants) > MOST_PANELS:
        found.append(f"The {MOST_PANELS} variants with the best held-out scores are shown.")
    if view_suffix is not None:
        with failures.noted(comparison.first):
            found += _paths(comparison, view_suffix, failures, trust)

    animations, diagrams = [], {}
    endings = suffixes(list(comparison.shown))
    for (variant, records), ending in zip(comparison.shown.items(), endings, strict=True):
        best = max(records, key=lambda record: record.summary["holdout_objective"])
        with failures.noted(best):
            encoding = best.run.champion.encoding()
            if diagram := encoding.diagram(best.run.champion.genome_for(encoding)):
                diagrams[variant] = diagram
        if not best.env_type.can_be_watched:
            continue
        with failures.noted(best):
            episode = Replay(best.run.champion, stored_env(best.run, trust=trust))
            gif = episode.gif(_SECONDS, _FRAMES_A_SECOND)
            caption = (
                f"{variant}, seed {best.summary['seed']}: held-out score "
                f"{cell_text(best.summary['holdout_objective'])}. "
                + ("One episode." if episode.ended else f"An episode's first {_SECONDS} s.")
            )
            animations.append(Animation(f"champion{comparison.suffix}{ending}", gif, caption))
    if animations or diagrams:
        found += ["Each variant's champion is that of its best run by held-out score.", *animations]
    if diagrams:
        figure = network_plots.networks(diagrams, palette=comparison.palette)
        caption = (
            "The champions' networks. Dark links have positive weights and red, dashed ones "
            "negative; wider links are stronger. A ring marks a node that feeds itself."
        )
        found.append(Plot(f"networks{comparison.suffix}", figure, caption))
    if any(diagram.patterns for diagram in diagrams.values()):
        figure = network_plots.weight_patterns(diagrams, palette=comparison.palette)
        caption = "The patterns of weights that those networks stand for."
        found.append(Plot(f"weight_patterns{comparison.suffix}", figure, caption))
    return [*found, *(Caution(f"{run} cannot be shown: {why}") for run, why in failures.items())]


def _paths(comparison: Comparison, suffix: str, failures: _Failures, trust: bool) -> list[Item]:
    env, view = stored_env(comparison.first.run, trust=trust), comparison.view
    assert view is not None
    agents = {}
    for variant, records in comparison.shown.items():
        paths, scores = [], []
        for record in records[:_MOST_PATHS]:
            with failures.noted(record):
                paths.append(Replay(record.run.champion, env).path())
                scores.append(record.summary["holdout_objective"])
        elites: list[Any] = [record.run.elites for record in records]
        place = list(view.measures)
        ends = pd.concat([pd.DataFrame(columns=place, dtype=float), *elites])[place].to_numpy()
        solved = sum(record.summary["solved_at"] is not None for record in records)
        note = f": {solved} of {len(records)} runs solved" if comparison.solvable else ""
        best = scores.index(max(scores)) if scores else 0
        agents[variant] = view_plots.Agents(ends, paths, best, note)
    many = max(map(len, comparison.shown.values())) > _MOST_PATHS
    champions = f"the champions of the first {_MOST_PATHS} seeds" if many else "each run's champion"
    return [
        Plot(
            f"end_points{suffix}",
            view_plots.end_points(view, agents, palette=comparison.palette),
            f"Where the {view.agent}s ended. Small dots are the elites of all runs, one for each "
            f"cell that a run reached. Large dots mark {champions}, and the line is the best one's "
            f"path. {view.remark}".strip(),
        ),
        Plot(
            f"paths{suffix}",
            view_plots.paths(view, agents, palette=comparison.palette),
            f"The paths of {champions}.",
        ),
    ]
