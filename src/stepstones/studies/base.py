"""The base classes of a study and of its settings, for built-in studies and users' alike."""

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
# The entries of a run's summary that go into its row of the table "runs". The scores are rounded.
_COUNTS = ("seed", "generations", "evaluations", "ticks", "solved_at", "champion_size")
_SCORES = ("best_objective", "holdout_objective", "holdout_se")


class Protocol(Settings):
    """The settings of a study at one scale. A subclass adds further fields, such as `seeds`.

    Attributes:
        sizes: The names of the settings that say only how much of the study to run. These may
            change between two commands on one folder. A change to any other, except `jobs`, is
            refused.
        name: The study's name.
        scale: `quick` for a small trial of the same steps, or `paper` for the full size.
        output: The folder for the study's tables, runs and report.
        jobs: The number of worker processes, as in a sweep.

    Example:
        ```python
        class Seeds(stepstones.Protocol):
            seeds: int = 5

        protocol = Seeds(name="deception", scale="quick", output="runs/deception")
        print(protocol.seeds)
        ```
    """

    sizes: ClassVar[frozenset[str]] = frozenset({"seeds"})

    name: str
    scale: Literal["quick", "paper"]
    output: str
    jobs: int | None = Field(default=None, ge=1, le=1024)
    run: dict[str, Any] = Field(default_factory=dict)
    """Settings that every run of the study gets, as for `stepstones.run`."""


ProtocolT = TypeVar("ProtocolT", bound=Protocol)


def _label(key: str, value: Any, settings: RunSettings) -> Any:
    """Return the text or number that stands for one setting of a treatment in a table."""
    if isinstance(value, str | int | float):
        return value
    part = getattr(settings, key, None)
    return getattr(part, "name", None) or getattr(value, "__name__", None) or str(value)


def _rows_of_run(
    folder: RunFolder, labels: Mapping[str, Any], extract: Callable[[Run], Rows] | None
) -> Rows:
    """Return a finished run's row of the table "runs", and any rows that `extract` adds."""
    run = folder.open()
    rows = extract(run) if extract else {}
    figures = {name: run.summary[name] for name in _COUNTS}
    figures |= {name: round(run.summary[name], 3) for name in _SCORES}
    return rows | {"runs": [{**labels, **figures, **rows.get("runs", [{}])[0]}]}


def _checked_rows(function: Callable[..., Rows], with_progress: bool, progress: Progress) -> Rows:
    """Call a job's function, and return its rows in a form that JSON can store.

    NumPy's numbers become Python's, and NaN becomes None. Any result other than a list of dicts
    for each table's name raises a `UserError`.
    """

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


