"""Reports any score with one value per run: its table, its tests, and plots against settings."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from stepstones.analysis import plots, statistics
from stepstones.analysis.page import Caution, DeferredPlot, Item, Table
from stepstones.analysis.report import significance
from stepstones.analysis.style import Palette
from stepstones.analysis.tables import HIGH, LOW
from stepstones.analysis.tree.comparisons import EnvRuns, Settings, partition, suffixes

BOXES = "Each box shows the median, the quartiles and the range. Each dot is a run."
_NAMES = ("env.name", "algorithm.name", "variant.name")


@dataclass(frozen=True, eq=False)
class Score:
    """A quantity with one value for each run of a comparison.

    Attributes:
        name: The name used in its files' names.
        label: The name shown on the page.
        runs: A row per run that has a value, with `variant`, `seed`, `folder` and `value`.
        meaning: A sentence that defines the score, or "" if its label is enough.
    """

    name: str
    label: str
    runs: pd.DataFrame
    meaning: str = ""

    @classmethod
    def of(
        cls,
        comparison: EnvRuns,
        values: Mapping[str, float],
        name: str,
        label: str,
        meaning: str = "",
    ) -> "Score":
        """Build a score from each run's value by its folder. A run without a value is left out."""
        runs = comparison.runs[["variant", "seed", "folder"]]
        runs = runs.assign(value=runs["folder"].map(values).astype(float)).dropna(subset="value")
        return cls(name, label, runs, meaning)


def medians(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return each variant's `runs` and `median`, and its interval if it has enough runs."""
    table = statistics.medians(runs, column).rename(columns={"low": LOW, "high": HIGH})
    table.loc[table["runs"] < statistics.FEWEST_FOR_AN_INTERVAL, [LOW, HIGH]] = np.nan
    return table


def items(comparison: EnvRuns, score: Score, tested_as: str, *figures: Item) -> list[Item]:
    """Return the items on one score: the tests' verdict, a table, `figures`, a box plot and tests.

    The table of tests is named `tests_{tested_as}`.
    """
    runs, name = score.runs, f"{score.name}{comparison.suffix}"
    found: list[Item] = [
        Table(
            name,
            medians(runs, "value"),
            f"Medians over runs of the {score.label}, with a 95 % interval if there are six runs "
            f"or more. {score.meaning}".strip(),
        ),
        *figures,
        DeferredPlot(
            name,
            partial(plots.box_plot, runs, "value", label=score.label, palette=comparison.palette),
            f"The {score.label}. {BOXES}",
        ),
        Table(f"runs_{name}", runs, f"The {score.label} of each run.", folded=True),
    ]
    tests = significance.rank_tests(comparison, runs, "value", intervals=True)
    found.append(
        Table(
            f"tests_{tested_as}{comparison.suffix}",
            tests.rename(columns=significance.HEADERS),
            f"Two-sided Mann-Whitney tests of the {score.label}. {significance.COLUMNS}",
            folded=True,
        )
    )
    if tests.empty:
        return found[:-1]
    conclusion = (
        f"By {score.label}, {significance.level(comparison, runs)}: {significance.verdict(tests)}."
    )
    return [conclusion, *map(Caution, significance.too_few_seeds(comparison, runs)), *found]


def against_settings(comparison: EnvRuns, scores: Sequence[Score]) -> list[Item]:
    """Return a plot of each score against each numeric setting that differs between variants."""
    groups = [(comparison.variant_settings[label], label, scores) for label in comparison.variants]
    return _against_numbers(groups, comparison.suffix)


def against_environments(scores: Mapping[EnvRuns, Sequence[Score]]) -> list[Item]:
    """Return a plot of each score against each numeric setting in which environments differ."""
    families = partition(scores, lambda comparison: comparison.env_settings["env.name"])
    endings = suffixes([family[0].env_settings["env.name"] for family in families])
    return [
        plot
        for family, ending in zip(families, endings, strict=True)
        for plot in _against_numbers(
            [
                ({"variant.name": label, **comparison.env_settings}, label, scores[comparison])
                for comparison in family
                for label in comparison.variants
            ],
            ending,
            family[0].palette,
        )
    ]


def _against_numbers(
    groups: Sequence[tuple[Settings, str, Sequence[Score]]],
    suffix: str,
    palette: Palette | None = None,
) -> list[Item]:
    """Return a plot of each score against each setting that has several numeric values.

    Each of `groups` is a variant's distinguishing settings, its label, and the scores to plot.
    """
    found: list[Item] = []
    keys = dict.fromkeys(key for settings, _, _ in groups for key in settings)
    for key in (key for key in keys if key not in _NAMES and not key.endswith("seed")):
        swept = [group for group in groups if _is_number(group[0].get(key, ""))]
        series = _series_names([settings for settings, _, _ in swept], key)
        points = [
            (
                score,
                score.runs[score.runs["variant"] == label][["value"]].assign(
                    series=name, number=float(settings[key])
                ),
            )
            for (settings, label, scores), name in zip(swept, series, strict=True)
            for score in scores
        ]
        for same in partition(points, lambda point: point[0].name):
            score, table = same[0][0], pd.concat(rows for _, rows in same)
            if table["number"].nunique() > 1:
                setting = re.sub(r"\W+", "_", key)[-50:]
                found.append(
                    DeferredPlot(
                        f"against_{setting}_{score.name}{suffix}",
                        partial(
                            plots.against_a_number,
                            table,
                            setting=key,
                            label=score.label,
                            palette=palette,
                        ),
                        f"The {score.label} against {key}. Lines join the medians, and each small "
                        "dot is a run. A bar is a median's 95 % interval, which needs six runs.",
                    )
                )
    return found


def _series_names(groups: Sequence[Settings], swept: str) -> list[str]:
    """Name each group by its settings other than `swept`. Groups with one name form one line."""
    keys = [key for key in dict.fromkeys(key for group in groups for key in group) if key != swept]
    keys = [key for key in keys if len({group.get(key) for group in groups}) > 1] or keys[:1]
    return [
        ", ".join(
            group[key] if key in _NAMES else f"{key.rpartition('.')[2]}={group[key]}"
            for key in keys
            if key in group
        )
        for group in groups
    ]


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
