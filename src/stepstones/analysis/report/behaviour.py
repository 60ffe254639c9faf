"""What the champions do, and what they are made of."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from stepstones.analysis.page import Caution, DeferredAnimation, DeferredPlot, Item
from stepstones.analysis.pictures import networks, views
from stepstones.analysis.pictures.replay import Replay
from stepstones.analysis.tables import cell_text
from stepstones.analysis.tree.comparisons import MOST_PANELS, Comparison, suffixes
from stepstones.analysis.tree.records import Record
from stepstones.contracts import Diagram
from stepstones.errors import UserError, noted
from stepstones.runs.retest import stored_env, typical_episode

_SECONDS, _FRAMES_A_SECOND = 12, 10  # Of an animation, at most.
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
    for (variant, best), ending in zip(comparison.best.items(), endings, strict=True):
        with failures.noted(best):
            encoding = best.run.champion.encoding()
            if diagram := encoding.diagram(best.run.champion.genome_for(encoding)):
                diagrams[variant] = _named(diagram, best)
        if best.env_type.can_be_watched:
            with failures.noted(best):
                animations.append(
                    _animation(f"champion{comparison.suffix}{ending}", variant, best, trust)
                )
    if animations or diagrams:
        about = "Each variant's champion is that of its best run by held-out score."
        length = f" An animation shows up to {_SECONDS} s of an episode with a typical score."
        found += [about + length * bool(animations), *animations]
    if diagrams:
        draw = partial(networks.networks, diagrams, palette=comparison.palette)
        caption = (
            "The champions' networks. Dark links have positive weights and red, dashed ones "
            "negative; wider links are stronger. A ring marks a node that feeds itself."
        )
        found.append(DeferredPlot(f"networks{comparison.suffix}", draw, caption))
    if any(diagram.patterns for diagram in diagrams.values()):
        draw = partial(networks.weight_patterns, diagrams, palette=comparison.palette)
        caption = "The patterns of weights that those networks stand for."
        found.append(DeferredPlot(f"weight_patterns{comparison.suffix}", draw, caption))
    return [*found, *(Caution(f"{run} cannot be shown: {why}") for run, why in failures.items())]


def _animation(name: str, variant: str, record: Record, trust: bool) -> Item:
    champion, env = record.run.champion, stored_env(record.run, trust=trust)
    held_out = record.summary["holdout_objective"]
    seed, score = typical_episode(champion, env, held_out)
    caption = (
        f"{variant}, seed {record.summary['seed']}: held-out score {cell_text(held_out)}. "
        f"This episode scores {cell_text(score)}."
    )
    film = partial(Replay(champion, env, seed).film, _SECONDS, _FRAMES_A_SECOND)
    # Other people's code may draw otherwise next time, with the same settings.
    is_ours = type(env).__module__.startswith("stepstones.") and not env.steps_in_python
    inputs = champion.digest, champion.algorithm, env.model_dump(mode="json"), seed
    return DeferredAnimation(name, film, caption, inputs if is_ours else None)


def _named(diagram: Diagram, record: Record) -> Diagram:
    """With the environment's names in place of "in 0" and "out 0"."""
    interface = record.task.interface
    names = {f"in {index}": f"observation {index}" for index in range(interface.inputs)}
    names |= {f"out {index}": f"action {index}" for index in range(interface.outputs)}
    with contextlib.suppress(UserError):  # An environment that is not trusted, or absent.
        for side, own in zip(("in", "out"), stored_env(record.run).signal_names(), strict=True):
            names |= {f"{side} {index}": name for index, name in enumerate(own)}
    inputs, outputs = ([names.get(n, n) for n in own] for own in (diagram.inputs, diagram.outputs))
    return dataclasses.replace(diagram, inputs=inputs, outputs=outputs)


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
        agents[variant] = views.Agents(ends, paths, best, note)
    many = max(map(len, comparison.shown.values())) > _MOST_PATHS
    champions = f"the champions of the first {_MOST_PATHS} seeds" if many else "each run's champion"
    return [
        DeferredPlot(
            f"end_points{suffix}",
            partial(views.end_points, view, agents, palette=comparison.palette),
            f"Where the {view.agent}s ended. Small dots are the elites of all runs, one for each "
            f"cell that a run reached. Large dots mark {champions}, and the line is the best one's "
            f"path. {view.remark}".strip(),
        ),
        DeferredPlot(
            f"paths{suffix}",
            partial(views.paths, view, agents, palette=comparison.palette),
            f"The paths of {champions}.",
        ),
    ]
