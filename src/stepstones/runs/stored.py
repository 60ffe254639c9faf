"""Opens run folders for reading. No code that a stored file names is imported or executed."""

import dataclasses
import io
import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import ConfigDict

from stepstones.contracts import Floats, Task
from stepstones.contracts.elite_map import Geometry
from stepstones.contracts.encoding import vectors_of
from stepstones.contracts.player import Player
from stepstones.contracts.registrar import Entry
from stepstones.contracts.settings import Settings, optional, validated
from stepstones.errors import UserError
from stepstones.runs import digests, files
from stepstones.runs.champion import Champion, read_champion
from stepstones.runs.history import StoredLineage

if TYPE_CHECKING:
    import pandas as pd

CONFIG, SUMMARY, LOG = "config.yaml", "summary.json", "run.log"
GENERATIONS, ELITES, CORRECTED = "generations.csv", "elites.csv", "elites_corrected.csv"
ELITE_GENOMES, CODE = "elite_genomes.npz", "code.json"
FRONT, FRONT_GENOMES = "front.csv", "front_genomes.npz"
RESTARTED = ".restarted"  # The folder, next to a run's, that holds runs replaced by `restart`.
# The subfolders in which a finished run is extended or repaired, until that has succeeded.
EXTENDING, REPAIRING = ".extending", ".mending"
_REQUIRED_IF_FINISHED = ("best_objective", "holdout_objective", "holdout_se", "task")
_ANY_INTERFACE: Any = {"observation": [{}], "action": {}}  # A summary omits the interface.


class Summary(Settings):
    """The schema of `summary.json`. `docs/reference/run_folder.md` explains each entry."""

    model_config = ConfigDict(extra="allow")

    status: Literal["finished", "interrupted", "failed"]
    env: str
    algorithm: str
    variant: str
    seed: int
    generations: int = 0
    evaluations: int = 0
    ticks: int = 0
    solved_at: int | None = None
    best_objective: float | None = None
    holdout_objective: float | None = None
    holdout_se: float | None = None
    holdout_episodes: int | None = None
    holdout_measures: dict[str, float] | None = None
    holdout_hypervolume: float | None = optional(None)
    front_size: int | None = optional(None)
    champion_size: int | None = None
    seconds: float = 0.0
    resumed_at: list[int] = []  # noqa: RUF012  (pydantic copies defaults)
    error: str | None = None
    map_shape: list[int] | None = None
    map_geometry: Geometry | None = None
    stopped_by: str | None = None
    stopper_values: dict[str, str] = optional({})
    logged: list[str] = optional([])
    doubt: str | None = optional(None)
    to_register: list[str] = []  # noqa: RUF012
    task: dict[str, Any] | None = None
    command: str | None = None
    versions: dict[str, str] = {}  # noqa: RUF012


def read_summary(folder: Path) -> dict[str, Any]:
    """Return a folder's `summary.json` as a checked dict, with defaults for missing entries."""
    content = files.read_json(folder / SUMMARY)
    with files.reading(folder / SUMMARY):
        summary = validated(Summary, content).model_dump()
        for key in _REQUIRED_IF_FINISHED if summary["status"] == "finished" else ():
            if summary[key] is None:
                raise KeyError(key)
        if summary["task"] is not None:
            validated(Task, summary["task"] | {"interface": _ANY_INTERFACE}, "task")
    if summary["map_shape"] and not summary["map_geometry"]:  # As release 0.1.0 wrote it.
        is_grid = len(summary["map_shape"]) == len((summary["task"] or {}).get("axes") or ())
        summary["map_geometry"] = "grid" if is_grid else "none"
    return summary