class Study(ABC, Generic[ProtocolT]):
    """An experiment whose jobs add rows to tables, and whose report is drawn from those tables.

    A subclass names its `Protocol` class in brackets and implements `stages`, which makes its jobs
    with `runs`, `run_job` or `job`. It may also implement `sections`. Register the subclass, and
    `stepstones.study` builds and runs it.

    Args:
        protocol: The study's settings.
        composer: The object that composes each run's settings from Hydra's config files.
        command: The command line that started the study, which is stored with each run.

    Attributes:
        title: The title of the report.
        reports_runs: Whether the ordinary report on the runs follows the study's own sections.
        protocol: The study's settings.
        folder: The folder that holds the tables, the runs and the report.
        errors: The error message of each job that failed in `run`, by the job's key.

    Example:
        ```python
        class Seeds(stepstones.Protocol):
            seeds: int = 5

        class Deception(stepstones.Study[Seeds]):
            def stages(self):
                treatments = [{"env": "maze_hard", "variant": name} for name in ("os", "ns")]
                yield "Runs", self.runs(treatments, self.protocol.seeds)
        ```
    """

    title: ClassVar[str] = "A study"
    reports_runs: ClassVar[bool] = True

    def __init__(self, protocol: ProtocolT, composer: Composer, command: str | None = None) -> None:
        self.protocol = protocol
        self.folder = Path(protocol.output).expanduser()
        self.ledger = Ledger(self.folder)
        self.command = command
        self.errors: dict[str, str] = {}
        self._composer = composer
        # Settings with the user's own code. A worker must reproduce their results before a job.
        self._to_check: dict[Hashable, RunSettings] = {}

    @abstractmethod
    def stages(self) -> Stages:
        """Yield each stage of the study as a pair of its name and its list of jobs.

        A stage's rows are in `tables()` before the next stage is requested, so a later stage can
        depend on earlier results. A job whose rows are already in the tables is skipped.
        """

    def sections(self, tables: Tables) -> "list[Section]":
        """Return the study's own sections of its report. By default there are none.

        Args:
            tables: Each table that the jobs filled, by name. The jobs of `runs` and `run_job` fill
                the table "runs", which has a row of labels and scores for each run.

        Returns:
            Sections built from the classes of `stepstones.analysis.page`.
        """
        return []

    def runs(
        self,
        treatments: Sequence[Mapping[str, Any]],
        seeds: int,
        extract: Callable[[Run], Rows] | None = None,
    ) -> list[Job]:
        """Return a job for each treatment and seed, each of which makes one ordinary run.

        Args:
            treatments: The conditions to compare. Each is a dict of arguments as for
                `stepstones.run`, which also become the first columns of its rows.
            seeds: The number of seeds for each treatment. They count from 0.
            extract: A function that takes a finished run and returns further rows, as a list of
                dicts for each table's name.

        Returns:
            The jobs in the order of their seeds, so that an interrupted study is balanced.

        Raises:
            ValueError: if a setting is wrong, or if two treatments have the same labels.
        """
        return self._runs_at_seeds(treatments, range(seeds), extract)

    def _runs_at_seeds(
        self,
        treatments: Sequence[Mapping[str, Any]],
        seeds: range,
        extract: Callable[[Run], Rows] | None = None,
    ) -> list[Job]:
        """Return the jobs that `runs` describes, for seeds that need not start at 0."""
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
            for seed in seeds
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
            key: The job's unique name, as for `job`.
            settings: The run's settings, from `run_settings`.
            seed: The run's seed.
            labels: The first columns of the run's row, by name.
            extract: A function that returns further rows, as for `runs`. If it returns a row for
                the table "runs", those columns are added to the run's own row.

        Returns:
            The job, for `stages` to yield.
        """
        run = RunFolder(with_seed(settings, seed))
        job = self.job(key, _rows_of_run, run, dict(labels), extract)
        return dataclasses.replace(job, run=run, command=self.command, searches=())

    def job(
        self, key: str, function: Callable[..., Rows], *arguments: Any, with_progress: bool = False
    ) -> Job:
        """Return a job that calls a function in a worker, and adds the result to the tables.

        Args:
            key: A name that no other job of the study has, made of letters, digits and `_.+-`.
                Each of the job's rows has it in the column "job".
            function: The function to call. It must return a list of dicts for each table's name.
            arguments: The positional arguments to call it with.
            with_progress: Whether to pass it the keyword `progress` too. That is a callback for the
                progress bar, which takes the share of the job that is done, from 0 to 1.

        Returns:
            The job, for `stages` to yield.

        Raises:
            ValueError: if the key is empty or has other characters.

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
        file, searches = self.ledger.pending_file(key), tuple(self._to_check.values())
        return Job(key, rows=rows, rows_file=file, searches=searches)

    @staticmethod
    def search(settings: RunSettings, seed: int) -> Loop:
        """Return a search that writes no files, for a job that needs many short searches.

        Args:
            settings: The search's settings, from `run_settings`.
            seed: The search's seed.

        Returns:
            A search that has not started. Like a `Search`, it runs one generation for each call of
            `step`, but it has no folder and no callbacks.
        """
        return new_loop(with_seed(settings, seed))

    def tables(self) -> Tables:
        """Return the rows of the finished jobs, as a DataFrame for each table's name."""
        return self.ledger.tables()

    def run_settings(self, **chosen: Any) -> RunSettings:
        """Return the checked settings of one of the study's runs.

        Args:
            chosen: Keyword arguments as for `stepstones.run`. They override the protocol's `run`.

        Returns:
            The settings, with the output set to the folder `runs` inside the study's folder.

        Raises:
            ValueError: if a setting is wrong, or if `restart` is set.
        """
        layers = (nested(with_groups_as_dicts(each)) for each in (self.protocol.run, chosen))
        output = {"output": str(files.inside(self.folder, "runs"))}
        settings = plan_one(self._composer, merged(*layers, output))
        if settings.restart:
            raise UserError(
                "a study cannot restart its runs. To begin afresh, choose another output"
            )
        if (key := check_key(settings)) is not None:
            self._to_check[key] = settings
        return settings

    def record(self) -> dict[str, Any]:
        """Return the content of `tables/study.json`.

        Returns:
            A dict with the "protocol" under which the tables were filled, and the "wall_seconds"
            that all commands on this folder have taken.
        """
        return self.ledger.record()

    def adopt_stored_protocol(self) -> None:
        """Replace `protocol` with the one stored beside the tables, so that they can be redrawn."""
        stored = self.record()["protocol"] | {"output": self.protocol.output}
        self.protocol = validated(type(self.protocol), stored)

    def run(self, hydra_overrides: Sequence[str] = ()) -> None:
        """Run the unfinished jobs, one stage after another.

        A job that fails is listed in `errors`. The rest of its stage still runs, and later stages
        do not.

        Args:
            hydra_overrides: Overrides of Hydra's own settings, such as `hydra/launcher=joblib`.

        Raises:
            ValueError: if two jobs of a stage have the same key, if another command is using the
                folder, or if the folder holds the tables of a different protocol.
        """
        stages = self.stages()
        stage = next(stages, None)  # Checks the runs' settings before anything is written.
        whole = self.protocol.model_dump(mode="json") | {"output": str(self.folder)}
        launcher = Launcher(self._composer, hydra_overrides, whole, self.protocol.jobs)
        with self._locked(), launcher:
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
    def _locked(self) -> Iterator[None]:
        """Lock the folder, check that its tables have this protocol, and record the wall time."""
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
        """Raise a `UserError` if any setting outside `sizes` differs from its stored value.

        A setting that was not stored counts as having its default.
        """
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
