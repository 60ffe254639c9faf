"""The report's animations, paths and network diagrams of the champions."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from stepstones.analysis.page import Caution, DeferredAnimation, DeferredPlot, Item, Table
from stepstones.analysis.pictures import networks, views
from stepstones.analysis.pictures.replay import Replay
from stepstones.analysis.report import terms
from stepstones.analysis.tables import cell_text
from stepstones.analysis.tree.comparisons import MOST_PANELS, EnvRuns, suffixes
from stepstones.analysis.tree.records import Record
from stepstones.contracts import Diagram
from stepstones.errors import UserError, noted
from stepstones.runs.retest import stored_env, typical_episode

_SECONDS, _FRAMES_A_SECOND = 12, 10  # An animation has about their product in frames.
_MOST_PATHS = 50  # The most champions of one variant whose paths are drawn.
_MOST_SIGNALS = 300  # The most inputs and outputs listed, since an image has thousands.


class _Failures(dict[str, str]):
    """The error that kept each run from being shown, by the run's folder."""

    @contextlib.contextmanager
    def noted(self, record: Record) -> Iterator[None]:
        """Catch any exception in the block, and record it if it is this run's first."""
        try:
            yield
        except Exception as error:  # A plugin may be absent, or raise anything.
            self.setdefault(record.folder, noted(error))

    def cautions(self) -> list[Item]:
        return [Caution(f"{folder} cannot be shown: {why}") for folder, why in self.items()]


def items(comparison: EnvRuns, *, trust: bool) -> list[Item]:
    """Return an animation and a diagram of each variant's best champion."""
    failures, animations, diagrams = _Failures(), list[Item](), dict[str, Diagram]()
    meanings = terms.descriptions(comparison)
    endings = suffixes(list(comparison.shown))
    for (variant, best), ending in zip(comparison.best.items(), endings, strict=True):
        with failures.noted(best):
            encoding = best.run.champion.encoding()
            if diagram := encoding.diagram(best.run.champion.genome_for(encoding)):
                diagrams[variant], described = _with_signal_names(diagram, best)
                meanings = described | meanings
        if best.env_type.can_be_watched:
            with failures.noted(best):
                name = f"champion{comparison.suffix}{ending}"
                animations.append(_animation(name, variant, best, trust))
    if not animations and not diagrams:
        return failures.cautions()
    about = ["For each variant, this shows the champion with the best held-out score."]
    if len(comparison.variants) > MOST_PANELS:
        about.append(f"The {MOST_PANELS} variants with the best held-out scores are shown.")
    if animations:
        about.append("An animation shows an episode with a typical score.")
        about.append(terms.of_environment(comparison.first).get("replay", ""))
    pictures = _networks(comparison, diagrams, meanings) if diagrams else []
    return [" ".join(about).strip(), *animations, *pictures, *failures.cautions()]


def end_points(comparison: EnvRuns, suffix: str, trust: bool) -> list[Item]:
    """Return the plot of the champions' paths and elites' end points on the environment's view."""
    view, failures, agents = comparison.view, _Failures(), {}
    assert view is not None
    for variant, records in comparison.shown.items():
        paths, scores = [], []
        for record in records[:_MOST_PATHS]:
            with failures.noted(record):
                env = stored_env(record.run, trust=trust)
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
    champions = f"the champions of the first {_MOST_PATHS} seeds" if many else "the runs' champions"
    caption = (
        f"Where the {view.agent}s went. Lines are the paths of {champions}, with the best in bold, "
        "and large dots are where they ended. Small dots are the end points of the maps' elites. "
        f"{view.remark}"
    )
    draw = partial(views.end_points, view, agents, palette=comparison.palette)
    return [DeferredPlot(f"end_points{suffix}", draw, caption.strip()), *failures.cautions()]


def _networks(
    comparison: EnvRuns, diagrams: Mapping[str, Diagram], meanings: Mapping[str, str]
) -> list[Item]:
    """Return the network diagrams, any weight matrices, and a table of the inputs and outputs."""
    suffix, palette = comparison.suffix, comparison.palette
    titles = dict.fromkeys(diagram.title for diagram in diagrams.values())
    caption = (
        "The champions' networks. Dark links have positive weights, and red, dashed links have "
        "negative ones. Wider links are stronger. A ring marks a node with a link to itself."
    ) + "".join(f" {meanings[title]}" for title in titles if title in meanings)
    draw = partial(networks.networks, diagrams, palette=palette)
    found: list[Item] = [DeferredPlot(f"networks{suffix}", draw, caption)]
    if any(diagram.patterns for diagram in diagrams.values()):
        draw = partial(networks.weight_patterns, diagrams, palette=palette)
        caption = "The patterns of weights that those networks produce."
        found.append(DeferredPlot(f"weight_patterns{suffix}", draw, caption))
    signals = dict.fromkeys(
        (name, side, meanings[name])
        for diagram in diagrams.values()
        for side, names in (("input", diagram.inputs), ("output", diagram.outputs))
        for name in names
        if name in meanings
    )
    if signals:
        table = pd.DataFrame(list(signals)[:_MOST_SIGNALS], columns=["name", "side", "meaning"])
        caption = "What the networks' inputs and outputs are."
        caption += f" The first {_MOST_SIGNALS} are listed." * (len(signals) > _MOST_SIGNALS)
        found.append(Table(f"signals{suffix}", table, caption, folded=True))
    return found


def _animation(name: str, variant: str, record: Record, trust: bool) -> Item:
    """Return an animation of an episode in which the champion scores near its held-out score."""
    champion, env = record.run.champion, stored_env(record.run, trust=trust)
    held_out = record.summary["holdout_objective"]
    seed, score = typical_episode(champion, env, held_out)
    caption = (
        f"{variant}, seed {record.seed}: held-out score {cell_text(held_out)}. "
        f"This episode scores {cell_text(score)}."
    )
    film = partial(Replay(champion, env, seed).film, _SECONDS, _FRAMES_A_SECOND)
    # Third-party code may draw differently with the same settings, so its films are not cached.
    is_ours = type(env).__module__.startswith("stepstones.")
    is_ours = is_ours and not (env.steps_in_python or env.code())
    inputs = champion.digest, champion.algorithm, env.model_dump(mode="json"), seed
    return DeferredAnimation(name, film, caption, inputs if is_ours else None)


def _with_signal_names(diagram: Diagram, record: Record) -> tuple[Diagram, dict[str, str]]:
    """Replace a diagram's default names, such as "in 0" and "out 0", with the environment's.

    Returns:
        The renamed diagram, and a sentence that explains each name.
    """
    interface, names, meanings = record.task.interface, {}, {}
    sides = {"in": ("observation", interface.inputs), "out": ("action", interface.outputs)}
    for side, (word, count) in sides.items():
        for index in range(count):
            names[f"{side} {index}"] = f"{word} {index}"
            meanings[f"{word} {index}"] = (
                f"Entry {index} of the flattened {word}, in which a discrete value has an entry "
                "for each choice."
            )
    with contextlib.suppress(UserError):  # The environment may be missing, or need trust.
        for side, signals in zip(sides, stored_env(record.run).signal_names(), strict=True):
            names |= {f"{side} {index}": name for index, name in enumerate(signals)}
    inputs, outputs = (
        [names.get(name, name) for name in side] for side in (diagram.inputs, diagram.outputs)
    )
    named = dataclasses.replace(diagram, inputs=inputs, outputs=outputs)
    return named, meanings | terms.of_environment(record)