class Run:
    """A stored run, with its settings, results and genomes.

    `stepstones.run` and `stepstones.load` return one. Most files are read when they are first used,
    and a damaged file then raises a ValueError that names it. A `Run` can be given wherever its
    folder can, as in `stepstones.export(run, "policy.py")` or `init_from=run`.

    Args:
        folder: The run's folder, which holds a `summary.json`.

    Attributes:
        folder: The path of that folder.
        summary: `summary.json` as a dict, with `status`, `holdout_objective`, `solved_at` and more.
        doubts: The warnings that opening the run gave. There is one if `summary.json` or
            `config.yaml` was edited after the run finished; those two are still used, whereas any
            other edited result is refused. There is also one if the champion played differently on
            a new instance of the environment, which makes its held-out score unreliable.

    Example:
        ```python
        run = stepstones.run(env="maze_hard", variant="ns", population=50, generations=5)
        print(run.summary["holdout_objective"], run.config["population"])
        print(run.generations["best_objective"].max(), len(run.elites))
        policy = run.policy()
        ```
    """

    _algorithm: Entry | None = None  # Set if this object comes from the call that made the run.

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if not os.path.lexists(self.folder / SUMMARY):
            inside = find_runs(self.folder)
            hint = (
                f" Runs under it include {inside[0]}" if inside and inside[0] != self.folder else ""
            )
            raise UserError(f"{self.folder} is not a run that has started: no {SUMMARY}.{hint}")
        self.summary = read_summary(self.folder)
        edited = (digests.problem_with(self.folder / name) for name in (SUMMARY, CONFIG))
        self.doubts = list(filter(None, edited))
        for doubt in self.doubts:
            warnings.warn(doubt, stacklevel=2)
        if "doubt" in self.summary:
            self.doubts.append(f"{self.folder}: {self.summary['doubt']}")
            warnings.warn(self.doubts[-1], stacklevel=1)  # Level 1 makes Python show it only once.

    def __fspath__(self) -> str:
        """Return the run's folder, so that the run can be given wherever its path can."""
        return os.fspath(self.folder)

    def __repr__(self) -> str:
        keys = ("status", "generations", "solved_at", "best_objective", "holdout_objective")
        figures = ", ".join(f"{key}={self.summary[key]!r}" for key in keys)
        return f"Run({str(self.folder)!r}, {figures})"

    @cached_property
    def config(self) -> dict[str, Any]:
        """Every setting of the run, defaults included, as nested dicts."""
        return files.read_yaml(self.folder / CONFIG)

    @cached_property
    def generations(self) -> "pd.DataFrame":
        """A table with a row per generation: `evaluations`, `best_objective` and other columns."""
        return self._table(GENERATIONS)

    @cached_property
    def elites(self) -> "pd.DataFrame | None":
        """A table of the map, or None if the run has no map.

        It has a row per filled cell, with `cell`, the measures, `objective`, `generation` and
        `genome_id`.
        """
        return self._table(ELITES) if self.summary["map_geometry"] else None

    @cached_property
    def corrected_elites(self) -> "pd.DataFrame | None":
        """A table like `elites`, after each elite was evaluated on fresh episodes and refiled.

        On a task without noise it is the same table as `elites`.
        """
        noisy = (self.summary["task"] or {}).get("noisy")
        return self._table(CORRECTED) if noisy and self.summary["map_geometry"] else self.elites

    @cached_property
    def front(self) -> "pd.DataFrame | None":
        """A table of the Pareto front, or None unless this is a finished run with `objectives`.

        It has a row per genome, sorted from best to worst in the first objective, and a column per
        objective. A minimised objective appears under its plain name, with its true values and not
        their negatives. On a noisy task, the values come from held-out episodes.
        """
        return self._table(FRONT) if self.summary.get("front_size") else None

    @cached_property
    def champion(self) -> Champion:
        """The genome that the run ended with, together with its algorithm's settings."""
        return dataclasses.replace(read_champion(self.folder), entry=self._algorithm)

    def policy(self) -> Player:
        """Return the champion as a function from an observation to an action.

        Returns:
            The same policy as `stepstones.load_policy` gives for this run's folder.
        """
        return self.champion.player()

    def lineage(self, cell: int | None = None) -> "pd.DataFrame":
        """Return the ancestors of the champion, or of one cell's elite, as a table.

        Where a genome has two parents, the line follows the fitter one. A genome that survives and
        is evaluated again appears again, as its own child.

        Args:
            cell: A cell of `elites`, whose elite is traced in place of the champion.

        Returns:
            A row per ancestor, from the first-generation founder to the genome itself. The columns
            are `generation`, `genome_id`, `parent_id` (-1 for the founder), `objective`,
            `objective_rank` (1 for the best of its generation) and the measures, all as the search
            saw them. If the measures have over 128 columns, vector measures are left out.

        Raises:
            ValueError: If the cell is empty, the run is unfinished, the algorithm names no parents
                (as with CMA-ES), or the run was begun by a release that stored no lineage.
        """
        genome_id = None
        if cell is not None:
            row = self._cells(cell).index(cell)
            with files.reading(self.folder / ELITES):
                genome_id = int(self._table(ELITES)["genome_id"].iloc[row])
        return self.history.lineage(genome_id)

    @cached_property
    def evaluations(self) -> "pd.DataFrame | None":
        """A table like `lineage` with every evaluation, or None without `keep_evaluations=true`."""
        return self.history.rows() if self.history.keeps_all else None

    @cached_property
    def history(self) -> StoredLineage:
        """The contents of `history.npz`, from which `lineage` and `evaluations` are read."""
        if self.summary["status"] != "finished":
            raise UserError(f"{self.folder} has not finished; repeat its command to resume it")
        return StoredLineage(self.folder, self.champion.population)

    def elite(self, cell: int) -> Champion:
        """Return the genome in one cell of the map.

        Args:
            cell: A value from the `cell` column of `elites`.

        Returns:
            The genome. Its `player()` method gives a policy.

        Raises:
            ValueError: If the cell is empty, or the run has no map.
        """
        cells = self._cells(cell)
        return self._genome(ELITE_GENOMES, cells.index(cell), len(cells))

    def front_member(self, row: int) -> Champion:
        """Return one genome of the Pareto front.

        Args:
            row: Its row in `front`, from 0.

        Returns:
            The genome. Its `player()` method gives a policy.

        Raises:
            ValueError: If the run has no front, or the front has no such row.
        """
        if self.front is None:
            raise UserError(f"{self.folder} has no front: a finished run with objectives= has one")
        if row not in range(len(self.front)):
            raise UserError(f"the front has the rows 0 to {len(self.front) - 1}, not {row!r}")
        return self._genome(FRONT_GENOMES, int(row), len(self.front))

    def solution(self, cell: int | None = None, *, front: int | None = None) -> Floats:
        """Return a vector that a run on a `VectorProblem` found, by default its champion.

        Args:
            cell: A cell of `elites`, whose elite is returned in place of the champion.
            front: A row of `front`, from 0, whose genome is returned in place of the champion.

        Returns:
            An array of shape (size,), within the bounds, exactly as your function received it.

        Raises:
            ValueError: If the run's genomes are policies, or it has no such cell or row.
        """
        if self.champion.task.bounds is None:
            raise UserError(f"the genomes of {self.folder} are no plain vectors; use policy()")
        stored = chosen_genome(self, cell, front)
        encoding = stored.encoding()
        return np.asarray(vectors_of(encoding, [stored.genome_for(encoding)])[0])

    def read_all(self) -> None:
        """Read all the result files of a finished run at once, to find any damage early.

        Raises:
            ValueError: If a file is missing or damaged. The message names it.
        """
        for name in ("config", "champion", "generations", "elites", "corrected_elites", "history"):
            getattr(self, name)
        if self.elites is not None:
            files.read_state(self.folder / ELITE_GENOMES)
        if self.front is not None:
            files.read_state(self.folder / FRONT_GENOMES)

    def _genome(self, name: str, row: int, count: int) -> Champion:
        """Return the genome at index `row` of the file `name`, which must hold `count` genomes."""
        path, encoding = self.folder / name, self.champion.encoding()
        state = files.read_state(path)
        digests.require_intact(path)
        with files.decoding(path):
            genome = dict(zip(range(count), encoding.unpack(state["genomes"]), strict=True))[row]
        return dataclasses.replace(self.champion, path=path, arrays=encoding.encode(genome))

    def _cells(self, wanted: int) -> list[int]:
        """Return the map's filled cells, or raise a UserError if `wanted` is not among them."""
        cells = [] if self.elites is None else self.elites["cell"].tolist()
        if wanted not in cells:
            raise UserError(
                f"cell {wanted} has no elite; the cell column of {ELITES} lists those that do"
            )
        return cells

    def _rows_of(self, name: str) -> int | None:
        """Return how many rows the table `name` should have, or None if no other file tells."""
        if self.summary["status"] != "finished" or name == CORRECTED:
            return None
        if name in (GENERATIONS, FRONT):
            return int(self.summary["generations" if name == GENERATIONS else "front_size"])
        cells = self.generations.get("map_cells")
        return None if cells is None else int(cells.iloc[-1])

    def _table(self, name: str) -> "pd.DataFrame":
        """Read the CSV file `name`, and check that it is complete, unchanged and numeric."""
        import pandas as pd

        path = self.folder / name
        with files.reading(path):
            content = files.read_bytes(path, 16 * files.MAX_TEXT_BYTES)
            table = pd.read_csv(io.BytesIO(content)).rename(columns=files.column_name)
            if (rows := self._rows_of(name)) not in (None, len(table)):
                raise ValueError(f"it has {len(table)} of {rows} rows")
            if not content.endswith(b"\n"):
                raise ValueError("its last row is cut short")
            digests.require_intact(path)
            if table.empty and name != GENERATIONS and "objective" in table:
                return table.astype(float)  # A map may have admitted no genome.
            # A callback need not log in every generation.
            required = table.drop(columns=self.summary.get("logged", []), errors="ignore")
            is_numeric = table.select_dtypes("number").shape == table.shape
            if table.empty or not is_numeric or required.isna().any(axis=None):
                raise ValueError("it is not a full table of numbers")
            return table


