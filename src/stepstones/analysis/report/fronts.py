"""The Pareto fronts of runs with several objectives, and their hypervolumes."""

import itertools
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from stepstones import pareto
from stepstones.analysis import plots
from stepstones.analysis.map_plots import MOST_MEASURES
from stepstones.analysis.page import Caution, DeferredPlot, Item
from stepstones.analysis.report import progress, scores
from stepstones.analysis.statistics import Floats
from stepstones.analysis.tree.comparisons import EnvRuns, partition
from stepstones.analysis.tree.records import Record
from stepstones.config.run_settings import MAX_HYPERVOLUME_OBJECTIVES

_MARGIN = 0.1  # Of the fronts' span, by which a reference that we choose lies beyond their worst.


@dataclass(frozen=True)
class Fronts:
    """The runs of a comparison that have the same objectives and the same reference.

    Attributes:
        comparison: That comparison.
        members: The runs, with their variants.
        number: What ends their files' names, if the comparison has other such runs too.
    """

    comparison: EnvRuns
    members: list[tuple[str, Record]]
    number: str

    @property
    def objectives(self) -> list[str]:
        """The objectives as they were given, each with a minus if it is minimised."""
        return list(self.members[0][1].run.config["objectives"])

    @property
    def given_reference(self) -> list[float] | None:
        """The reference that the runs were given, in each objective's own sign."""
        return self.members[0][1].run.config.get("reference")

    @cached_property
    def values(self) -> dict[str, Floats]:
        """Each run's (genomes, objectives) front by its folder, in each objective's own sign."""
        names = [name.removeprefix("-") for name in self.objectives]
        fronts = {record.folder: record.run.front for _, record in self.members}
        return {run: f[names].to_numpy(float) for run, f in fronts.items() if f is not None}

    @cached_property
    def score(self) -> scores.Score | None:
        """The fronts' hypervolumes, or None if they have too many objectives for that."""
        if len(self.objectives) > MAX_HYPERVOLUME_OBJECTIVES:
            return None
        signs = np.array([-1.0 if name.startswith("-") else 1.0 for name in self.objectives])
        if self.given_reference is None:
            points = np.concatenate(list(self.values.values())) * signs
            spans = np.ptp(points, axis=0)
            reference = (points.min(axis=0) - _MARGIN * np.where(spans > 0, spans, 1)) * signs
            origin = (
                "The runs were given no reference, so that lies a tenth of the span beyond the "
                "worst of all their fronts, and depends on which runs are here."
            )
        else:
            reference, origin = np.array(self.given_reference, float), ""
        volumes = {
            folder: pareto.hypervolume(values * signs, reference * signs)
            for folder, values in self.values.items()
        }
        pairs = zip(self.objectives, reference, strict=True)
        place = ", ".join(f"{name.removeprefix('-')} = {value:.6g}" for name, value in pairs)
        meaning = f"A hypervolume is the volume between a front and the point {place}. {origin}"
        label = "held-out hypervolume" if self.comparison.task.noisy else "hypervolume"
        if self.comparison.task.noisy:
            meaning = (
                meaning.strip() + " It is of the front as it was made anew from fresh episodes."
            )
        name = f"hypervolume{self.number}"
        return scores.Score.of(self.comparison, volumes, name, label, meaning.strip())


def fronts_of(comparison: EnvRuns) -> list[Fronts]:
    """Group the runs that kept a front by their objectives and reference, in whichever order."""

    def key(member: tuple[str, Record]) -> frozenset[tuple[str, float | None]]:
        objectives, reference = map(member[1].run.config.get, ("objectives", "reference"))
        return frozenset(itertools.zip_longest(objectives or (), reference or ()))

    parts = partition((each for each in comparison.members if each[1].run.front is not None), key)
    return [
        Fronts(comparison, members, f".{number}" if len(parts) > 1 else "")
        for number, members in enumerate(parts, 1)
    ]


def items(fronts: Fronts, taken: set[str]) -> list[Item]:
    """Return the fronts' picture and their hypervolumes. `taken` are the metrics' file names."""
    comparison, score = fronts.comparison, fronts.score
    about = (
        "A front holds those of a run's genomes that no other beats in all its objectives: "
        f"{'; '.join(_labels(fronts))}."
    )
    found: list[Item] = [about]
    if fronts.number:
        variants = "; ".join(dict.fromkeys(variant for variant, _ in fronts.members))
        text = "Fronts are compared only if their objectives and reference are the same."
        found.append(Caution(f"{text} These are those of {variants}."))
    if score is None:
        return [*found, _picture(fronts)]
    if not score.runs["value"].all():
        count = (score.runs["value"] == 0).sum()
        text = f"In {count} of {len(score.runs)} runs no genome beats the reference in everything"
        found.append(Caution(f"{text}, so their hypervolume is 0."))
    tested_as = f"front_{score.name}" if score.name in taken else score.name
    return found + scores.items(comparison, score, tested_as, _picture(fronts))


def curves(fronts: Fronts) -> list[Item]:
    """Return the curve of the hypervolume that the searches logged, if they had a reference."""
    comparison, log = fronts.comparison, progress.aligned_logs(fronts.members)
    if fronts.given_reference is None or "hypervolume" not in log:
        return []
    luck = ", luck included" if comparison.task.noisy else ""
    caption = f"The hypervolume of each front as the search saw it{luck}. {progress.CURVES}"
    name = f"hypervolume_in_search{fronts.number}{comparison.suffix}"
    return [progress.curve(comparison, log, "hypervolume", name, "hypervolume in search", caption)]


def _labels(fronts: Fronts) -> list[str]:
    """Return each objective in words, such as "genome size, minimised"."""
    task = fronts.comparison.task
    words = {"objective": task.objective, "size": "genome size"}
    words |= {name: f"{name} ({axis.unit})" for name, axis in task.axes.items() if axis.unit}
    return [
        f"{words.get(bare, bare)}, {'maximised' if bare == name else 'minimised'}"
        for name in fronts.objectives
        for bare in [name.removeprefix("-")]
    ]


def _picture(fronts: Fronts) -> Item:
    comparison, score, task = fronts.comparison, fronts.score, fronts.comparison.task
    volumes = {} if score is None else score.runs.set_index("folder")["value"].to_dict()
    points = {}
    for members in partition(fronts.members, lambda member: member[0])[: len(comparison.shown)]:
        ranked = sorted((r.folder for _, r in members), key=lambda folder: volumes.get(folder, 0))
        ranked.insert(0, ranked.pop((len(ranked) - 1) // 2))
        points[members[0][0]] = [fronts.values[folder] for folder in ranked]
    kind = "held-out front, from fresh episodes" if task.noisy else "front"
    caption = (
        f"Each variant's {kind}. Large marks are {'its median' if volumes else 'one'} run"
        f"{' by hypervolume' * bool(volumes)}, and small ones its other runs."
    )
    if len(fronts.objectives) > MOST_MEASURES:
        caption += f" The first {MOST_MEASURES} objectives are drawn."
    if len({variant for variant, _ in fronts.members}) > len(points):
        caption += f" The first {len(points)} variants are drawn."
    draw = partial(
        plots.fronts, points, _labels(fronts)[:MOST_MEASURES], palette=comparison.palette
    )
    return DeferredPlot(f"fronts{fronts.number}{comparison.suffix}", draw, caption)
