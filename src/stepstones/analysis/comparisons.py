"""Groups runs by the settings that differ.

Runs in one environment form a comparison. Within it, runs that differ only in their seed form a
group, which the report calls a variant whichever settings set it apart.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from stepstones.analysis.records import Problem, Record
from stepstones.analysis.style import VARIANT_COLOURS, colours
from stepstones.config.run_settings import NOT_IDENTITY
from stepstones.contracts import View
from stepstones.contracts.registrar import REGISTERED_ID
from stepstones.contracts.task import Task
from stepstones.errors import UserError
from stepstones.runs.retest import stored_env

MOST_PANELS = 12  # Variants that get a panel or an animation of their own.

_BUDGET = ("generations", "ticks")
_INCIDENTAL = {*NOT_IDENTITY, "seed", "init_from"}

Thing = TypeVar("Thing")
Settings = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The runs of one environment."""

    name: str
    suffix: str  # For file names; empty if the tree has one environment.
    variants: dict[str, list[Record]]  # Each in the order of its seeds.
    palette: dict[str, str]

    @property
    def first(self) -> Record:
        return next(iter(self.variants.values()))[0]

    @property
    def task(self) -> Task:
        return self.first.task

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run. `solved_at` is infinite for one that never solved the task."""
        figures = ("seed", "generations", "evaluations", "holdout_objective", "best_objective")
        return pd.DataFrame(
            {"variant": variant, "folder": record.folder}
            | {key: record.summary[key] for key in (*figures, "seconds")}
            | {"solved_at": float(record.summary["solved_at"] or np.inf)}
            for variant, records in self.variants.items()
            for record in records
        )

    @property
    def solvable(self) -> bool:
        return self.task.solvable or bool(np.isfinite(self.runs["solved_at"]).any())

    @cached_property
    def view(self) -> View | None:
        """The environment's plan from above, if it has one and its settings are safe to use."""
        try:
            return stored_env(self.first.run).view()
        except UserError:
            return None

    @cached_property
    def shown(self) -> dict[str, list[Record]]:
        """The `MOST_PANELS` variants with the best median held-out scores, in the usual order."""
        best = self.runs.groupby("variant")["holdout_objective"].median().nlargest(MOST_PANELS)
        return {name: records for name, records in self.variants.items() if name in best.index}

    @cached_property
    def best(self) -> dict[str, Record]:
        """Of each variant that is `shown`, the run with the best held-out score."""
        return {
            name: max(records, key=lambda record: record.summary["holdout_objective"])
            for name, records in self.shown.items()
        }


def comparisons(records: Sequence[Record]) -> tuple[list[Comparison], list[Problem]]:
    """One per environment, and the runs that were left out because they repeat another."""
    repeats: list[Problem] = []
    by_env = partition(records, lambda record: frozenset(_environment(record).items()))
    described = [_environment(members[0], with_paths=True) for members in by_env]
    for own, members in zip(described, by_env, strict=True):
        label = [own.pop(f"env.{key}", "") for key in members[0].env_type.label_settings]
        own["env.name"] = " ".join(
            dict.fromkeys(text.removeprefix(REGISTERED_ID) for text in label if text)
        )
    names = labels(described, ["env.name"])
    variants = [_variants(members, repeats) for members in by_env]
    palette = colours([name for groups in variants for name in groups])
    parts = zip(names, suffixes(names), variants, strict=True)
    return [Comparison(*part, palette) for part in parts], repeats


def partition(things: Iterable[Thing], key: Callable[[Thing], Hashable]) -> list[list[Thing]]:
    """Lists of things with equal keys, in the order in which they first appear."""
    parts = defaultdict(list)
    for thing in things:
        parts[key(thing)].append(thing)
    return list(parts.values())


def labels(settings: Sequence[Settings], names: Sequence[str]) -> list[str]:
    """A different label for each: the values of `names`, and the settings needed beside them."""
    parts = [[" ".join(own[key] for key in names if key in own)] for own in settings]
    keys = dict.fromkeys(key for own in settings for key in own)
    families = partition(range(len(settings)), lambda index: parts[index][0])
    for family in families:
        for key in keys:
            values = {index: settings[index].get(key, "null") for index in family}
            told_apart = {tuple(parts[index]) for index in family}
            if len({(*parts[index], values[index]) for index in family}) > len(told_apart):
                short = key.rpartition(".")[2]
                clear = sum(other.rpartition(".")[2] == short for other in keys) == 1
                for index, value in values.items():
                    parts[index].append(f"{short if clear else key}={_clipped(value)}")
    return _numbered([", ".join(own) for own in parts], " #")


def suffixes(names: Sequence[str]) -> list[str]:
    """A different ending for each name's files, or none if there is only one name."""
    slugs = ["_" + re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:50] for name in names]
    return _numbered(slugs, "-") if len(names) > 1 else [""] * len(names)


def _paths(record: Record) -> set[str]:
    """The settings that only say where a file was; its content is in another."""
    return {f"env.{name}" for name in record.env_type.file_settings}


def _environment(record: Record, *, with_paths: bool = False) -> dict[str, str]:
    """The settings that make scores comparable if they are equal."""
    sensing = (*record.env_type.measure_settings, *record.env_type.sensing_settings)
    paths = set() if with_paths else _paths(record)
    return {
        key: value
        for key, value in record.settings.items()
        if key.startswith("env.") and key.split(".")[1] not in sensing and key not in paths
    }


def _variants(records: Sequence[Record], repeats: list[Problem]) -> dict[str, list[Record]]:
    def identity(record: Record, *also: str) -> dict[str, str]:
        ignored = (_INCIDENTAL | _paths(record)) - {*also}
        return {key: value for key, value in record.settings.items() if key not in ignored}

    def budget(record: Record) -> dict[str, str]:
        return {key: record.settings.get(key, "null") for key in _BUDGET}

    groups, settings = [], []
    for members in partition(records, lambda record: frozenset(identity(record).items())):
        # A seed that occurs twice is one search stopped at two points, not two samples.
        split = len({record.summary["seed"] for record in members}) < len(members)
        for part in partition(members, lambda r: tuple(budget(r).values())) if split else [members]:
            by_seed = partition(part, lambda record: record.summary["seed"])
            groups.append(sorted((same[0] for same in by_seed), key=lambda r: r.summary["seed"]))
            settings.append(identity(part[0], "init_from") | budget(part[0]))
            repeats += [
                Problem(other.folder, "duplicate", f"it has the settings and seed of {kept.folder}")
                for kept, *others in by_seed
                for other in others
            ]

    differ = [k for k in ("algorithm.name", "variant.name") if len({s[k] for s in settings}) > 1]
    named = zip(labels(settings, differ or ["variant.name"]), groups, strict=True)
    return dict(sorted(named, key=lambda entry: _order(entry[0], entry[1][0])))


def _order(label: str, record: Record) -> tuple[str, int, list[str | float]]:
    """The built-in variants in their usual order, and numbers in a label by their value."""
    variant = record.settings["variant.name"]
    pieces = re.split(r"([0-9]+(?:\.[0-9]+)?)", label)
    natural = [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
    return record.settings["algorithm.name"], [*VARIANT_COLOURS, variant].index(variant), natural


def _clipped(value: str) -> str:
    value = " ".join(value.split())
    return value if len(value) <= 32 else f"...{value[-29:]}"


def _numbered(names: Sequence[str], separator: str) -> list[str]:
    return [
        f"{name}{separator}{names[:index].count(name) + 1}" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]
