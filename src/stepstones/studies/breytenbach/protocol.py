"""Breytenbach (2024): six variants of HyperNEAT on Keep-away, and its select percentages."""

import warnings
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from stepstones.contracts.settings import optional
from stepstones.errors import UserError
from stepstones.runs.stored import Run
from stepstones.studies.base import Protocol, Stages, Study
from stepstones.studies.breytenbach.treatments import THIRDS, VARIANTS
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{str(k): v for k, v in row.items()} for row in table.round(2).to_dict("records")]


def relation_rows(measures: pd.DataFrame, hold_times: "pd.Series[float]") -> list[dict[str, Any]]:
    """Per measure: its rank correlation with hold time, and the mean hold time in each third."""
    rows = []
    for name, values in measures.items():
        with warnings.catch_warnings(action="ignore"):  # A constant measure has no correlation.
            correlation = np.nan_to_num(values.corr(hold_times, method="spearman"))
        ordered = hold_times.to_numpy()[np.argsort(values.to_numpy(), kind="stable")]
        means = [
            round(float(third.mean()), 2) if len(third) else None
            for third in np.array_split(ordered, 3)
        ]
        rows.append(
            {"measure": name, "spearman": round(float(correlation), 3)}
            | dict(zip(THIRDS, means, strict=True))
        )
    return rows


def extract(run: Run) -> Rows:
    """What the thesis's claims and figures need of a run."""
    generations, raw, corrected = run.generations, run.elites, run.corrected_elites
    if raw is None or corrected is None:
        raise UserError("this study needs each run's map")
    peak = int(generations["best_objective"].to_numpy().argmax())
    own = {
        "best_generation": peak,
        "population_at_best": round(float(generations["mean_objective"].iloc[peak]), 3),
        "outside_map": int(generations["map_outside"].sum()),
    }
    measures = corrected[run.summary["task"]["measures"]].copy()
    for name in ("passes", "ball_touches"):
        measures[f"{name}_per_second"] = corrected[name] / corrected["objective"]
    maps = [raw.assign(corrected=0), corrected.assign(corrected=1)]
    return {
        "runs": [own],
        "curves": _records(generations[["generation", "best_objective", "mean_objective"]]),
        "elites": _records(pd.concat(maps)[["corrected", "cell", "objective"]]),
        "measures": relation_rows(measures, corrected["objective"]),
    }


class KeepawayProtocol(Protocol):
    seeds: int = Field(ge=1, le=1000)


class ClaimsProtocol(KeepawayProtocol):
    sizes: ClassVar[frozenset[str]] = frozenset({"seeds", "claims"})

    claims: tuple[Annotated[str, Field(pattern=r"^K([1-9]|1[01])$")], ...] = optional(())
    """The claims to judge, of K1 to K11. By default, all."""


class Keepaway(Study[ClaimsProtocol]):
    title = "HyperNEAT and MAP-Elites on Keep-away: Breytenbach (2024)"

    def stages(self) -> Stages:
        treatments = [{"variant": variant} for variant in VARIANTS]
        yield "Runs", self.runs(treatments, self.protocol.seeds, extract)

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.breytenbach.figures import sections

        return sections(tables, self.run_settings(variant="os"), self.protocol.claims)


class SelectProtocol(KeepawayProtocol):
    percentages: tuple[Annotated[int, Field(ge=0, le=100)], ...] = Field(min_length=1)
    variants: tuple[str, ...] = Field(min_length=1)


class KeepawaySelect(Study[SelectProtocol]):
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
