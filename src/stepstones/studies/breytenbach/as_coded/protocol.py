"""The study `keepaway_as_coded`: the six variants by the thesis's text and by its public code."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import Field

from stepstones.algorithms.map_elites.grid import CellArchive
from stepstones.runs.stored import Run
from stepstones.studies.base import Stages, Study
from stepstones.studies.breytenbach.as_coded.elite_map import TEXT_CELLS
from stepstones.studies.breytenbach.as_coded.treatments import (
    CODED,
    CONTROLS,
    FIRST_SEED,
    STALLED_AFTER,
)
from stepstones.studies.breytenbach.protocol import KeepawayProtocol
from stepstones.studies.breytenbach.rows import maps_of, measure_rows, peak_columns, records
from stepstones.studies.breytenbach.treatments import VARIANTS
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


class AsCodedProtocol(KeepawayProtocol):
    first_weights: float = Field(gt=0, le=1000)
    """The `algorithm.initial_weight` of the coded variants and the controls."""


def _on_the_texts_grid(run: Run) -> pd.DataFrame:
    """Return the `cell` and `objective` of each elite that the text's grid would have kept."""
    evaluations, task = run.evaluations, run.champion.task
    assert evaluations is not None
    behaviours = task.behaviours(evaluations[list(task.measures)].to_numpy(np.float64))
    cells = CellArchive((TEXT_CELLS,) * len(task.axes)).index_of(behaviours.clip(0, 1))
    return evaluations.assign(cell=cells).groupby("cell", as_index=False)[["objective"]].max()


def extract(treatment: str, run: Run) -> Rows:
    """Return the rows that a finished run adds to the study's tables.

    A control adds no elites or measures. A coded variant adds its elites on both grids.
    """
    generations, elites = run.generations, maps_of(run)[0]
    columns: dict[str, Any] = peak_columns(generations) | {"cells": len(elites)}
    if "novelty_correlation" in generations:
        columns["novelty_correlation"] = round(generations["novelty_correlation"].median(), 3)
    if "children" in generations:
        late = generations.loc[generations["generation"] > STALLED_AFTER, "children"]
        columns["late_children"] = round(late.mean() / run.config["population"], 5)
    curves = generations.filter(["generation", "best_objective", "mean_objective", "children"])
    rows: Rows = {"runs": [columns], "curves": records(curves)}
    if treatment in CONTROLS:
        return rows
    grids = {"text": elites}
    if treatment in CODED:
        grids = {"code": elites, "text": _on_the_texts_grid(run)}
    filed = pd.concat(table.assign(grid=grid) for grid, table in grids.items())
    return rows | {
        "elites": records(filed[["grid", "cell", "objective"]]),
        "measures": measure_rows(run, elites),
    }


class KeepawayAsCoded(Study[AsCodedProtocol]):
    """A study that runs the text's variants, the code's, and controls that lie between them."""

    title = "Breytenbach (2024) by its text and by its public code"
    reports_runs = False  # The coded variants' maps have other cells than the text's.

    def stages(self) -> Stages:
        weights = {"algorithm.initial_weight": self.protocol.first_weights}
        treatments: dict[str, dict[str, Any]] = {
            **{name: {"variant": name, "keep_evaluations": True} | weights for name in CODED},
            **{name: {"variant": name} for name in VARIANTS},
            **{name: control | weights for name, control in CONTROLS.items()},
        }
        settings = {name: self.run_settings(**chosen) for name, chosen in treatments.items()}
        jobs = [
            self.run_job(
                f"{name}-{seed:03}",
                settings[name],
                seed,
                {"variant": name},
                functools.partial(extract, name),
            )
            for seed in range(FIRST_SEED, FIRST_SEED + self.protocol.seeds)
            for name in treatments
        ]
        yield "Runs", jobs

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.breytenbach.as_coded.figures import sections

        return sections(tables)
