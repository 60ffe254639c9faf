"""The study `keepaway_variants`: the thesis's six variants in the settings that it proposes."""

from typing import TYPE_CHECKING

from stepstones.runs.stored import Run
from stepstones.studies.base import Stages, Study
from stepstones.studies.breytenbach import protocol
from stepstones.studies.breytenbach.larger_teams import baseline_rows
from stepstones.studies.breytenbach.rows import population_size
from stepstones.studies.breytenbach.treatments import VARIANTS
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


def extract(run: Run) -> Rows:
    """Return the rows that `keepaway` takes from a run, with the mean size of its last CPPNs."""
    rows = protocol.extract(run)
    return rows | {"runs": [rows["runs"][0] | population_size(run)]}


class KeepawayVariants(Study[protocol.KeepawayProtocol]):
    """A study that compares the six variants' hold times, maps and CPPN sizes in one game.

    The protocol's `run` chooses the team sizes and the measures that novelty and the map use.
    """

    title = "The six variants of Breytenbach (2024), in a setting that it proposes"

    def stages(self) -> Stages:
        baselines = self.job("baselines", baseline_rows, self.run_settings(variant="os"))
        treatments = [{"variant": variant} for variant in VARIANTS]
        yield "Runs", [baselines, *self.runs(treatments, self.protocol.seeds, extract)]

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.breytenbach.future_work_figures import sections

        return sections(tables, self.run_settings(variant="os"))
