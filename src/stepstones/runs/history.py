"""Reads `history.npz`, which holds a run's lineages and a few snapshots of its map."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stepstones.contracts import NO_PARENT, State
from stepstones.errors import UserError
from stepstones.runs import digests, files

if TYPE_CHECKING:
    import pandas as pd

FILE = "history.npz"


class NoLineageError(UserError):
    """The run is undamaged, but stores no lineage for the genome that was asked for."""


class StoredLineage:
    """The contents of a finished run's `history.npz`. It is empty if the run has no such file.

    Args:
        folder: The run's folder.
        population: The run's population, from which a genome's id gives its generation.
    """

    def __init__(self, folder: Path, population: int) -> None:
        self._path, self._population = folder / FILE, population
        self._state: State = {}
        if os.path.lexists(self._path) or FILE in (digests.recorded(folder) or ()):
            self._state = files.read_state(self._path)
            digests.require_intact(self._path)

    @property
    def keeps_all(self) -> bool:
        """True if the run had `keep_evaluations=true`, and so stores a row for every evaluation."""
        return bool(self._state.get("keeps_all"))

    def rows(self) -> "pd.DataFrame":
        """Return a table of all stored evaluations, sorted by `genome_id`."""
        import pandas as pd

        with files.reading(self._path):
            rows = self._state["lineage"]
            columns = {
                "generation": rows["ids"] // self._population,
                "genome_id": rows["ids"],
                "parent_id": rows["parents"],
                "objective": rows["objectives"],
                "objective_rank": rows["ranks"],
            }
            for name, values in zip(self._state["measures"], rows["measures"].T, strict=True):
                columns[f"{name} (measure)" if name in columns else name] = values
            table = pd.DataFrame(columns)
            if not (np.isfinite(table).all(axis=None) and table["genome_id"].is_unique):
                raise ValueError("it is not a table of evaluations")
            return table

    def lineage(self, genome_id: int | None) -> "pd.DataFrame":
        """Return the rows from a founder to this genome, or to the champion if the id is None."""
        folder = self._path.parent
        if self._state and not self._state.get("has_parents"):
            raise NoLineageError(f"{folder} has no lineage: its algorithm names no parents")
        if not self._state.get("lineage"):
            raise NoLineageError(f"{folder} has no lineage: release 0.1.0 began it, and kept none")
        table = self.rows()
        with files.reading(self._path):
            current, line = int(self._state["champion"]) if genome_id is None else genome_id, []
        rows = {each: row for row, each in enumerate(table["genome_id"].tolist())}
        parents = table["parent_id"].tolist()
        while current in rows:
            line.append(rows.pop(current))
            current = parents[line[-1]]
        if not line:
            raise NoLineageError(f"{folder} has no lineage for that genome: it was never bred")
        if current != NO_PARENT:
            warnings.warn(
                f"this lineage breaks off before its founder: the algorithm bred from genome "
                f"{current}, which its kept_ids() had left out",
                stacklevel=3,
            )
        return table.iloc[line[::-1]].reset_index(drop=True)

    def snapshots(self) -> dict[int, "pd.DataFrame"]:
        """Return the map's snapshots, keyed by the number of generations that were finished.

        Each is a table with a row per elite. The columns 0 and 1 hold its position on the first two
        axes, scaled to run from 0 to 1, and the column `objective` holds its objective.
        """
        import pandas as pd

        with files.reading(self._path):
            return {
                int(each["after"]): pd.DataFrame(each["places"]).assign(
                    objective=each["objectives"]
                )
                for each in self._state.get("snapshots", ())
            }
