"""The studies `keepaway` and `keepaway_select`, which follow the text of Breytenbach (2024)."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import pandas as pd
from pydantic import Field

from stepstones.contracts.settings import optional
from stepstones.runs.stored import Run
from stepstones.studies.base import Protocol, Stages, Study
from stepstones.studies.breytenbach.rows import maps_of, measure_rows, peak_columns, records
from stepstones.studies.breytenbach.treatments import VARIANTS
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


def extract(run: Run) -> Rows:
    """Return the rows that the thesis's claims and figures need of a finished run."""
    generations, (raw, corrected) = run.generations, maps_of(run)
    outside = int(generations["map_outside"].sum())
    maps = [raw.assign(corrected=0), corrected.assign(corrected=1)]
    return {
        "runs": [peak_columns(generations) | {"outside_map": outside}],
        "curves": records(generations[["generation", "best_objective", "mean_objective"]]),
        "elites": records(pd.concat(maps)[["corrected", "cell", "objective"]]),
        "measures": measure_rows(run, corrected),
    }


class KeepawayProtocol(Protocol):
    seeds: int = Field(ge=1, le=1000)
    """How many runs each treatment gets."""


class ClaimsProtocol(KeepawayProtocol):
    sizes: ClassVar[frozenset[str]] = frozenset({"seeds", "claims"})

    claims: tuple[Annotated[str, Field(pattern=r"^K([1-9]|1[01])$")], ...] = optional(())
    """The claims to judge, of K1 to K11. By default, all."""


class Keepaway(Study[ClaimsProtocol]):
    """A study that runs the thesis's six variants, and gives a verdict on each of its claims."""

    title = "HyperNEAT and MAP-Elites on Keep-away: Breytenbach (2024)"

    def stages(self) -> Stages:
        treatments = [{"variant": variant} for variant in VARIANTS]
        yield "Runs", self.runs(treatments, self.protocol.seeds, extract)

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.breytenbach.figures import sections

        return sections(tables, self.run_settings(variant="os"), self.protocol.claims)


class SelectProtocol(KeepawayProtocol):
    percentages: tuple[Annotated[int, Field(ge=0, le=100)], ...] = Field(min_length=1)
    """The values of `variant.survivors`, or for a map variant `variant.map_share`, in percent."""
    variants: tuple[str, ...] = Field(min_length=1)
    """The variants to run at each percentage."""


class KeepawaySelect(Study[SelectProtocol]):
    """A study that runs variants at several select percentages, as in the thesis's Table 4."""

    title = "Select percentages on Keep-away: Table 4 of Breytenbach (2024)"

    def stages(self) -> Stages:
        treatments = {}
        for variant in self.protocol.variants:
            key = "variant.map_share" if variant.startswith("me_") else "variant.survivors"
            for percent in self.protocol.percentages:
                treatments[variant, percent] = self.run_settings(
                    variant=variant, **{key: percent / 100}
                )
        jobs = []
        for seed in range(self.protocol.seeds):
            for (variant, percent), settings in treatments.items():
                key, labels = f"{variant}-{percent:03}", {"variant": variant, "percent": percent}
                jobs.append(self.run_job(f"{key}-{seed:03}", settings, seed, labels))
        yield "Runs", jobs

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.breytenbach.figures import select_sections

        return select_sections(tables)
