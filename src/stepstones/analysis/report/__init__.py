"""Builds the report on a folder of runs: a page with their results, tests and figures.

Each module of this package makes the items of one part of the page from a *comparison*, which is
the runs of one environment, grouped by variant.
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

_MOST_ENVS_LEADING = 2  # With more environments, the main figures go under "Progress".


class Tree:
    """The runs under a folder, grouped by environment and variant, from which a report is made.

    Args:
        root: A folder with run folders at any depth below it.
        metrics: Further scores to report, by name. Each is a function from a `Run` to one number,
            or the name of a logged column, whose last value is used.
        labels: New names for variants or environments, keyed by the names that the page would use.
        baseline: The label of a variant to test the others against, instead of testing all pairs.

    Attributes:
        comparisons: The usable runs, with one entry per environment.
        problems: The runs that are left out, each with its `folder`, `problem` and `detail`.

    Raises:
        ValueError: if there are no runs at all, or if a label, the baseline or a logged column is
            not found among them.

    Example:
        ```python
        from stepstones.analysis.report import Tree

        stepstones.run(env="maze_medium", variant="ns", population=20, generations=2, output="runs")
        tree = Tree("runs", labels={"ns": "novelty"})
        print(tree.problems, [section.title for section in tree.sections()])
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
        """A message that counts the runs left out, and describes the first damaged one."""
        counts = Counter(problem.problem for problem in self.problems)
        listed = ", ".join(f"{count} {problem}" for problem, count in sorted(counts.items()))
        damaged = [problem for problem in self.problems if problem.problem == "damaged"]
        first = "".join(f" In {run.folder}, {run.detail.rstrip('.')}." for run in damaged[:1])
        return f'Runs left out: {listed}. "What was run" lists them.{first}'

    def sections(self, *, trust: bool = False) -> list[Section]:
        """Build the report's sections, for use in a page of your own.

        Args:
            trust: Whether to play a stored environment that imports a module or takes `kwargs`.
                That can run arbitrary code, so allow it only for runs from a source that you trust.

        Returns:
            The section with the results, and then the folded sections that have any content.
        """
        return self._sections(f"the folder “{self.root.resolve().name}”, which has the runs", trust)

    def write(self, *, trust: bool = False) -> Path:
        """Write the report to `root/report`, with its figures and tables.

        Args:
            trust: Whether to play environments that can run arbitrary code, as for `sections`.

        Returns:
            The path of `index.html`.
        """
        name = self.root.resolve().name
        place = f"the folder “{name}”, one level above this page (from report/, do cd .. first)"
        return write_page(
            files.inside(self.root, "report"), f"Results of {name}", self._sections(place, trust)
        )

    def _sections(self, place: str, trust: bool) -> list[Section]:
        """Return the sections. `place` describes the folder in which the page's commands work."""
        viewed = [each for each in self.comparisons if each.view is not None]
        view_suffixes = dict(zip(viewed, suffixes([each.name for each in viewed]), strict=True))
        leads = len(self.comparisons) <= _MOST_ENVS_LEADING
        findings = {
            each: _Findings(each, self._metrics, view_suffixes.get(each), leads=leads, trust=trust)
            for each in self.comparisons
        }
        results = [
            *self._cautions(),
            *scores.against_environments({c: found.scores for c, found in findings.items()}),
            *self._per_comparison(lambda each: findings[each].results()),
            *terms.items(self.comparisons),
        ]
        sections = [
            Section("Results", results),
            Section(
                "Tests",
                self._per_comparison(significance.items),
                "Which differences are significant.",
            ),
            Section(
                "Progress",
                self._per_comparison(lambda each: findings[each].progress()),
                "How the searches progressed, with a curve for each logged value.",
            ),
            Section(
                "Maps",
                self._per_comparison(lambda each: maps.items(each, place)),
                "The best genome of each kind of behaviour, and how to replay it.",
            ),
            Section(
                "Behaviour",
                self._per_comparison(lambda each: behaviour.items(each, trust=trust)),
                "Animations of the champions, and their networks.",
            ),
            Section(
                "Ancestors",
                self._per_comparison(ancestors.items),
                "The genomes from which the champions descend.",
            ),
            Section(
                "What was run",
                provenance.tree_items(self.comparisons, self.problems)
                + self._per_comparison(provenance.items),
                "Commands, versions, settings, and a row per run.",
            ),
        ]
        return [section for section in sections if section.items]

    def _cautions(self) -> list[Item]:
        """Return the warnings that go at the top of the page, before any result."""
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
            *([] if self.comparisons else ["No run here is both finished and undamaged."]),
        ]

    def _per_comparison(self, items_of: Callable[[EnvRuns], list[Item]]) -> list[Item]:
        """Return each comparison's items, under a heading if there are several comparisons."""
        found: list[Item] = []
        for comparison in self.comparisons:
            items = items_of(comparison)
            found += [Heading(comparison.name), *items] if items and comparison.suffix else items
        return found


class _Findings:
    """The results of one comparison, divided between the sections "Results" and "Progress".

    Args:
        comparison: The runs of one environment.
        metrics: The user's metrics. They are computed for every run here.
        view_suffix: The suffix in the file name of the picture of the agents' paths, or None if the
            environment has no view to draw them on.
        leads: Whether the main figures go under "Results". Otherwise they go under "Progress".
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
            # A default reference differs between environments, so their volumes do not compare.
            *(f.score for f in self._fronts if f.score and (f.given_reference or is_alone)),
        ]
        # If every run has a front, the fronts are the main result, and so come first.
        self._fronts_lead = sum(len(f.members) for f in self._fronts) == len(comparison.runs)

    def results(self) -> list[Item]:
        """Return the items for the section "Results"."""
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
        """Return the items for "Progress", with the main figures if "Results" lacks them."""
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
    """Build the sections of the report on some runs, to add them to a page of your own.

    Args:
        root: A folder with run folders at any depth below it.
        trust: Whether to play environments that can run arbitrary code, as for `Tree.sections`.

    Returns:
        The sections, for `stepstones.analysis.page.write_page`.
    """
    return Tree(root).sections(trust=trust)


def write_report(root: str | os.PathLike[str], *, trust: bool = False) -> Path:
    """Write the report on some runs to `root/report`, with its figures and tables.

    Args:
        root: A folder with run folders at any depth below it.
        trust: Whether to play environments that can run arbitrary code, as for `Tree.sections`.

    Returns:
        The path of `index.html`.
    """
    return Tree(root).write(trust=trust)
