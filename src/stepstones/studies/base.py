"""The base classes of a study and of its settings. The papers' studies extend them as yours do."""

import contextlib
import dataclasses
import functools
import re
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import filelock
import numpy as np
from pydantic import Field
from pydantic_core import to_jsonable_python

from stepstones.config.composer import Composer, nested, with_groups_as_dicts
from stepstones.config.run_settings import RunSettings
from stepstones.contracts.settings import Settings, merged, validated
from stepstones.errors import UserError
from stepstones.runs import files
from stepstones.runs.folder import LOCK_SECONDS, RunFolder
from stepstones.runs.preparation import new_loop, with_seed
from stepstones.runs.stored import Run
from stepstones.search.loop import Loop
from stepstones.studies.ledger import Ledger, Tables
from stepstones.sweeps.job import Job, Progress, Rows
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.plan import plan_one
from stepstones.sweeps.worker_check import check_key

if TYPE_CHECKING:
    from stepstones.analysis.page import Section


__all__ = ["Protocol", "Study"]

Stages = Iterator[tuple[str, Sequence[Job]]]

_NOT_IN_A_KEY = re.compile(r"[^\w.+-]")
# What a run's summary gives its row in the table "runs". The scores are rounded.
_COUNTS = ("seed", "generations", "evaluations", "ticks", "solved_at", "champion_size")
_SCORES = ("best_objective", "holdout_objective", "holdout_se")


class Protocol(Settings):
    """A study's settings at one scale. A subclass adds its own, such as `seeds`.

    Attributes:
        sizes: The settings that say only how much of the study to run, and so may change between
            two commands on one folder.
    """

    sizes: ClassVar[frozenset[str]] = frozenset({"seeds"})

    name: str
    scale: Literal["quick", "paper"]
    output: str
    jobs: int | None = Field(default=None, ge=1, le=1024)
    run: dict[str, Any] = Field(default_factory=dict)
    """Settings for every run of the study."""


Own = TypeVar("Own", bound=Protocol)


def _label(key: str, value: Any, settings: RunSettings) -> Any:
    """Return a treatment's value as it stands in a table."""
    if isinstance(value, str | int | float):
        return value
    part = getattr(settings, key, None)
    return getattr(part, "name", None) or getattr(value, "__name__", None) or str(value)


def _rows_of_run(
    folder: RunFolder, labels: Mapping[str, Any], extract: Callable[[Run], Rows] | None
) -> Rows:
    """Return a finished run's row of the table "runs", with all that `extract` adds."""
    run = folder.open()
    rows = extract(run) if extract else {}
    figures = {name: run.summary[name] for name in _COUNTS}
    figures |= {name: round(run.summary[name], 3) for name in _SCORES}
    return rows | {"runs": [{**labels, **figures, **rows.get("runs", [{}])[0]}]}


