"""What the page's words mean."""

import contextlib
from collections.abc import Sequence

import pandas as pd

from stepstones.analysis.page import Item, Table
from stepstones.analysis.style import conf_values
from stepstones.analysis.tree.comparisons import Comparison
from stepstones.errors import UserError
from stepstones.runs.retest import stored_env


def items(comparisons: Sequence[Comparison]) -> list[Item]:
    """One table: the tasks, the methods that were run, and then the words of any search."""
    known, terms = conf_values("terms"), dict[str, str]()
    firsts = [own[0] for each in comparisons for own in each.variants.values()]
    for record in firsts:
        with contextlib.suppress(UserError):  # The section on behaviour says why it is not made.
            own = stored_env(record.run).terms()
            measures = {name.partition("[")[0] for name in record.task.measures}
            terms |= {record.summary["env"]: own["task"]} if "task" in own else {}
            terms |= {name: text for name, text in own.items() if name in measures}
    for kind in ("algorithm", "variant"):
        names = (record.summary[kind] for record in firsts)
        terms |= {name: known[kind][name] for name in names if name in known[kind]}
    terms |= known["always"]
    if any(record.summary["map_geometry"] for record in firsts):
        terms |= known["maps"]
    table = pd.DataFrame(terms.items(), columns=["word", "meaning"])
    return (
        [Table("terms", table, "What the words on this page mean.", folded=True)] if firsts else []
    )
