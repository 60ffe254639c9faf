"""Collects the explanations of a report's terms from the environments and parts that were run."""

import contextlib
from collections.abc import Sequence

import pandas as pd

from stepstones.analysis.page import Item, Table
from stepstones.analysis.style import conf_values
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.records import Record
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.errors import UserError
from stepstones.registry import registry
from stepstones.runs.retest import stored_env

_KNOWN: dict[str, dict[str, str]] = conf_values("terms")


def items(comparisons: Sequence[EnvRuns]) -> list[Item]:
    """Return a glossary table of the tasks, the methods that were run, and the general terms."""
    terms: dict[str, str] = {}
    firsts = [records[0] for each in comparisons for records in each.variants.values()]
    for record in firsts:
        task = of_environment(record).get("task")
        terms |= ({record.summary["env"]: task} if task else {}) | of_measures(record)
    for kind in ("algorithm", "variant"):
        names = (record.summary[kind] for record in firsts)
        terms |= {name: _KNOWN[kind][name] for name in names if name in _KNOWN[kind]}
    terms |= _KNOWN["always"]
    if any(record.summary["map_geometry"] for record in firsts):
        terms |= _KNOWN["maps"]
    table = pd.DataFrame(terms.items(), columns=["word", "meaning"])
    caption = "What the variants' names and the other words on this page mean."
    return [Table("terms", table, caption, folded=True)] if firsts else []


def of_environment(record: Record) -> dict[str, str]:
    """Return the `terms` of a run's environment, or `{}` if that is missing or needs trust."""
    with contextlib.suppress(UserError):  # The section "Behaviour" reports this error.
        return dict(stored_env(record.run).terms())
    return {}


def of_measures(record: Record) -> dict[str, str]:
    """Return a sentence for each of a run's measures that its environment describes."""
    measures = {name.partition("[")[0] for name in record.task.measures}
    return {name: text for name, text in of_environment(record).items() if name in measures}


def descriptions(comparison: EnvRuns) -> dict[str, str]:
    """Return the known explanations of logged columns and of the names in network diagrams."""
    return (
        _KNOWN["columns"]
        | _KNOWN["diagrams"]
        | of_parts(comparison, "report_terms", "report_curves")
    )


def of_parts(comparison: EnvRuns, *attributes: str) -> dict[str, str]:
    """Merge the dicts in these class attributes of the runs' parts and of their base classes."""
    found: dict[str, str] = {}
    keys = {"algorithm": "algorithm.name"} | {k: f"variant.{k}.name" for k in VARIANT_PARTS}
    for first, *_ in comparison.variants.values():
        for kind, key in keys.items():
            with contextlib.suppress(UserError):  # A plugin may be absent.
                for base in reversed(registry().find(kind, first.settings.get(key)).load().__mro__):
                    for attribute in attributes:
                        found |= vars(base).get(attribute, {})
    return found
