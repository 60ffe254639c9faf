"""Opens run folders. Nothing is imported or executed because a stored file says so."""

import io
import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict

from stepstones.contracts.settings import Settings, validated
from stepstones.runs import files
from stepstones.runs.champion import Champion, Player, read_champion

if TYPE_CHECKING:
    import pandas as pd

CONFIG, SUMMARY, LOG = "config.yaml", "summary.json", "run.log"
GENERATIONS, ELITES, CORRECTED = "generations.csv", "elites.csv", "elites_corrected.csv"
ELITE_GENOMES = "elite_genomes.npz"


class Summary(Settings):
    """`summary.json`. `docs/runs.md` explains each entry."""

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
    champion_size: int | None = None
    seconds: float = 0.0
    resumed_at: list[int] = []  # noqa: RUF012  (pydantic copies defaults)
    error: str | None = None
    map_shape: list[int] | None = None
    task: dict[str, Any] | None = None
    command: str | None = None
    versions: dict[str, str] = {}  # noqa: RUF012


def read_summary(folder: Path) -> dict[str, Any]:
    content = files.read_json(folder / SUMMARY)
    with files.reading(folder / SUMMARY):
        return validated(Summary, content).model_dump()


class Run:
    """A run's folder. Tables are read when first used; a bad file raises a ValueError."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / SUMMARY).is_file():
            inside = find_runs(self.folder)
            hint = (
                f" Runs under it include {inside[0]}" if inside and inside[0] != self.folder else ""
            )
            raise ValueError(f"{self.folder} is not a run that has started: no {SUMMARY}.{hint}")
        self.summary = read_summary(self.folder)

    def __repr__(self) -> str:
        keys = ("status", "generations", "solved_at", "best_objective", "holdout_objective")
        figures = ", ".join(f"{key}={self.summary[key]!r}" for key in keys)
        return f"Run({str(self.folder)!r}, {figures})"

    @cached_property
    def config(self) -> dict[str, Any]:
        """Every resolved setting."""
        return files.read_yaml(self.folder / CONFIG)

    @cached_property
    def generations(self) -> "pd.DataFrame":
        """A row per generation."""
        return self._table(GENERATIONS)

    @cached_property
    def elites(self) -> "pd.DataFrame | None":
        """A row per filled cell, or None if the run kept no map."""
        return self._table(ELITES) if self.summary["map_shape"] else None

    @cached_property
    def corrected_elites(self) -> "pd.DataFrame | None":
        """The elites as evaluated again and filed anew. Without noise, that changes nothing."""
        noisy = (self.summary["task"] or {}).get("noisy")
        return self._table(CORRECTED) if noisy and self.summary["map_shape"] else self.elites

    @cached_property
    def champion(self) -> Champion:
        return read_champion(self.folder)

    def policy(self) -> Player:
        """The champion as a function from an observation to an action."""
        return self.champion.player()

    def elite(self, cell: int) -> Champion:
        """The genome in a cell of `elites`."""
        import dataclasses

        cells = [] if self.elites is None else self.elites["cell"].tolist()
        if cell not in cells:
            raise ValueError(
                f"cell {cell} has no elite; the cell column of {ELITES} lists those that do"
            )
        path, algorithm = self.folder / ELITE_GENOMES, self.champion.new_algorithm()
        state = files.read_state(path)
        with files.reading(path):
            genome = algorithm.unpack(state["genomes"])[cells.index(cell)]
        return dataclasses.replace(self.champion, path=path, arrays=algorithm.encode(genome))

    def _table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        path = self.folder / name
        with files.reading(path):
            if path.stat().st_size > 16 * files.MAX_TEXT_BYTES:
                raise ValueError(f"it has over {16 * files.MAX_TEXT_BYTES:,} bytes")
            table = pd.read_csv(io.BytesIO(path.read_bytes()))
            if (
                table.empty
                or table.select_dtypes("number").shape != table.shape
                or table.isna().any(axis=None)
            ):
                raise ValueError("it is not a full table of numbers")
            return table


def load(folder: str | os.PathLike[str]) -> Run:
    """Open a run's folder."""
    return Run(folder)


def find_runs(root: str | os.PathLike[str]) -> list[Path]:
    """Every folder under `root` that holds a run, or a planned run that has not started."""
    root = Path(root).expanduser()
    planned = (path for path in root.rglob(CONFIG) if path.parent.name.startswith("seed"))
    return sorted({path.parent for path in (*root.rglob(SUMMARY), *planned)})


def flattened(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def results(root: str | os.PathLike[str]) -> "pd.DataFrame":
    """A row per run under `root`: its folder, its summary, and its settings under dotted keys.

    Runs that have not started are left out; so are damaged ones, with a warning.
    """
    import pandas as pd

    if not Path(root).expanduser().is_dir():
        raise ValueError(f"{root} is not a folder")
    rows = []
    for folder in find_runs(root):
        if (folder / SUMMARY).exists():
            try:
                run = Run(folder)
                figures = {k: v for k, v in run.summary.items() if not isinstance(v, dict)}
                settings = {k: v for k, v in flattened(run.config).items() if k not in figures}
                rows.append({"folder": str(folder), **figures, **settings})
            except ValueError as error:
                warnings.warn(str(error), stacklevel=2)
    return pd.DataFrame(rows)
