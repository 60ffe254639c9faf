"""Checks, locks and writes the folder of one run."""

import contextlib
import datetime
import functools
import itertools
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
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
from stepstones.runs import champion, digests, files, history, provenance, stored, verification
from stepstones.runs.fingerprint import CallbackIdentity, CodeDigest
from stepstones.search import callbacks, checks
from stepstones.search.front import Front
from stepstones.search.loop import Loop

CHECKPOINTS = ("checkpoint.npz", "checkpoint.previous.npz")
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # The C one is ten times as fast.
LOCK_SECONDS = 2  # Long enough for the workers of a sweep that was just killed to exit.


class BusyError(UserError):
    """Another process is working in the folder."""


def _results_of(summary: dict[str, Any]) -> list[str]:
    """Return the names of the files that a finished run needs, besides its summary."""
    names = [stored.CONFIG, stored.GENERATIONS, champion.FILE]
    if summary["map_geometry"]:
        names += [stored.ELITES, stored.ELITE_GENOMES]
        names += [stored.CORRECTED] if summary["task"].get("noisy", True) else []
    return names + ([stored.FRONT, stored.FRONT_GENOMES] if summary.get("front_size") else [])


def _summary_in(folder: Path) -> dict[str, Any] | None:
    """Return the summary in a folder, or None if it is missing or damaged."""
    try:
        return stored.read_summary(folder)
    except files.DamagedError:
        return None


