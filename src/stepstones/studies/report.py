"""Writes the report of a study."""

from pathlib import Path
from typing import Any

import pandas as pd

from stepstones.analysis.page import Section, Table, write_page
from stepstones.analysis.report import run_sections
from stepstones.contracts.settings import flattened
from stepstones.errors import UserError
from stepstones.runs import files
from stepstones.runs.stored import find_runs
from stepstones.studies.base import Study


def sections_of(study: Study[Any]) -> list[Section]:
    """Return the study's own sections and one on its protocol. They need only its tables."""
    tables, record = study.ledger.tables(), study.record()
    if not tables:
        raise UserError(f"{study.ledger.tables_folder} has no results yet")
    facts = flattened(record["protocol"]) | {
        "jobs finished": len(tables["jobs"]),
        "CPU minutes in jobs": round(tables["jobs"]["cpu_seconds"].sum() / 60, 1),
        "wall minutes": round(record["wall_seconds"] / 60, 1),
    }
    table = pd.DataFrame({"setting": list(facts), "value": list(map(str, facts.values()))})
    protocol = Section("The study", [Table("paper_protocol", table, "What was run.")])
    return [*study.sections(tables), protocol]


def write(study: Study[Any]) -> Path:
    """Write the study's sections and the ordinary report on its runs. Return the page's path."""
    sections, runs = sections_of(study), files.inside(study.folder, "runs")
    sections += run_sections(runs) if study.reports_runs and find_runs(runs) else []
    return write_page(files.inside(study.folder, "report"), study.title, sections)