def chosen_genome(run: Run, cell: int | None, front: int | None) -> Champion:
    """Return the elite of `cell`, the genome in row `front` of the front, or else the champion."""
    if cell is not None and front is not None:
        raise UserError("choose a genome either by its cell or by its row of the front")
    if cell is not None:
        return run.elite(cell)
    return run.champion if front is None else run.front_member(front)


def load(folder: str | os.PathLike[str]) -> Run:
    """Open a stored run. This never imports or executes code that the run's files name.

    Args:
        folder: The run's own folder, such as `runs/maze_hard/neat/ns/seed0-…`.

    Returns:
        The `Run`, which may be unfinished; `summary["status"]` tells.

    Raises:
        ValueError: If the folder holds no run that has started, or a run in a newer format.

    Example:
        ```python
        stepstones.run(env="maze_hard", population=20, generations=2, output="runs")
        run = stepstones.load(stepstones.results("runs")["folder"][0])
        print(run.generations[["evaluations", "best_objective"]])
        ```
    """
    return Run(folder)


def find_runs(root: str | os.PathLike[str]) -> list[Path]:
    """Return every run folder below `root`, including runs that are planned but not started."""
    root = Path(root).expanduser()
    planned = (path for path in root.rglob(CONFIG) if path.parent.name.startswith("seed"))
    folders = {path.parent for path in (*root.rglob(SUMMARY), *planned)}
    hidden = {RESTARTED, EXTENDING, REPAIRING}
    return sorted(each for each in folders if hidden.isdisjoint(each.relative_to(root).parts))