class RunFolder:
    """The folder in which the run with these settings is stored.

    A finished run's files are never overwritten in place. To extend the run, or to repair it after
    damage, new files are written to a hidden subfolder. They replace the old ones only once they
    are complete.

    Attributes:
        settings: The run's settings.
        path: The folder's path.
    """

    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.path = self._work = settings.folder
        self._is_checked = False
        self._callback_identities = [
            CallbackIdentity(function) for function in callbacks.loaded(settings.callbacks)
        ]

    def open(self) -> stored.Run:
        """Return the stored run, whose champion uses the algorithm class of these settings.

        A class that was registered later under the same name therefore does not affect it.
        """
        run = stored.Run(self.path)
        run._algorithm = self.settings.entry("algorithm")
        return run

    def summary(self) -> dict[str, Any] | None:
        """Return the run's summary, or None if it is missing or damaged."""
        return _summary_in(self.path)

    def latest_summary(self) -> dict[str, Any] | None:
        """Return the summary of an extension or repair in progress, or else the run's summary."""
        return _summary_in(self._work) or self.summary()

    def is_finished(self) -> bool:
        """Return True if the folder holds an undamaged, finished run that is long enough."""
        summary = self.summary()
        is_finished = summary is not None and summary["status"] == "finished"
        return is_finished and self._is_enough(summary) and not self.damage()

    def stop_record(self, index: int) -> dict[str, Any]:
        """Return the summary's entries for a run that was ended by the callback at `index`."""
        return self._callback_identities[index].record(
            callbacks.loaded(self.settings.callbacks)[index]
        )

    def is_stopped(self, record: Mapping[str, Any]) -> bool:
        """Return True if a summary says that one of this run's current callbacks ended it."""
        return any(identity.matches(record) for identity in self._callback_identities)

    def _is_enough(self, summary: Any) -> bool:
        """Return True if the run in this summary needs no further generation."""
        reach = summary["generations"], summary["ticks"], summary["solved_at"]
        return self.is_stopped(summary) or self.settings.is_done(*reach)

    def _work_folder(self) -> Path:
        """Return the folder to write to: the run's, or a hidden subfolder if it is finished."""
        summary = self.summary()
        if summary is None or summary["status"] != "finished":
            return self.path
        name = stored.REPAIRING if self._is_enough(summary) else stored.EXTENDING
        return files.inside(self.path, name)

    def _to_write(self, name: str) -> Path:
        """Return the path at which to write the file `name`."""
        self._work.mkdir(exist_ok=True)
        return self._work / name

    def damage(self) -> list[str]:
        """Return a list that describes a finished run's first damaged file, or an empty list.

        The run's results can then be rebuilt from its checkpoint.
        """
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

    def check(self) -> None:
        """Raise a UserError if the folder holds a run with other settings, or from other code."""
        if self._is_checked:
            return
        with contextlib.suppress(files.DamagedError):
            before = flattened(files.read_yaml(self.path / stored.CONFIG))
            for key, value in flattened(self.settings.identity()).items():
                if before.get(key, value) != value:
                    raise UserError(
                        f"{self.path} holds a run with {key}={before[key]}, not {value}, by its "
                        f"{stored.CONFIG}. Choose another output, or add restart=true"
                    )
        # Changed code matters only if the folder holds results that could be reused.
        folders, results = (self._work_folder(), self.path), (stored.GENERATIONS, *CHECKPOINTS)
        latest = next((f for f in folders if any((f / name).exists() for name in results)), None)
        if latest is None or self.settings.ignore_changes:
            return
        if changed := self._changed_code(latest) or verification.changed(self.settings, latest):
            raise UserError(
                f"the code behind {self.path} has changed since it was run: {changed}. Add "
                "restart=true to start it afresh, or ignore_changes=true to go on regardless"
            )
        self._is_checked = True

    def set_aside(self) -> Path | None:
        """Move the run to `.restarted/` and return its new path, or None if it never started."""
        if not (self.path / stored.SUMMARY).exists():
            (self.path / stored.CONFIG).unlink(missing_ok=True)
            return None
        with self.locked():
            place = self._unused_restarted_path()
        return self.path.rename(place)

    def _unused_restarted_path(self) -> Path:
        """Return an unused path for this run in `.restarted/`."""
        parent = files.subfolder(self.path.parent, stored.RESTARTED)
        places = (parent / f"{self.path.name}.{number}" for number in itertools.count(1))
        return next(place for place in places if not place.exists())

    def write_code(self) -> None:
        """Write the code's fingerprint to `code.json`, less values that the run has changed."""
        before, now = self._digests_at_start, provenance.code_digests(self.settings)
        if before:
            unchanged = {key: code.digest for key, code in before.items() if now.get(key) == code}
            files.write_json(self._to_write(stored.CODE), {"digests": unchanged})

    @property
    def _run_id(self) -> str:
        """The seed and the settings' digest, by which a checkpoint is matched to its run."""
        return f"seed{self.settings.seed}-{self.settings.digest}"

    @functools.cached_property
    def _digests_at_start(self) -> dict[str, CodeDigest]:
        return provenance.code_digests(self.settings)

    def _changed_code(self, folder: Path) -> str:
        """Name the code that differs from the folder's `code.json`, or return "" if none does."""
        if not (path := folder / stored.CODE).exists():
            return ""
        content, current = files.read_json(path), provenance.code_digests(self.settings)
        with files.reading(path):
            keys = [
                k for k, v in content["digests"].items() if k not in current or current[k][0] != v
            ]
        places = list(dict.fromkeys(current[key].place for key in keys if key in current)) or keys
        return "; ".join(places[:3]) + (f" and {len(places) - 3} more" if places[3:] else "")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder for writing, or raise a BusyError if another process has it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = files.lock(self.path, LOCK_SECONDS)
        except filelock.Timeout:
            raise BusyError(
                f"another command is working in {self.path}; it was left alone"
            ) from None
        with lock:
            self._work = self._work_folder()
            yield

    def plan(self) -> None:
        """Write `config.yaml` ahead of the run, so that a report can tell if it never starts."""
        if not (self.path / stored.CONFIG).exists():
            with contextlib.suppress(BusyError), self.locked():
                self.write_config(durably=False)

    def write_config(self, *, durably: bool = True) -> None:
        config = self.settings.model_dump(mode="json")
        text = yaml.dump(config, Dumper=_DUMPER, sort_keys=False, allow_unicode=True)
        files.write(self._to_write(stored.CONFIG), text, durably=durably)

    def log(self, message: str) -> None:
        """Append a dated message to `run.log`. A failure to write it is ignored."""
        now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        with contextlib.suppress(OSError):
            files.append(self.path / stored.LOG, f"{now} {message}\n")

    def write_summary(self, status: str, search: Loop | None, **entries: Any) -> None:
        """Write `summary.json` and, for a finished run, write checksums and publish the files.

        `entries` are added to the summary. If `search` is None, the figures of the previous summary
        are kept.
        """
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
            summary = merged(self.latest_summary() or {}, summary)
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
        # Results that are about to be rewritten must not be reported as damaged.
        self._to_write(digests.FILE).unlink(missing_ok=True)
        if status == "finished":
            digests.record(
                self._work, [*_results_of(content), history.FILE], {stored.SUMMARY: text}
            )
        files.write(self._to_write(stored.SUMMARY), text)
        if status == "finished":
            self._publish(content["generations"])

    def _publish(self, generations: int) -> None:
        """Move a finished extension or repair into the run's folder.

        Any unfinished one that has no more than `generations` generations is then deleted.
        """
        if self._work != self.path:
            before = self.summary()
            if before and before["generations"] > generations:
                self._keep_copy(before["generations"])
            names = [path.name for path in self._work.iterdir() if path.name[0] != "."]
            if CHECKPOINTS[0] in names and (self.path / CHECKPOINTS[0]).exists():
                (self.path / CHECKPOINTS[0]).replace(self.path / CHECKPOINTS[1])
            # The checksums move first, so that after a kill the old files count as damaged.
            for name in sorted(names, key=lambda n: (n != digests.FILE, n == stored.SUMMARY)):
                (self._work / name).replace(self.path / name)
            self._work = self.path
        for folder in (self.path / stored.EXTENDING, self.path / stored.REPAIRING):
            if (_summary_in(folder) or {}).get("generations", 0) <= generations:
                shutil.rmtree(folder, ignore_errors=True)

    def _keep_copy(self, generations: int) -> None:
        """Copy a longer run to `.restarted/`, with a warning, before a shorter one replaces it."""
        place = self._unused_restarted_path()
        shutil.copytree(self.path, place, symlinks=True, ignore=shutil.ignore_patterns(".*"))
        warnings.warn(
            f"{self.path} held {generations} generations, and no checkpoint of them. It was run "
            f"afresh, and the longer run is now in {place}",
            stacklevel=1,
        )

    def write_checkpoint(self, state: State) -> None:
        """Write a checkpoint and `code.json`, and keep the checkpoint before as a fallback."""
        latest, previous = map(self._to_write, CHECKPOINTS)
        files.write_state(latest, state | {"run": self._run_id}, keep_old_as=previous)
        self.write_code()

    def write_generations(self, search: Loop, logged: Sequence[str]) -> None:
        """Write `generations.csv`.

        The `logged` columns, which come from `Search.log`, are last and may have empty cells. Any
        other column that only some rows have, as after an upgrade, is left out.
        """
        first, last = search.history[0], search.history[-1]
        header = [*(name for name in first if name in last and name not in logged), *logged]
        rows = ([row.get(name, "") for name in header] for row in search.history)
        files.write_csv(self._to_write(stored.GENERATIONS), header, rows)

    def write_probes(self, probes: verification.StoredProbes | None) -> None:
        """Write `probes.npz`, or delete it if `probes` is None."""
        if probes:
            probes.write(self._to_write(verification.FILE))
        else:
            self._to_write(verification.FILE).unlink(missing_ok=True)

    def read_probes(self) -> verification.StoredProbes | None:
        """Return the latest probes, or None if there are none that can be read."""
        for folder in (self._work, self.path):
            with contextlib.suppress(files.DamagedError):
                return verification.StoredProbes.read(folder / verification.FILE)
        return None

    def read_checkpoint(self) -> tuple[State | None, list[str]]:
        """Return the newest undamaged checkpoint or None, and a message for each damaged one."""
        problems: list[str] = []
        folders = dict.fromkeys([self._work, self.path])
        for path in (folder / name for folder in folders for name in CHECKPOINTS):
            if os.path.lexists(path):
                try:
                    state = files.read_state(path)
                    if state.get("run", self._run_id) != self._run_id or "search" not in state:
                        raise files.DamagedError(f"{path} is not this run's checkpoint")
                    return state, problems
                except files.DamagedError as error:
                    problems.append(str(error))
                    # Rename it, or the next save would keep it as the fallback checkpoint.
                    with contextlib.suppress(OSError):  # The disk may be read-only.
                        path.replace(path.with_suffix(".damaged"))
        return None, problems

    def write_champion(self, search: Loop, genome: Any) -> None:
        champion.write_champion(self._to_write(champion.FILE), search.algorithm, genome)

    def write_lineage(self, search: Loop, champion_id: int) -> None:
        """Write the lineages and the map's snapshots to `history.npz`."""
        record = search.past.record(champion_id, search.generation)
        files.write_state(self._to_write(history.FILE), record)

    def write_elites(self, search: Loop, elites: Batch, *, corrected: bool) -> None:
        """Write `elites.csv` and the genomes, or with `corrected` only the corrected table."""
        assert search.map is not None
        task, cells = search.task, checks.cells(search.map, elites, distinct=True)
        columns = {"cell": cells, **dict(zip(task.measures, elites.measures.T, strict=True))}
        for name, behaviours in zip(task.axes, elites.behaviours.T, strict=True):
            columns.setdefault(name, behaviours)  # An axis may be a measure already.
        columns |= {
            "objective": elites.objectives,
            "generation": elites.ids // self.settings.population,
            "genome_id": elites.ids,
        }
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        name = stored.CORRECTED if corrected else stored.ELITES
        files.write_csv(self._to_write(name), list(columns), rows)
        if not corrected:
            genomes = {"genomes": search.algorithm.pack(elites.genomes)}
            files.write_state(self._to_write(stored.ELITE_GENOMES), genomes)

    def write_front(self, search: Loop, front: Front) -> None:
        """Write `front.csv`, in which no value is negated, and the genomes in the same order."""
        values = front.points * front.objectives.signs
        files.write_csv(self._to_write(stored.FRONT), front.objectives.names, values.tolist())
        genomes = {"genomes": search.algorithm.pack(front.members.genomes)}
        files.write_state(self._to_write(stored.FRONT_GENOMES), genomes)
