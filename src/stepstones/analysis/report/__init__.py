"""From a tree of runs to a page with a paper's results section.

Each module of this package turns a comparison of runs into the items of one part of the page.
"""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from stepstones.analysis.page import Caution, Heading, Item, Section, write_page
from stepstones.analysis.report import (
    ancestors,
    answer,
    behaviour,
    fronts,
    maps,
    progress,
    provenance,
    scores,
    significance,
    terms,
)
from stepstones.analysis.report import metrics as user_metrics
from stepstones.analysis.tree.absent import absent_runs
from stepstones.analysis.tree.comparisons import EnvRuns, comparisons, relabelled, suffixes
from stepstones.analysis.tree.records import read_records, without_folder
from stepstones.runs import files

__all__ = ["Tree", "run_sections", "write_report"]

_MOST_LEADING = 2  # Environments whose main figures are shown with the results.


class Tree:
    """The runs under a folder, sorted for a report.

    Args:
        root: Any tree of run folders.
        metrics: Further scores by name. Each is a function from a `Run` to one number, or the name
            of a logged column, whose last value is taken.
        labels: New names for variants or environments, under those that the page would give them.
        baseline: A variant's label. The others are then tested against it, and not in all pairs.

    Attributes:
        comparisons: The runs that can be used, grouped by environment.
        problems: Those that cannot, each with its `folder`, `problem` and `detail`.

    Raises:
        ValueError: if there is no run, finished or not, or if an argument names none of theirs.

    Example:
        ```python
        tree = Tree("runs", labels={"ns": "novelty"}, baseline="os")
        write_page(Path("page"), "My study", tree.sections()[:2])
        ```
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        metrics: user_metrics.Metrics | None = None,
        labels: Mapping[str, str] | None = None,
        baseline: str | None = None,
    ) -> None:
        self.root = Path(root).expanduser()
        records, problems = read_records(self.root)
        found, repeats = comparisons(records)
        self.comparisons = relabelled(found, {} if labels is None else labels, baseline)
        self.problems = sorted([*problems, *repeats, *absent_runs(self.comparisons, problems)])
        self._metrics = {} if metrics is None else metrics
        user_metrics.check(self._metrics, self.comparisons)

    @property
    def left_out(self) -> str:
        """A sentence that counts the runs with problems, and says what the first damage is."""
        counts = Counter(problem.problem for problem in self.problems)
        listed = ", ".join(f"{count} {problem}" for problem, count in sorted(counts.items()))
        damaged = [problem for problem in self.problems if problem.problem == "damaged"]
        first = "".join(f" In {run.folder}, {run.detail.rstrip('.')}." for run in damaged[:1])
        return f'Runs left out: {listed}. "What was run" lists them.{first}'

    def sections(self, *, trust: bool = False) -> list[Section]:
        """Return the report's parts: the results, and then folded ones with the rest.

        Args:
            trust: Whether to play a stored environment that imports a module or takes `kwargs`.
        """
        return self._sections(f"the folder “{self.root.resolve().name}”, which has the runs", trust)

    def write(self, *, trust: bool = False) -> Path:
        """Write `root/report/index.html`, and return its path. `trust` is as for `sections`."""
        name = self.root.resolve().name
        place = f"the folder “{name}”, one level above this page (from report/, do cd .. first)"
        return write_page(
            files.inside(self.root, "report"), f"Results of {name}", self._sections(place, trust)
        )

    def _sections(self, place: str, trust: bool) -> list[Section]:
        """Return the sections. `place` says where a command on a run is to be given."""
        viewed = [each for each in self.comparisons if each.view is not None]
        view_suffixes = dict(zip(viewed, suffixes([each.name for each in viewed]), strict=True))
        leads = len(self.comparisons) <= _MOST_LEADING
        findings = {
            each: _Findings(each, self._metrics, view_suffixes.get(each), leads=leads, trust=trust)
            for each in self.comparisons
        }
        results = [
            *self._cautions(),
            *scores.against_environments({c: found.scores for c, found in findings.items()}),
            *self._each(lambda each: findings[each].results()),
            *terms.items(self.comparisons),
        ]
        sections = [
            Section("Results", results),
            Section("Tests", self._each(significance.items), "Which differences are significant."),
            Section(
                "Progress",
                self._each(lambda each: findings[each].progress()),
                "How the searches went, and all that they logged.",
            ),
            Section(
                "Maps",
                self._each(lambda each: maps.items(each, place)),
                "The best genome of each kind of behaviour, and how to replay it.",
            ),
            Section(
                "Behaviour",
                self._each(lambda each: behaviour.items(each, trust=trust)),
                "The champions at play, and their networks.",
            ),
            Section("Ancestors", self._each(ancestors.items), "Whom the champions descend from."),
            Section(
                "What was run",
                provenance.tree_items(self.comparisons, self.problems)
                + self._each(provenance.items),
                "Commands, versions, settings, and a row per run.",
            ),
        ]
        return [section for section in sections if section.items]

    def _cautions(self) -> list[Item]:
        """Return what the reader must know before any result."""
        doubts = (d for each in self.comparisons for _, r in each.members for d in r.run.doubts)
        return [
            *([Caution(self.left_out)] if self.problems else []),
            *(Caution(without_folder(doubt, self.root)) for doubt in doubts),
            *(
                Caution(f"{each.name} has no variant {baseline}, so all its pairs are tested.")
                for baseline in {each.baseline for each in self.comparisons} - {None}
                for each in self.comparisons
                if each.baseline is None
            ),
            *([] if self.comparisons else ["No run here has finished with its files whole."]),
        ]

    def _each(self, items_of: Callable[[EnvRuns], list[Item]]) -> list[Item]:
        """Return each comparison's items, under its name if there are several."""
        found: list[Item] = []
        for comparison in self.comparisons:
            items = items_of(comparison)
            found += [Heading(comparison.name), *items] if items and comparison.suffix else items
        return found


