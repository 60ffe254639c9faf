"""Groups runs by their settings, and labels the groups for result tables and reports.

The runs of one environment form a *comparison*. Within it, runs that differ only in their seed form
a group. A group is called a *variant*, whichever settings distinguish it from the others.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from stepstones.analysis.style import VARIANT_COLOURS, colours, natural_order
from stepstones.analysis.tree.records import Problem, Record
from stepstones.config.run_settings import NOT_IDENTITY
from stepstones.contracts import View
from stepstones.contracts.registrar import REGISTERED_ID
from stepstones.contracts.task import Task
from stepstones.errors import UserError, unknown
from stepstones.runs.retest import stored_env

MOST_PANELS = 12  # At most so many variants get a panel or an animation.

_BUDGET = ("generations", "ticks", "evaluations")
_INCIDENTAL = {*NOT_IDENTITY, "seed", "init_from"}

Thing = TypeVar("Thing")
Settings = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class EnvRuns:
    """A comparison: the runs of one environment, grouped by variant.

    Attributes:
        name: The environment's name, with any settings that distinguish it from the tree's others.
        suffix: The suffix in the names of its files. It is empty if the tree has one environment.
        variants: Each variant's runs by its label, in the order of their seeds.
        palette: Each label's colour.
        env_settings: The settings that appear in `name`.
        variant_settings: For each label, the settings that appear in it.
        baseline: The label of the variant that the others are tested against, if there is one.
    """

    name: str
    suffix: str
    variants: dict[str, list[Record]]
    palette: dict[str, str]
    env_settings: Settings
    variant_settings: dict[str, Settings]
    baseline: str | None = None

    @property
    def members(self) -> list[tuple[str, Record]]:
        """Every run, with its variant's label."""
        return [(label, record) for label, records in self.variants.items() for record in records]

    @property
    def first(self) -> Record:
        """The first run, from which to read anything that all the runs share."""
        return next(iter(self.variants.values()))[0]

    @property
    def task(self) -> Task:
        """The first run's task."""
        return self.first.task

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run. `solved_at` is infinite for one that never solved the task."""
        figures = ("seed", "generations", "evaluations", "holdout_objective", "best_objective")
        return pd.DataFrame(
            {"variant": variant, "folder": record.folder}
            | {key: record.summary[key] for key in (*figures, "seconds")}
            | {"solved_at": float(record.summary["solved_at"] or np.inf)}
            for variant, record in self.members
        )

    @property
    def solvable(self) -> bool:
        """Whether the task declares that it can be solved, or some run has solved it."""
        return self.task.solvable or bool(np.isfinite(self.runs["solved_at"]).any())

    @cached_property
    def view(self) -> View | None:
        """The environment's plan from above, or None if it has none, is missing or needs trust."""
        try:
            return stored_env(self.first.run).view()
        except UserError:
            return None

    @cached_property
    def shown(self) -> dict[str, list[Record]]:
        """The runs of the `MOST_PANELS` variants with the best median held-out scores."""
        best = self.runs.groupby("variant")["holdout_objective"].median().nlargest(MOST_PANELS)
        return {name: records for name, records in self.variants.items() if name in best.index}

    @cached_property
    def best(self) -> dict[str, Record]:
        """For each variant in `shown`, its run with the best held-out score."""
        return {
            name: max(records, key=lambda record: record.summary["holdout_objective"])
            for name, records in self.shown.items()
        }


def comparisons(records: Sequence[Record]) -> tuple[list[EnvRuns], list[Problem]]:
    """Return a comparison per environment, and a problem for each run that duplicates another."""
    repeats: list[Problem] = []
    by_env = partition(records, lambda record: frozenset(_environment(record).items()))
    described = [_environment(members[0], with_paths=True) for members in by_env]
    for settings, members in zip(described, by_env, strict=True):
        words = [settings.pop(f"env.{key}", "") for key in members[0].env_type.label_settings]
        settings["env.name"] = " ".join(
            dict.fromkeys(word.removeprefix(REGISTERED_ID) for word in words if word)
        )
    envs = _labelled(described, ["env.name"])
    variants = [_variants(members, repeats) for members in by_env]
    palette = colours([label for groups, _ in variants for label in groups])
    parts = zip(envs.items(), suffixes(list(envs)), variants, strict=True)
    return [
        EnvRuns(name, suffix, groups, palette, env_settings, variant_settings)
        for (name, env_settings), suffix, (groups, variant_settings) in parts
    ], repeats


