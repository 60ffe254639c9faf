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

_MARGIN = 0.1  # The default reference is worse than every front by this share of their range.


@dataclass(frozen=True)
class Fronts:
    """The runs of a comparison that have the same objectives and the same reference point.

    Attributes:
        comparison: The comparison that the runs belong to.
        members: The runs, each with its variant's label.
        number: A suffix for file names, such as ".2". It is empty if the comparison has only one
            such group.
    """

    comparison: EnvRuns
    members: list[tuple[str, Record]]
    number: str

    @property
    def objectives(self) -> list[str]:
        """The names of the objectives. One that is minimised starts with a minus."""
        return list(self.members[0][1].run.config["objectives"])

    @property
    def given_reference(self) -> list[float] | None:
        """The runs' `reference` setting, or None. Minimised objectives are not negated in it."""
        return self.members[0][1].run.config.get("reference")

    @cached_property
    def values(self) -> dict[str, Floats]:
        """Each run's (genomes, objectives) front by its folder, with no objective negated."""
        names = [name.removeprefix("-") for name in self.objectives]
        fronts = {record.folder: record.run.front for _, record in self.members}
        return {run: f[names].to_numpy(float) for run, f in fronts.items() if f is not None}

    @cached_property
    def score(self) -> scores.Score | None:
        """Each front's hypervolume, or None if there are too many objectives to compute it."""
        if len(self.objectives) > MAX_HYPERVOLUME_OBJECTIVES:
            return None
        signs = np.array([-1.0 if name.startswith("-") else 1.0 for name in self.objectives])
        if self.given_reference is None:
            points = np.concatenate(list(self.values.values())) * signs
            spans = np.ptp(points, axis=0)
            reference = (points.min(axis=0) - _MARGIN * np.where(spans > 0, spans, 1)) * signs
            origin = (
                "The runs were given no reference point, so this one was chosen to lie a tenth of "
                "the span beyond the worst of all their fronts. It depends on which runs are here."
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
            meaning = meaning.strip() + " The fronts were recomputed from fresh episodes."
        name = f"hypervolume{self.number}"
        return scores.Score.of(self.comparison, volumes, name, label, meaning.strip())


def fronts_of(comparison: EnvRuns) -> list[Fronts]:
    """Group the runs that have a front by their objectives and reference, ignoring their order."""

    def key(member: tuple[str, Record]) -> frozenset[tuple[str, float | None]]:
        objectives, reference = map(member[1].run.config.get, ("objectives", "reference"))
        return frozenset(itertools.zip_longest(objectives or (), reference or ()))

    parts = partition((each for each in comparison.members if each[1].run.front is not None), key)
    return [
        Fronts(comparison, members, f".{number}" if len(parts) > 1 else "")
        for number, members in enumerate(parts, 1)
    ]


def items(fronts: Fronts, taken: set[str]) -> list[Item]:
    """Return the plot of the fronts, and the tables and tests of their hypervolumes.

    `taken` holds the file names that the user's metrics have, which these must not reuse.
    """
    comparison, score = fronts.comparison, fronts.score
    about = (
        "A run's front holds the genomes that no other beats in every objective. The objectives "
        f"are: {'; '.join(_labels(fronts))}."
    )
    found: list[Item] = [about]
    if fronts.number:
        variants = "; ".join(dict.fromkeys(variant for variant, _ in fronts.members))
        text = "Fronts are compared only if their objectives and reference are the same."
        found.append(Caution(f"{text} The fronts below are from {variants}."))
    if score is None:
        return [*found, _picture(fronts)]
    if not score.runs["value"].all():
        count = (score.runs["value"] == 0).sum()
        text = (
            f"In {count} of {len(score.runs)} runs no genome beats the reference in every objective"
        )
        found.append(Caution(f"{text}, so their hypervolume is 0."))
    tested_as = f"front_{score.name}" if score.name in taken else score.name
    return found + scores.items(comparison, score, tested_as, _picture(fronts))


def curves(fronts: Fronts) -> list[Item]:
    """Return the curve of the hypervolume that the searches logged, if they had a reference."""
    comparison, log = fronts.comparison, progress.aligned_logs(fronts.members)
    if fronts.given_reference is None or "hypervolume" not in log:
        return []
    luck = ", which includes luck" if comparison.task.noisy else ""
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
    """Return the plot of the fronts, with each variant's median run by hypervolume in front."""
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
