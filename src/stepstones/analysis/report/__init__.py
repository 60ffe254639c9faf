"""From a tree of runs to a page with a paper's results section."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from stepstones.analysis.page import Caution, Heading, Item, Section, write_page
from stepstones.analysis.report import (
    ancestors,
    behaviour,
    maps,
    progress,
    provenance,
    scores,
    significance,
    terms,
)
from stepstones.analysis.tree.comparisons import Comparison, comparisons, suffixes
from stepstones.analysis.tree.records import read_records
from stepstones.runs import files

__all__ = ["Tree", "run_sections", "write_report"]


class Tree:
    """The runs under a folder, sorted for a report.

    Args:
        root: Any tree of run folders.

    Attributes:
        comparisons: The runs that can be used, grouped by environment.
        problems: Those that cannot, each with its `folder`, `problem` and `detail`.

    Raises:
        ValueError: if there is no run, finished or not.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser()
        records, problems = read_records(self.root)
        self.comparisons, repeats = comparisons(records)
        self.problems = sorted(problems + repeats)

    @property
    def left_out(self) -> str:
        """A sentence that counts the runs with problems, and says what the first damage is."""
        counts = Counter(problem.problem for problem in self.problems)
        listed = ", ".join(f"{count} {problem}" for problem, count in sorted(counts.items()))
        damaged = [problem for problem in self.problems if problem.problem == "damaged"]
        first = "".join(f" In {own.folder}, {own.detail.rstrip('.')}." for own in damaged[:1])
        return f'Runs left out: {listed}. "What was run" lists them.{first}'

    def sections(self, *, trust: bool = False) -> list[Section]:
        """The report's parts. `trust` lets a stored environment import code, to be played again."""
        viewed = [each for each in self.comparisons if each.view is not None]
        view_suffixes = dict(zip(viewed, suffixes([each.name for each in viewed]), strict=True))
        answer = self._each(lambda each: scores.items(each, trust=trust))
        answer += terms.items(self.comparisons)
        if not self.comparisons:
            answer.append("No run here has finished with its files whole.")
        records = (r for each in self.comparisons for own in each.variants.values() for r in own)
        doubts = [doubt for record in records for doubt in record.run.doubts]
        answer[:0] = [Caution(doubt.replace(str(self.root / "_")[:-1], "")) for doubt in doubts]
        sections = [
            Section("Results", [Caution(self.left_out), *answer] if self.problems else answer),
            Section("Tests", self._each(significance.items)),
            Section("Progress", self._each(progress.items)),
            Section("Maps", self._each(maps.items)),
            Section(
                "Behaviour",
                self._each(
                    lambda c: (
                        behaviour.items(c, view_suffixes.get(c), trust=trust) + ancestors.items(c)
                    )
                ),
            ),
            Section(
                "What was run",
                provenance.tree_items(self.comparisons, self.problems)
                + self._each(provenance.items),
            ),
        ]
        return [section for section in sections if section.items]

    def write(self, *, trust: bool = False) -> Path:
        """Write `root/report/index.html`, and return its path. `trust` is as for `sections`."""
        title = f"Results of {self.root.resolve().name}"
        return write_page(files.inside(self.root, "report"), title, self.sections(trust=trust))

    def _each(self, items_of: Callable[[Comparison], list[Item]]) -> list[Item]:
        items: list[Item] = []
        for comparison in self.comparisons:
            own = items_of(comparison)
            items += [Heading(comparison.name), *own] if own and comparison.suffix else own
        return items


def run_sections(root: Path, *, trust: bool = False) -> list[Section]:
    """The whole report on the runs under `root`, for a page that says more."""
    return Tree(root).sections(trust=trust)


def write_report(root: str | os.PathLike[str], *, trust: bool = False) -> Path:
    """Write `root/report/index.html`, with its figures and tables, and return its path."""
    return Tree(root).write(trust=trust)
