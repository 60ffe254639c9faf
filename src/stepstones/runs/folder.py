"""Writes one run's folder."""

import contextlib
import datetime
import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import yaml

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import State
from stepstones.contracts.batch import Batch
from stepstones.contracts.elite_map import geometry_of
from stepstones.contracts.settings import flattened, merged
from stepstones.errors import UserError
from stepstones.runs import champion, digests, files, history, provenance, stored
from stepstones.runs.fingerprint import Mark, digest_of
from stepstones.search import callbacks, checks
from stepstones.search.loop import Loop

CHECKPOINTS = ("checkpoint.npz", "checkpoint.previous.npz")
PROGRESS = ".progress"
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # Ten times as fast, where it is built.
LOCK_SECONDS = 2  # Enough for the workers of a sweep that was just killed to notice and leave.


class BusyError(UserError):
    """Another process is working in the folder."""


def _results_of(summary: dict[str, Any]) -> list[str]:
    """The files that a finished run has beside its summary and its checkpoints."""
    names = [stored.CONFIG, stored.GENERATIONS, champion.FILE]
    if summary["map_geometry"]:
        names += [stored.ELITES, stored.ELITE_GENOMES] + [stored.CORRECTED] * summary["task"].get(
            "noisy", True
        )
    return names


class RunFolder:
    """The folder that a run's settings lead to."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.path = settings.folder
        # A run that a callback finished stays finished for that callback, and goes on for others.
        self.callback_marks = [
            f"{getattr(function, '__name__', type(function).__name__)} {digest_of(function)}"
            for function in callbacks.loaded(settings.callbacks)
        ]

    def summary(self) -> dict[str, Any] | None:
        """None if there is none, or only a torn one."""
        try:
            return stored.read_summary(self.path)
        except files.DamagedError:
            return None

    def is_finished(self) -> bool:
        """Whether the folder already holds all that the settings ask for."""
        summary = self.summary()
        if summary is None or summary["status"] != "finished" or self.damage():
            return False
        if summary["stopped_by"] in self.callback_marks:
            return True
        return self.settings.is_done(summary["generations"], summary["ticks"], summary["solved_at"])

    def damage(self) -> list[str]:
        """What is wrong with a finished run's files. Going on from its checkpoint mends them."""
        summary = self.summary()
        if summary is None or summary["status"] != "finished":
            return []
        try:
            record = digests.recorded(self.path)
            for name in dict.fromkeys([stored.SUMMARY, *_results_of(summary), *(record or ())]):
                with files.reading(self.path / name):
                    files.read_bytes(self.path / name, files.MAX_ARRAY_BYTES)
                if digests.problem_with(self.path / name):
                    return [f"{self.path / name} has changed since its run finished"]
            if record is None:
                stored.Run(self.path).read_all()
        except files.DamagedError as error:
            return [str(error)]
        return []

    def forget_digests(self) -> None:
        """The files are about to change."""
        (self.path / digests.FILE).unlink(missing_ok=True)

    def check(self) -> None:
        """Refuse a folder that holds a run with other settings, or one made by other code."""
        with contextlib.suppress(files.DamagedError):
            before = flattened(files.read_yaml(self.path / stored.CONFIG))
            for key, value in flattened(self.settings.identity()).items():
                if before.get(key, value) != value:
                    raise UserError(
                        f"{self.path} holds a run with {key}={before[key]}, not {value}, by its "
                        f"{stored.CONFIG}. Choose another output, or add restart=true"
                    )
        if not self.settings.ignore_changes and (changed := self._changed_code()):
            raise UserError(
                f"the code behind {self.path} has changed since it was run: {changed}. Add "
                "restart=true to start it afresh, or ignore_changes=true to go on regardless"
            )

    def set_aside(self) -> Path | None:
        """Move the run out of the way, if it has started. Returns where it went."""
        if not (self.path / stored.SUMMARY).exists():
            (self.path / stored.CONFIG).unlink(missing_ok=True)
            return None
        shelf = self.path.parent / stored.SET_ASIDE
        places = (shelf / f"{self.path.name}.{number}" for number in itertools.count(1))
        with self.locked():
            place = next(place for place in places if not place.exists())
            files.subfolder(shelf.parent, shelf.name)
        return self.path.rename(place)

    def write_code(self) -> None:
        """Record the code's fingerprint, less the values that running it has changed."""
        before, now = self._marks_at_start, provenance.code_marks(self.settings)
        if before:
            steady = {key: mark.digest for key, mark in before.items() if now.get(key) == mark}
            files.write_json(self.path / stored.CODE, {"digests": steady})

    @property
    def _run_mark(self) -> str:
        return f"seed{self.settings.seed}-{self.settings.digest}"

    @functools.cached_property
    def _marks_at_start(self) -> dict[str, Mark]:
        return provenance.code_marks(self.settings)

    def _changed_code(self) -> str:
        """What differs from the recorded fingerprint. A run without results has nothing to lose."""
        path = self.path / stored.CODE
        if not (path.exists() and (self.path / stored.GENERATIONS).exists()):
            return ""
        content, marks = files.read_json(path), provenance.code_marks(self.settings)
        with files.reading(path):
            keys = [k for k, v in content["digests"].items() if k not in marks or marks[k][0] != v]
        places = list(dict.fromkeys(marks[key].place for key in keys if key in marks)) or keys
        return "; ".join(places[:3]) + (f" and {len(places) - 3} more" if places[3:] else "")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = files.lock(self.path, LOCK_SECONDS)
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
                self.write_config(durably=False)

    def write_config(self, *, durably: bool = True) -> None:
        config = self.settings.model_dump(mode="json")
        text = yaml.dump(config, Dumper=_DUMPER, sort_keys=False, allow_unicode=True)
        files.write(self.path / stored.CONFIG, text, durably=durably)

    def log(self, message: str) -> None:
        """Add to the log, if there is room for it."""
        now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        with contextlib.suppress(OSError):
            files.append(self.path / stored.LOG, f"{now} {message}\n")

    def write_summary(self, status: str, search: Loop | None, **entries: Any) -> None:
        """Without a search, the figures stay as they were."""
        settings = self.settings
        summary = {
            "status": status,
            "env": settings.env.name,
            "algorithm": settings.algorithm.name,
            "variant": settings.variant.name,
            "seed": settings.seed,
            "versions": provenance.versions(settings),
            "to_register": provenance.to_register(settings),
        }
        if search is None:
            summary = merged(self.summary() or {}, summary)
        else:
            summary |= {
                "generations": search.generation,
                "evaluations": search.evaluations,
                "ticks": search.ticks,
                "solved_at": search.solved_at,
                "best_objective": max(
                    (row["best_objective"] for row in search.history), default=None
                ),
                "map_shape": None if search.map is None else search.map.shape,
                "map_geometry": None if search.map is None else geometry_of(search.map),
                "task": search.task.model_dump(mode="json", exclude={"interface"}),
            }
        content = stored.Summary.model_validate(summary | entries).model_dump(mode="json")
        text = files.json_text(content)
        self.forget_digests()
        if status == "finished":
            digests.record(self.path, [*_results_of(content), history.FILE], {stored.SUMMARY: text})
        files.write(self.path / stored.SUMMARY, text)

    def write_checkpoint(self, search: Loop, state: State) -> None:
        latest, previous = (self.path / name for name in CHECKPOINTS)
        files.write_state(latest, state | {"run": self._run_mark}, keep_old_as=previous)
        self.write_generations(search)
        self.write_code()

    def write_generations(self, search: Loop) -> None:
        """A column that only some rows have, as after an upgrade, is left out."""
        header = [name for name in search.history[0] if name in search.history[-1]]
        rows = ([row[name] for name in header] for row in search.history)
        files.write_csv(self.path / stored.GENERATIONS, header, rows)

    def read_checkpoint(self) -> tuple[State | None, list[str]]:
        """The newest whole checkpoint, if any, and what was wrong with newer ones."""
        problems: list[str] = []
        for path in (self.path / name for name in CHECKPOINTS):
            if os.path.lexists(path):
                try:
                    state = files.read_state(path)
                    if state.get("run", self._run_mark) != self._run_mark or "search" not in state:
                        raise files.DamagedError(f"{path} is not this run's checkpoint")
                    return state, problems
                except files.DamagedError as error:
                    problems.append(str(error))
                    # Out of the way, or the next checkpoint would keep it in place of a whole one.
                    path.replace(path.with_suffix(".damaged"))
        return None, problems

    def write_champion(self, search: Loop, genome: Any) -> None:
        champion.write_champion(self.path / champion.FILE, search.algorithm, genome)

    def write_history(self, search: Loop, champion_id: int) -> None:
        record = search.past.record(champion_id, search.generation)
        files.write_state(self.path / history.FILE, record)

    def write_elites(self, search: Loop, elites: Batch, *, corrected: bool) -> None:
        assert search.map is not None
        task, cells = search.task, checks.cells(search.map, elites, distinct=True)
        columns = {"cell": cells, **dict(zip(task.measures, elites.measures.T, strict=True))}
        for name, behaviours in zip(task.axes, elites.behaviours.T, strict=True):
            columns.setdefault(name, behaviours)  # A descriptor's own axis is no measure.
        columns |= {
            "objective": elites.objectives,
            "generation": elites.ids // self.settings.population,
            "genome_id": elites.ids,
        }
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        name = stored.CORRECTED if corrected else stored.ELITES
        files.write_csv(self.path / name, list(columns), rows)
        if not corrected:
            genomes = {"genomes": search.algorithm.pack(elites.genomes)}
            files.write_state(self.path / stored.ELITE_GENOMES, genomes)