class _Findings:
    """What the page says of one comparison in its first section, and what it puts off until later.

    Args:
        comparison: The runs.
        metrics: The user's, which are taken of each run at once.
        view_suffix: What ends the name of the picture on the environment's view, if it has one.
        leads: Whether the main figures go with the results, and not with the other curves.
        trust: As for `Tree.sections`.
    """

    def __init__(
        self,
        comparison: EnvRuns,
        metrics: user_metrics.Metrics,
        view_suffix: str | None,
        *,
        leads: bool,
        trust: bool,
    ) -> None:
        self._comparison, self._view_suffix = comparison, view_suffix
        self._leads, self._trust = leads, trust
        self._measured = user_metrics.measure(comparison, metrics)
        self._fronts = fronts.fronts_of(comparison)
        is_alone = not comparison.suffix
        self.scores = [
            *answer.standard_scores(comparison),
            *(metric.score for metric in self._measured),
            # A reference that we chose differs between environments, and so would the volumes.
            *(f.score for f in self._fronts if f.score and (f.given_reference or is_alone)),
        ]
        # If every run kept a front, the fronts are the answer, and the one objective comes second.
        self._fronts_lead = sum(len(f.members) for f in self._fronts) == len(comparison.runs)

    def results(self) -> list[Item]:
        """Return the items for the first section."""
        comparison, taken = self._comparison, {each.tested_as.lower() for each in self._measured}
        table = answer.items(comparison, trust=self._trust)
        of_fronts = [item for each in self._fronts for item in fronts.items(each, taken)]
        return [
            *(of_fronts + table if self._fronts_lead else table + of_fronts),
            *(self._main_figures() if self._leads and not self._fronts_lead else []),
            *(scores.against_settings(comparison, self.scores) if self._leads else []),
            *user_metrics.items(comparison, self._measured),
        ]

    def progress(self) -> list[Item]:
        """Return the items for the section on progress, with any figures that were put off."""
        return [
            *([] if self._leads and not self._fronts_lead else self._main_figures()),
            *([] if self._leads else scores.against_settings(self._comparison, self.scores)),
            *progress.items(self._comparison),
            *(item for each in self._fronts for item in fronts.curves(each)),
        ]

    def _main_figures(self) -> list[Item]:
        comparison, suffix = self._comparison, self._view_suffix
        return [
            *([] if suffix is None else behaviour.end_points(comparison, suffix, self._trust)),
            answer.boxes(comparison, held_out=True),
            progress.leading_figure(comparison),
        ]


def run_sections(root: Path, *, trust: bool = False) -> list[Section]:
    """Return the whole report on the runs under `root` as sections, for a page that says more.

    `trust` is as for `Tree.sections`.
    """
    return Tree(root).sections(trust=trust)


def write_report(root: str | os.PathLike[str], *, trust: bool = False) -> Path:
    """Write `root/report/index.html`, with its figures and tables, and return its path.

    `trust` is as for `Tree.sections`.
    """
    return Tree(root).write(trust=trust)
