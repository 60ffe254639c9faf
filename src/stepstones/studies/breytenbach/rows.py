"""Functions that turn a finished Keep-away run into rows of a study's tables."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from stepstones.errors import UserError
from stepstones.runs.stored import Run
from stepstones.studies.breytenbach.treatments import THIRDS


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a dict for each row of a table, with numbers rounded to two decimals."""
    return [{str(k): v for k, v in row.items()} for row in table.round(2).to_dict("records")]


def maps_of(run: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a run's raw elites and its corrected ones, or raise a UserError if it has no map."""
    raw, corrected = run.elites, run.corrected_elites
    if raw is None or corrected is None:
        raise UserError("this study needs each run's map")
    return raw, corrected


def peak_columns(generations: pd.DataFrame) -> dict[str, Any]:
    """Return the generation that logged the run's best hold time, and its mean hold time."""
    peak = int(generations["best_objective"].to_numpy().argmax())
    mean = float(generations["mean_objective"].iloc[peak])
    return {"best_generation": peak, "population_at_best": round(mean, 3)}


def relation_rows(measures: pd.DataFrame, hold_times: "pd.Series[float]") -> list[dict[str, Any]]:
    """Return a row for each column of `measures`, which says how it goes with hold time.

    A row has the measure's rank correlation with hold time, which is 0 if the measure is constant,
    and the mean hold time of the lowest, middle and highest third of the genomes by that measure.
    """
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


def measure_rows(run: Run, elites: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the `relation_rows` of these elites, for every measure and for two rates a second."""
    measures = elites[run.summary["task"]["measures"]].copy()
    for name in ("passes", "ball_touches"):
        measures[f"{name}_per_second"] = elites[name] / elites["objective"]
    return relation_rows(measures, elites["objective"])


def population_size(run: Run) -> dict[str, float]:
    """Return the column `population_size`: the mean number of genes in the last generation."""
    return {"population_size": round(float(run.generations["genome_size"].iloc[-1]), 2)}