def relabelled(
    comparisons: Sequence[EnvRuns], labels: Mapping[str, str], baseline: str | None
) -> list[EnvRuns]:
    """Return the comparisons with the user's labels and baseline. Colours and order do not change.

    Args:
        comparisons: The result of the function `comparisons`.
        labels: New names for variants or environments, keyed by their current names.
        baseline: A variant's new or current label, or None.

    Raises:
        ValueError: if a name is unknown, or if two variants or environments would share one.
    """
    if not isinstance(labels, Mapping):
        raise UserError(f'labels must be a dict such as {{"ns": "novelty"}}, not {labels!r}')
    if not comparisons:
        return []
    variants = list(dict.fromkeys(label for each in comparisons for label in each.variants))
    envs = [each.name for each in comparisons]
    for old, new in labels.items():
        if old not in (*variants, *envs):
            raise UserError(_unknown_label("label", old, [*variants, *envs]))
        if not isinstance(new, str) or not new.strip():
            raise UserError(f"the label for {old!r} must be some text, not {new!r}")

    def renamed(things: Mapping[str, Thing]) -> dict[str, Thing]:
        for same in partition(things, lambda name: labels.get(name, name)):
            if len(same) > 1:
                raise UserError(
                    f"labels gives {same[0]!r} and {same[1]!r} one name; each needs its own"
                )
        return {labels.get(name, name): thing for name, thing in things.items()}

    new_variants = [labels.get(label, label) for label in variants]
    if baseline is not None and baseline not in new_variants:
        if baseline not in variants:
            raise UserError(_unknown_label("baseline", baseline, new_variants))
        baseline = labels.get(baseline, baseline)
    palette = {labels.get(label, label): colour for label, colour in comparisons[0].palette.items()}
    return [
        replace(
            each,
            name=name,
            variants=(groups := renamed(each.variants)),
            palette=palette,
            variant_settings=renamed(each.variant_settings),
            baseline=baseline if baseline in groups else None,
        )
        for name, each in renamed(dict(zip(envs, comparisons, strict=True))).items()
    ]


def variant_labels(usable: Sequence[Record], others: Sequence[Record]) -> dict[str, str]:
    """Return the label of each run's variant, by the run's folder.

    Args:
        usable: The runs that a report would compare. They get the same labels as in the report.
        others: The runs that a report would leave out. Each gets the label of the usable runs with
            the same settings. If there are none, it gets a label that no other variant has.
    """

    def keys(record: Record) -> tuple[Hashable, Hashable]:
        identity = frozenset(_identity(record).items())
        return (identity, tuple(_budget(record).values())), identity

    known: dict[Hashable, str] = {}
    for records in [[*usable, *others]] * bool(others) + [list(usable)]:
        members = (member for each in comparisons(records)[0] for member in each.members)
        known |= {key: label for label, record in members for key in keys(record)}
    return {
        record.folder: next(known[key] for key in keys(record) if key in known)
        for record in (*usable, *others)
    }


def partition(things: Iterable[Thing], key: Callable[[Thing], Hashable]) -> list[list[Thing]]:
    """Split things into lists that have equal keys, in the order in which the keys first appear."""
    parts = defaultdict(list)
    for thing in things:
        parts[key(thing)].append(thing)
    return list(parts.values())


def suffixes(names: Sequence[str]) -> list[str]:
    """Return a unique file name suffix for each name. If there is one name, its suffix is empty."""
    slugs = ["_" + re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:50] for name in names]
    return _numbered(slugs, "-") if len(names) > 1 else [""] * len(names)


def _unknown_label(what: str, given: object, labels: Sequence[str]) -> str:
    """Return the message for an unknown label. It quotes the known ones, which may hold commas."""
    return unknown(what, given, map(repr, labels))


