"""Stores a study's results as small tables, to which its jobs add rows.

A job writes its rows to a file in `pending/`, and the study then moves them into `tables/`. The
tables alone record which jobs are finished, so a copy of them is enough to redraw or extend a
study.
"""

import gzip
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from stepstones.runs import files
from stepstones.sweeps.job import JOBS_TABLE, Rows

Tables = dict[str, pd.DataFrame]

_COMPRESSED = ("curves", "elites")  # These are large, with a row per generation or per cell.


def _jobs_in(tables: Tables) -> set[str]:
    """Return the keys of the jobs that the tables record as finished."""
    return set(tables[JOBS_TABLE]["job"]) if JOBS_TABLE in tables else set()


class Ledger:
    """The tables in a study's folder, and the pending rows that are still to be added to them."""

    def __init__(self, folder: Path) -> None:
        self.tables_folder = files.inside(folder, "tables")
        self.pending_folder = files.inside(folder, "pending")
        self.record_file = self.tables_folder / "study.json"

    def record(self) -> dict[str, Any]:
        """Return `study.json`, with the tables' "protocol" and the "wall_seconds" spent so far."""
        return files.read_json(self.record_file)

    def tables(self) -> Tables:
        """Return every table by its name, with the rows of finished jobs only."""
        tables = {}
        for path in sorted(self.tables_folder.glob("[!.]*.csv*")):
            with files.reading(path):
                content = files.read_bytes(path)
                if path.suffix == ".gz":
                    content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(files.MAX_TEXT_BYTES)
                if not content.endswith(b"\n"):
                    raise ValueError("its last row is cut short")
                table = pd.read_csv(io.BytesIO(content), converters={"job": str})
                tables[path.name.partition(".")[0]] = table
                if "job" not in table:
                    raise KeyError("job")
        finished = _jobs_in(tables)
        return {name: table[table["job"].isin(finished)] for name, table in tables.items()}

    def pending_file(self, key: str) -> Path:
        """Return the path of the file to which the job with this key writes its rows."""
        return self.pending_folder / f"{key}.json"

    def finished(self) -> set[str]:
        """Return the keys of the jobs whose rows are in the tables."""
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
        # The table of jobs is written last, because it marks them as finished.
        for name in sorted(added, key=JOBS_TABLE.__eq__):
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
