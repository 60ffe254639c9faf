"""A study's results: small tables that its jobs add rows to.

A job leaves its rows in `pending/`, and the study moves them into `tables/`. The tables alone say
what is done, so a study can be redrawn, or taken further, from a copy of them.
"""

import gzip
import io
import time
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from stepstones.runs import files
from stepstones.sweeps.job import Job, ProgressFile, modified

Rows = dict[str, list[dict[str, Any]]]  # Per table.
Tables = dict[str, pd.DataFrame]

_JOBS = "jobs"  # The table with a row per finished job. It is written last.
_COMPRESSED = ("curves", "elites")  # These have a row per generation or per cell.


def _jobs_in(tables: Tables) -> set[str]:
    return set(tables[_JOBS]["job"]) if _JOBS in tables else set()


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.tables_folder = files.inside(folder, "tables")
        self.pending_folder = files.inside(folder, "pending")

    def tables(self) -> Tables:
        """Every table, with the rows of finished jobs only."""
        tables = {}
        for path in sorted(self.tables_folder.glob("[!.]*.csv*")):
            with files.reading(path):
                content = files.read_bytes(path)
                if path.suffix == ".gz":
                    content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(files.MAX_TEXT_BYTES)
                if not content.endswith(b"\n"):
                    raise ValueError("its last row is cut short")
                table = tables[path.name.partition(".")[0]] = pd.read_csv(io.BytesIO(content))
                if "job" not in table:
                    raise KeyError("job")
        finished = _jobs_in(tables)
        return {name: table[table["job"].isin(finished)] for name, table in tables.items()}

    def finished(self) -> set[str]:
        return _jobs_in(self.tables())

    def collect(self) -> None:
        """Move the pending rows into the tables."""
        pending = sorted(self.pending_folder.glob("*.json"))
        if not pending:
            return
        tables = self.tables()
        finished = _jobs_in(tables)
        added: Rows = defaultdict(list)
        for path in (path for path in pending if path.stem not in finished):
            for name, rows in files.read_json(path)["rows"].items():
                added[name] += [{"job": path.stem, **row} for row in rows]
        for name in sorted(added, key=_JOBS.__eq__):
            table = pd.concat([tables.get(name), pd.DataFrame(added[name])])
            self._write(name, table.sort_values("job", kind="stable"))
        for path in pending:
            path.unlink()

    def _write(self, name: str, table: pd.DataFrame) -> None:
        text = io.StringIO()
        table.to_csv(text, index=False, lineterminator="\n")
        if name in _COMPRESSED:
            content = gzip.compress(text.getvalue().encode(), mtime=0)
            files.write(self.tables_folder / f"{name}.csv.gz", content)
        else:
            files.write(self.tables_folder / f"{name}.csv", text.getvalue())


@dataclass(frozen=True)
class StudyJob(Job):
    """Work whose whole result is a few rows."""

    ledger: Ledger
    key: str

    @abstractmethod
    def rows(self, progress: ProgressFile) -> Rows: ...

    @property
    def label(self) -> str:
        return self.key

    def run(self) -> None:
        start, progress = time.process_time(), ProgressFile(self._file("progress"))
        progress.write(0)
        try:
            rows = self.rows(progress)
        finally:
            self._file("progress").unlink(missing_ok=True)
        rows[_JOBS] = [{"cpu_seconds": round(time.process_time() - start, 1)}]
        files.write_json(self._file("json"), {"rows": rows}, indent=None)

    def is_finished(self) -> bool:
        return self._file("json").exists()

    def progress(self) -> float | None:
        return ProgressFile(self._file("progress")).read()

    def stamp(self) -> float:
        return modified(self._file("json"))

    def note_failure(self, message: str) -> None:
        self._file("progress").unlink(missing_ok=True)

    def _file(self, suffix: str) -> Path:
        return self.ledger.pending_folder / f"{self.key}.{suffix}"