def _checked_rows(function: Callable[..., Rows], with_progress: bool, progress: Progress) -> Rows:
    """Call a job's function. Returns its rows with NumPy's numbers as Python's, and NaN as None."""

    def plain(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and np.isnan(value) else value

    tables = function(progress=progress) if with_progress else function()
    if not isinstance(tables, Mapping) or not all(
        re.fullmatch(r"\w[\w +-]*", str(name))
        and isinstance(rows, list | tuple)
        and all(isinstance(row, Mapping) for row in rows)
        for name, rows in tables.items()
    ):
        raise UserError(
            "a study's job must return a list of dicts for each table's name, as in "
            f"{{'scores': [{{'seed': 0, 'score': 1.5}}]}}, not {tables!r:.80}"
        )
    return {
        name: [{column: plain(value) for column, value in row.items()} for row in rows]
        for name, rows in tables.items()
    }


class Study(ABC, Generic[Own]):
    """A named protocol: it fills tables with jobs, and draws its report from those tables alone.

    A subclass names its `Protocol` in brackets, and writes `stages`, whose jobs come from `runs`,
    `run_job` and `job`. It may also write `sections`.

    Attributes:
        title: Of its report.
        reports_runs: Whether the report goes on to the ordinary one on its runs.
        protocol: Its settings.
        folder: Where its tables, runs and report go.

    Example:
        ```python
        class Sizes(stepstones.Protocol):
            seeds: int = 5

        class Deception(stepstones.Study[Sizes]):
            def stages(self):
                treatments = [{"env": "maze_hard", "variant": name} for name in ("os", "ns")]
                yield "Runs", self.runs(treatments, self.protocol.seeds)
        ```
    """

    title: ClassVar[str] = "A study"
    reports_runs: ClassVar[bool] = True

    def __init__(self, protocol: Own, composer: Composer, command: str | None = None) -> None:
        self.protocol = protocol
        self.folder = Path(protocol.output).expanduser()
        self.ledger = Ledger(self.folder)
        self.command = command
        self.errors: dict[str, str] = {}
        self._composer = composer
        self._foreign: dict[Hashable, RunSettings] = {}  # What a job's worker is checked on.

    @abstractmethod
    def stages(self) -> Stages:
        """Yield each stage of the study as its name and its list of jobs.

        A stage's rows are in `tables()` before the next stage is asked for. A job whose rows are
        there already is not run again.
        """

    def sections(self, tables: Tables) -> "list[Section]":
        """Return the study's own part of its report, built from `stepstones.analysis.page`.

        Args:
            tables: Each table that the jobs filled, by name. Those of `runs` fill "runs", with a
                row of labels and scores for each run.
        """
        return []

    def runs(
        self,
        treatments: Sequence[Mapping[str, Any]],
        seeds: int,
        extract: Callable[[Run], Rows] | None = None,
    ) -> list[Job]:
        """Return a job for each treatment and seed, seed by seed.

        Args:
            treatments: For each, arguments as for `stepstones.run`. They label its rows.
            seeds: How many, from 0.
            extract: Takes a finished run, and returns further rows by the name of their table.
        """
        jobs: list[tuple[str, RunSettings, dict[str, Any]]] = []
        for chosen in treatments:
            settings = self.run_settings(**chosen)
            labels = {key: _label(key, value, settings) for key, value in chosen.items()}
            key = "-".join(_NOT_IN_A_KEY.sub("_", str(label)) for label in labels.values())
            if any(key == other for other, _, _ in jobs):
                raise UserError(f"two treatments of study {self.protocol.name} are both {key}")
            jobs.append((key, settings, labels))
        return [
            self.run_job(f"{key}-{seed:03}", settings, seed, labels, extract)
            for seed in range(seeds)
            for key, settings, labels in jobs
        ]

    def run_job(
        self,
        key: str,
        settings: RunSettings,
        seed: int,
        labels: Mapping[str, Any],
        extract: Callable[[Run], Rows] | None = None,
    ) -> Job:
        """Return a job that finishes one ordinary run, and adds its row to the table "runs".

        Args:
            key: As for `job`.
            settings: From `run_settings`.
            seed: The run's seed.
            labels: The first columns of its row.
            extract: As for `runs`. A row that it returns under "runs" joins the run's own.
        """
        run = RunFolder(with_seed(settings, seed))
        job = self.job(key, _rows_of_run, run, dict(labels), extract)
        return dataclasses.replace(job, run=run, command=self.command, searches=())

    def job(
        self, key: str, function: Callable[..., Rows], *arguments: Any, with_progress: bool = False
    ) -> Job:
        """Return a job that calls a function, in a worker, and adds its rows to the tables.

        Args:
            key: Names the job among all of the study's, in letters, digits and `_.+-`. Each of
                its rows has it in the column "job".
            function: Returns a list of dicts for each table's name.
            arguments: What to call the function with.
            with_progress: Whether to call it with `progress=` too: a function that takes the
                share of the job that is done, from 0 to 1, for the progress bar.

        Example:
            ```python
            def first_generation(settings, seed):
                batch = stepstones.Study.search(settings, seed).step()
                return {"starts": [{"seed": seed, "best": batch.objectives.max()}]}

            class Starts(stepstones.Study[stepstones.Protocol]):
                def stages(self):
                    maze = self.run_settings(env="maze_hard")
                    yield "Starts", [self.job(f"s{n}", first_generation, maze, n) for n in range(9)]
            ```
        """
        if not isinstance(key, str) or not key or _NOT_IN_A_KEY.search(key):
            raise UserError(f"a job's key may have only letters, digits and _.+-, not {key!r}")
        call = functools.partial(function, *arguments)
        rows = functools.partial(_checked_rows, call, with_progress)
        file, searches = self.ledger.pending_file(key), tuple(self._foreign.values())
        return Job(key, rows=rows, rows_file=file, searches=searches)

    @staticmethod
    def search(settings: RunSettings, seed: int) -> Loop:
        """Return a search that stores nothing, for a job that needs many short ones.

        Args:
            settings: From `run_settings`.
            seed: The search's seed.

        Returns:
            A search before its first generation. It is as a `Search`, with no folder or callbacks.
        """
        return new_loop(with_seed(settings, seed))

    def tables(self) -> Tables:
        """Return the rows of the jobs that are finished, as a DataFrame for each table's name."""
        return self.ledger.tables()

    def run_settings(self, **chosen: Any) -> RunSettings:
        """Return the checked settings of a run, from arguments as for `stepstones.run`.

        They are laid over the protocol's `run`.
        """
        layers = (nested(with_groups_as_dicts(each)) for each in (self.protocol.run, chosen))
        output = {"output": str(files.inside(self.folder, "runs"))}
        settings = plan_one(self._composer, merged(*layers, output))
        if settings.restart:
            raise UserError(
                "a study cannot restart its runs. To begin afresh, choose another output"
            )
        if (key := check_key(settings)) is not None:
            self._foreign[key] = settings
        return settings

    def record(self) -> dict[str, Any]:
        """Return the protocol that the tables were filled under, and the wall time so far."""
        return self.ledger.record()

    def adopt_stored_protocol(self) -> None:
        """Go by the protocol of the tables in the folder, to redraw them."""
        stored = self.record()["protocol"] | {"output": self.protocol.output}
        self.protocol = validated(type(self.protocol), stored)

    def run(self, hydra_overrides: Sequence[str] = ()) -> None:
        """Run the unfinished jobs, stage by stage. Those that fail are left in `errors`."""
        stages = self.stages()
        stage = next(stages, None)  # Checks the runs' settings before anything is written.
        whole = self.protocol.model_dump(mode="json") | {"output": str(self.folder)}
        launcher = Launcher(self._composer, hydra_overrides, whole, self.protocol.jobs)
        with self._claimed(), launcher:
            while stage and not self.errors:
                description, jobs = stage
                for key, count in Counter(job.key for job in jobs).most_common(1):
                    if count > 1:
                        raise UserError(f"two jobs of study {self.protocol.name} are both {key}")
                finished = self.ledger.finished()
                waiting = [job for job in jobs if job.key not in finished]
                try:
                    self.errors |= launcher.run(waiting, description)
                finally:
                    self.ledger.collect()
                stage = next(stages, None)

    @contextlib.contextmanager
    def _claimed(self) -> Iterator[None]:
        """Hold the folder, refuse tables of another protocol, and count the wall time."""
        for folder in (self.ledger.tables_folder, self.ledger.pending_folder):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = files.lock(self.ledger.pending_folder, LOCK_SECONDS)
        except filelock.Timeout:
            raise UserError(f"another command is working in {self.folder}") from None
        with lock:
            protocol = self.protocol.model_dump(mode="json", exclude={"output", "jobs"})
            before = self.record() if self.ledger.record_file.exists() else {"protocol": protocol}
            self._require_same(before["protocol"], protocol)
            record: dict[str, Any] = {
                "protocol": protocol,
                "wall_seconds": before.get("wall_seconds", 0),
            }
            files.write_json(self.ledger.record_file, record)
            start = time.monotonic()
            try:
                yield
            finally:
                record["wall_seconds"] += round(time.monotonic() - start)
                files.write_json(self.ledger.record_file, record)

    def _require_same(self, stored: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
        """Refuse a change to any setting but a size. One that is not stored has its default."""
        for key, field in type(self.protocol).model_fields.items():
            if key in self.protocol.sizes or (key not in stored and key not in asked):
                continue
            if field.is_required():
                default = asked.get(key)
            else:
                default = to_jsonable_python(field.get_default(call_default_factory=True))
            before, now = stored.get(key, default), asked.get(key, default)
            if before != now:
                raise UserError(
                    f"{self.folder} holds a study with {key}={before}, not {now}. Choose another "
                    "output"
                )
