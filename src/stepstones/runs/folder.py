"""Writes one run's folder."""

import contextlib
import datetime
import functools
import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import filelock
import numpy as np
import yaml

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import State
from stepstones.contracts.batch import Batch
from stepstones.contracts.settings import merged
from stepstones.runs import champion, files, stored
from stepstones.search.loop import Search

CHECKPOINTS = ("checkpoint.npz", "checkpoint.previous.npz")
PROGRESS = ".progress"
_LOCK_SECONDS = 2  # Enough for the workers of a sweep that was just killed to notice and leave.
_LIBRARIES = ("stepstones", "numpy", "numba", "gymnasium", "neat-python", "ribs")


class BusyError(ValueError):
    """Another process is working in the folder."""


@functools.cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


class RunFolder:
    """The folder that a run's settings lead to."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.path = settings.folder

    def summary(self) -> dict[str, Any] | None:
        """None if there is none, or only a torn one."""
        try:
            return stored.read_summary(self.path)
        except files.DamagedError:
            return None

    def is_finished(self) -> bool:
        """Whether the folder already holds all that the settings ask for."""
        summary = self.summary()
        if summary is None or summary["status"] != "finished":
            return False
        return self.settings.is_done(summary["generations"], summary["ticks"], summary["solved_at"])

    def check(self) -> None:
        """Refuse a folder that holds a run with other settings, as after a change of defaults."""
        with contextlib.suppress(files.DamagedError):
            before = stored.flattened(files.read_yaml(self.path / stored.CONFIG))
            for key, value in stored.flattened(self.settings.identity()).items():
                if before.get(key, value) != value:
                    raise ValueError(
                        f"{self.path} holds a run with {key}={before[key]}, not {value}. Choose "
                        "another output"
                    )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(_LOCK_SECONDS)
        except filelock.Timeout:
            raise BusyError(
                f"another command is working in {self.path}; it was left alone"
            ) from None
        with lock:
            try:
                yield
            finally:
                (self.path / PROGRESS).unlink(missing_ok=True)

    def plan(self) -> None:
        """Announce the run, so that a report can tell if it never starts."""
        if not (self.path / stored.CONFIG).exists():
            with contextlib.suppress(BusyError), self.locked():
                self.write_config()

    def write_config(self) -> None:
        config = self.settings.model_dump(mode="json")
        files.write(
            self.path / stored.CONFIG, yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        )

    def log(self, message: str) -> None:
        """Add to the log, if there is room for it."""
        now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        with (
            contextlib.suppress(OSError),
            (self.path / stored.LOG).open("a", encoding="utf-8") as log,
        ):
            log.write(f"{now} {message}\n")

    def write_summary(self, status: str, search: Search | None, **entries: Any) -> None:
        """Without a search, the figures stay as they were."""
        settings = self.settings
        summary = {
            "status": status,
            "env": settings.env.name,
            "algorithm": settings.algorithm.name,
            "variant": settings.variant.name,
            "seed": settings.seed,
            "versions": _versions(),
        }
        if search is None:
            summary = merged(self.summary() or {}, summary)
        else:
            summary |= {
                "generations": search.generation,
                "evaluations": search.evaluations,
                "ticks": search.history[-1]["ticks"] if search.history else 0,
                "solved_at": search.solved_at,
                "best_objective": max(
                    (row["best_objective"] for row in search.history), default=None
                ),
                "map_shape": search.map.shape if search.map else None,
                "task": search.task.model_dump(mode="json", exclude={"interface"}),
            }
        content = stored.Summary.model_validate(summary | entries).model_dump(mode="json")
        files.write_json(self.path / stored.SUMMARY, content)

    def write_checkpoint(self, search: Search, extras: State) -> None:
        latest, previous = (self.path / name for name in CHECKPOINTS)
        files.write_state(latest, {"search": search.state(), **extras}, keep_old_as=previous)
        self.write_generations(search)

    def write_generations(self, search: Search) -> None:
        header = list(search.history[0])
        rows = ([row[name] for name in header] for row in search.history)
        files.write_csv(self.path / stored.GENERATIONS, header, rows)

    def read_checkpoint(self) -> tuple[State | None, list[str]]:
        """The newest whole checkpoint, if any, and what was wrong with newer ones."""
        problems: list[str] = []
        for path in (self.path / name for name in CHECKPOINTS):
            if path.exists():
                try:
                    return files.read_state(path), problems
                except files.DamagedError as error:
                    problems.append(str(error))
                    # Out of the way, or the next checkpoint would keep it in place of a whole one.
                    path.replace(path.with_suffix(".damaged"))
        return None, problems

    def write_champion(self, search: Search, genome: Any) -> None:
        champion.write_champion(self.path / champion.FILE, search.algorithm, genome)

    def write_elites(self, search: Search, elites: Batch, *, corrected: bool) -> None:
        assert search.map is not None
        columns = [search.map.cells(elites), *elites.measures.T, elites.objectives]
        columns += [elites.ids // self.settings.population, elites.ids]
        header = ["cell", *search.task.measures, "objective", "generation", "genome_id"]
        rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
        files.write_csv(
            self.path / (stored.CORRECTED if corrected else stored.ELITES), header, rows
        )
        if not corrected:
            genomes = {"genomes": search.algorithm.pack(elites.genomes)}
            files.write_state(self.path / stored.ELITE_GENOMES, genomes)