def _labelled(groups: Sequence[Settings], name_keys: Sequence[str]) -> dict[str, Settings]:
    """Give each group a unique label, and return the settings that appear in each label.

    A label has the values of `name_keys`, and then only those settings that help to distinguish it.
    """
    used = [{key: group[key] for key in name_keys if key in group} for group in groups]
    parts = [[" ".join(names.values())] for names in used]
    keys = dict.fromkeys(key for group in groups for key in group)
    for family in partition(range(len(groups)), lambda index: parts[index][0]):
        for key in keys:
            values = {index: groups[index].get(key, "null") for index in family}
            told_apart = {tuple(used[index].values()) for index in family}
            if len({(*used[index].values(), values[index]) for index in family}) > len(told_apart):
                short = key.rpartition(".")[2]
                is_clear = sum(other.rpartition(".")[2] == short for other in keys) == 1
                for index, value in values.items():
                    parts[index].append(f"{short if is_clear else key}={_clipped(value)}")
                    used[index][key] = value
    return dict(zip(_numbered([", ".join(words) for words in parts], " #"), used, strict=True))


def _paths(record: Record) -> set[str]:
    """Return the settings that hold only a file's path. Other settings hold the content."""
    return {f"env.{name}" for name in record.env_type.file_settings}


def _environment(record: Record, *, with_paths: bool = False) -> dict[str, str]:
    """Return the settings that must be equal for two runs' scores to be comparable."""
    sensing = (*record.env_type.measure_settings, *record.env_type.sensing_settings)
    paths = set() if with_paths else _paths(record)
    return {
        key: value
        for key, value in record.settings.items()
        if key.startswith("env.") and key.split(".")[1] not in sensing and key not in paths
    }


def _identity(record: Record, *also: str) -> dict[str, str]:
    """Return the settings that define a run's variant, and any ignored ones that `also` names."""
    ignored = (_INCIDENTAL | _paths(record)) - {*also}
    return {key: value for key, value in record.settings.items() if key not in ignored}


def _budget(record: Record) -> dict[str, str]:
    """Return the settings that limit the length of a run."""
    return {key: record.settings.get(key, "null") for key in _BUDGET}


def _variants(
    records: Sequence[Record], repeats: list[Problem]
) -> tuple[dict[str, list[Record]], dict[str, Settings]]:
    """Group one environment's runs into variants, and append any duplicate run to `repeats`.

    Returns:
        Each label's runs, and the settings that appear in each label.
    """
    groups, settings = [], []
    for members in partition(records, lambda record: frozenset(_identity(record).items())):
        # A seed that occurs twice is one search stopped at two points, not two samples.
        has_repeats = len({record.seed for record in members}) < len(members)
        by_budget = partition(members, lambda record: tuple(_budget(record).values()))
        for part in by_budget if has_repeats else [members]:
            by_seed = partition(part, lambda record: record.seed)
            groups.append(sorted((same[0] for same in by_seed), key=lambda record: record.seed))
            settings.append(_identity(part[0], "init_from") | _budget(part[0]))
            repeats += [
                Problem(other.folder, "duplicate", f"it has the settings and seed of {kept.folder}")
                for kept, *others in by_seed
                for other in others
            ]

    differ = [k for k in ("algorithm.name", "variant.name") if len({s[k] for s in settings}) > 1]
    labels = _labelled(settings, differ or ["variant.name"])
    named = sorted(zip(labels, groups, strict=True), key=lambda pair: _order(pair[0], pair[1][0]))
    return dict(named), labels


def _order(label: str, record: Record) -> tuple[str, int, list[str | float]]:
    """Return a sort key: the algorithm, then the order of the built-in variants, then the label."""
    variant = record.settings["variant.name"]
    place = [*VARIANT_COLOURS, variant].index(variant)
    return record.settings["algorithm.name"], place, natural_order(label)


def _clipped(value: str) -> str:
    """Return a setting's value on one line, cut to its last characters if it is long."""
    value = " ".join(value.split())
    return value if len(value) <= 32 else f"...{value[-29:]}"


def _numbered(names: Sequence[str], separator: str) -> list[str]:
    """Return the names, with a number appended to each that occurs more than once."""
    return [
        f"{name}{separator}{names[:index].count(name) + 1}" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]
